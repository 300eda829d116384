"""The jitted programs that serve a chunk of runs: a `vmap` on each device, under a `shard_map`."""

import operator
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial, reduce
from typing import Any

import jax
from jax import Array

from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.metrics import TOP_WORDS, Tables, top_ids
from rltm_jax.core.objective import Totals
from rltm_jax.disk.cache import cache_folder, prune
from rltm_jax.runs.batches import Documents
from rltm_jax.runs.devices import WHOLE, by_block, by_run, spread
from rltm_jax.runs.loop import HeldOut, Run, advance, held_out, keep_best_epoch
from rltm_jax.runs.program import Program
from rltm_jax.runs.start import start_run

MAX_CACHE_BYTES = 500_000_000  # by judgement: the programs of hundreds of fits
MIN_CACHED_SECONDS = 0.2  # of compiling; by judgement, a quicker program is not worth a file

_jit = partial(jax.jit, static_argnames="program")


def _map_runs(function: Callable, *stacked: Any) -> Any:
    """`vmap`, except for one run, where it would only add selects to every loop."""
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(function)(*stacked)
    return jax.tree.map(lambda x: x[None], function(*jax.tree.map(lambda x: x[0], stacked)))


@_jit
def start_chunk(keys: Array, totals: Array, documents: Any, program: Program) -> Run:
    def on_device(keys: Array, totals: Array, documents: Any) -> Run:
        if program.starts_by_run:
            return _map_runs(partial(start_run, program=program), keys, totals, documents)
        return _map_runs(partial(start_run, given=documents, program=program), keys, totals)

    runs = by_run(program)
    layouts = runs, runs, runs if program.starts_by_run else WHOLE
    return spread(on_device, program, *layouts)(keys, totals, documents)


@_jit
def advance_chunk(
    runs: Run, hypers: Hyper, documents: Documents, tables: Tables, program: Program
) -> tuple[Run, Array]:
    def on_device(runs: Run, hypers: Hyper, documents: Documents, tables: Tables) -> Any:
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
        return _map_runs(partial(held_out, block=block, program=program), params, hypers)

    layouts = by_run(program), by_run(program), WHOLE
    return spread(on_device, program, *layouts)(params, hypers, block)


@_jit
def top_words_chunk(betas: Array, program: Program) -> Array:
    return spread(partial(top_ids, n=TOP_WORDS), program, by_run(program))(betas)


@_jit
def keep_best_chunk(
    runs: Run, hypers: Hyper, npmi: Array, ends_epoch: Array, program: Program
) -> Run:
    keep = jax.vmap(partial(keep_best_epoch, program=program))
    return spread(keep, program, *[by_run(program)] * 4)(runs, hypers, npmi, ends_epoch)


def held_out_figures(
    run: Run, blocks: Iterable[HeldOut], score: Callable[[Params, HeldOut], Totals]
) -> dict[str, Any]:
    """Of the last parameters and the best. Empty without test documents."""
    parts = [{"": score(run.state.params, x), "best_": score(run.best_params, x)} for x in blocks]
    sums = reduce(partial(jax.tree.map, operator.add), parts) if parts else {}
    return {prefix + name: x for prefix in sums for name, x in sums[prefix].means().items()}


def use_compilation_cache() -> None:
    """Keeps compiled programs in the user's own cache folder, unless JAX already has one."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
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
        jax.config.update("jax_persistent_cache_min_compile_time_secs", MIN_CACHED_SECONDS)
