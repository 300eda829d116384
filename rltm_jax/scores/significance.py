"""Paired tests over seeds, effect sizes, and Holm's correction."""

import math

import numpy as np
import scipy  # it loads `stats` at first use, which most commands never reach
from numpy.typing import ArrayLike

from rltm_jax.scores.intervals import CONFIDENCE


def paired_test(first: ArrayLike, second: ArrayLike) -> dict[str, float]:
    """Student's paired test of second − first, and Cohen's d_z, each with its interval.

    The effect's interval inverts the noncentral t distribution.
    """
    differences = np.asarray(second, np.float64) - np.asarray(first, np.float64)
    n = len(differences)
    mean = float(differences.mean())
    if differences.std(ddof=1) > 1e-12 * abs(mean):
        test = scipy.stats.ttest_1samp(differences, 0)
        t, p = float(test.statistic), float(test.pvalue)
        interval = test.confidence_interval(CONFIDENCE)
        effect = t / math.sqrt(n)
        low = _noncentrality(t, n - 1, (1 + CONFIDENCE) / 2) / math.sqrt(n)
        high = _noncentrality(t, n - 1, (1 - CONFIDENCE) / 2) / math.sqrt(n)
    else:  # every seed differs by the same amount, which gives no variance to test against
        p = math.nan if mean else 1.0
        interval = (mean, mean)
        effect = low = high = math.nan
    return {
        "difference": mean,
        "difference_low": float(interval[0]),
        "difference_high": float(interval[1]),
        "effect": effect,
        "effect_low": low,
        "effect_high": high,
        "p": p,
    }


def _noncentrality(t: float, freedom: int, below: float) -> float:
    """That at which a share `below` of the distribution lies under t."""
    # P(Z + δ < t S) by quadrature over the quantiles of S. SciPy's own is NaN in the far tails.
    scales = scipy.stats.chi.ppf((np.arange(2000) + 0.5) / 2000, freedom) / math.sqrt(freedom)
    reach = 10 + 5 * abs(t)
    return scipy.optimize.brentq(
        lambda x: scipy.stats.norm.cdf(t * scales - x).mean() - below, -reach, reach
    )


def holm(p_values: ArrayLike) -> np.ndarray:
    """Adjusted p-values, which bound the chance of any false finding. A NaN is no test."""
    p = np.asarray(p_values, np.float64)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
