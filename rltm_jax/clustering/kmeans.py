"""Spherical k-means from a greedy k-means++ start."""

import numpy as np

from rltm_jax.clustering.membership import renumber, sum_by
from rltm_jax.text.weighting import unit_rows

CANDIDATES = 5  # for each centre; scikit-learn tries 2 + log K
TURNS = 25  # of drawing candidates, at most; a product with so few would wait for memory
ROUNDS = 6  # its clusters are merged or trained on afterwards, so they need not converge
SAMPLE = 6144  # points that move the centres, at least; half as many seed them
PER_CLUSTER, SAMPLE_SHARE = 20, 0.3  # or so many for each centre, or this share of all


def find_clusters(points: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Each unit point's cluster. Empty clusters get no number."""
    points = np.asarray(points, np.float32)
    size = max(SAMPLE, PER_CLUSTER * n_clusters, int(SAMPLE_SHARE * len(points)))
    moving = points[rng.permutation(len(points))[:size]]
    draws = rng.random((min(n_clusters, len(points)), CANDIDATES), np.float32)
    centres = _move(_seed_centres(moving[: size // 2], draws), moving)
    return renumber((points @ centres.T).argmax(1))


def settle(points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The clusters that k-means reaches from these, or else these if it would empty one."""
    moved = (points @ _move(unit_rows(sum_by(clusters, points)), points).T).argmax(1)
    return moved if len(np.unique(moved)) > clusters.max() else clusters


def _move(centres: np.ndarray, points: np.ndarray) -> np.ndarray:
    for _ in range(ROUNDS):
        sums = sum_by((points @ centres.T).argmax(1), points, len(centres))
        centres = unit_rows(sums + 1e-3 * centres)  # an empty cluster stays where it is
    return centres


def _seed_centres(points: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Each is the best of a few points, which are drawn by their distance from those before."""
    distances = 2 * points.any(1).astype(np.float32)
    columns = np.ascontiguousarray(points.T)
    centres = []
    for uniform in np.array_split(draws, min(len(draws), TURNS)):
        ends = np.cumsum(distances, dtype=np.float64)
        drawn = points[np.searchsorted(ends[:-1], uniform.ravel() * ends[-1])]
        apart = np.maximum(1 - drawn @ columns, 0)
        for first in range(0, len(drawn), CANDIDATES):
            shortened = np.minimum(apart[first : first + CANDIDATES], distances)
            best = shortened.sum(1).argmin()
            distances = shortened[best]
            centres.append(drawn[first + best])
    return np.stack(centres)
