"""The graph start: several ways to divide the documents, of which their words choose one."""

from collections.abc import Iterator

import numpy as np
from scipy import special
from scipy.spatial import distance

from rltm_jax.clustering.kmeans import LEAST_LEAVES, Linkage, cut, kmeans, merges, sums_by
from rltm_jax.clustering.neighbours import Graph
from rltm_jax.embedding.scaling import unit_rows

HOPS = 4
DIMENSIONS = 160
# From themes of very unequal size to equal ones.
LINKAGES = (
    Linkage(0.5, 0.5, euclidean=True),
    Linkage(0.25, 0.5),
    Linkage(0.5, 0.5),
    Linkage(1, 0.25),
    Linkage(1.5, 0.25),
)
PRIOR_WORDS = 500  # of the whole corpus, with which a cluster's word rates are smoothed
WORD_WEIGHT, CUT_WEIGHT = 5.0, 1.5
EVEN, EVEN_WEIGHT = 0.2, 3.0  # sizes within this entropy of equal ones get a bonus
CLEAR = 1.3
APART = 0.02  # clusters that leak a smaller share of their links than this are plainly apart


def principal(points: np.ndarray, n_dimensions: int = DIMENSIONS) -> np.ndarray:
    return points @ np.linalg.eigh(points.T @ points)[1][:, -n_dimensions:]


def size_entropy(clusters: np.ndarray) -> float:
    return float(special.entr(np.bincount(clusters) / len(clusters)).sum())


class Partitioner:
    """What all starts on one graph have in common."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.centred = graph, principal(graph.centred)
        self.plain = unit_rows(self.centred)
        self.smooth = unit_rows(graph.walked(self.plain, HOPS))
        self.around = graph.walked(self.centred, 2)
        self.lengths = np.maximum(graph.present.sum(1), 1)
        self.distinct = np.diff(graph.present.indptr)
        self.damping = np.repeat(self.lengths**-0.5, self.distinct).astype(np.float64)
        self.squared_lengths = np.square(self.around).sum(1)
        totals = graph.present.sum(0)
        self.rates = np.maximum(totals, 1) / totals.sum()

    def tree(self, leaves: np.ndarray, linkage: Linkage) -> Iterator[np.ndarray]:
        points = self.centred if linkage.euclidean else self.smooth
        return merges(points, leaves, linkage, self.graph.links)

    def candidates(self, n_topics: int, rng: np.random.Generator) -> list[np.ndarray]:
        leaves = kmeans(self.smooth, max(LEAST_LEAVES, 2 * n_topics), rng)
        merged = [cut(self.tree(leaves, linkage), leaves, n_topics) for linkage in LINKAGES]
        return [*merged, *(kmeans(points, n_topics, rng) for points in (self.smooth, self.plain))]

    def best(self, n_topics: int, rng: np.random.Generator) -> np.ndarray:
        """Clusters that stand clear of each other win, whatever the words say of their parts."""
        candidates = self.candidates(n_topics, rng)
        return max(candidates, key=lambda x: (self.clearance(x) > CLEAR, self.score(x)))

    def clearance(self, clusters: np.ndarray) -> float:
        """The distance of the two nearest means, over the radius of nearly all clusters."""
        means = sums_by(clusters, self.centred) / np.bincount(clusters)[:, None]
        means = means.astype(np.float32)
        along = np.einsum("de,de->d", self.around, means[clusters])
        squares = self.squared_lengths - 2 * along + np.square(means).sum(1)[clusters]
        radius = np.sqrt(max(np.quantile(squares, 0.99), 0))
        return float(distance.pdist(means).min() / (radius + 1e-9)) if len(means) > 1 else 0.0

    def score(self, clusters: np.ndarray) -> float:
        """What a document's cluster says of its words, less the cost of naming that cluster.

        Cutting a large theme up always explains a few more words. The entropy of the sizes, and
        the links that are cut, are its price. Sizes that are all but equal suggest that the themes
        are, and that any large cluster is two of them.
        """
        leakage = self.leakage(clusters)
        cost = size_entropy(clusters) + CUT_WEIGHT * leakage / (leakage + APART)
        evenness = max(EVEN - (np.log(clusters.max() + 1) - size_entropy(clusters)), 0)
        return float(WORD_WEIGHT * self.word_gain(clusters) + EVEN_WEIGHT * evenness - cost)

    def word_gain(self, clusters: np.ndarray) -> float:
        """The mean of Σ log(p(w | cluster) / p(w)) / √length, with each document left out of p."""
        shape = clusters.max() + 1, len(self.rates)
        cells = np.repeat(clusters * shape[1], self.distinct) + self.graph.present.indices
        counts, damped = (
            np.bincount(cells, weights, np.prod(shape)).reshape(shape)
            for weights in (None, self.damping)
        )
        others = np.maximum(counts - 1, 0) / self.rates + PRIOR_WORDS
        totals = counts.sum(1)[clusters] - self.lengths + PRIOR_WORDS
        gain = (damped * np.log(others)).sum() - np.sqrt(self.lengths) @ np.log(totals)
        return float(gain / len(clusters))

    def leakage(self, clusters: np.ndarray) -> float:
        """The mean over clusters of the share of their links that leave them."""
        links = self.graph.links
        origins = np.repeat(clusters, np.diff(links.indptr))
        inside = links.data * (origins == clusters[links.indices])
        kept, whole = (np.bincount(origins, x) for x in (inside, links.data))
        return float(1 - (kept / np.maximum(whole, 1e-9)).mean())
