"""The devices, and how a program's arrays lie on them."""

import functools
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.runs.program import AXIS, Program

WHOLE = PartitionSpec()


def count_devices(wanted: int | None) -> int:
    present = jax.device_count()
    if wanted and wanted != present and (wanted > present or jax.process_count() > 1):
        raise InputError(
            f"devices={wanted}, but JAX sees {present} in {jax.process_count()} process(es). One "
            "process may use fewer than it sees; several must use all. Set devices=auto."
        )
    return wanted or present


def native_precision(device: Any) -> str:
    """bfloat16 on TPUs, and on NVIDIA's GPUs from Ampere on."""
    capability = str(getattr(device, "compute_capability", "")).partition(".")[0]
    has_it = device.platform == "tpu" or (capability.isdecimal() and int(capability) >= 8)
    return "bfloat16" if has_it else "float32"


def describe_devices(n_devices: int) -> str:
    kinds = Counter(device.device_kind for device in jax.devices()[:n_devices])
    listed = ", ".join(f"{n} × {kind}" if n > 1 else kind for kind, n in kinds.items())
    return listed + f" in {jax.process_count()} processes" * (jax.process_count() > 1)


@functools.cache
def warn_of_unseen_gpu() -> None:
    if jax.default_backend() != "cpu" or jax.config.values["jax_platforms"] == "cpu":
        return
    try:
        command = [shutil.which("nvidia-smi") or "nvidia-smi", "-L"]
        listed = subprocess.run(command, capture_output=True, text=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        return
    if listed.startswith("GPU"):
        log.warning(
            f"JAX cannot see {listed.split(' (')[0]}, so training uses the CPU. Install the "
            "project with its [cuda] extra, and check CUDA_VISIBLE_DEVICES."
        )


@functools.cache
def _mesh(n_devices: int) -> Mesh:
    return Mesh(np.array(jax.devices()[:n_devices]), (AXIS,))


def by_run(program: Program) -> PartitionSpec:
    """For arrays with runs on their first axis."""
    return WHOLE if program.splits_batch else PartitionSpec(AXIS)


def by_block(program: Program) -> PartitionSpec:
    """For a segment's documents: the whole corpus, or else [runs, shards] of blocks."""
    if not program.streamed:
        return WHOLE
    return PartitionSpec(None, AXIS) if program.splits_batch else PartitionSpec(AXIS)


def sharding(program: Program, layout: PartitionSpec) -> NamedSharding | None:
    return NamedSharding(_mesh(program.n_devices), layout) if program.n_devices > 1 else None


def spread(function: Callable, program: Program, *layouts: PartitionSpec) -> Callable:
    """The function run on each device's part of its arguments. It returns arrays by run."""
    if program.n_devices == 1:
        return function
    mesh, out = _mesh(program.n_devices), by_run(program)
    return jax.shard_map(function, mesh=mesh, in_specs=layouts, out_specs=out, check_vma=False)


def place(tree: Any, program: Program, layout: PartitionSpec) -> Any:
    """Host arrays, which every process holds whole, on the devices."""
    target = sharding(program, layout)

    def one(x: np.ndarray) -> jax.Array:
        return jax.make_array_from_callback(x.shape, target, x.__getitem__)  # type: ignore[arg-type]

    with jax.ensure_compile_time_eval():  # real arrays, also under a user's `jit`
        if target is None:
            return jax.device_put(tree)
        return jax.tree.map(lambda x: one(np.asarray(x)), tree)


def _unchanged(tree: Any) -> Any:
    return tree


def fetch(tree: Any) -> Any:
    """Whole arrays on the host, in every process."""
    if jax.process_count() > 1:
        everywhere = NamedSharding(_mesh(jax.device_count()), WHOLE)
        tree = jax.jit(_unchanged, out_shardings=everywhere)(tree)
    return jax.device_get(tree)
