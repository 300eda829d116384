"""Whether a text fits a topic, or is an outlier among the texts that a model has seen."""

from typing import NamedTuple

import numpy as np

from rltm_jax.clustering.blocks import map_blocks
from rltm_jax.inference.kernels import Means, compare_block, damp_block
from rltm_jax.runs.padding import pad_rows, padded_size

EXPECTED = 0.05  # the share of new texts from the same source that fit no topic
AXES = 96  # at most
CROWDING_PRICE = 0.45  # where known texts lie close, a new one must too; tuned on Banking77
ROUNDING = 0.01  # allowed in a stock answer's cosine, for another machine's arithmetic


class Centroids(NamedTuple):
    """The texts that a model has seen, as the means of small groups."""

    means: np.ndarray  # [groups, width]
    sizes: np.ndarray
    topics: np.ndarray
    frequent: np.ndarray  # the least cosine to it of a member with many copies, or 1
    crowding: np.ndarray  # its mean cosine to the nearest other means

    def take(self, which: np.ndarray) -> "Centroids":
        return Centroids(*(x[which] for x in self))

    def join(self, other: "Centroids") -> "Centroids":
        return Centroids(*map(np.concatenate, zip(self, other, strict=True)))


class OutlierDetector(NamedTuple):
    centroids: Centroids
    axes: np.ndarray  # [axes, width]: the ways in which like texts differ, each scaled to damp it
    threshold: np.ndarray  # []: the familiarity at which a text fits
    n_held_out: np.ndarray  # []: the texts that set it

    def fits(self, vectors: np.ndarray) -> np.ndarray:
        found = compare(damp(vectors, self.axes), means_of(self.centroids, self.axes))
        return found.is_match | (found.familiarity >= self.threshold)


class CentroidMatch(NamedTuple):
    closest: np.ndarray  # [texts, CLOSEST] of penalised cosines; −∞ where the means are fewer
    nearest: np.ndarray  # their means
    is_match: np.ndarray

    def mean_of_closest(self, n: int) -> np.ndarray:
        is_real = np.isfinite(self.closest[:, :n])
        return self.closest[:, :n].sum(1, where=is_real) / np.maximum(is_real.sum(1), 1)

    @property
    def familiarity(self) -> np.ndarray:
        return self.mean_of_closest(2)


def damp(vectors: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return map_blocks(damp_block, pad_rows(axes, AXES), np.asarray(vectors, np.float32))


def means_of(centroids: Centroids, axes: np.ndarray) -> Means:
    penalties = CROWDING_PRICE * centroids.crowding
    enough = centroids.frequent - ROUNDING
    return Means(damp(centroids.means, axes), penalties, enough, centroids.topics)


def compare(
    points: np.ndarray, means: Means, topics: np.ndarray | None = None, own_bonus: float = 0
) -> CentroidMatch:
    """`own_bonus` is added to a point's cosine to the means of its own topic."""
    size = padded_size(len(means.vectors))
    padded = Means(
        pad_rows(means.vectors.astype(np.float32), size),
        pad_rows(means.penalties.astype(np.float32), size, np.inf),
        pad_rows(means.enough.astype(np.float32), size, np.inf),
        pad_rows(means.topics.astype(np.int32), size, -1),
    )
    topics = np.zeros(len(points)) if topics is None else topics
    bonuses = np.full(len(points), own_bonus, np.float32)
    block = np.asarray(points, np.float32), topics.astype(np.int32), bonuses
    return CentroidMatch(*map_blocks(compare_block, padded, *block))
