"""The clusters that a run starts from, and those that other texts would have given it."""

import numpy as np
from scipy import sparse

from rltm_jax.clustering.divisions import EQUAL, UNEQUAL, divide, divide_half, halves
from rltm_jax.clustering.kmeans import find_clusters
from rltm_jax.clustering.membership import members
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


def divide_by_halves(plan: Plan, inputs: Inputs) -> np.ndarray | None:
    """[linkages, halves, documents]: the clusters of a half of the graph, and −1 for the rest.

    None under another start or other rewards, whose topics these would not foretell.
    """
    if plan.config.start != "graph" or list(plan.config.rewards) != ["words", "neighbours"]:
        return None
    rng = np.random.default_rng(plan.config.seed)
    sources = inputs.corpus.sources[inputs.graph_rows]
    anchors = np.full(len(sources), -1) if plan.anchors is None else plan.anchors
    linkages = [plan.linkage] if plan.linkage else [EQUAL, UNEQUAL]
    n_free = plan.config.n_topics - plan.n_themes
    found = np.full((len(linkages), HALVES, len(sources)), -1)
    for number, rows in enumerate(halves(sources, HALVES, rng)):
        found[:, number, rows] = anchors[rows]
        free = rows[anchors[rows] < 0]
        if n_free and len(free):
            clusters = divide_half(inputs.graph.among(free), n_free, linkages, rng)
            found[:, number, free] = plan.n_themes + clusters
    return found
