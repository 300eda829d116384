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
from rltm_jax.migrate.configs import resumed_config
from rltm_jax.progress import log, progress
from rltm_jax.readers.records import as_texts
from rltm_jax.readers.word_vectors import read_word_vectors
from rltm_jax.runs.engine import Engine
from rltm_jax.runs.inputs import Inputs, input_settings
from rltm_jax.runs.memory import choose_width
from rltm_jax.runs.plan import explain
from rltm_jax.runs.processes import enter_on_first, on_first
from rltm_jax.runs.program import step_flops
from rltm_jax.runs.runner import Outcome, Runner, Task
from rltm_jax.runs.seeds import seed_keys
from rltm_jax.sweeps import results
from rltm_jax.sweeps.datasets import read_dataset
from rltm_jax.sweeps.grid import Point, describe, expand, over_topics
from rltm_jax.sweeps.layouts import Source
from rltm_jax.sweeps.plan import Data, Planned, SweepPlan, count_runs, plan_points
from rltm_jax.sweeps.store import RunStore, run_name


def sweep(
    config: ConfigLike,
    out: str | os.PathLike,
    *,
    data_dir: str | os.PathLike | None = None,
    texts: Iterable[Any] | None = None,
    embeddings: Any = None,
    split: Iterable[str] | None = None,
    labels: Iterable[Any] | None = None,
    columns: Mapping[str, Any] | None = None,
    word_vectors: str | os.PathLike | None = None,
    keep_models: bool = False,
    baseline_point: int | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Runs every point of a grid at every seed, and writes tables and plots.

    Called again, it goes on where it stopped, also with more seeds or more epochs.

    Args:
        config: A name, a file or a mapping. Its `grid` gives the points.
        out: The folder for the results.
        data_dir: A folder with the config's corpora.
        texts: N texts of your own, in place of those corpora.
        embeddings: [N, width] for your texts, in place of the encoder.
        split: "train" or "test" for each of your texts.
        labels: A label for each of your texts, for ARI and NMI. Training never sees them.
        columns: Your own arrays for your texts, as for `make_corpus`.
        word_vectors: A word2vec or GloVe file, for vector coherence.
        keep_models: Saves each run as `models/point-P-seed-S`, which `TopicModel.load` opens.
        baseline_point: A point's number. The others are tested against it by `compare_points`.
        overwrite: Replaces another sweep in `out`.
        **settings: A list is an axis of the grid, and any other value holds for all points.
            Your own parts are values like any other.

    Returns:
        The rows of results.csv: a dict for each point and seed.

    Examples:
        >>> rows = sweep(config, "kl", texts=texts, embeddings=embeddings, kl_weight=[1, 5])
        >>> [(row["kl_weight"], row["seed"]) for row in rows]
        [(1.0, 0), (1.0, 1), (5.0, 0), (5.0, 1)]
    """
    source = None
    if texts is not None:
        labels = None if labels is None else as_texts(labels, "labels")
        source = Source(as_texts(texts), split, embeddings, labels=labels, columns=columns)
    elif columns is not None:
        raise InputError("`columns` go with `texts`.")
    elif labels is not None:
        raise InputError("`labels` go with `texts`. A corpus in `data_dir` has a label column.")
    store = RunStore(Path(out), keep_models)
    plan = plan_sweep(config, data_dir, source, settings, None if overwrite else store)
    return run_plan(plan, store, word_vectors, overwrite, baseline_point).rows


def plan_sweep(
    config: ConfigLike,
    data_dir: str | os.PathLike | None,
    source: Source | None,
    settings: Mapping[str, Any],
    resumed: RunStore | None = None,
) -> SweepPlan:
    if resumed and (begun := on_first(resumed.first_point)):
        config = resumed_config(config, begun)
    config = load_config(config)
    if (data_dir is None) == (source is None):
        raise InputError(
            f"Give either a folder of corpora ({option('data_dir')}) or your own texts."
        )
    if source is not None:
        if source.labels is not None and len(source.labels) != len(source.texts):
            raise InputError(
                f"There are {len(source.labels)} labels for {len(source.texts)} texts."
            )
        settings = {**settings, "corpus": None}
    points = expand(config, settings)
    if source is not None:
        return plan_points([Point(p.config, p.axes, {}) for p in points], lambda *_: source)
    if any(point.config.corpus is None for point in points):
        raise InputError(
            f"The config names no corpus. Add {option('corpus', 'NAME')}, or your own texts."
        )
    plan = plan_points(points, functools.partial(read_dataset, Path(data_dir or "")))
    plan.over_topics = over_topics(config, [one.point for one in plan.planned])
    return plan


def run_plan(
    plan: SweepPlan,
    store: RunStore,
    word_vectors: str | os.PathLike | None,
    overwrite: bool,
    baseline: int | None = None,
) -> results.Results:
    if baseline is not None:
        _check_baseline(plan, baseline)
    vectors = None
    if word_vectors is not None:
        words = {word for one in plan.planned for word in one.data.corpus.vocabulary}
        vectors = read_word_vectors(word_vectors, words)
    with enter_on_first(claim(store.folder)):
        on_first(lambda: store.open(plan, overwrite))
        to_do = [(group, _find_unfinished(group, store)) for group in plan.groups]
        n_runs = count_runs(plan.planned)
        if n_done := n_runs - sum(len(runs) for _, runs in to_do):
            log.info(f"Resuming: {n_done} of {n_runs} runs are finished")
        to_do = [(group, runs) for group, runs in to_do if runs]
        for group, _ in to_do:
            group[0].data.embedded  # noqa: B018 - so that the time left is that of training
        for line in dict.fromkeys(x for g, _ in to_do for x in explain(g[0].plan.program)):
            log.info(line)
        left = [run for _, runs in to_do for run in runs]
        saved = store.checkpoints.positions(run_name(*run) for run in left)
        positions = zip(left, saved, strict=True)
        total = sum(_cost(one) * (one.plan.total_steps - done) for (one, _), done in positions)
        inputs = _InputCache()
        with progress("Sweep", total) as advance:
            for group, runs in sorted(to_do, key=lambda item: inputs.order(item[0][0])):
                try:
                    _run_group(group, runs, inputs.get(group[0]), store, advance)
                except (RuntimeError, MemoryError, InputError) as error:  # XLA's are RuntimeErrors
                    if hasattr(error, "raised_by_reward"):
                        raise
                    plan.failures |= {one.number: str(error).splitlines()[0] for one in group}
        for number, reason in plan.failures.items():
            log.warning(f"Point {number} ({describe(plan.points[number].axes)}) failed: {reason}")
        return results.Results(
            *on_first(lambda: results.write_results(plan, store, vectors, baseline))
        )


def _check_baseline(plan: SweepPlan, baseline: int) -> None:
    name, numbers = option("baseline_point"), [one.number for one in plan.planned]
    if baseline not in numbers:
        raise InputError(f"{name} cannot be {baseline!r}. Give one of the points {numbers}.")
    corpus = plan.points[baseline].config.corpus
    if sum(one.config.corpus == corpus and one.config.seeds > 1 for one in plan.planned) < 2:
        raise InputError(f"{name} needs two points on one corpus, each with two or more seeds.")


def _find_unfinished(group: list[Planned], store: RunStore) -> list[tuple[Planned, int]]:
    runs = [(one, seed) for one in group for seed in range(one.config.seeds)]
    return list(itertools.compress(runs, on_first(lambda: [not store.is_done(*x) for x in runs])))


def _cost(one: Planned) -> int:
    return step_flops(one.plan.program.spec, one.plan.program.batch_size)


class _InputCache:
    """Holds one corpus on the device at a time. Groups run in an order that needs each once."""

    def __init__(self) -> None:
        self.seen: dict[Data, int] = {}
        self.key: tuple | None = None
        self.inputs: Inputs | None = None

    def order(self, one: Planned) -> tuple:
        number = self.seen.setdefault(one.data, len(self.seen))
        return number, *input_settings(one.config)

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
    advance: Callable[[float], None],
) -> None:
    first = group[0]
    plan = first.plan.with_embedded(first.data.embedded, runs_held=1)
    by_name = {run_name(one, seed): (one, seed) for one, seed in runs}
    keys = {one.number: np.asarray(seed_keys(one.config.seed, one.config.seeds)) for one in group}
    tasks = [
        Task(name, keys[one.number][seed], one.plan.hyper, one.plan.total_steps, seed)
        for name, (one, seed) in by_name.items()
    ]

    def keep(task: Task, outcome: Outcome) -> None:
        one, seed = by_name[task.name]
        on_first(lambda: store.save(one, seed, outcome))
        if outcome.run.state.failed:
            log.warning(
                f"Point {one.number} ({describe(one.point.axes)}), seed {seed}, "
                f"failed: it turned NaN at step {outcome.run.state.step + 1}."
            )

    engine = Engine(plan, inputs, choose_width(first.config, plan.program, count_runs(group)))
    seconds = first.config.checkpoint_seconds
    Runner(engine, store.checkpoints, seconds, lambda n: advance(n * _cost(first))).run(tasks, keep)
