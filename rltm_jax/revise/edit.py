"""Merging, splitting and dropping topics, and banning words, with no training."""

import dataclasses
from typing import Any

import numpy as np

from rltm_jax.clustering.kmeans import sums_by
from rltm_jax.clustering.partitions import Partitioner
from rltm_jax.describe import describing, trends
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.errors import InputError
from rltm_jax.fit.ranking import ranked_words
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.coverage import Coverage, learn_coverage, sample_of
from rltm_jax.inference.fitted import Fitted
from rltm_jax.inference.revisions import Revision, fit_gates, gate_values, revised
from rltm_jax.inference.reward_scorer import CLEAR_QUANTILE, MIN_GAP
from rltm_jax.inference.topic_table import Topic
from rltm_jax.progress import log
from rltm_jax.revise.edit_plan import Edits, branches_of
from rltm_jax.revise.new_themes import graph_among

LEAST_PART = 3  # different texts for each part of a split
SPLIT_SAMPLE, SPLIT_RIDGE = 5000, 0.02
SAME_TEXTS = 0.95  # a topic that gains more from dropped ones loses its support
LEAST_FOR_WORDS = 3  # texts; a merged topic with fewer in the input keeps its parents' words


def edited(model: Fitted, assignment: Assignment, edits: Edits) -> tuple[Fitted, Assignment]:
    """The new model, which describes these texts; and the texts as it assigns them."""
    describing.require_texts(assignment)
    texts, documents = assignment.texts, assignment.documents
    assert texts is not None and documents is not None
    branches = branches_of(edits, len(model.topics), model.overview["tree"])
    if model.coverage is None:
        model = _with_coverage(model, assignment)
    former, before = model, assignment
    model = dataclasses.replace(model, banned=tuple(dict.fromkeys(model.banned + edits.ban)))
    is_made = [len(some) > 1 or some[0] in edits.split for some in branches]
    if any(is_made) or edits.drop:
        model = _rearranged(model, before, branches, edits)
    assignment = model.assigned(texts, documents, before.is_blank)
    model = _reworded(model, former, assignment, branches, is_made)

    flows = trends.tally(
        before.main_topics, assignment.main_topics, len(former.topics), len(branches)
    )
    topics = [
        dataclasses.replace(topic, support=None, closeness=None)
        if flows[some, k].sum() < SAME_TEXTS * flows[:, k].sum()
        else topic
        for k, (topic, some) in enumerate(zip(model.topics, branches, strict=True))
    ]
    overview = dict(model.overview)
    if "files" in overview:
        overview["files"] = _carried(overview["files"], flows, branches)
    model = dataclasses.replace(model, topics=topics, overview=overview)
    model = describing.counted(model, assignment, model.keeps_text)
    mapping = [[k for k, some in enumerate(branches) if old in some] for old in range(len(flows))]
    change = {"kind": "edit", "summary": edits.summary(), "mapping": mapping} | edits._asdict()
    return describing.recorded(model, change), assignment


def _with_coverage(model: Fitted, assignment: Assignment) -> Fitted:
    assert assignment.documents is not None
    coverage = learn_coverage(assignment.documents, assignment.main_topics)
    if coverage and not describing.describes(model, assignment):
        log.warning(
            "These are not the texts that the model was fitted on, but from now on a text fits a "
            "topic if it is like one of these."
        )
    return dataclasses.replace(model, coverage=coverage)


def _rearranged(
    model: Fitted, assignment: Assignment, branches: list[list[int]], edits: Edits
) -> Fitted:
    """The read-out, coverage and word weights of the new topics. Their table is still to come."""
    parents = np.array([np.isin(range(len(model.topics)), some) for some in branches])
    sizes = parents * np.array([topic.size + 1.0 for topic in model.topics])
    mixture = (sizes / sizes.sum(1, keepdims=True)).astype(np.float32)
    vectors = model.readout.vectors
    width = 0 if vectors is None else vectors.shape[1]
    vectors = None if vectors is None else unit_rows(mixture @ vectors)
    families = np.array([some[0] for some in branches], np.int32)
    revision = Revision(parents, families, np.zeros((len(branches), width + 1), np.float32))
    for topic, n_parts in edits.split.items():
        model.require_embeddings("Splitting a topic")
        kin = families == topic
        revision.gates[kin], vectors[kin] = _split(assignment, topic, n_parts)  # type: ignore[index]
    return dataclasses.replace(
        model,
        readout=revised(model.readout, revision, vectors),
        word_weights=mixture @ model.word_weights,
        coverage=model.coverage and _relabelled(model.coverage, revision),
    )


