"""Training a sweep's unfinished runs, a group at a time."""

import functools
import itertools
from collections.abc import Callable

from rltm_jax.errors import InputError
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.plan import explain
from rltm_jax.fit.seeds import run_tasks, seed_tasks
from rltm_jax.progress import log, progress
from rltm_jax.runs.processes import on_first
from rltm_jax.runs.program import step_flops
from rltm_jax.runs.results import Runs
from rltm_jax.runs.runner import Progress
from rltm_jax.runs.start import Task
from rltm_jax.sweeps.plan import PlannedPoint, SweepPlan, inputs_key
from rltm_jax.sweeps.store import RunStore


def train_unfinished(
    plan: SweepPlan, store: RunStore, callback: Callable[[Progress], object] | None
) -> None:
    """A group that cannot be trained joins the plan's failures."""
    queues = [(group, tasks) for group in plan.groups() if (tasks := _unfinished(group, store))]
    n_runs = sum(len(one.seeds) for one in plan.planned.values())
    if n_done := n_runs - sum(len(tasks) for _, tasks in queues):
        log.info(f"Resuming: {n_done} of {n_runs} runs are finished")
    if not queues:
        return
    # All are embedded first, so that the time left is that of training.
    programs = [group[0].embedded_plan().program for group, _ in queues]
    for line in dict.fromkeys(line for program in programs for line in explain(program)):
        log.info(line)
    total = 0
    for group, tasks in queues:
        steps = sum(task.total_steps for task in tasks) - sum(store.checkpoints.steps_done(tasks))
        total += steps * _step_cost(group[0])

    def save(inputs: Inputs, task: Task, runs: Runs) -> None:
        assert task.point is not None
        one = plan.planned[task.point]
        on_first(lambda: store.save(one, task.seed, inputs, runs))

    with progress("Sweep", total) as advance:

        def count_steps(cost: int, n_steps: float) -> None:
            advance(cost * n_steps)

        for _, sharing in itertools.groupby(queues, lambda queue: inputs_key(queue[0][0])):
            inputs = None  # one corpus is on the device at a time
            for group, tasks in sharing:
                shared = group[0].embedded_plan()
                on_steps = functools.partial(count_steps, _step_cost(group[0]))
                try:
                    inputs = inputs or Inputs(shared.config, shared.corpus)
                    keep = functools.partial(save, inputs)
                    run_tasks(shared, inputs, tasks, keep, store.checkpoints, callback, on_steps)
                except (RuntimeError, MemoryError, InputError) as error:  # XLA's are RuntimeErrors
                    if hasattr(error, "raised_by_reward"):
                        raise
                    for one in group:
                        plan.failures[one.point.number] = (str(error) or repr(error)).split("\n")[0]


def _unfinished(group: list[PlannedPoint], store: RunStore) -> list[Task]:
    runs = [(one, task) for one in group for task in seed_tasks(one.plan)]
    are_left = on_first(lambda: [not store.is_done(one, task.seed) for one, task in runs])
    return [
        task._replace(name=store.run_name(one, task.seed), point=one.point.number)
        for one, task in itertools.compress(runs, are_left)
    ]


def _step_cost(one: PlannedPoint) -> int:
    return step_flops(one.plan.program.spec, one.plan.program.batch_size)
