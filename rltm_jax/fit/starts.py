"""The clusters that a run starts from, and those that other texts would have given it."""

import numpy as np
from scipy import sparse

from rltm_jax.clustering.divisions import divide, divide_half, halves
from rltm_jax.clustering.kmeans import find_clusters
from rltm_jax.clustering.membership import members, sum_by
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.plan import Plan
from rltm_jax.runs.start import Clusters
from rltm_jax.text.weighting import unit_rows

LEAST_FREE = 2  # documents that no theme holds
HALVES = 8  # on which support rests


def summarise_clusters(
    clusters: np.ndarray, counts: sparse.csr_array, embeddings: np.ndarray | None, n_topics: int
) -> Clusters:
    """Counts and embeddings are scaled as in training. A topic without a cluster starts empty.

    A document whose cluster is −1 is left out.
    """
    by_cluster = members(clusters, n_topics)
    vectors = np.zeros((len(clusters), 0), np.float32) if embeddings is None else embeddings
    means = by_cluster @ vectors / np.maximum(by_cluster.sum(1), 1)[:, None]
    return Clusters(means.astype(np.float32), (by_cluster @ counts).toarray().astype(np.float32))


def find_start(plan: Plan, inputs: Inputs, key: np.ndarray) -> Clusters:
    """Documents that the plan anchors start in those topics, and the rest are divided."""
    rng = np.random.default_rng(np.asarray(key))
    n_topics = plan.config.n_topics
    documents = inputs.graph_documents
    if plan.config.start == "kmeans":
        clusters = find_clusters(unit_rows(documents.embeddings), n_topics, rng)
    elif plan.anchors is None:
        clusters = divide(inputs.graph, n_topics, rng, plan.linkage)
    else:
        clusters = plan.anchors.copy()
        free = np.flatnonzero(clusters < 0)
        if plan.n_themes < n_topics and len(free) >= LEAST_FREE:
            found = divide(inputs.graph.among(free), n_topics - plan.n_themes, rng, plan.linkage)
            clusters[free] = plan.n_themes + found
    return summarise_clusters(clusters, documents.counts, documents.embeddings, n_topics)


def divide_by_halves(plan: Plan, inputs: Inputs) -> np.ndarray:
    """[linkages, halves, documents]: all of the graph's, by a half's nearest cluster mean."""
    rng = np.random.default_rng(plan.config.seed)
    graph = inputs.graph
    points = inputs.graph_documents.embeddings
    anchors = np.full(len(points), -1) if plan.anchors is None else plan.anchors
    n_free = plan.config.n_topics - plan.n_themes
    found = []
    for rows in halves(inputs.corpus.sources[inputs.graph_rows], HALVES, rng):
        clusters = np.tile(anchors[rows], (1 if plan.linkage else 2, 1))
        is_free = anchors[rows] < 0
        if n_free and is_free.any():
            half = graph.among(rows[is_free])
            clusters[:, is_free] = plan.n_themes + divide_half(half, n_free, plan.linkage, rng)
        means = [unit_rows(sum_by(x, points[rows], plan.config.n_topics)) for x in clusters]
        found.append([(points @ some.T).argmax(1) for some in means])
    return np.swapaxes(found, 0, 1)
