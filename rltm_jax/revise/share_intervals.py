"""Each code's true share, from a model's codes for all texts and a person's for a random sample.

The texts with and without the model's code are two strata, in each of which the sample measures
how often the code is right. For a yes or no, that is prediction-powered inference (Angelopoulos
et al. 2023) with the best weight.
"""

from typing import NamedTuple

import numpy as np

TAIL = 0.02  # beyond each end. With 0.025, counts this small would often hold less than 95%.
DRAWS = 8000  # from each rate's distribution; an end's tail is then right to a tenth of itself


class Estimate(NamedTuple):
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _draw_rates(hits: np.ndarray, n: np.ndarray, seed: int) -> np.ndarray:
    """[codes, DRAWS], whose quantiles are the ends of Lancaster's mid-p interval.

    That holds with few or no hits, and neither number need be whole.
    """
    is_upper = np.random.default_rng(seed).permutation(DRAWS) % 2

    def draw(hits: float, misses: float) -> np.ndarray:
        return np.random.default_rng(seed).beta(hits + is_upper, misses + 1 - is_upper)

    return np.array(list(map(draw, hits + 1e-12, np.maximum(n - hits, 0) + 1e-12)))


def binomial_interval(hits: np.ndarray, n: np.ndarray) -> np.ndarray:
    """[2, codes]."""
    return np.quantile(_draw_rates(hits, n, 0), [TAIL, 1 - TAIL], axis=1)


def estimate_counts(
    predicted: np.ndarray,
    truth: np.ndarray,
    copies: np.ndarray,
    chances: np.ndarray,
    unseen_predicted: np.ndarray,
    n_unseen: int,
) -> Estimate:
    """How many of the `n_unseen` rows have each code, of which the model gave it to some.

    The first two are the sample's, as [texts, codes] of bool. A stratum that the sample missed is
    taken as the model says, and may be all wrong.
    """
    value = np.zeros(truth.shape[1])
    draws = np.zeros((truth.shape[1], DRAWS))
    for side, size in enumerate((n_unseen - unseen_predicted, unseen_predicted)):
        # The rows left out that each text of the sample stands for.
        weights = (predicted == side) * (copies * (1 - chances) / chances)[:, None]
        total = weights.sum(0)
        hits = (weights * truth).sum(0)
        value += size * np.where(total > 0, hits / np.maximum(total, 1e-300), side)
        # To Kish's effective size, less what the rows that were left out vary by themselves.
        scale = total / np.maximum((copies / chances) @ weights, 1e-300)
        draws += size[:, None] * _draw_rates(scale * hits, scale * total, side)
    low, high = np.quantile(draws, [TAIL, 1 - TAIL], axis=1)
    return Estimate(value, np.minimum(low, value), np.maximum(high, value))
