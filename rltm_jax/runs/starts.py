"""The graph start: from a run's key to its clusters."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict
from scipy import sparse

from rltm_jax.clustering.graph import Graph, graph_of, graph_rows
from rltm_jax.clustering.halves import Half, divide
from rltm_jax.clustering.membership import members
from rltm_jax.corpus import Corpus
from rltm_jax.embedding.scaling import Scaled
from rltm_jax.runs.clusters import Clusters

LEAST_FREE = 2  # documents that no theme holds


def needs_neighbours(config: ConfigDict) -> bool:
    return "neighbours" in config.rewards


def training_rows(config: ConfigDict, corpus: Corpus) -> np.ndarray:
    """Only the graph's documents have neighbours. The policy carries over to the others."""
    return graph_rows(corpus, config.graph_size) if needs_neighbours(config) else corpus.train_rows


def summarise_clusters(
    clusters: np.ndarray, counts: sparse.csr_array, embeddings: np.ndarray | None, n_topics: int
) -> Clusters:
    """Counts and embeddings are scaled as in training. A topic without a cluster starts empty.

    A document whose cluster is −1 is left out.
    """
    by_cluster = members(clusters, n_topics)
    vectors = np.zeros((len(clusters), 0), np.float32) if embeddings is None else embeddings
    sizes, totals = by_cluster.sum(1), (by_cluster @ counts).toarray()
    means = by_cluster @ vectors / np.maximum(sizes, 1)[:, None]
    return Clusters(means.astype(np.float32), totals.astype(np.float32))


def divide_rest(
    anchors: np.ndarray, n_topics: int, find: Callable[[int], np.ndarray]
) -> np.ndarray:
    """The anchors, with the documents that are −1 divided among any topics that are left."""
    clusters, n_held, is_free = anchors.copy(), anchors.max() + 1, anchors < 0
    if n_held < n_topics and (is_free.all() or is_free.sum() >= LEAST_FREE):
        found = find(int(n_topics - n_held))
        clusters[is_free] = np.where(found < 0, -1, n_held + found)
    return clusters


class GraphStarts:
    """Documents that are not −1 in `anchors` start in those topics, and the rest are divided."""

    def __init__(
        self, corpus: Corpus, graph_size: int, documents: Scaled, anchors: np.ndarray | None = None
    ) -> None:
        def prepare() -> tuple[np.ndarray, Graph, Any]:
            graph, rows = graph_of(corpus, graph_size), graph_rows(corpus, graph_size)
            held = np.full(len(rows), -1) if anchors is None else anchors
            if LEAST_FREE <= len(free := np.flatnonzero(held < 0)) < len(rows):
                graph = graph.among(free)
            return held, graph, documents.take(rows)

        self._pool = ThreadPoolExecutor(1)
        self._prepared = self._pool.submit(prepare)
        self._begun: dict[tuple, Future[Clusters]] = {}

    def _make(self, key: np.ndarray, n_topics: int) -> Clusters:
        anchors, graph, (counts, vectors) = self._prepared.result()
        clusters = divide_rest(anchors, n_topics, lambda n: Half(graph, n, key).clusters())
        return summarise_clusters(clusters, counts, vectors, n_topics)

    def begin(self, keys: Iterable[np.ndarray], n_topics: int) -> None:
        """Works ahead on these runs' starts, while the step compiles."""
        for key in keys:
            self._begun[key.tobytes(), n_topics] = self._pool.submit(self._make, key, n_topics)

    def of(self, key: np.ndarray, n_topics: int) -> Clusters:
        begun = self._begun.pop((key.tobytes(), n_topics), None)
        return begun.result() if begun else self._make(key, n_topics)

    def trace(self, key: Any, like: Clusters) -> Clusters:
        """`of` for a traced key. `divide` is part of the trace, as a callback must not call JAX."""
        _, graph, (counts, vectors) = self._prepared.result()
        n_topics = len(like.means)

        def draw(key: Any) -> Any:
            return Half(graph, n_topics, key).task()

        def choose(key: Any, divided: Any) -> Clusters:
            clusters = Half(graph, n_topics, key).choose(*divided)
            return summarise_clusters(clusters, counts, vectors, n_topics)

        task = jax.pure_callback(draw, draw([0]), key, vmap_method="sequential")
        return jax.pure_callback(choose, like, key, divide(task), vmap_method="sequential")
