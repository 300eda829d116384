"""Spherical k-means, and a tree of merges over its clusters."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.embedding.scaling import unit_rows

TRIES = 5  # for each centre of greedy k-means++
ROUNDS = 10
LEAST_LEAVES = 100  # of a tree of merges
SEEDING_SAMPLE = 3000
MOVING_SAMPLE = 6000  # points that move the centres, in all rounds but the last
UNLINKED = 1e-3  # the share of links at which two clusters count as having none


def members(clusters: np.ndarray, n_clusters: int | None = None) -> sparse.csr_array:
    """[clusters, documents] of 0 and 1. Its product with any values sums them by cluster."""
    entries = np.ones(len(clusters), np.float32), (clusters, np.arange(len(clusters)))
    return sparse.csr_array(entries, (n_clusters or clusters.max() + 1, len(clusters)))


def _dense(x: Any) -> np.ndarray:
    return x.toarray() if sparse.issparse(x) else x


def sums_by(clusters: np.ndarray, values: Any, n_clusters: int | None = None) -> np.ndarray:
    return _dense(members(clusters, n_clusters) @ values)


def renumbered(clusters: np.ndarray) -> np.ndarray:
    return np.unique(clusters, return_inverse=True)[1]


def kmeans(points: Any, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Each unit point's cluster; they may be sparse. Empty clusters get no number."""
    moving = points[rng.permutation(points.shape[0])[: max(MOVING_SAMPLE, 40 * n_clusters)]]
    some = moving[: max(SEEDING_SAMPLE, 10 * n_clusters)]
    distances, centres = np.full(some.shape[0], 2, np.float32), 0 * _dense(points[:n_clusters])
    for number in range(len(centres)):
        ends = np.cumsum(distances)
        candidates = _dense(some[np.searchsorted(ends[:-1], rng.random(TRIES) * ends[-1])])
        shortened = np.clip(1 - (some @ candidates.T).T, 0, distances)
        best = shortened.sum(1).argmin()
        distances, centres[number] = shortened[best], candidates[best]
    for some in [moving] * (ROUNDS - 1) + [points]:
        sums = sums_by((some @ centres.T).argmax(1), some, len(centres))
        centres = unit_rows(sums + 1e-3 * centres)  # an empty cluster stays where it is
    return renumbered((points @ centres.T).argmax(1))


class Linkage(NamedTuple):
    """The cost of merging clusters of n and m documents.

    It is their distance, times (nm / (n + m)) ^ size, over (the share of their links that join
    them) ^ links.
    """

    size: float  # 1 favours clusters of equal size, and 0 has no preference
    links: float = 0.0
    euclidean: bool = False  # the squared distance of their means, in place of 1 − cosine


def merges(
    points: Any,
    clusters: np.ndarray,
    linkage: Linkage,
    links: sparse.csr_array | None = None,
) -> Iterator[np.ndarray]:
    """Each cluster's group: before any merge, and after each, the cheapest first."""
    by_cluster = members(clusters)
    sums, sizes = (
        _dense(by_cluster @ points).astype(np.float64),
        by_cluster.sum(1).astype(np.float64),
    )
    gram, groups = sums @ sums.T, np.arange(len(sizes))
    flows = np.eye(len(sizes)) if links is None else (by_cluster @ links @ by_cluster.T).toarray()
    volumes = flows.sum(1) + 1e-9

    def costs_of(a: int) -> np.ndarray:
        own = gram.diagonal()
        if linkage.euclidean:
            distances = own[a] / sizes[a] ** 2 + own / sizes**2 - 2 * gram[a] / (sizes[a] * sizes)
        else:
            distances = 1 - gram[a] / np.sqrt(own[a] * own + 1e-30)
        joined = flows[a] / volumes[a] + flows[a] / volumes + UNLINKED
        costs = distances * (sizes[a] * sizes / (sizes[a] + sizes)) ** linkage.size
        is_other = (groups == np.arange(len(groups))) & (groups != a)
        return np.where(is_other, costs / joined**linkage.links, np.inf)

    costs = np.stack([costs_of(a) for a in range(len(groups))])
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


def cut(tree: Iterable[np.ndarray], clusters: np.ndarray, n_groups: int) -> np.ndarray:
    """Each document's group where the tree has that many, or at its leaves if they are fewer."""
    n_merges = max(clusters.max() + 1 - n_groups, 0)
    return renumbered(next(itertools.islice(tree, n_merges, None)))[clusters]
