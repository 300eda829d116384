"""Merging, splitting and dropping topics, and banning words, with no training."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from rltm_jax.clustering.divisions import divide
from rltm_jax.clustering.graph import build_graph
from rltm_jax.clustering.membership import sum_by
from rltm_jax.clustering.neighbours import multiply_rows
from rltm_jax.describe import history
from rltm_jax.describe.naming import name_topics
from rltm_jax.describe.recount import describes, recount
from rltm_jax.describe.shares import cross_table
from rltm_jax.errors import InputError, option
from rltm_jax.fit.learn_outliers import learn_detector, sample_texts
from rltm_jax.fit.parents import check_parents, group_topics
from rltm_jax.fit.ranking import LEADING, TOP_WORDS, rank_words, top_ids
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.kernels import Revision
from rltm_jax.inference.outliers import OutlierDetector
from rltm_jax.inference.scorer import LinearScores, clear_lead
from rltm_jax.inference.scoring import Texts, rescore, scored, with_codes, with_fits
from rltm_jax.inference.topic_table import Topic
from rltm_jax.progress import log
from rltm_jax.revise.audit import audited_again
from rltm_jax.revise.rules import fit_rules
from rltm_jax.text.weighting import unit_rows

LEAST_PART = 3  # distinct texts for each part of a split
SPLIT_SAMPLE = 5000  # texts, which bounds a split's time
SPLIT_RIDGE = 0.02  # weak, as the parts were drawn from the same embeddings
SAME_TEXTS = 0.95  # a topic that gains more from dropped ones loses its support


class Edits(NamedTuple):
    """Every number is a topic's before the edit."""

    merge: list[list[int]]
    split: dict[int, int]  # into how many parts
    drop: list[int]
    n_topics: int | None
    ban: tuple[str, ...]
    parents: int | None

    @classmethod
    def of(
        cls,
        merge: Iterable[Any] | None = None,
        split: Mapping[int, int] | None = None,
        drop: int | Iterable[int] | None = None,
        n_topics: int | None = None,
        ban: Iterable[str] = (),
        parents: int | None = None,
    ) -> "Edits":
        """One merge needs no list around it, nor does one topic to drop."""
        merge = () if merge is None else merge
        merges = list(merge) if isinstance(merge, Iterable) else [merge]
        if merges and isinstance(merges[0], Integral):
            merges = [merges]
        if not isinstance(split, Mapping | None):
            raise InputError("`split` maps topics to their numbers of parts, as in {2: 3}.")
        splits = [_numbers(pair, "split") for pair in (split or {}).items()]
        return cls(
            [_numbers(some, "merge") for some in merges],
            {pair[0]: pair[1] for pair in splits},
            [] if drop is None else _numbers(drop, "drop"),
            None if n_topics is None else _numbers([n_topics], "n_topics")[0],
            tuple(ban),
            parents,
        )

    def summary(self) -> str:
        done = [f"merged {_spelled(some)}" for some in self.merge]
        done += [f"split {topic} into {n}" for topic, n in self.split.items()]
        if self.drop:
            done.append(f"dropped {_spelled(self.drop)}")
        if self.n_topics:
            done.append(f"cut the hierarchy at {self.n_topics} topics")
        if self.ban:
            done.append(f"banned {_spelled(self.ban)}")
        if self.parents:
            done.append(f"grouped the topics under {self.parents} parents")
        return f"Edit: {'; '.join(done) or 'counted the texts again, and changed no topic'}."


def _numbers(value: object, name: str) -> list[int]:
    listed: list[Any] = list(value) if isinstance(value, Iterable) else [value]
    if not all(isinstance(x, Integral) for x in listed):
        raise InputError(f"{option(name)} takes whole numbers, and not {value!r}.")
    return list(map(int, listed))


