"""The devices, and how a program's arrays lie on them."""

import functools
import os
import subprocess
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.runs.program import AXIS, Program

WHOLE = PartitionSpec()

Tree = TypeVar("Tree")


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def count_workers(n_devices: int = 1) -> int:
    """Chunks in flight at once. On a CPU, a run on each core beats all cores on one run."""
    if not on_cpu() or n_devices > 1:
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count_devices(wanted: int | None) -> int:
    present = jax.device_count()
    if wanted and wanted != present and (wanted > present or jax.process_count() > 1):
        raise InputError(
            f"devices={wanted}, but JAX sees {present} in {jax.process_count()} process(es). One "
            "process may use fewer than it sees; several must use all. Set devices=auto."
        )
    return wanted or present


def native_precision(device: jax.Device) -> str:
    """bfloat16 on TPUs, and on NVIDIA's GPUs from Ampere on."""
    capability = str(getattr(device, "compute_capability", "")).partition(".")[0]
    has_it = device.platform == "tpu" or (capability.isdecimal() and int(capability) >= 8)
    return "bfloat16" if has_it else "float32"


def describe_devices(n_devices: int) -> str:
    kinds = Counter(device.device_kind for device in jax.devices()[:n_devices])
    listed = ", ".join(f"{n} × {kind}" if n > 1 else kind for kind, n in kinds.items())
    return f"{listed} in {jax.process_count()} processes" if jax.process_count() > 1 else listed


@functools.cache
def warn_of_unseen_gpu() -> None:
    if jax.default_backend() != "cpu" or jax.config.values["jax_platforms"] == "cpu":
        return
    try:
        listed = subprocess.check_output(["nvidia-smi", "-L"], text=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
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
    mesh = _mesh(program.n_devices)
    return jax.shard_map(
        function, mesh=mesh, in_specs=layouts, out_specs=by_run(program), check_vma=False
    )


def stack(trees: Iterable[Tree]) -> Tree:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def take_run(stacked: Tree, index: int | slice) -> Tree:
    return jax.tree.map(lambda x: x[index], stacked)


def place(tree: Tree, program: Program, layout: PartitionSpec) -> Tree:
    """Host arrays, which every process holds whole, on the devices."""
    target = sharding(program, layout)
    with jax.ensure_compile_time_eval():  # real arrays, also under a user's `jit`
        if target is None:
            return jax.device_put(tree)
        return jax.tree.map(
            lambda x: jax.make_array_from_process_local_data(target, np.asarray(x), np.shape(x)),
            tree,
        )


def _unchanged(tree: Tree) -> Tree:
    return tree


def fetch(tree: Any) -> Any:
    """Whole arrays on the host, in every process."""
    if jax.process_count() > 1:
        everywhere = NamedSharding(_mesh(jax.device_count()), WHOLE)
        tree = jax.jit(_unchanged, out_shardings=everywhere)(tree)
    return jax.device_get(tree)


def on_host(function: Callable, *arguments: Any) -> Any:
    """On an accelerator it would queue behind the very segment that it is meant to overlap."""
    try:
        host = jax.local_devices(backend="cpu")[0]
    except RuntimeError:  # JAX_PLATFORMS leaves the CPU out
        host = None
    with jax.default_device(host):
        return jax.device_get(function(*arguments))
