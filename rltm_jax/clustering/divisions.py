"""A graph's documents divided into K clusters, by trees of merges. docs/method.md describes it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.cluster import hierarchy

from rltm_jax.clustering.consensus import find_consensus
from rltm_jax.clustering.graph import Graph
from rltm_jax.clustering.kmeans import find_clusters, settle
from rltm_jax.clustering.membership import members, sum_by
from rltm_jax.clustering.merge_tree import Linkage, count_leaves, cut, merge_clusters

# These were tuned on the labelled corpora, and on samples of them with equal and unequal themes.
EQUAL = Linkage(size=1.5, links=0.25)
UNEQUAL = Linkage(size=0.1, links=0.5)
EQUAL_VOTES = 0.5  # the weight of size in the consensus of such mergings
MOST_STRAIN = 0.02  # of a merging that favours equal sizes, at which the themes count as equal
APART = 1.5  # by judgement
TREES = 20  # whose consensus is a start


class Leaves(NamedTuple):
    """Many small clusters of a graph's documents."""

    graph: Graph
    clusters: np.ndarray  # [documents]
    flows: np.ndarray  # [leaves, leaves], of the links' weights

    @classmethod
    def of(cls, graph: Graph, clusters: np.ndarray) -> "Leaves":
        by_leaf = members(clusters)
        return cls(graph, clusters, (by_leaf @ graph.links @ by_leaf.T).toarray())

    @classmethod
    def find(cls, graph: Graph, n_leaves: int, rng: np.random.Generator) -> "Leaves":
        return cls.of(graph, find_clusters(graph.smooth, n_leaves, rng))

    def tree(self, linkage: Linkage) -> list[np.ndarray]:
        points = self.graph.smooth if linkage == EQUAL else self.graph.broad
        sums = sum_by(self.clusters, points)
        return merge_clusters(sums, np.bincount(self.clusters), linkage, self.flows)


def divide(
    graph: Graph, n_topics: int, rng: np.random.Generator, linkage: Linkage | None = None
) -> np.ndarray:
    """Without a linkage, it takes the themes to be of equal size if they easily come out so."""
    draws = [Leaves.find(graph, count_leaves(n_topics), rng) for _ in range(TREES)]
    chosen = linkage or EQUAL
    groups = [cut(leaves.tree(chosen), n_topics) for leaves in draws]
    if linkage is None and np.mean(list(map(_strain, draws, groups))) > MOST_STRAIN:
        chosen = UNEQUAL
        groups = [cut(leaves.tree(chosen), n_topics) for leaves in draws]
    divisions = [
        _clusters(leaves, merged, chosen, n_topics)
        for leaves, merged in zip(draws, groups, strict=True)
    ]
    return find_consensus(divisions, n_topics, EQUAL_VOTES if chosen == EQUAL else 0)


def _clusters(leaves: Leaves, groups: np.ndarray, linkage: Linkage, n_topics: int) -> np.ndarray:
    """Each document's, where that linkage has merged the leaves into these groups."""
    if not linkage.least and (apart := _plainly_apart(leaves, n_topics)) is not None:
        return apart[leaves.clusters]
    clusters = groups[leaves.clusters]
    return settle(leaves.graph.smooth, clusters) if linkage == EQUAL else clusters


def _plainly_apart(leaves: Leaves, n_topics: int) -> np.ndarray | None:
    """The leaves' groups, if so many are far wider apart than they are wide.

    Cosines miss this beside a theme that holds nearly all texts, since its centre is the origin.
    """
    means = sum_by(leaves.clusters, leaves.graph.points) / np.bincount(leaves.clusters)[:, None]
    if not 1 < n_topics < len(means):
        return None
    merges = hierarchy.linkage(means, "complete")
    if merges[1 - n_topics, 2] <= APART * merges[-n_topics, 2]:
        return None
    return hierarchy.fcluster(merges, n_topics, "maxclust") - 1


def _strain(leaves: Leaves, groups: np.ndarray) -> float:
    """How far the sizes stay from equal though that is favoured, by the links that it has cut."""
    shares = np.bincount(groups[leaves.clusters]) / len(leaves.clusters)
    most = np.log(max(len(shares), 2))
    unevenness = most - special.entr(shares).sum()
    cut_share = leaves.flows[groups[:, None] != groups].sum() / leaves.flows.sum()
    return unevenness * np.sqrt(cut_share / most)


def halves(sources: np.ndarray, n_halves: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Random halves of the rows, in complementary pairs. Rows of one source stay together."""
    _, firsts, numbers = np.unique(sources, return_index=True, return_inverse=True)
    in_order = np.argsort(np.argsort(firsts))[numbers]  # the sources' own numbers follow the file
    if len(firsts) == 1:
        in_order = np.arange(len(sources))
    for _ in range(n_halves // 2):
        sides = rng.permutation(in_order.max() + 1)[in_order] % 2
        yield np.flatnonzero(sides == 0)
        yield np.flatnonzero(sides == 1)


def divide_half(
    graph: Graph, n_topics: int, linkages: Sequence[Linkage], rng: np.random.Generator
) -> np.ndarray:
    """[linkages, documents], by one tree each, for a half that stands in for another sample."""
    leaves = Leaves.find(graph, count_leaves(n_topics), rng)
    found = []
    for linkage in linkages:
        groups = cut(leaves.tree(linkage.halved()), n_topics)
        found.append(_clusters(leaves, groups, linkage, n_topics))
    return np.stack(found)
