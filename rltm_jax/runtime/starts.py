"""The graph start's work on the host: from a run's key to its clusters."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from scipy import sparse

from rltm_jax.clustering.kmeans import members
from rltm_jax.clustering.neighbours import Graph, graph_rows
from rltm_jax.clustering.partitions import Partitioner
from rltm_jax.corpus import Corpus
from rltm_jax.embedding.scaling import Scaled
from rltm_jax.training.clusters import Clusters

LEAST_FREE = 2  # documents that no theme holds


def needs_neighbours(config: ConfigDict) -> bool:
    return "neighbours" in config.rewards


def training_rows(config: ConfigDict, corpus: Corpus) -> np.ndarray:
    """Only the graph's documents have neighbours. The policy carries over to the others."""
    return graph_rows(corpus, config.graph_size) if needs_neighbours(config) else corpus.train_rows


def summarised(
    clusters: np.ndarray, counts: sparse.csr_array, embeddings: np.ndarray | None, n_topics: int
) -> Clusters:
    """Counts and embeddings are scaled as in training. A topic without a cluster starts empty.

    A document whose cluster is −1 is left out.
    """
    by_cluster = members(clusters + 1, n_topics + 1)[1:]
    vectors = np.zeros((len(clusters), 0), np.float32) if embeddings is None else embeddings
    sizes = by_cluster.sum(1)
    means, totals = (
        by_cluster @ vectors / np.maximum(sizes, 1)[:, None],
        (by_cluster @ counts).toarray(),
    )
    return Clusters(means.astype(np.float32), totals.astype(np.float32), sizes)


def beside(anchors: np.ndarray, n_topics: int, divide: Callable[[int], np.ndarray]) -> np.ndarray:
    """The anchors, with the documents that are −1 divided among any topics that are left."""
    clusters, n_held, is_free = anchors.copy(), anchors.max() + 1, anchors < 0
    if n_held < n_topics and (is_free.all() or is_free.sum() >= LEAST_FREE):
        clusters[is_free] = n_held + divide(int(n_topics - n_held))
    return clusters


def _free_part(graph: Graph, anchors: np.ndarray) -> Graph:
    (rows, links, centred, present), free = graph, np.flatnonzero(anchors < 0)
    if not LEAST_FREE <= len(free) < len(rows):
        return graph
    return Graph(rows[free], links[free][:, free], centred[free], present[free])


class GraphStarts:
    """Documents that are not −1 in `anchors` start in those topics, and the rest are divided."""

    def __init__(
        self, graph: Callable[[], Graph], documents: Scaled, anchors: np.ndarray | None = None
    ) -> None:
        def prepare() -> tuple[np.ndarray, Partitioner, Any]:
            whole = graph()
            held = np.full(len(whole.rows), -1) if anchors is None else anchors
            return held, Partitioner(_free_part(whole, held)), documents.take(whole.rows)

        self._pool = ThreadPoolExecutor(1)
        self._prepared = self._pool.submit(prepare)
        self._begun: dict[tuple, Future[Clusters]] = {}

    def _make(self, key: np.ndarray, n_topics: int) -> Clusters:
        anchors, partitioner, (counts, vectors) = self._prepared.result()
        rng = np.random.default_rng(key)
        clusters = beside(anchors, n_topics, lambda n: partitioner.best(n, rng))
        return summarised(clusters, counts, vectors, n_topics)

    def begin(self, keys: Iterable[np.ndarray], n_topics: int) -> None:
        """Works ahead on these runs' starts, while the step compiles."""
        for key in keys:
            self._begun[key.tobytes(), n_topics] = self._pool.submit(self._make, key, n_topics)

    def of(self, key: np.ndarray, n_topics: int) -> Clusters:
        begun = self._begun.pop((key.tobytes(), n_topics), None)
        return begun.result() if begun else self._make(key, n_topics)
