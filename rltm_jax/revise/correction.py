"""What a model learns from new texts: any new topics, and a correction of the old ones."""

import numpy as np
from scipy import sparse

from rltm_jax.clustering.graph import Graph, build_graph
from rltm_jax.clustering.membership import sum_by
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.fit.learn_coverage import extend_coverage, sample_texts
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.coverage import Coverage, damp
from rltm_jax.inference.kernels import Revision
from rltm_jax.inference.scorer import Scorer, Terms
from rltm_jax.revise.new_themes import find_new_themes
from rltm_jax.revise.rules import fit_rules

# These were tuned on Banking77 and CLINC150.
SHARPNESS = 8.0  # logits for a clear document's lead
RIDGE, NEW_RIDGE = 0.05, 0.005  # on the correction of an old topic, and on a new topic
GROUP_WEIGHT = 2.0  # texts that a group counts as
HOPS = 2  # over which neighbours vote
LEAST_KEPT = 0.5  # a topic that would keep less of its own than this keeps all


def correct_scorer(
    scorer: Scorer, coverage: Coverage, assignment: Assignment
) -> tuple[Scorer, Coverage]:
    """The groups of `coverage` stand in for the earlier texts, so that no topic is forgotten."""
    assert assignment.documents is not None and assignment.fits is not None
    sample, groups = sample_texts(assignment.documents, assignment.main_topics), coverage.groups
    counts, vectors = assignment.documents.take(sample.rows)
    n_texts, n_old = len(sample.rows), assignment.proportions.shape[1]
    fits = assignment.fits[sample.rows]
    themes = find_new_themes(coverage, sample, counts, fits)
    n_topics = n_old + themes.max() + 1

    points = np.vstack([sample.points, unit_rows(groups.means.astype(np.float32))])
    no_words = sparse.csr_array((len(groups.sizes), counts.shape[1]), dtype=counts.dtype)
    graph = build_graph(
        damp(points, coverage.axes), sparse.vstack([counts, no_words], format="csr")
    )
    labels = np.r_[np.where(themes < 0, sample.topics, n_old + themes), groups.topics]
    labels = _by_neighbours(labels, graph, n_topics)
    labels[:n_texts] = np.where(themes < 0, labels[:n_texts], n_old + themes)

    scores = np.vstack([scorer.scores(counts, vectors), scorer.scores(no_words, points[n_texts:])])
    weights = np.where(np.arange(len(points)) < n_texts, 1, GROUP_WEIGHT)
    revision = _fit_revision(scores, points, np.eye(n_topics)[labels], weights)
    revised = Terms.given(scores[:n_texts]).evaluate(sample.points, (revision,))
    sample = sample._replace(topics=revised.argmax(1))
    groups = groups._replace(topics=labels[n_texts:].astype(np.int32))

    masses = np.r_[sample.copies, groups.sizes][:, None] * points
    directions = sum_by(np.r_[sample.topics, groups.topics], masses, n_topics)
    directions[:n_old] += 1e-3 * scorer.vectors  # type: ignore[operator]
    is_kept = fits | (sample.topics >= n_old)
    coverage = extend_coverage(coverage._replace(groups=groups), sample, is_kept)
    return scorer.revise(revision, unit_rows(directions).astype(np.float32)), coverage


def _by_neighbours(labels: np.ndarray, graph: Graph, n_topics: int) -> np.ndarray:
    """Each point's topic by its neighbours' votes, weighted so that topics keep their sizes."""

    def sizes(some: np.ndarray) -> np.ndarray:
        return np.bincount(some, minlength=n_topics) + 1

    votes = graph.walk(np.eye(n_topics, dtype=np.float32)[labels], HOPS) / sizes(labels)
    moved = (votes * np.sqrt(sizes(labels) / sizes(votes.argmax(1)))).argmax(1)
    kept = (sizes(labels[moved == labels]) - 1) / sizes(labels)
    return np.where(kept[labels] < LEAST_KEPT, labels, moved)


def _fit_revision(
    scores: np.ndarray, points: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> Revision:
    """An old topic starts from its own score, and a new one from the best of them."""
    n_old, n_topics = scores.shape[1], targets.shape[1]
    parents = np.vstack([np.eye(n_old, dtype=bool), np.ones((n_topics - n_old, n_old), bool)])
    ridge = np.where(np.arange(n_topics) < n_old, RIDGE, NEW_RIDGE).astype(np.float32)[:, None]
    inherited = np.c_[scores, np.repeat(scores.max(1, keepdims=True), n_topics - n_old, axis=1)]
    rules = fit_rules(points, targets, weights, SHARPNESS * inherited, ridge)
    return Revision(parents, np.zeros(n_topics, np.int32), rules / SHARPNESS)
