"""Paired tests over seeds, effect sizes, and Holm's correction."""

import math

import numpy as np
import scipy  # it loads `stats` at first use, which most commands never reach
from jax.typing import ArrayLike

from rltm_jax.scores.intervals import CONFIDENCE


def paired_test(first: ArrayLike, second: ArrayLike) -> dict[str, float]:
    """Student's paired test of second − first, and Cohen's d_z, each with its interval.

    The effect's interval inverts the noncentral t distribution.
    """
    first, second = np.asarray(first, np.float64), np.asarray(second, np.float64)
    n, mean = len(first), float(np.mean(second - first))
    if np.std(second - first, ddof=1) > 1e-12 * abs(mean):
        test = scipy.stats.ttest_rel(second, first)
        t, p, tail = float(test.statistic), float(test.pvalue), (1 - CONFIDENCE) / 2
        interval = test.confidence_interval(CONFIDENCE)
        ends = (_noncentrality(t, n - 1, x) for x in (1 - tail, tail))
        effect, low, high = (x / math.sqrt(n) for x in (t, *ends))
    else:  # every seed differs by the same amount, which gives no variance to test against
        p, interval = math.nan if mean else 1.0, (mean, mean)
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
