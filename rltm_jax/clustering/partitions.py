"""The graph start: four ways to divide the documents, of which their words choose one."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.spatial import distance

from rltm_jax.clustering.graph import Graph
from rltm_jax.clustering.kmeans import find_clusters
from rltm_jax.clustering.membership import members, renumber
from rltm_jax.clustering.merge_tree import Linkage, count_leaves, cut, merge_clusters
from rltm_jax.embedding.scaling import unit_rows

# These were tuned on the labelled corpora.
SMOOTHING_HOPS = 4  # of the walk that smooths the points
WIDTH_HOPS = 2  # and of the one that measures a cluster's width
# For one theme that dwarfs the others, for themes of unequal size, and for equal ones.
LINKAGES = (Linkage(0.5, 0.5, euclidean=True), Linkage(0.25, 0.5), Linkage(1.5, 0.25))
PRIOR_WORDS = 500  # of the whole corpus, with which a cluster's word rates are smoothed
CUT_PRICE = 6.0  # of the share of links that are cut, against the words' gain
EVEN = 0.125  # sizes within this entropy of equal ones get a bonus
EVEN_WEIGHT = 5.0
CLEAR = 1.3  # the `clearance` of clusters that are plainly apart
RADIUS_SAMPLE = 2000  # documents, of which 20 then lie beyond the radius
LEAST_PER_TOPIC = 5  # documents in a half; a smaller corpus gives more than half
STAY = 1e-3  # the weight of a link to itself, for a document whose neighbours were all left out


class Partition(NamedTuple):
    """Clusters, with sums over their documents. Merging them need not read those again."""

    clusters: np.ndarray  # [documents]
    sizes: np.ndarray
    smooth: np.ndarray  # [clusters, dimensions], of the smoothed points
    plain: np.ndarray  # and of the points themselves
    flows: np.ndarray  # [clusters, clusters], of the links' weights
    words: sparse.csr_array  # [clusters, words], of the documents with the word
    weighted_words: sparse.csr_array  # the same, where each counts as 1 / √length

    def merge(self, groups: np.ndarray) -> "Partition":
        by_group = members(groups)
        return Partition(
            clusters=groups[self.clusters],
            sizes=by_group @ self.sizes,
            smooth=by_group @ self.smooth,
            plain=by_group @ self.plain,
            flows=by_group @ (by_group @ self.flows).T,
            words=by_group @ self.words,
            weighted_words=by_group @ self.weighted_words,
        )

    def tree(self, linkage: Linkage) -> list[np.ndarray]:
        sums = self.plain if linkage.euclidean else self.smooth
        return merge_clusters(sums, self.sizes, linkage, self.flows)

    @property
    def entropy(self) -> float:
        return float(special.entr(self.sizes / self.sizes.sum()).sum())

    @property
    def leakage(self) -> float:
        """The mean over clusters of the share of their links that leave them."""
        return float(1 - (self.flows.diagonal() / np.maximum(self.flows.sum(1), 1e-9)).mean())


class Partitioner:
    """What all divisions of one graph have in common."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.smooth = unit_rows(graph.walk(unit_rows(graph.points), SMOOTHING_HOPS))
        self.around = graph.walk(graph.points, WIDTH_HOPS)
        self.lengths = np.maximum(graph.present.sum(1), 1)
        self._weighted = graph.present.copy()
        self._weighted.data *= np.repeat(self.lengths**-0.5, np.diff(graph.present.indptr))
        totals = graph.present.sum(0)
        self.rates = np.maximum(totals, 1) / max(totals.sum(), 1)

    def summarise(self, clusters: np.ndarray) -> Partition:
        clusters = renumber(clusters)
        by_cluster = members(clusters)
        return Partition(
            clusters=clusters,
            sizes=np.bincount(clusters),
            smooth=by_cluster @ self.smooth,
            plain=by_cluster @ self.graph.points,
            flows=(by_cluster @ self.graph.links @ by_cluster.T).toarray(),
            words=by_cluster @ self.graph.present,
            weighted_words=by_cluster @ self._weighted,
        )

    def best(self, n_topics: int, rng: np.random.Generator) -> np.ndarray:
        """Clusters that stand clear of each other win, whatever the words say of their parts."""
        n_leaves = count_leaves(n_topics)
        leaves = self.summarise(find_clusters(self.smooth, n_leaves, rng))
        candidates = [leaves.merge(cut(leaves.tree(linkage), n_topics)) for linkage in LINKAGES]
        candidates.append(self.summarise(find_clusters(self.smooth, n_topics, rng, n_leaves)))
        return max(candidates, key=lambda x: (self.clearance(x) > CLEAR, self.score(x))).clusters

    def clearance(self, partition: Partition) -> float:
        """The distance of the two nearest means, over the radius of nearly all clusters."""
        means = (partition.plain / partition.sizes[:, None]).astype(np.float32)
        some = slice(None, None, 1 + len(self.around) // RADIUS_SAMPLE)
        radii = np.linalg.norm(self.around[some] - means[partition.clusters[some]], axis=1)
        nearest = distance.pdist(means).min() if len(means) > 1 else 0
        return float(nearest / (np.quantile(radii, 0.99) + 1e-9))

    def score(self, partition: Partition) -> float:
        """What a document's cluster says of its words, less a price for the links that are cut.

        Cutting a large theme up always explains a few more words, but it parts many neighbours.
        Sizes that are all but equal suggest that the themes are, and that any large cluster is two.
        """
        evenness = max(EVEN - (np.log(len(partition.sizes)) - partition.entropy), 0)
        cut_share = 1 - partition.flows.trace() / max(partition.flows.sum(), 1e-9)
        return float(self.word_gain(partition) - CUT_PRICE * cut_share + EVEN_WEIGHT * evenness)

    def word_gain(self, partition: Partition) -> float:
        """The mean of Σ log(p(w | cluster) / p(w)) / √length, with each document left out of p."""
        words = partition.words  # `weighted_words` has its entries in the same places
        others = (words.data - 1) / self.rates[words.indices] + PRIOR_WORDS
        totals = words.sum(1)[partition.clusters] - self.lengths + PRIOR_WORDS
        gains = partition.weighted_words.data.astype(np.float64) @ np.log(others)
        return float(gains - np.sqrt(self.lengths, dtype=np.float64) @ np.log(totals)) / len(totals)


def divide_half(graph: Graph, n_topics: int, rng: np.random.Generator) -> np.ndarray:
    """Clusters of a random half, and −1 for the rest. So runs differ as other texts would."""
    size = max(len(graph.points) // 2, LEAST_PER_TOPIC * n_topics)
    rows = rng.permutation(len(graph.points))[:size]
    degrees = np.diff(graph.links[rows][:, rows].indptr)
    rows = rows[np.argsort(-degrees, kind="stable")]
    half = graph.among(rows)
    loops = STAY * sparse.eye_array(len(rows), dtype=np.float32)
    half = half._replace(links=sparse.csr_array(half.links + loops))
    clusters = np.full(len(graph.points), -1)
    clusters[rows] = Partitioner(half).best(n_topics, rng)
    return clusters
