"""Where each topic lies on the map."""

import numpy as np
from scipy.sparse.csgraph import shortest_path

from rltm_jax.text.weighting import unit_rows

START_BUDGET = 200  # starts × topics


def topic_map(features: np.ndarray, shares: np.ndarray) -> list[list[float]]:
    """x, y and radius in the unit square: like topics near each other, and none on another."""
    n_topics = len(features)
    centred = unit_rows(features.astype(np.float64) - features.mean(0))
    # All unlike topics are about equally far apart, so distances go by way of like ones.
    distances = shortest_path(np.maximum(1 - centred @ centred.T, 0.03) ** 2, directed=False)
    starts = np.random.default_rng(0).normal(size=(START_BUDGET // n_topics + 1, n_topics, 2))
    _, points = min((_settle(start, distances) for start in starts[:10]), key=lambda fit: fit[0])

    radii = 0.2 * np.sqrt(shares + 0.1 / n_topics)
    points = 0.06 + 0.88 * (points - points.min(0)) / max(np.ptp(points, axis=0).max(), 1e-9)
    points += 0.5 - (points.min(0) + points.max(0)) / 2
    room = (radii[:, None] + radii + 0.25 / np.sqrt(n_topics)) * (1 - np.eye(n_topics))
    for _ in range(50):
        directions, lengths = _offsets(points)
        points = points + 0.3 * (np.maximum(room - lengths, 0)[..., None] * directions).sum(1)
        points = np.clip(points, radii[:, None], 1 - radii[:, None])
    return list(np.c_[points, radii].round(4).tolist())


def _offsets(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    apart = points[:, None] - points
    lengths = np.linalg.norm(apart, axis=-1)
    return apart / np.maximum(lengths, 1e-12)[..., None], lengths


def _settle(points: np.ndarray, distances: np.ndarray) -> tuple[float, np.ndarray]:
    """Stress majorisation, in which short distances count most. Returns the stress too."""
    weights = (1 - np.eye(len(points))) / np.maximum(distances, 0.05) ** 2
    inverse = np.linalg.pinv(np.diag(weights.sum(1)) - weights, rcond=1e-10)
    for _ in range(150):
        directions, lengths = _offsets(points)
        points = inverse @ ((weights * distances)[..., None] * directions).sum(1)
    return float((weights * (distances - lengths) ** 2).sum()), points
