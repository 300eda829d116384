"""A plan to its trained seeds."""

import dataclasses
import functools
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax import Array

from rltm_jax.core.step import State, as_threefry
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.memory import choose_width
from rltm_jax.fit.plan import Plan
from rltm_jax.fit.starts import find_start
from rltm_jax.progress import log, progress
from rltm_jax.runs.checkpoints import Checkpoints
from rltm_jax.runs.engine import Engine
from rltm_jax.runs.results import Runs
from rltm_jax.runs.runner import Progress, Runner, trace_task
from rltm_jax.runs.start import Clusters, Task, blank_clusters


def seed_keys(meta_seed: int | Array, n_seeds: int) -> Array:
    """Key data for each seed. The i-th does not depend on how many there are."""
    key: Any = meta_seed
    if isinstance(meta_seed, int):
        key = np.array(divmod(meta_seed, 2**32), np.uint32)
    fold = jax.vmap(jax.random.fold_in, (None, 0))
    return jax.random.key_data(fold(as_threefry(key), np.arange(n_seeds, dtype=np.uint32)))


def seed_tasks(plan: Plan, keys: Array | None = None) -> list[Task]:
    if keys is None:
        keys = seed_keys(plan.config.seed, plan.config.seeds)
    return [
        Task(f"seed-{seed}", key, plan.hyper, plan.total_steps, seed)
        for seed, key in enumerate(np.asarray(keys))
    ]


def run_tasks(
    plan: Plan,
    inputs: Inputs,
    tasks: Sequence[Task],
    on_finished: Callable[[Task, Runs], None],
    checkpoints: Checkpoints | None = None,
    callback: Callable[[Progress], object] | None = None,
    on_steps: Callable[[float], None] | None = None,
) -> dict[str, float]:
    """Trains tasks that share the plan's program, and returns its timing.

    `on_finished` gets each task as it ends, with its `Runs` of one seed.
    """
    config = plan.config
    program = plan.program
    started = time.perf_counter()
    width = choose_width(config, program, max(len(tasks), config.seeds))
    pool = ThreadPoolExecutor(1)
    try:
        if program.starts_from_clusters:
            find = functools.partial(find_start, plan, inputs)
            tasks = _with_starts(tasks, find, checkpoints, pool)
        engine = Engine(program, inputs.feed, width)
        engine.compile(plan.hyper)
        compiled = time.perf_counter()
        runner = Runner(
            engine, on_finished, on_steps, callback, checkpoints, config.checkpoint_seconds
        )
        runner.run(tasks)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return {
        "compile_s": compiled - started,
        "train_s": time.perf_counter() - compiled,
        "steps": plan.total_steps,
        "resumed_steps": runner.resumed_steps,
        "chunk_size": width,
        "npmi_every": program.npmi_every or 1,
    }


def _with_starts(
    tasks: Sequence[Task],
    find: Callable[[np.ndarray], Clusters],
    checkpoints: Checkpoints | None,
    pool: Executor,
) -> list[Task]:
    """Those that will be needed are worked out while the step compiles, once for each key."""
    done = checkpoints.steps_done(tasks) if checkpoints else [0] * len(tasks)
    begun: dict[bytes, Callable[[], Clusters]] = {}

    def with_start(task: Task, steps_done: int) -> Task:
        if task.clusters or task.state is not None:
            return task
        if steps_done:  # only a damaged checkpoint calls for it
            return task._replace(clusters=functools.partial(find, task.key))
        if task.key.tobytes() not in begun:
            begun[task.key.tobytes()] = pool.submit(find, task.key).result
        return task._replace(clusters=begun[task.key.tobytes()])

    return list(map(with_start, tasks, done))


def train_tasks(
    plan: Plan,
    inputs: Inputs,
    tasks: Sequence[Task],
    checkpoints: Checkpoints | None = None,
    callback: Callable[[Progress], object] | None = None,
    label: str = "Training",
) -> Runs:
    """`run_tasks` with a progress bar, and all their results as one."""
    total = sum(int(task.total_steps - task.first_step) for task in tasks)
    done = sum(checkpoints.steps_done(tasks)) if checkpoints else 0
    if done:
        log.info(f"Resuming after {done:,} of {total:,} steps")
    finished = {}

    def keep(task: Task, runs: Runs) -> None:
        finished[task.name] = runs
        if runs.state.failed[0]:
            log.warning(
                f"Stopped seed {task.seed}: it turned NaN at step {runs.state.step[0] + 1}."
            )

    with progress(label, total, done) as on_steps:
        timing = run_tasks(plan, inputs, tasks, keep, checkpoints, callback, on_steps)
    joined = jax.tree.map(lambda *x: np.concatenate(x), *(finished[task.name] for task in tasks))
    return dataclasses.replace(joined, timing=timing)


def trace_seeds(plan: Plan, keys: Array, states: State | None) -> Runs:
    """The same runs under one `vmap`, for keys, states or settings that are tracers."""
    inputs = Inputs(plan.config, plan.corpus)

    def trace(key: Array, state: State | None) -> Runs:
        task = Task("traced", key, plan.hyper, plan.total_steps)
        if state is not None:
            task = task.going_on_from(state, plan.program)
        elif plan.program.starts_from_clusters:
            inputs.graph  # noqa: B018 - built now, as a callback must not call JAX
            find = functools.partial(find_start, plan, inputs)
            like = blank_clusters(plan.program.spec)
            clusters = jax.pure_callback(find, like, key, vmap_method="sequential")
            task = task._replace(clusters=lambda: clusters)
        return trace_task(task, plan.config.epochs, inputs.feed, plan.program)

    return jax.vmap(trace)(keys, states)