def _spelled(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def branches_of(edits: Edits, n_topics: int, tree: Sequence[Sequence[float]]) -> list[list[int]]:
    """Each new topic's old ones. They keep their order, and a split's further parts come last."""
    _check(edits, n_topics)
    kept = [k for k in range(n_topics) if k not in edits.drop]
    leaders = {k: k for k in kept}  # the lowest topic that each is merged with
    parts = [[k] for k, n_parts in sorted(edits.split.items()) for _ in range(n_parts - 1)]

    def join(topics: Iterable[int]) -> None:
        joined = {leaders[k] for k in topics}
        leaders.update({k: min(joined) for k, leader in leaders.items() if leader in joined})

    def count() -> int:
        return len(set(leaders.values())) + len(parts)

    for some in edits.merge:
        join(some)
    if (wanted := edits.n_topics) is not None:
        available = count()
        nodes = [[k] if k in kept and k not in edits.split else [] for k in range(n_topics)]
        for a, b, *_ in tree:
            nodes.append(nodes[int(a)] + nodes[int(b)])
            if count() > wanted:
                join(nodes[-1])
        if count() != wanted:
            remedy = f"Give {option('split')} for more" if wanted > available else "Ask for more"
            raise InputError(f"Merging cannot make {wanted} topics out of {available}. {remedy}.")
    if count() < 2:
        raise InputError("The edit would leave fewer than 2 topics. Keep more of them.")
    check_parents(edits.parents, count())
    return [[k for k in kept if leaders[k] == x] for x in sorted(set(leaders.values()))] + parts


def _check(edits: Edits, n_topics: int) -> None:
    uses = [{k for some in edits.merge for k in some}, set(edits.split), set(edits.drop)]
    for topic in sorted(set.union(*uses)):
        if topic not in range(n_topics):
            raise InputError(f"There is no topic {topic}. They are 0 to {n_topics - 1}.")
        if sum(topic in some for some in uses) > 1:
            raise InputError(
                f"Topic {topic} can be merged, split or dropped, but only one of these at a time."
            )
    if any(len(set(some)) < 2 for some in edits.merge):
        raise InputError(f"{option('merge')} needs two topics or more, as in 4,5.")
    if any(n_parts < 2 for n_parts in edits.split.values()):
        raise InputError(f"{option('split')} needs two parts or more.")


def edit_model(
    former: FittedModel, texts: Texts, embeddings: Any = None, encoder: Any = None, **asked: Any
) -> tuple[FittedModel, Assignment]:
    """The new model, which describes these texts; and the texts as it assigns them.

    `asked` are the arguments of `Edits.of`.
    """
    edits = Edits.of(**asked)
    n_old = len(former.topics)
    branches = branches_of(edits, n_old, former.overview.tree or [])
    if edits.split or edits.parents:
        former.require_embeddings("Splitting a topic" if edits.split else "Grouping topics")
    before = scored(former, texts, embeddings, encoder)
    is_same = describes(former, before)
    model = former if former.detector else _with_detector(former, before, is_same)
    model = model.replace(banned=tuple(dict.fromkeys(model.banned + edits.ban)))
    changes_topics = branches != [[k] for k in range(n_old)]
    if changes_topics:
        model = _rearrange(model, before, branches, edits.split, former.texts_seen)
    mapping = [[k for k, some in enumerate(branches) if old in some] for old in range(n_old)]
    model = model.replace(answers=model.answers.renumber(mapping))
    after = with_fits(model, rescore(model, before))
    model = _reword(model, former, after, branches)
    if edits.parents:
        model = group_topics(model, after, edits.parents)
    after = with_codes(model, after)
    model = recount(_with_support(model, before, after, branches), after, is_same=is_same)
    model = history.carry(model, former, branches, after)
    change = {"kind": "edit", "summary": edits.summary(), "mapping": mapping} | edits._asdict()
    change["dropped_names"] = [former.topics[k].name for k in edits.drop]
    model = history.record_change(model, change)
    sample = model.answers.sample
    if changes_topics and not (sample and sample.is_from(after)):
        model = model.with_overview(audit=None)
    elif changes_topics or not model.overview.audit:
        model = audited_again(model, after)
    return model, after


def _with_detector(model: FittedModel, found: Assignment, is_same: bool) -> FittedModel:
    assert found.documents is not None
    detector = learn_detector(found.documents, found.main_topics)
    if detector and not is_same:
        log.warning(
            "These are not the texts that the model was fitted on, but from now on a text fits a "
            "topic if it is like one of these."
        )
    return model.replace(detector=detector)


def _rearrange(
    model: FittedModel,
    found: Assignment,
    branches: list[list[int]],
    splits: dict[int, int],
    n_seen: np.ndarray,
) -> FittedModel:
    """The scorer, detector and word weights of the new topics. Their table is still to come."""
    parents = np.array([np.isin(range(len(model.topics)), some) for some in branches])
    siblings = np.array([some[0] for some in branches], np.int32)

    def mix(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        mixture = parents * weights
        return (mixture / mixture.sum(1, keepdims=True)).astype(np.float32) @ values

    vectors = None
    rules = np.zeros((len(branches), 1), np.float32)
    if model.scorer.vectors is not None:
        vectors = unit_rows(mix(model.scorer.vectors, n_seen + 1))
        rules = np.zeros((len(branches), vectors.shape[1] + 1), np.float32)
        for topic, n_parts in splits.items():
            rules[siblings == topic], vectors[siblings == topic] = _split(found, topic, n_parts)
    revision = Revision(parents, siblings, rules)
    return model.replace(
        scorer=model.scorer.revise(revision, vectors),
        # Weights fall about as the root of their rank, so each parent gets its share of top words.
        word_weights=mix(model.word_weights, np.sqrt(n_seen + 1)),
        detector=model.detector and _relabel(model.detector, revision),
    )


def _split(found: Assignment, topic: int, n_parts: int) -> tuple[np.ndarray, np.ndarray]:
    """The parts' rules and directions, the largest first. They are found as a fit's start is."""
    assert found.documents is not None
    sample = sample_texts(found.documents, np.where(found.main_topics == topic, 0, -1))
    rows = sample.rows[:SPLIT_SAMPLE]
    points = sample.points[:SPLIT_SAMPLE]
    parts = np.zeros(len(rows), int)
    if len(rows) >= LEAST_PART * n_parts:
        graph = build_graph(points - points.mean(0), found.take(rows)[0])
        parts = divide(graph, n_parts, np.random.default_rng(0))
    if parts.max(initial=0) + 1 < n_parts:
        raise InputError(
            f"Topic {topic} has {len(rows)} different texts in the input, too few for {n_parts} "
            "parts. Give more texts, or ask for fewer parts."
        )
    parts = np.argsort(np.argsort(-np.bincount(parts), kind="stable"))[parts]
    weights = np.sqrt(len(parts) / n_parts / np.bincount(parts)[parts])
    targets = np.eye(n_parts)[parts]
    rules = fit_rules(points, targets, weights, np.zeros_like(targets), np.array(SPLIT_RIDGE))
    lead = clear_lead(multiply_rows(points, rules[:, :-1]) + rules[:, -1])
    return rules / lead, unit_rows(sum_by(parts, points))


def _relabel(detector: OutlierDetector, revision: Revision) -> OutlierDetector | None:
    """Without the centroids of dropped topics, so that texts like theirs fit no topic."""
    centroids = detector.centroids.take(revision.parents[:, detector.centroids.topics].sum(0) > 0)
    if not len(centroids.topics):
        return None
    is_own = np.arange(revision.parents.shape[1]) == centroids.topics[:, None]
    scores = LinearScores.given(np.where(is_own, 0.0, -np.inf))
    topics = scores.evaluate(centroids.means.astype(np.float32), (revision,)).argmax(1)
    return detector._replace(centroids=centroids._replace(topics=topics.astype(np.int32)))


def _reword(
    model: FittedModel, former: FittedModel, found: Assignment, branches: list[list[int]]
) -> FittedModel:
    """A part of a split gets its words from the input, and a merged topic from its sources."""
    is_part = [branches.count(some) > 1 for some in branches]
    weights = model.word_weights.copy()
    fresh, ranked = rank_words(model, found) if any(is_part) else (weights, [])
    weights[is_part] = fresh[is_part]
    model = model.replace(word_weights=weights)
    topics = []
    to_name = []
    for k, some in enumerate(branches):
        sources = sorted((former.topics[old] for old in some), key=lambda topic: -topic.size)
        topic = sources[0]
        ids = list(ranked[k]) if is_part[k] else former.word_ids(topic)
        if len(sources) > 1:
            pooled = {i for source in sources for i in former.word_ids(source)}
            ids = sorted(pooled, key=lambda i: (-weights[k, i], i))[:TOP_WORDS]
        if is_part[k] or len(sources) > 1:
            # A name that a user gave to one of the merged topics is not true of the others.
            names = " / ".join(dict.fromkeys(source.name for source in sources))
            is_named = any(source.is_renamed for source in sources)
            parent = topic.parent or (topic.name if is_part[k] else None)
            topic = Topic(names if is_named else "", parent=parent)
        if topic is not sources[0] or model.says_banned(topic.default_name):
            to_name.append(k)
        topics.append(model.make_topic(k, _replace_banned(model, k, ids), topic))
    topics = name_topics(model.replace(topics=topics), found, to_name).topics
    for k, topic in enumerate(topics):  # the parts of a named topic must be told apart
        if topic.is_renamed and is_part[k]:
            topics[k] = dataclasses.replace(topic, name=f"{topic.name}: {topic.default_name}")
    return model.replace(topics=topics)


def _replace_banned(model: FittedModel, k: int, ids: list[int]) -> list[int]:
    """Where a ban leaves a topic too few words to read, its next best take their places."""
    shown = [i for i in ids if model.shown_vocabulary[i]]
    n_missing = min(len(ids), LEADING) - len(shown)
    if n_missing <= 0:
        return shown
    weights = model.word_weights[k]
    is_free = np.array(list(map(bool, model.shown_vocabulary))) & (weights > 0)
    is_free[shown] = False
    return shown + [i for i in top_ids(weights * is_free, n_missing).tolist() if is_free[i]]


def _with_support(
    model: FittedModel, before: Assignment, after: Assignment, branches: list[list[int]]
) -> FittedModel:
    flows = cross_table(before.main_topics, after.main_topics, len(before.sizes), len(branches))
    topics = [
        dataclasses.replace(topic, support=None, closeness=None)
        if flows[some, k].sum() < SAME_TEXTS * flows[:, k].sum()
        else topic
        for k, (topic, some) in enumerate(zip(model.topics, branches, strict=True))
    ]
    return model.replace(topics=topics)
