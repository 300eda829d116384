"""Each code's true share, from a model's codes for all texts and a person's for a random sample.

The texts with and without the model's code are two strata, in each of which the sample measures
how often the code is right. For a yes or no, that is prediction-powered inference (Angelopoulos
et al. 2023) with the best weight.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

LEVEL = 0.95
HALVINGS = 25  # in the search for an interval's end, which is then rounded outwards


class Estimate(NamedTuple):
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def inclusion_chances(copies: np.ndarray, n_drawn: int) -> np.ndarray:
    """Of each different text, when rows are drawn until `n_drawn` different texts have come."""
    if n_drawn >= len(copies):
        return np.ones(len(copies))
    sizes, n_texts = np.unique(copies, return_counts=True)
    part = optimize.brentq(lambda x: n_texts @ (1 - (1 - x) ** sizes) - n_drawn, 0, 1)
    return 1 - (1 - part) ** copies


def binomial_interval(hits: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lancaster's mid-p interval. It holds with few or no hits, and neither need be whole."""
    misses, tails = np.maximum(n - hits, 0), np.array([1 - LEVEL, 1 + LEVEL]) / 2
    a, b = hits[..., None] + 1e-9, misses[..., None] + 1e-9
    ends = np.full((*hits.shape, 2), 0.5)
    for halving in range(2, HALVINGS + 1):
        below = (special.betainc(a, b + 1, ends) + special.betainc(a + 1, b, ends)) / 2
        ends += np.where(below < tails, 1, -1) * 0.5**halving
    return ends[..., 0] - 0.5**HALVINGS, ends[..., 1] + 0.5**HALVINGS


def unseen_rate(
    is_true: np.ndarray, is_counted: np.ndarray, copies: np.ndarray, chances: np.ndarray
) -> Estimate:
    """Among the rows that the sample left out, from [sample, codes] of bool. NaN if none counts."""
    weights = is_counted * (copies * (1 - chances) / chances)[:, None]
    # Kish's effective size, less what the rows that were left out vary by themselves.
    spread = (weights * (copies / chances)[:, None]).sum(0)
    total, hits = weights.sum(0), (weights * is_true).sum(0)
    scale = total / np.maximum(spread, 1e-300)
    rate = np.where(total > 0, hits / np.maximum(total, 1e-300), np.nan)
    return Estimate(rate, *binomial_interval(scale * hits, scale * total))


def estimate_counts(
    predicted: np.ndarray,
    truth: np.ndarray,
    copies: np.ndarray,
    chances: np.ndarray,
    unseen_predicted: np.ndarray,
    n_unseen: int,
) -> Estimate:
    """How many of the `n_unseen` rows have each code, of which the model gave it to some.

    The strata's intervals are joined by Zou and Donner's MOVER. One that the sample missed is
    taken as the model says, and may be all wrong.
    """
    value, below, above = np.zeros((3, truth.shape[1]))
    for side, size in ((True, unseen_predicted), (False, n_unseen - unseen_predicted)):
        rate, low, high = unseen_rate(truth, predicted == side, copies, chances)
        rate = np.nan_to_num(rate, nan=side)
        value += size * rate
        below += np.square(size * (rate - low))
        above += np.square(size * (high - rate))
    return Estimate(value, value - np.sqrt(below), value + np.sqrt(above))
