"""Means over seeds, with their confidence intervals."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

CONFIDENCE = 0.9  # of every interval that a sweep reports


def mean_interval(values: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The mean over the first axis, and the half-width of Student's interval: NaN for one value."""
    values = np.asarray(values, np.float64)
    if len(values) < 2:
        return values.mean(0), np.full(values.shape[1:], np.nan)
    quantile = special.stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2)
    return values.mean(0), quantile * values.std(0, ddof=1) / np.sqrt(len(values))
