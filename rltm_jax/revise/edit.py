"""Merging, splitting and dropping topics, and banning words, with no training."""

import dataclasses

import numpy as np

from rltm_jax.clustering.graph import build_graph
from rltm_jax.clustering.membership import sum_by
from rltm_jax.clustering.neighbours import multiply_rows
from rltm_jax.clustering.partitions import Partitioner
from rltm_jax.describe import history, trends
from rltm_jax.describe.naming import name_topics
from rltm_jax.describe.recount import describes, recount
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.errors import InputError
from rltm_jax.fit.learn_coverage import learn_coverage, sample_texts
from rltm_jax.fit.parents import group_topics
from rltm_jax.fit.ranking import LEADING, TOP_WORDS, rank_words, top_ids
from rltm_jax.inference.assignment import Assignment, require_texts
from rltm_jax.inference.coverage import Coverage
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.kernels import Revision
from rltm_jax.inference.scorer import Terms, clear_lead
from rltm_jax.inference.scoring import rescore, with_codes, with_fits
from rltm_jax.inference.topic_table import Topic
from rltm_jax.progress import log
from rltm_jax.revise.edit_plan import Edits, branches_of
from rltm_jax.revise.rules import fit_rules

LEAST_PART = 3  # different texts for each part of a split
SPLIT_SAMPLE = 5000  # texts, which bounds a split's time
SPLIT_RIDGE = 0.02  # weak, as the parts were drawn from the same embeddings
SAME_TEXTS = 0.95  # a topic that gains more from dropped ones loses its support


def edit_model(
    former: FittedModel, before: Assignment, edits: Edits
) -> tuple[FittedModel, Assignment]:
    """The new model, which describes these texts; and the texts as it assigns them."""
    require_texts(before)
    assert before.texts is not None and before.documents is not None
    branches = branches_of(edits, len(former.topics), former.overview.tree or [])
    is_same, files = describes(former, before), history.files_of(former, before)
    model = former if former.coverage else _with_coverage(former, before, is_same)
    model = model.replace(banned=tuple(dict.fromkeys(model.banned + edits.ban)))
    if edits.drop or edits.split or len(branches) < len(former.topics):
        model = _rearrange(model, before, branches, edits, history.texts_seen(former, files))
    olds = range(len(former.topics))
    mapping = [[k for k, some in enumerate(branches) if old in some] for old in olds]
    model = model.replace(answers=model.answers.renumber(mapping))
    after = with_fits(model, rescore(model, before))
    model = _reword(model, former, after, branches)
    if edits.parents:
        model.require_embeddings("Grouping topics")
        model = group_topics(model, after, edits.parents)
    after = with_codes(model, after)
    model = recount(_with_support(model, before, after, branches), after, is_same=is_same)
    model = model.with_overview(
        files=history.carry_files(files, branches, after),
        update=history.carry_update(former.overview.update, files, branches),
    )
    change = {"kind": "edit", "summary": edits.summary(), "mapping": mapping} | edits._asdict()
    change["dropped_names"] = [former.topics[k].name for k in edits.drop]
    return history.record_change(model, change), after


def _with_coverage(model: FittedModel, assignment: Assignment, is_same: bool) -> FittedModel:
    assert assignment.documents is not None
    coverage = learn_coverage(assignment.documents, assignment.main_topics)
    if coverage and not is_same:
        log.warning(
            "These are not the texts that the model was fitted on, but from now on a text fits a "
            "topic if it is like one of these."
        )
    return model.replace(coverage=coverage)


