"""From a run's key to the clusters that it starts from."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from rltm_jax.clustering.kmeans import find_clusters
from rltm_jax.clustering.membership import members
from rltm_jax.clustering.partitions import divide_half
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.plan import Plan
from rltm_jax.runs.start import Clusters

LEAST_FREE = 2  # documents that no theme holds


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


def divide_rest(
    anchors: np.ndarray, n_topics: int, find: Callable[[int], np.ndarray]
) -> np.ndarray:
    """The anchors, with the documents that are −1 divided among any topics that are left."""
    clusters = anchors.copy()
    n_held = int(anchors.max()) + 1
    is_free = anchors < 0
    if n_held < n_topics and is_free.sum() >= LEAST_FREE:
        found = find(n_topics - n_held)
        clusters[is_free] = np.where(found < 0, -1, n_held + found)
    return clusters


def find_start(plan: Plan, inputs: Inputs, key: np.ndarray) -> Clusters:
    """Documents that the plan anchors start in those topics, and the rest are divided."""
    rng = np.random.default_rng(np.asarray(key))
    n_topics = plan.config.n_topics
    documents = inputs.graph_documents
    if plan.config.start == "kmeans":
        clusters = find_clusters(unit_rows(documents.embeddings), n_topics, rng)
    elif plan.anchors is None:
        clusters = divide_half(inputs.graph, n_topics, rng)
    else:
        free = inputs.graph.among(np.flatnonzero(plan.anchors < 0))
        clusters = divide_rest(plan.anchors, n_topics, lambda n: divide_half(free, n, rng))
    return summarise_clusters(clusters, documents.counts, documents.embeddings, n_topics)
