"""`sweep`: every point of a grid at every seed, resumable, with its tables and plots."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rltm_jax.config import ConfigLike, load_config
from rltm_jax.disk.folder import claim
from rltm_jax.errors import InputError, option
from rltm_jax.experiments import results
from rltm_jax.experiments.datasets import read_dataset
from rltm_jax.experiments.grid import Point, describe, expand, over_topics
from rltm_jax.experiments.layouts import Source
from rltm_jax.experiments.plan import Data, Plan, Planned, count_runs, make_plan
from rltm_jax.experiments.store import RunStore, run_name
from rltm_jax.progress import log, progress
from rltm_jax.readers.records import as_texts
from rltm_jax.readers.word_vectors import read_word_vectors
from rltm_jax.runtime.checkpoints import Checkpoints
from rltm_jax.runtime.engine import Engine
from rltm_jax.runtime.inputs import Inputs
from rltm_jax.runtime.memory import choose_width
from rltm_jax.runtime.plan import explain, make_recipe
from rltm_jax.runtime.processes import entered_on_first, on_first
from rltm_jax.runtime.runner import Outcome, Runner, Task
from rltm_jax.runtime.train import seed_keys
from rltm_jax.training.program import step_flops


def sweep(
    config: ConfigLike,
    out: str | os.PathLike,
    *,
    data_dir: str | os.PathLike | None = None,
    texts: Iterable[Any] | None = None,
    embeddings: Any = None,
    split: Iterable[str] | None = None,
    word_vectors: str | os.PathLike | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Runs a grid, writes its tables and plots to `out`, and returns the rows of results.csv.

    The data are the config's corpora in `data_dir`, or your own `texts`. A list in `settings`
    is an axis of the grid, and any other value holds for all points:

        sweep("paper", "runs/kl", texts=texts, seeds=4, kl_weight=[1, 3, 5, 10])

    Called again, it goes on where it stopped.
    """
    source = None if texts is None else Source(as_texts(texts), split=split, embeddings=embeddings)
    plan = plan_sweep(config, data_dir, source, settings)
    return run_plan(plan, Path(out), word_vectors, overwrite).rows


def plan_sweep(
    config: ConfigLike,
    data_dir: str | os.PathLike | None,
    source: Source | None,
    settings: Mapping[str, Any],
) -> Plan:
    if (data_dir is None) == (source is None):
        raise InputError(
            f"Give either a folder of corpora ({option('data_dir')}) or your own texts."
        )
    if source is not None:
        points = expand(load_config(config), {**settings, "corpus": None})
        return make_plan([Point(p.config, p.axes, {}) for p in points], lambda *_: source)
    config = load_config(config)
    points = expand(config, settings)
    if any(point.config.corpus is None for point in points):
        raise InputError(
            f"The config names no corpus. Add {option('corpus', 'NAME')}, or your own texts."
        )
    plan = make_plan(points, functools.partial(read_dataset, Path(data_dir or "")))
    plan.over_topics = over_topics(config, [one.point for one in plan.planned])
    return plan


def run_plan(
    plan: Plan, out: Path, word_vectors: str | os.PathLike | None, overwrite: bool
) -> results.Results:
    vectors = None
    if word_vectors is not None:
        words = {word for one in plan.planned for word in one.data.corpus.vocabulary}
        vectors = read_word_vectors(word_vectors, words)
    with entered_on_first(claim(out)):
        store, checkpoints = RunStore(out), Checkpoints(out / "checkpoints")
        on_first(lambda: store.open(plan, overwrite))
        to_do = [(group, _unfinished(group, store)) for group in plan.groups]
        n_runs = count_runs(plan.planned)
        if n_done := n_runs - sum(len(runs) for _, runs in to_do):
            log.info(f"Resuming: {n_done} of {n_runs} runs are finished")
        to_do = [(group, runs) for group, runs in to_do if runs]
        for group, _ in to_do:
            group[0].data.embedded  # noqa: B018 - so that the time left is that of training
        for line in dict.fromkeys(x for g, _ in to_do for x in explain(g[0].recipe.program)):
            log.info(line)
        left = [run for _, runs in to_do for run in runs]
        positions = zip(left, checkpoints.positions(run_name(*run) for run in left), strict=True)
        total = sum(_cost(one) * (one.recipe.total_steps - done) for (one, _), done in positions)
        inputs = _InputCache()
        with progress("Sweep", total) as advance:
            for group, runs in sorted(to_do, key=lambda item: inputs.order(item[0][0])):
                try:
                    _run_group(group, runs, inputs.get(group[0]), store, checkpoints, advance)
                except (RuntimeError, MemoryError, InputError) as error:  # XLA's are RuntimeErrors
                    plan.failures |= {one.number: str(error).splitlines()[0] for one in group}
        for number, reason in plan.failures.items():
            log.warning(f"Point {number} ({describe(plan.points[number].axes)}) failed: {reason}")
        return results.Results(*on_first(lambda: results.write_results(plan, store, out, vectors)))


def _unfinished(group: list[Planned], store: RunStore) -> list[tuple[Planned, int]]:
    runs = [(one, seed) for one in group for seed in range(one.config.seeds)]
    return list(itertools.compress(runs, on_first(lambda: [not store.load(*x) for x in runs])))


def _cost(one: Planned) -> int:
    return step_flops(one.recipe.program.spec, one.recipe.program.batch_size)


class _InputCache:
    """Holds one corpus on the device at a time. Groups run in an order that needs each once."""

    def __init__(self) -> None:
        self.seen: dict[Data, int] = {}
        self.key: tuple | None = None
        self.inputs: Inputs | None = None

    def order(self, one: Planned) -> tuple:
        number = self.seen.setdefault(one.data, len(self.seen))
        return number, one.config.binary_counts, one.config.center_embeddings

    def get(self, one: Planned) -> Inputs:
        if self.inputs is None or self.key != self.order(one):
            self.key, self.inputs = self.order(one), None
            self.inputs = Inputs(one.config, one.data.embedded)
        return self.inputs


def _run_group(
    group: list[Planned],
    runs: list[tuple[Planned, int]],
    inputs: Inputs,
    store: RunStore,
    checkpoints: Checkpoints,
    advance: Callable[[float], None],
) -> None:
    first = group[0]
    program = make_recipe(first.config, first.data.embedded).program
    by_name = {run_name(one, seed): (one, seed) for one, seed in runs}
    keys = {one.number: np.asarray(seed_keys(one.config.seed, one.config.seeds)) for one in group}
    tasks = [
        Task(name, keys[one.number][seed], one.recipe.hyper, one.recipe.total_steps)
        for name, (one, seed) in by_name.items()
    ]

    def keep(task: Task, outcome: Outcome) -> None:
        one, seed = by_name[task.name]
        on_first(lambda: store.save(one, seed, outcome))
        on_first(lambda: checkpoints.retire(task.name))
        if outcome.run.state.failed:
            log.warning(
                f"Point {one.number} ({describe(one.point.axes)}), seed {seed}, "
                f"failed: it turned NaN at step {outcome.run.state.step + 1}."
            )

    engine = Engine(program, inputs, choose_width(first.config, program, count_runs(group)))
    seconds = first.config.checkpoint_seconds
    Runner(engine, checkpoints, seconds, lambda n: advance(n * _cost(first))).run(tasks, keep)
