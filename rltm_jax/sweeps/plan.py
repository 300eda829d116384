"""Points to groups of runs that share their data and one compilation."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict

from rltm_jax.config import CORPUS_SETTINGS, load_config, reads_embeddings
from rltm_jax.core.identity import identify, is_own, stored_form
from rltm_jax.corpus import Corpus, count_corpus, encoder_of, with_columns
from rltm_jax.embedded_corpus import with_embeddings
from rltm_jax.errors import InputError
from rltm_jax.fit.inputs import input_settings
from rltm_jax.fit.plan import USUAL_WIDTH, Plan, make_plan
from rltm_jax.progress import log
from rltm_jax.sweeps.datasets import MissingCorpus
from rltm_jax.sweeps.grid import Point
from rltm_jax.sweeps.layouts import RawCorpus


@dataclasses.dataclass(eq=False)
class SweepCorpus:
    """It is embedded only when a run needs that."""

    counted: Corpus
    config: ConfigDict
    labels: Sequence[str] | None

    def __post_init__(self) -> None:
        n_texts = len(self.counted.is_blank)
        if self.labels is not None and len(self.labels) != n_texts:
            raise InputError(f"There are {len(self.labels)} labels for {n_texts} texts.")

    @functools.cached_property
    def fingerprint(self) -> dict[str, str]:
        return self.counted.fingerprint()

    @functools.cached_property
    def embedded(self) -> Corpus:
        return with_embeddings(self.counted, self.config)


class PlannedPoint(NamedTuple):
    point: Point
    plan: Plan
    corpus: SweepCorpus
    settings: dict[str, Any]  # as they were given, with each own part's identity

    @property
    def seeds(self) -> range:
        return range(self.point.config.seeds)

    def embedded_plan(self) -> Plan:
        return self.plan.with_embedded(self.corpus.embedded, runs_held=1)


class SweepPlan(NamedTuple):
    points: list[Point]  # without those whose corpus is missing
    planned: dict[int, PlannedPoint]
    failures: dict[int, str]  # why a point cannot run

    def groups(self) -> list[list[PlannedPoint]]:
        """Those on the same inputs follow one another, so that each goes to the device once."""
        by_inputs: dict[tuple, dict[tuple, list[PlannedPoint]]] = {}
        for one in self.planned.values():
            config = one.plan.config
            compiled = (one.plan.program, config.chunk_size, jax.tree.structure(one.plan.hyper))
            by_inputs.setdefault(inputs_key(one), {}).setdefault(compiled, []).append(one)
        return [group for groups in by_inputs.values() for group in groups.values()]


CorpusOf = Callable[[ConfigDict], SweepCorpus]


def inputs_key(one: PlannedPoint) -> tuple:
    return one.corpus, *input_settings(one.plan.config)


def plan_points(points: list[Point], corpus_of: CorpusOf) -> SweepPlan:
    plan = SweepPlan([], {}, {})
    missing = {}
    for point in points:
        try:
            one = _plan_point(point, corpus_of(load_config(point.config)))
        except MissingCorpus as error:
            missing[point.config.corpus] = str(error)
        except InputError as error:
            plan.points.append(point)
            plan.failures[point.number] = str(error)
        else:
            plan.points.append(one.point)
            plan.planned[point.number] = one
    if not plan.planned:
        raise InputError("\n".join(dict.fromkeys([*missing.values(), *plan.failures.values()])))
    for message in missing.values():
        log.warning(f"{message} Going on without it.")
    return plan


def _plan_point(point: Point, corpus: SweepCorpus) -> PlannedPoint:
    config = point.config
    # An own part is traced for its identity, which needs the embeddings' true width.
    has_own_part = is_own(stored_form(tuple(config.values())))
    rows = corpus.embedded if has_own_part else corpus.counted
    # A sweep stores each run as it ends, so it holds the results of only one.
    plan = make_plan(config, rows, USUAL_WIDTH, runs_held=1)
    settings = identify(config, plan.program.spec)
    axes = {name: settings[name] if is_own(x) else x for name, x in point.axes.items()}
    return PlannedPoint(point._replace(axes=axes), plan, corpus, settings)


def counting(read: Callable[[str | None, str], RawCorpus]) -> CorpusOf:
    """Reads each corpus once, by its name and encoder, and counts it once in each way."""
    read = functools.cache(read)
    counted: dict[tuple, SweepCorpus] = {}

    def corpus_of(config: ConfigDict) -> SweepCorpus:
        if config.vocab_size and config.max_document_share == 1 and not config.limit_copies:
            config = load_config(config, n_topics=2)  # the counts do not depend on it
        names = ("corpus", "n_topics", *CORPUS_SETTINGS)
        key = (reads_embeddings(config), *(config[name] for name in names))
        if key not in counted:
            raw = read(config.corpus, encoder_of(config))
            counted[key] = SweepCorpus(_count(raw, config), config, raw.labels)
        return counted[key]

    return corpus_of


def _count(raw: RawCorpus, config: ConfigDict) -> Corpus:
    if config.passages:
        raise InputError("A sweep scores whole documents. Cut them first, or leave `passages` out.")
    if raw.bags is None:
        return with_columns(count_corpus(raw.texts, config, raw.embeddings, raw.split), raw.columns)
    # The bags are counted and the sentences embedded. An empty bag makes no text a blank.
    bags = [text and (bag or ".") for text, bag in zip(raw.texts, raw.bags, strict=True)]
    corpus = count_corpus(bags, config, raw.embeddings, raw.split)
    return dataclasses.replace(corpus, texts=raw.texts, cleaned=raw.texts)