def _split(assignment: Assignment, topic: int, n_parts: int) -> tuple[np.ndarray, np.ndarray]:
    """The parts' gates and directions, the largest first. They are found as a fit's start is."""
    assert assignment.documents is not None
    sample = sample_of(assignment.documents, np.where(assignment.main_topics == topic, 0, -1))
    rows, points = sample.rows[:SPLIT_SAMPLE], sample.points[:SPLIT_SAMPLE]
    parts = np.zeros(len(rows), int)
    if len(rows) >= LEAST_PART * n_parts:
        centred = points - points.mean(0)
        graph = graph_among(unit_rows(centred), assignment.documents.take(rows)[0])
        parts = Partitioner(graph._replace(centred=centred)).best(n_parts, np.random.default_rng(0))
    if parts.max(initial=0) + 1 < n_parts:
        raise InputError(
            f"Topic {topic} has {len(rows)} different texts in the input, too few for {n_parts} "
            "parts. Give more texts, or ask for fewer parts."
        )
    parts = np.argsort(np.argsort(-np.bincount(parts), kind="stable"))[parts]
    weights = len(parts) / n_parts / np.bincount(parts)[parts]
    gates = fit_gates(points, np.eye(n_parts)[parts], np.sqrt(weights), 0, SPLIT_RIDGE)
    second, first = np.sort(gate_values(gates, points))[:, -2:].T
    gap = max(np.quantile(first - second, CLEAR_QUANTILE), MIN_GAP)
    return gates / gap, unit_rows(sums_by(parts, points))


def _relabelled(coverage: Coverage, revision: Revision) -> Coverage | None:
    """Without the groups of dropped topics, so that texts like theirs fit no topic."""
    groups = coverage.groups.take(revision.parents[:, coverage.groups.topics].sum(0) > 0)
    if not len(groups.topics):
        return None
    scores = np.where(np.arange(revision.parents.shape[1]) == groups.topics[:, None], 0.0, -np.inf)
    topics = revision.applied(scores, groups.means).argmax(1).astype(np.int32)
    return coverage._replace(groups=groups._replace(topics=topics))


def _reworded(
    model: Fitted,
    former: Fitted,
    assignment: Assignment,
    branches: list[list[int]],
    is_made: list[bool],
) -> Fitted:
    """A topic that was made gets its own words. The others lose only those that are banned."""
    places, weights = model.word_places, model.word_weights.copy()
    fresh, ranked = ranked_words(model, assignment) if any(is_made) else (weights, [])
    model, sizes = dataclasses.replace(model, word_weights=weights), assignment.sizes
    topics, to_name = [], []
    for k, some in enumerate(branches):
        parents = sorted((former.topics[old] for old in some), key=lambda topic: -topic.size)
        ids: Any = [places[word] for word in parents[0].words if word in places]
        if is_made[k] and sizes[k] >= LEAST_FOR_WORDS:
            weights[k], ids = fresh[k], ranked[k]
        given = " / ".join(topic.name for topic in parents if topic.is_renamed)
        topics.append(
            describing.with_words(model, k, ids, Topic(given) if is_made[k] else parents[0])
        )
        if is_made[k] or model.says_banned(topics[k].default_name):
            to_name.append(k)
    topics = describing.named(dataclasses.replace(model, topics=topics), assignment, to_name).topics
    for k, topic in enumerate(topics):  # the parts of a named topic must be told apart
        if topic.is_renamed and branches.count(branches[k]) > 1:
            topics[k] = dataclasses.replace(topic, name=f"{topic.name}: {topic.default_name}")
    return dataclasses.replace(model, topics=topics)


def _carried(files: dict[str, Any], flows: np.ndarray, branches: list[list[int]]) -> dict[str, Any]:
    """Earlier files are gone, so their texts are taken to move as the input's do."""
    flows = flows.astype(float)
    for k, some in enumerate(branches):
        flows[some, k] += 1e-6
    moves = flows / np.maximum(flows.sum(1, keepdims=True), 1e-9)
    return files | {"counts": (moves.T @ np.array(files["counts"])).round().astype(int).tolist()}
