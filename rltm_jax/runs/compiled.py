"""The jitted programs that serve a chunk of runs: a `vmap` on each device, under a `shard_map`."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import jax
from jax import Array

from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.metrics import TOP_WORDS, Tables, top_ids
from rltm_jax.core.objective import Totals
from rltm_jax.disk.cache import cache_folder, prune
from rltm_jax.runs.devices import WHOLE, by_block, by_run, spread, take_run
from rltm_jax.runs.loop import Documents, HeldOut, Run, advance, keep_best_epoch, score_held_out
from rltm_jax.runs.program import Program
from rltm_jax.runs.start import Clusters, start_run

MAX_CACHE_BYTES = 500_000_000  # by judgement: the programs of hundreds of fits
# The default's step runs for about a second on a CPU. These halve its compiling, and slow it by a
# sixth. The older code generator is gone from JAX 0.11.
QUICK: dict[str, Any] = {
    "xla_llvm_disable_expensive_passes": True,
    "xla_backend_optimization_level": 1,
}
if jax.__version_info__ < (0, 11):
    QUICK["xla_cpu_use_fusion_emitters"] = False

_jit = partial(jax.jit, static_argnames="program")


def compiler_options(program: Program) -> dict[str, Any]:
    if program.dense:  # its search for tiles takes ten times all the rest, and saves no traffic
        return {"xla_disable_hlo_passes": "triton-softmax-rewriter"}
    return dict(QUICK) if program.spec.is_padded else {}


def start_options(program: Program) -> dict[str, Any]:
    """The default's start runs for an instant."""
    is_brief = program.spec.is_padded and not program.dense
    return compiler_options(program) | ({"xla_backend_optimization_level": 0} if is_brief else {})


def _map_runs(function: Callable, *stacked: Any) -> Any:
    """`vmap`, except for one run, where it would only add selects to every loop."""
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(function)(*stacked)
    return jax.tree.map(lambda x: x[None], function(*take_run(stacked, 0)))


def _for_each_run(function: Callable, program: Program, *stacked: Any) -> Any:
    layouts = [by_run(program)] * len(stacked)
    return spread(partial(_map_runs, function), program, *layouts)(*stacked)


@_jit
def start_chunk(keys: Array, totals: Array, clusters: Clusters | None, program: Program) -> Run:
    return _for_each_run(partial(start_run, program=program), program, keys, totals, clusters)


@_jit
def advance_chunk(
    runs: Run, hypers: Hyper, documents: Documents, tables: Tables, program: Program
) -> tuple[Run, Array]:
    def on_device(runs: Run, hypers: Hyper, documents: Documents, tables: Tables) -> tuple:
        # An accelerator runs ahead of the host only in a loop of fixed length.
        left = None if program.dense else (runs.total_steps - runs.position).max()
        step = partial(advance, tables=tables, program=program, n_steps=left)
        if program.streamed:
            return _map_runs(step, runs, hypers, jax.tree.map(lambda x: x[:, 0], documents))
        return _map_runs(partial(step, documents=documents), runs, hypers)

    layouts = by_run(program), by_run(program), by_block(program), WHOLE
    return spread(on_device, program, *layouts)(runs, hypers, documents, tables)


@_jit
def score_chunk(params: Params, hypers: Hyper, block: HeldOut, program: Program) -> Totals:
    def on_device(params: Params, hypers: Hyper, block: HeldOut) -> Totals:
        return _map_runs(partial(score_held_out, block=block, program=program), params, hypers)

    layouts = by_run(program), by_run(program), WHOLE
    return spread(on_device, program, *layouts)(params, hypers, block)


@_jit
def top_words_chunk(betas: Array, program: Program) -> Array:
    return _for_each_run(lambda beta: top_ids(beta, TOP_WORDS), program, betas)


@_jit
def keep_best_chunk(
    runs: Run, hypers: Hyper, npmi: Array, is_scored: Array, program: Program
) -> Run:
    keep = partial(keep_best_epoch, program=program)
    return _for_each_run(keep, program, runs, hypers, npmi, is_scored)


def use_compilation_cache() -> None:
    """Keeps compiled programs in the user's own cache folder, unless JAX already has one.

    Of several processes only the first would write to it, and the others would compile alone.
    """
    if jax.distributed.is_initialized() or jax.config.values["jax_compilation_cache_dir"]:
        return
    folder = cache_folder() / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return
    # JAX writes an entry in place and never replaces it, so a cut one would stay for ever.
    # Its own size limit fails on every write once an entry lacks its time stamp.
    with suppress(ImportError):  # the function is private to JAX
        from jax._src.compilation_cache import decompress_executable

        prune(folder, "*-cache", MAX_CACHE_BYTES, decompress_executable)
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
