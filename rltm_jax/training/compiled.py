"""The programs that serve a chunk of runs, compiled ahead of time and side by side."""

import gc
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from rltm_jax.model.spec import Hyper
from rltm_jax.storage import cache_folder
from rltm_jax.training.batches import Documents
from rltm_jax.training.inputs import Inputs
from rltm_jax.training.loop import Program, Run, advance, held_out, map_runs
from rltm_jax.training.recipe import CACHE_FLOATS, run_bytes
from rltm_jax.training.start import start_run


@partial(jax.jit, static_argnames="program")
def start_chunk(keys: Array, totals: Array, documents: Documents, program: Program) -> Run:
    return map_runs(lambda key, total: start_run(key, documents, total, program), keys, totals)


@partial(jax.jit, static_argnames="program")
def advance_chunk(runs: Run, hypers: Hyper, inputs: Inputs, program: Program) -> tuple[Run, Array]:
    step = partial(advance, documents=inputs.train, table=inputs.table, program=program)
    return map_runs(step, runs, hypers)


@partial(jax.jit, static_argnames="program")
def score_chunk(params: Any, hypers: Hyper, documents: Documents, program: Program) -> Any:
    return map_runs(partial(held_out, documents=documents, program=program), params, hypers)


class Compiled(NamedTuple):
    start: Callable
    advance: Callable
    score: Callable | None
    run_shapes: Run


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Tracing makes many objects, and each full collection would walk the whole corpus."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_garbage_collection()
def compile_programs(program: Program, inputs: Inputs, width: int) -> Compiled:
    keys, totals = np.zeros((width, 2), np.uint32), np.zeros(width, np.int32)
    hypers = Hyper(*np.zeros((len(Hyper._fields), width), np.float32))
    start = start_chunk.lower(keys, totals, inputs.train, program=program)
    runs = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), start.out_info)
    with ThreadPoolExecutor(3) as pool:  # XLA compiles without the interpreter's lock
        started = pool.submit(start.compile)
        advanced = pool.submit(advance_chunk.lower(runs, hypers, inputs, program=program).compile)
        score = None
        if inputs.test is not None:
            params = runs.state.params
            score = score_chunk.lower(params, hypers, inputs.test, program=program).compile()
        return Compiled(started.result(), advanced.result(), score, runs)


def count_workers() -> int:
    """Chunks in flight at once. On a CPU, a run on each core beats all cores on one run."""
    if jax.default_backend() != "cpu":
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def choose_width(program: Program, n_runs: int, chunk_size: int | None) -> int:
    """Runs under one `vmap`: what fits a core's cache, or half of an accelerator's memory."""
    if chunk_size is None:
        limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 8 << 30)
        budget = 4 * CACHE_FLOATS if jax.default_backend() == "cpu" else limit // 2
        chunk_size = max(min(budget // run_bytes(program), n_runs // count_workers()), 1)
    n_chunks = -(-n_runs // chunk_size)
    return -(-n_runs // n_chunks)


def use_compilation_cache() -> None:
    """Keeps compiled programs in the user's own cache folder, unless JAX already has one."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = cache_folder() / "compiled"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
