"""A tree of merges over a few hundred clusters, which is small work for the host."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rltm_jax.clustering.membership import renumber

LEAST_LEAVES = 100  # enough that a leaf seldom holds two themes; by judgement
UNLINKED = 1e-3  # the share of links at which two clusters count as having none


def count_leaves(n_topics: int) -> int:
    return max(LEAST_LEAVES, 2 * n_topics)


class Linkage(NamedTuple):
    """The cost of merging clusters of n and m documents.

    It is their distance, times (nm / (n + m)) ^ size, over (the share of their links that join
    them) ^ links.
    """

    size: float  # 1 favours clusters of equal size, and 0 has no preference
    links: float = 0.0
    euclidean: bool = False  # the squared distance of their means, in place of 1 − cosine


def merge_clusters(
    sums: np.ndarray, sizes: np.ndarray, linkage: Linkage, flows: np.ndarray | None = None
) -> Iterator[np.ndarray]:
    """Each cluster's group: before any merge, and after each, the cheapest first.

    `sums` are of each cluster's points, and `flows` the weights of the links between clusters.
    """
    sums, sizes, numbers = sums.astype(np.float64), sizes.astype(np.float64), np.arange(len(sizes))
    gram, groups = sums @ sums.T, numbers
    flows = np.eye(len(sizes)) if flows is None else flows.astype(np.float64)
    volumes = flows.sum(1) + 1e-9

    def costs_of(a: Any) -> np.ndarray:
        """For one cluster, or for a column of them."""
        own, products = gram.diagonal(), gram[a, numbers]
        if linkage.euclidean:
            distances = own[a] / sizes[a] ** 2 + own / sizes**2 - 2 * products / (sizes[a] * sizes)
        else:
            distances = 1 - products / np.sqrt(own[a] * own + 1e-30)
        joined = flows[a, numbers] * (1 / volumes[a] + 1 / volumes) + UNLINKED
        costs = distances * (sizes[a] * sizes / (sizes[a] + sizes)) ** linkage.size
        return np.where((groups == numbers) & (numbers != a), costs / joined**linkage.links, np.inf)

    costs = costs_of(numbers[:, None])
    yield groups
    for _ in range(len(groups) - 1):
        a, b = divmod(int(costs.argmin()), len(groups))
        for table in (gram, flows):
            table[a] += table[b]
            table[:, a] += table[:, b]
        sizes[a], volumes[a] = sizes[a] + sizes[b], volumes[a] + volumes[b]
        groups = np.where(groups == b, a, groups)
        costs[a] = costs[:, a] = costs_of(a)
        costs[b] = costs[:, b] = np.inf
        yield groups


def cut(tree: Iterable[np.ndarray], n_groups: int) -> np.ndarray:
    """Each leaf's group where the tree has that many, or its own if the leaves are fewer."""
    levels = iter(tree)
    leaves = next(levels)
    n_merges = max(len(leaves) - n_groups, 0)
    return renumber(next(itertools.islice(itertools.chain([leaves], levels), n_merges, None)))
