"""From a run's key to the clusters that it starts from."""

import functools
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from scipy import sparse

from rltm_jax.clustering.graph import Graph
from rltm_jax.clustering.kmeans import Problem, kmeans, pose
from rltm_jax.clustering.membership import members
from rltm_jax.clustering.partitions import Partitioner, random_half
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.plan import Plan
from rltm_jax.runs.start import Clusters, blank_clusters

LEAST_FREE = 2  # documents that no theme holds

Choose = Callable[[Sequence[ArrayLike]], np.ndarray]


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


class Starts:
    """Documents that the plan anchors start in those topics, and the rest are divided."""

    def __init__(self, plan: Plan, inputs: Inputs) -> None:
        self.plan = plan
        self.inputs = inputs
        self.n_topics = plan.program.spec.n_topics
        self.anchors = np.full(len(inputs.graph_rows), -1) if plan.anchors is None else plan.anchors

    @functools.cached_property
    def _documents(self) -> tuple[sparse.csr_array, np.ndarray]:
        documents = self.inputs.documents(self.inputs.graph_rows)
        return documents.counts, documents.embeddings

    @functools.cached_property
    def _free_graph(self) -> Graph:
        is_free = self.anchors < 0
        graph = self.inputs.graph
        return graph if is_free.all() else graph.among(np.flatnonzero(is_free))

    def _pose(self, key: ArrayLike, n_clusters: int) -> tuple[list[Problem], Choose]:
        """What k-means is to divide, and how its divisions give each free document's cluster."""
        rng = np.random.default_rng(np.asarray(key))
        if self.plan.config.start == "kmeans":
            points = unit_rows(self._documents[1])
            return [pose(points, n_clusters, rng)], lambda x: np.asarray(x[0])[: len(points)]
        rows, half = random_half(self._free_graph, n_clusters, rng)
        partitioner = Partitioner(half)

        def choose(divisions: Sequence[ArrayLike]) -> np.ndarray:
            clusters = np.full(len(self._free_graph.points), -1)
            clusters[rows] = partitioner.choose(divisions, n_clusters)
            return clusters

        return partitioner.problems(n_clusters, rng), choose

    def of(self, key: np.ndarray) -> Clusters:
        def find(n_clusters: int) -> np.ndarray:
            problems, choose = self._pose(key, n_clusters)
            return choose([kmeans(problem) for problem in problems])

        clusters = divide_rest(self.anchors, self.n_topics, find)
        return summarise_clusters(clusters, *self._documents, self.n_topics)

    def trace(self, key: Array) -> Clusters:
        """`of` for a traced key. k-means is part of the trace, as a callback must not call JAX."""

        def draw(key: ArrayLike) -> list[Problem]:
            return self._pose(key, self.n_topics)[0]

        def summarise(key: ArrayLike, divisions: Sequence[ArrayLike]) -> Clusters:
            choose = self._pose(key, self.n_topics)[1]
            return summarise_clusters(choose(divisions), *self._documents, self.n_topics)

        problems = jax.pure_callback(draw, draw(np.zeros(2, int)), key, vmap_method="sequential")
        divisions = [kmeans(problem) for problem in problems]
        like = blank_clusters(self.plan.program.spec)
        return jax.pure_callback(summarise, like, key, divisions, vmap_method="sequential")
