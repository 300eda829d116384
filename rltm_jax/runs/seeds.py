"""A plan to its trained seeds: in chunks from the host, or as one pure function."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.step import State, as_threefry
from rltm_jax.errors import InputError
from rltm_jax.progress import log, progress
from rltm_jax.runs.checkpoints import Checkpoints
from rltm_jax.runs.clusters import Clusters, blank_clusters
from rltm_jax.runs.compiled import held_out_figures
from rltm_jax.runs.engine import Engine
from rltm_jax.runs.inputs import Inputs, stack
from rltm_jax.runs.loop import advance, held_out
from rltm_jax.runs.memory import choose_width
from rltm_jax.runs.plan import Plan, explain
from rltm_jax.runs.program import Program
from rltm_jax.runs.runner import Outcome, Progress, Runner, Task
from rltm_jax.runs.start import run_from, start_run

LAST_RUN_FACTOR = 6  # times a seed's steps


class Runs(NamedTuple):
    """Every array has the seeds on its first axis."""

    state: State
    best_params: Params
    best_epoch: Array
    history: dict[str, Array]
    held_out: dict[str, Array]
    timing: dict[str, float]


def seed_keys(meta_seed: int | Array, n_seeds: int, first: int = 0) -> Array:
    """Key data for each seed. The i-th does not depend on how many there are."""
    key: Any = meta_seed
    if isinstance(meta_seed, int):
        key = np.array(divmod(meta_seed, 2**32), np.uint32)
    fold = jax.vmap(jax.random.fold_in, (None, 0))
    numbers = first + np.arange(n_seeds, dtype=np.uint32)
    return jax.random.key_data(fold(as_threefry(key), numbers))


def take_run(stacked: Any, number: int) -> Any:
    return jax.tree.map(lambda x: x[number], stacked)


def _continued(plan: Plan, state: State | None) -> tuple[Any, Any, Hyper]:
    """A run's epochs so far, its last step and its settings. The plan's steps follow a state's."""
    if state is None:
        return 0, plan.total_steps, plan.hyper
    n_before = -(-state.step // plan.program.steps_per_epoch)
    steps_before = n_before * plan.program.steps_per_epoch
    total: Any = plan.hyper.total_steps + steps_before
    hyper = plan.hyper._replace(total_steps=total.astype(np.float32))
    return n_before, plan.total_steps + steps_before, hyper


def run_seeds(
    plan: Plan,
    checkpoints: Checkpoints | None = None,
    *,
    keys: Array | None = None,
    states: State | None = None,
    callback: Callable[[Progress], Any] | None = None,
    inputs: Inputs | None = None,
) -> Runs:
    config, program = plan.config, plan.program
    keys = seed_keys(config.seed, config.seeds) if keys is None else keys
    tasks, epochs_before = [], []
    for seed, key in enumerate(np.asarray(keys)):
        state = None if states is None else take_run(jax.device_get(states), seed)
        n_before, total_steps, hyper = _continued(plan, state)
        tasks.append(Task(f"seed-{seed}", key, hyper, int(total_steps), seed, state))
        epochs_before.append(n_before)
    total, done = len(tasks) * plan.total_steps, 0
    if checkpoints:
        positions = np.array(checkpoints.positions(task.name for task in tasks))
        done = int(
            np.maximum(positions - np.array(epochs_before) * program.steps_per_epoch, 0).sum()
        )
    for line in explain(program):
        log.info(line)
    if done:
        log.info(f"Resuming after {done:,} of {total:,} steps")
    started = time.perf_counter()
    inputs = inputs or Inputs(config, plan.corpus)
    if program.start == "graph" and states is None and not done:
        inputs.starts.begin((task.key for task in tasks), config.n_topics)
    engine = Engine(plan, inputs, choose_width(config, program, len(tasks)))
    compiled_at = time.perf_counter()
    outcomes: dict[str, Outcome] = {}

    def keep(task: Task, outcome: Outcome) -> None:
        outcomes[task.name] = outcome
        if outcome.run.state.failed:
            log.warning(
                f"Stopped seed {task.seed}: it turned NaN at step {outcome.run.state.step + 1}."
            )

    with progress("Training", total, done) as on_steps:
        runner = Runner(engine, checkpoints, config.checkpoint_seconds, on_steps, callback)
        runner.run(tasks, keep)
    timing = {
        "compile_s": compiled_at - started,
        "train_s": time.perf_counter() - compiled_at,
        "steps": plan.total_steps,
        "resumed_steps": done,
        "chunk_size": engine.width,
        "npmi_every": program.npmi_every or 1,
    }
    stacked = stack([outcomes[task.name] for task in tasks])
    return as_runs(stacked, np.array(epochs_before, np.int32), program, timing)


def run_last(
    plan: Plan, inputs: Inputs, clusters: Clusters, checkpoints: Checkpoints | None
) -> Params:
    """One more run, and a longer one, from given clusters. It shares the seeds' compilation."""
    config, total = plan.config, LAST_RUN_FACTOR * plan.total_steps
    program = dataclasses.replace(plan.program, start="graph")
    hyper = plan.hyper._replace(total_steps=np.float32(total), patience=np.float32(0))
    key = np.asarray(seed_keys(config.seed, config.seeds, first=1))[-1]
    width = choose_width(config, program, config.seeds)
    engine = Engine(plan._replace(program=program), inputs, width)
    outcomes: list[Outcome] = []
    with progress("Training on the runs' consensus", total) as on_steps:
        runner = Runner(engine, checkpoints, config.checkpoint_seconds, on_steps)
        task = Task(f"seed-{config.seeds}", key, hyper, total, clusters=clusters)
        runner.run([task], lambda _, outcome: outcomes.append(outcome))
    if outcomes[0].run.state.failed:
        raise InputError("The last run turned NaN. Lower learning_rate.")
    return outcomes[0].run.state.params


def run_seeds_traced(plan: Plan, keys: Array, states: State | None) -> Runs:
    """The same runs as a single `vmap` around a single `scan`."""
    simple = {"n_devices": 1, "splits_batch": False, "streamed": False, "npmi_every": 0}
    program = dataclasses.replace(plan.program, segment_steps=plan.total_steps, **simple)  # type: ignore[arg-type]
    inputs = Inputs(plan.config, plan.corpus)
    documents = inputs.resident(program)

    def given(key: Array) -> Any:
        is_graph = program.start == "graph"
        return inputs.starts.trace(key, blank_clusters(program.spec)) if is_graph else documents

    def one(key: Array, state: State | None) -> tuple[Outcome, Array]:
        n_before, total_steps, hyper = _continued(plan, state)
        if state is None:
            run = start_run(key, total_steps, given(key), program)
        else:
            run = run_from(state, key, total_steps, program)
        run, history = advance(run, hyper, documents, inputs.tables(program), program)
        scores = held_out_figures(
            run, inputs.held_out(program), lambda params, x: held_out(params, hyper, x, program)
        )
        return Outcome(run, history, scores), n_before  # type: ignore[arg-type]

    return as_runs(*jax.vmap(one)(keys, states), program, {})


def as_runs(outcomes: Outcome, epochs_before: Any, program: Program, timing: dict) -> Runs:
    run = outcomes.run
    history: Any = {name: outcomes.history[..., i] for i, name in enumerate(program.columns)}
    best_epoch = run.best_epoch - epochs_before
    return Runs(run.state, run.best_params, best_epoch, history, outcomes.held_out, timing)
