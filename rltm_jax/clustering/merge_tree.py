"""Trees of merges over a few hundred clusters or topics, which is small work for the host."""

from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial import distance

from rltm_jax.clustering.membership import renumber
from rltm_jax.text.weighting import unit_rows

LEAST_LEAVES = 100  # enough that a leaf seldom holds two themes; by judgement
FIRST = 1e-6  # times the cost of a merge that must come before the others
UNLINKED = 1e-3  # the share of links at which two clusters count as having none


def count_leaves(n_topics: int) -> int:
    return max(LEAST_LEAVES, 2 * n_topics)


class Linkage(NamedTuple):
    """The cost of merging clusters of n and m documents.

    It is 1 − their cosine, times (nm / (n + m)) ^ size, over (the share of their links that join
    them) ^ links.
    """

    size: float  # 1 favours clusters of equal size, and 0 has no preference
    links: float = 0.0
    least: float = 0.0  # clusters of fewer documents are merged before any others

    def halved(self) -> "Linkage":
        """For half of the documents."""
        return self._replace(least=self.least / 2)


def merge_clusters(
    sums: np.ndarray, sizes: np.ndarray, linkage: Linkage, flows: np.ndarray | None = None
) -> list[np.ndarray]:
    """Each cluster's group: before any merge, and after each, the cheapest first.

    `sums` are of each cluster's points, and `flows` the weights of the links between clusters.
    """
    sums = sums.astype(np.float64)
    sizes = sizes.astype(np.float64)
    gram = sums @ sums.T
    numbers = np.arange(len(sizes))
    tree = [numbers]
    flows = np.eye(len(sizes)) if flows is None else flows.astype(np.float64)
    volumes = flows.sum(1) + 1e-9

    def costs_of(a: int | np.ndarray) -> np.ndarray:
        """For one cluster, or for a column of them."""
        own = gram.diagonal()
        distances = 1 - gram[a, numbers] / np.sqrt(own[a] * own + 1e-30)
        joined = flows[a, numbers] * (1 / volumes[a] + 1 / volumes) + UNLINKED
        costs = distances * (sizes[a] * sizes / (sizes[a] + sizes)) ** linkage.size
        costs *= np.where(np.minimum(sizes[a], sizes) < linkage.least, FIRST, 1)
        is_other = (tree[-1] == numbers) & (numbers != a)
        return np.where(is_other, costs / joined**linkage.links, np.inf)

    costs = costs_of(numbers[:, None])
    for _ in range(len(numbers) - 1):
        a, b = divmod(int(costs.argmin()), len(numbers))
        for table in (gram, flows):
            table[a] += table[b]
            table[:, a] += table[:, b]
        sizes[a] += sizes[b]
        volumes[a] += volumes[b]
        tree.append(np.where(tree[-1] == b, a, tree[-1]))
        costs[a] = costs[:, a] = costs_of(a)
        costs[b] = costs[:, b] = np.inf
    return tree


def cut(tree: list[np.ndarray], n_groups: int) -> np.ndarray:
    """Each leaf's group where the tree has that many, or its own if the leaves are fewer."""
    return renumber(tree[max(len(tree) - n_groups, 0)])


def topic_tree(features: np.ndarray) -> list[list[float]]:
    """SciPy's linkage matrix, by the mean cosine distance of the topics' centred features."""
    centred = unit_rows(features.astype(np.float64) - features.mean(0))
    distances = distance.squareform(np.maximum(1 - centred @ centred.T, 0), checks=False)
    return hierarchy.linkage(distances, "average").round(5).tolist()
