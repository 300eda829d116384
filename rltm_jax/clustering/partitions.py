"""The graph start: four ways to divide the documents, of which their words choose one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jax import Array
from scipy import sparse, special
from scipy.spatial import distance

from rltm_jax.clustering.blocks import pad_rows, padded_size
from rltm_jax.clustering.graph import Graph
from rltm_jax.clustering.kmeans import Draws, draw, kmeans
from rltm_jax.clustering.membership import members, renumber, sum_by
from rltm_jax.clustering.merge_tree import Linkage, count_leaves, cut, merge_clusters
from rltm_jax.embedding.scaling import unit_rows

# These were tuned on the labelled corpora. benchmarks/ingredients.py scores a change to them.
HOPS, AROUND_HOPS = 4, 2  # of the walks that smooth the points, and that measure a cluster's width
# For one theme that dwarfs the others, for themes of unequal size, and for equal ones.
LINKAGES = (Linkage(0.5, 0.5, euclidean=True), Linkage(0.25, 0.5), Linkage(1.5, 0.25))
PRIOR_WORDS = 500  # of the whole corpus, with which a cluster's word rates are smoothed
CUT_PRICE = 6.0  # of the share of links that are cut, against the words' gain
EVEN, EVEN_WEIGHT = 0.125, 5.0  # sizes within this entropy of equal ones get a bonus
CLEAR = 1.3  # the `clearance` of clusters that are plainly apart
RADIUS_SAMPLE = 2000  # documents, of which 20 then lie beyond the radius


class Partition(NamedTuple):
    """Clusters, with sums over their documents. Merging them need not read those again."""

    clusters: np.ndarray  # [documents]
    sizes: np.ndarray
    smooth: np.ndarray  # [clusters, dimensions], of the smoothed points
    plain: np.ndarray  # and of the points themselves
    flows: np.ndarray  # [clusters, clusters], of the links' weights
    # [clusters, words]: the documents with the word, and as the imaginary part their 1 / √length.
    words: sparse.csr_array

    def merge(self, groups: np.ndarray) -> "Partition":
        by_group = members(groups)
        sums = (by_group @ x for x in (self.sizes, self.smooth, self.plain))
        flows = by_group @ (by_group @ self.flows).T
        return Partition(groups[self.clusters], *sums, flows, by_group @ self.words)  # type: ignore[call-arg]

    def tree(self, linkage: Linkage) -> Iterator[np.ndarray]:
        sums = self.plain if linkage.euclidean else self.smooth
        return merge_clusters(sums, self.sizes, linkage, self.flows)

    @property
    def entropy(self) -> float:
        return float(special.entr(self.sizes / self.sizes.sum()).sum())

    @property
    def leakage(self) -> float:
        """The mean over clusters of the share of their links that leave them."""
        return float(1 - (self.flows.diagonal() / np.maximum(self.flows.sum(1), 1e-9)).mean())


def draw_divisions(n_documents: int, n_topics: int, rng: np.random.Generator) -> list[Draws]:
    """For the leaves of the trees, and for a division by k-means alone."""
    room = count_leaves(n_topics)
    return [draw(n_documents, n, rng, room) for n in (room, n_topics)]


class Partitioner:
    """What all divisions of one graph have in common. Its two walks may be given."""

    def __init__(self, graph: Graph, smooth: Any = None, around: Any = None) -> None:
        if smooth is None:
            smooth = unit_rows(graph.walk(unit_rows(graph.points), HOPS))
            around = graph.walk(graph.points, AROUND_HOPS)
        self.graph, self.smooth, self.around = graph, smooth, around
        self.lengths = np.maximum(graph.present.sum(1), 1)
        weights = sparse.diags_array((1 + 1j * self.lengths**-0.5).astype(np.complex64))
        self._words = sparse.csr_array(weights @ graph.present)
        totals = graph.present.sum(0)
        self.rates = np.maximum(totals, 1) / max(totals.sum(), 1)

    def summarise(self, clusters: Array | np.ndarray) -> Partition:
        clusters = renumber(np.asarray(clusters)[: len(self.smooth)])
        by_cluster = members(clusters)
        flows = (by_cluster @ self.graph.links @ by_cluster.T).toarray()
        sums = sum_by(clusters, self.smooth), sum_by(clusters, self.graph.points)
        return Partition(clusters, np.bincount(clusters), *sums, flows, by_cluster @ self._words)

    def choose(self, divisions: list[Array], n_topics: int) -> np.ndarray:
        """Clusters that stand clear of each other win, whatever the words say of their parts."""
        leaves, direct = map(self.summarise, divisions)
        merged = [leaves.merge(cut(leaves.tree(linkage), n_topics)) for linkage in LINKAGES]
        return max(
            [*merged, direct], key=lambda x: (self.clearance(x) > CLEAR, self.score(x))
        ).clusters

    def best(self, n_topics: int, rng: np.random.Generator) -> np.ndarray:
        points = pad_rows(self.smooth, padded_size(len(self.smooth)))
        draws = draw_divisions(len(self.smooth), n_topics, rng)
        return self.choose([kmeans(points, some)[1] for some in draws], n_topics)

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
        words = partition.words
        others = (words.data.real - 1) / self.rates[words.indices] + PRIOR_WORDS
        totals = words.sum(1).real[partition.clusters] - self.lengths + PRIOR_WORDS
        gains = words.data.imag.astype(np.float64) @ np.log(others)
        return float(gains - np.sqrt(self.lengths, dtype=np.float64) @ np.log(totals)) / len(totals)