def _rearrange(
    model: FittedModel,
    assignment: Assignment,
    branches: list[list[int]],
    edits: Edits,
    n_seen: np.ndarray,
) -> FittedModel:
    """The scorer, coverage and word weights of the new topics. Their table is still to come."""
    parents = np.array([np.isin(range(len(model.topics)), some) for some in branches])

    def mix(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        mixture = parents * weights
        return (mixture / mixture.sum(1, keepdims=True)).astype(np.float32) @ values

    vectors = model.scorer.vectors
    width = 0 if vectors is None else vectors.shape[1]
    vectors = None if vectors is None else unit_rows(mix(vectors, n_seen + 1))
    siblings = np.array([some[0] for some in branches], np.int32)
    revision = Revision(parents, siblings, np.zeros((len(branches), width + 1), np.float32))
    for topic, n_parts in edits.split.items():
        model.require_embeddings("Splitting a topic")
        parts = siblings == topic
        revision.rules[parts], vectors[parts] = _split(assignment, topic, n_parts)  # type: ignore[index]
    return model.replace(
        scorer=model.scorer.revise(revision, vectors),
        # Weights fall about as the root of their rank, so each parent gets its share of top words.
        word_weights=mix(model.word_weights, np.sqrt(n_seen + 1)),
        coverage=model.coverage and _relabel(model.coverage, revision),
    )


def _split(assignment: Assignment, topic: int, n_parts: int) -> tuple[np.ndarray, np.ndarray]:
    """The parts' rules and directions, the largest first. They are found as a fit's start is."""
    assert assignment.documents is not None
    sample = sample_texts(assignment.documents, np.where(assignment.main_topics == topic, 0, -1))
    rows, points = sample.rows[:SPLIT_SAMPLE], sample.points[:SPLIT_SAMPLE]
    parts = np.zeros(len(rows), int)
    if len(rows) >= LEAST_PART * n_parts:
        graph = build_graph(points - points.mean(0), assignment.documents.take(rows)[0])
        parts = Partitioner(graph).best(n_parts, np.random.default_rng(0))
    if parts.max(initial=0) + 1 < n_parts:
        raise InputError(
            f"Topic {topic} has {len(rows)} different texts in the input, too few for {n_parts} "
            "parts. Give more texts, or ask for fewer parts."
        )
    parts = np.argsort(np.argsort(-np.bincount(parts), kind="stable"))[parts]
    weights = len(parts) / n_parts / np.bincount(parts)[parts]
    rules = fit_rules(points, np.eye(n_parts)[parts], np.sqrt(weights), 0, SPLIT_RIDGE)
    lead = clear_lead(multiply_rows(points, rules[:, :-1]) + rules[:, -1])
    return rules / lead, unit_rows(sum_by(parts, points))


def _relabel(coverage: Coverage, revision: Revision) -> Coverage | None:
    """Without the groups of dropped topics, so that texts like theirs fit no topic."""
    groups = coverage.groups.take(revision.parents[:, coverage.groups.topics].sum(0) > 0)
    if not len(groups.topics):
        return None
    scores = np.where(np.arange(revision.parents.shape[1]) == groups.topics[:, None], 0.0, -np.inf)
    topics = Terms.given(scores).evaluate(groups.means.astype(np.float32), (revision,)).argmax(1)
    return coverage._replace(groups=groups._replace(topics=topics.astype(np.int32)))


def _reword(
    model: FittedModel, former: FittedModel, assignment: Assignment, branches: list[list[int]]
) -> FittedModel:
    """A part of a split gets its words from the input, and a merged topic from its sources."""
    is_part = [branches.count(some) > 1 for some in branches]
    weights = model.word_weights.copy()
    fresh, ranked = rank_words(model, assignment) if any(is_part) else (weights, [])
    weights[is_part] = fresh[is_part]
    model, topics, to_name = model.replace(word_weights=weights), [], []
    for k, some in enumerate(branches):
        sources = sorted((former.topics[old] for old in some), key=lambda topic: -topic.size)
        ids = list(ranked[k]) if is_part[k] else former.word_ids(sources[0])
        if some[1:]:
            pooled = {i for source in sources for i in former.word_ids(source)}
            ids = sorted(pooled, key=lambda i: (-weights[k, i], i))[:TOP_WORDS]
        is_made = is_part[k] or len(some) > 1
        # A name that a user gave to one of the merged topics is not true of the others.
        is_named = any(topic.is_renamed for topic in sources)
        given = " / ".join(dict.fromkeys(topic.name for topic in sources)) if is_named else ""
        made = Topic(given, parent=sources[0].parent or (sources[0].name if is_part[k] else None))
        ids = _replace_banned(model, k, ids)
        topics.append(model.make_topic(k, ids, made if is_made else sources[0]))
        if is_made or model.says_banned(topics[k].default_name):
            to_name.append(k)
    topics = name_topics(model.replace(topics=topics), assignment, to_name).topics
    for k, topic in enumerate(topics):  # the parts of a named topic must be told apart
        if topic.is_renamed and is_part[k]:
            topics[k] = dataclasses.replace(topic, name=f"{topic.name}: {topic.default_name}")
    return model.replace(topics=topics)


def _replace_banned(model: FittedModel, k: int, ids: list[int]) -> list[int]:
    """Where a ban leaves a topic too few words to read, its next best take their places."""
    shown, weights = [i for i in ids if model.shown_vocabulary[i]], model.word_weights[k]
    if (n_missing := min(len(ids), LEADING) - len(shown)) <= 0:
        return shown
    is_free = np.array(list(map(bool, model.shown_vocabulary))) & (weights > 0)
    is_free[shown] = False
    return shown + [i for i in top_ids(weights * is_free, n_missing).tolist() if is_free[i]]


def _with_support(
    model: FittedModel, before: Assignment, after: Assignment, branches: list[list[int]]
) -> FittedModel:
    flows = trends.tally(before.main_topics, after.main_topics, len(before.sizes), len(branches))
    topics = [
        dataclasses.replace(topic, support=None, closeness=None)
        if flows[some, k].sum() < SAME_TEXTS * flows[:, k].sum()
        else topic
        for k, (topic, some) in enumerate(zip(model.topics, branches, strict=True))
    ]
    return model.replace(topics=topics)
