"""Points to groups of runs that share their data and one compilation."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict

from rltm_jax.config import CORPUS_SETTINGS, load_config
from rltm_jax.corpus import (
    Corpus,
    count_corpus,
    encoder_of,
    reads_embeddings,
    with_columns,
    with_embeddings,
)
from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.runs.inputs import input_settings
from rltm_jax.runs.memory import estimate
from rltm_jax.runs.plan import USUAL_WIDTH, Plan, check_switches, make_plan
from rltm_jax.sweeps.datasets import MissingCorpus
from rltm_jax.sweeps.grid import Point
from rltm_jax.sweeps.layouts import Source


@dataclasses.dataclass(eq=False)
class Data:
    """A counted corpus. It is embedded only when a run needs that."""

    source: Source
    corpus: Corpus
    config: ConfigDict
    needs_embeddings: bool = False

    @functools.cached_property
    def fingerprint(self) -> dict[str, str]:
        return self.corpus.fingerprint()

    @functools.cached_property
    def embedded(self) -> Corpus:
        if not self.needs_embeddings:
            return self.corpus
        return with_embeddings(self.corpus, self.config)


class Planned(NamedTuple):
    number: int
    point: Point
    plan: Plan
    data: Data

    @property
    def config(self) -> ConfigDict:
        return self.plan.config


@dataclasses.dataclass
class SweepPlan:
    points: list[Point]
    groups: list[list[Planned]]
    failures: dict[int, str]  # why a point cannot run, by its number
    missing: dict[str, str]  # where to get each corpus that is not there
    over_topics: dict[str, dict] = dataclasses.field(default_factory=dict)  # see `grid.over_topics`

    @property
    def planned(self) -> list[Planned]:
        return sorted((one for group in self.groups for one in group), key=lambda one: one.number)


def plan_points(points: list[Point], read: Callable[[str | None, str], Source]) -> SweepPlan:
    """`read(corpus, encoder)` is called once for each pair."""
    read = functools.cache(read)
    counted: dict[tuple, Data] = {}
    groups: dict[tuple, list[Planned]] = {}
    plan = SweepPlan(points, [], {}, {})
    for number, point in enumerate(points):
        config = point.config
        if config.corpus in plan.missing:
            continue
        try:
            source = read(config.corpus, encoder_of(config))
        except MissingCorpus as error:
            plan.missing[config.corpus] = str(error)
            continue
        try:
            check_switches(config)
            by_topics = config.vocab_size is None or config.max_document_share < 1
            by_topics |= config.limit_copies
            counting = load_config(config, n_topics=config.n_topics if by_topics else 2)
            key = tuple(counting[name] for name in ("corpus", "n_topics", *CORPUS_SETTINGS))
            if key not in counted:
                counted[key] = Data(source, _count(source, counting), config)
            data = counted[key]
            # A sweep stores each run as it ends, so it holds the results of only one.
            made = make_plan(config, data.corpus, USUAL_WIDTH, runs_held=1)
        except InputError as error:
            plan.failures[number] = str(error)
            continue
        data.needs_embeddings |= reads_embeddings(config)
        shared = (data, *input_settings(config), config.chunk_size)
        group = groups.setdefault((*shared, made.program, jax.tree.structure(made.hyper)), [])
        group.append(Planned(number, point, made, data))
    if not groups:
        reasons = dict.fromkeys([*plan.missing.values(), *plan.failures.values()])
        raise InputError("\n".join(reasons))
    for message in plan.missing.values():
        log.warning(f"{message} Going on without it.")
    plan.groups = list(groups.values())
    return plan


def _count(source: Source, config: Any) -> Corpus:
    """Counts the source's cleaned texts where it has them: a text may be blank only there."""
    if config.passages:
        raise InputError("A sweep scores whole documents. Cut them first, or leave `passages` out.")
    texts = source.texts
    if source.cleaned is not None:
        pairs = zip(texts, source.cleaned, strict=True)
        texts = [text and (cleaned or ".") for text, cleaned in pairs]
    corpus = count_corpus(texts, config, source.embeddings, source.split)
    return with_columns(dataclasses.replace(corpus, texts=source.texts), source.columns)


def count_runs(group: list[Planned]) -> int:
    return sum(one.config.seeds for one in group)


def memory_bytes(group: list[Planned]) -> float:
    config, corpus, program, _ = group[0].plan
    return sum(need.size for need in estimate(config, program, corpus, count_runs(group), 1))
