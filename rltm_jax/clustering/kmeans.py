"""Spherical k-means from a greedy k-means++ start."""

import numpy as np

from rltm_jax.clustering.membership import renumber, sum_by
from rltm_jax.embedding.scaling import unit_rows

CANDIDATES = 5  # for each centre; scikit-learn tries 2 + log K
ROUNDS = 10  # its clusters are merged or trained on afterwards, so they need not converge
SAMPLE = 6144  # points that move the centres, at least; half as many seed them
PER_CLUSTER = 40  # or this many for each centre


def find_clusters(
    points: np.ndarray, n_clusters: int, rng: np.random.Generator, room: int = 0
) -> np.ndarray:
    """Each unit point's cluster. Empty clusters get no number.

    It samples and draws as for `room` clusters, if those are more.
    """
    room = -(-max(room, n_clusters) // 32) * 32
    points = np.asarray(points, np.float32)
    moving = points[rng.permutation(len(points))[: max(SAMPLE, PER_CLUSTER * room)]]
    seeding = moving[: max(SAMPLE, PER_CLUSTER * room // 2) // 2]
    draws = rng.random((room, CANDIDATES), np.float32)
    centres = _seed_centres(seeding, draws[: min(n_clusters, len(points))])
    for number in range(1, ROUNDS + 1):
        some = moving if number < ROUNDS else points
        sums = sum_by((some @ centres.T).argmax(1), some, len(centres))
        centres = unit_rows(sums + 1e-3 * centres)  # an empty cluster stays where it is
    return renumber((points @ centres.T).argmax(1))


def _seed_centres(points: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Each is the best of a few points, which are drawn by their distance from those before."""
    distances = 2 * points.any(1).astype(np.float32)
    columns = np.ascontiguousarray(points.T)
    centres = []
    for uniform in draws:
        ends = np.cumsum(distances, dtype=np.float64)
        candidates = points[np.searchsorted(ends[:-1], uniform * ends[-1])]
        shortened = np.clip(1 - candidates @ columns, 0, distances)
        best = shortened.sum(1).argmin()
        distances = shortened[best]
        centres.append(candidates[best])
    return np.stack(centres)
