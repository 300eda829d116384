"""Tests of whether topics rose, fell or differ by group. docs/refining.md describes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special, stats

from rltm_jax.metrics.significance import holm

LEVEL = 0.05  # the chance of any false finding, over all topics
MAX_STEPS = 35  # dates at which a step is looked for
LEAST_FOR_SLOPE = 20  # documents, below which the normal approximation is too bold


def tally(topics: np.ndarray, members: np.ndarray, n_topics: int, n_groups: int) -> np.ndarray:
    """[topics, groups] of documents. A row that is −1 in either is left out."""
    known = (topics >= 0) & (members >= 0)
    cells = np.bincount(topics[known] * n_groups + members[known], minlength=n_topics * n_groups)
    return cells.reshape(n_topics, n_groups)


def exact_p(inside: Any, n_inside: Any, total: Any, n: Any) -> np.ndarray:
    """Twice the nearer tail of Fisher's test that `inside` of `n_inside` is like `total` of `n`."""
    is_high = inside * n > total * n_inside
    drawn, marked = (
        np.where(is_high, n_inside - inside, inside),
        np.where(is_high, n - total, total),
    )
    return np.minimum(2 * np.nan_to_num(stats.hypergeom.cdf(drawn, n, marked, n_inside), nan=1), 1)


def verdicts(before: np.ndarray, after: np.ndarray, p: np.ndarray) -> list[dict[str, Any]]:
    """For each topic: its two shares, Holm's p, and "rose", "fell" or None."""
    return [
        {
            "before": a,
            "after": b,
            "p": q,
            "change": ("rose" if b > a else "fell") if found else None,
        }
        for a, b, q in zip(before.tolist(), after.tolist(), holm(p).tolist(), strict=True)
        for found in [q <= LEVEL and a != b]
    ]


def two_samples(before: np.ndarray, after: np.ndarray) -> list[dict[str, Any]]:
    """From each topic's documents in two collections."""
    n_before, n_after = before.sum(), after.sum()
    p = exact_p(after, n_after, before + after, n_before + n_after)
    return verdicts(before / max(n_before, 1), after / max(n_after, 1), p)


def trends(counts: np.ndarray, names: Sequence[str]) -> list[dict[str, Any]]:
    """From [topics, periods] of documents. Each topic is tested for a step, and for a slope."""
    if counts.shape[1] < 2:
        return []
    sizes, totals, n = counts.sum(0), counts.sum(1), counts.sum()
    starts = np.unique(np.linspace(1, len(sizes) - 1, MAX_STEPS).round().astype(int))
    early, n_early = counts.cumsum(1)[:, starts - 1], sizes.cumsum()[starts - 1]
    likelihood = _likelihood(early, n_early) + _likelihood(totals[:, None] - early, n - n_early)
    best = likelihood.argmax(1)
    early, n_early = early[np.arange(len(counts)), best], n_early[best]
    by_step = len(starts) * exact_p(early, n_early, totals, n)
    p = by_step if len(starts) == 1 else 2 * np.minimum(by_step, _slope_p(counts))
    found = verdicts(early / n_early, (totals - early) / (n - n_early), np.minimum(p, 1))
    return [x | {"since": names[start]} for x, start in zip(found, starts[best], strict=True)]


def _likelihood(hits: np.ndarray, n: np.ndarray) -> np.ndarray:
    return special.xlogy(hits, hits / n) + special.xlogy(n - hits, 1 - hits / n)


def _slope_p(counts: np.ndarray) -> np.ndarray:
    """Cochran and Armitage's test. Periods are scored by rank, so a stray date has no pull."""
    sizes, totals, n = counts.sum(0), counts.sum(1), counts.sum()
    scores = (sizes.cumsum() - sizes / 2) / n - 0.5
    variance = totals * (1 - totals / n) * (sizes @ scores**2) / max(n - 1, 1)
    z = counts @ scores / np.sqrt(np.maximum(variance, 1e-12))
    is_enough = np.minimum(totals, n - totals) >= LEAST_FOR_SLOPE
    return np.where(is_enough, 2 * special.ndtr(-np.abs(z)), 1)


def differences(counts: np.ndarray, names: Sequence[str]) -> list[dict[str, Any]]:
    """From [topics, groups] of documents: the topics that a group has more of than the others."""
    sizes, totals, n = counts.sum(0), counts.sum(1, keepdims=True), counts.sum()
    shares, others = counts / sizes, (totals - counts) / np.maximum(n - sizes, 1)
    is_more = (shares > others) & (sizes < n)
    p = np.ones(counts.shape)
    topics, groups = np.nonzero(is_more)
    p[is_more] = exact_p(counts[is_more], sizes[groups], totals[topics, 0], n) / 2
    adjusted = holm(p.ravel()).reshape(p.shape)
    return [
        {"topic": k, "group": names[g], "share": shares[k, g], "others": others[k, g], "p": q}
        for k, g in np.argwhere(adjusted <= LEVEL).tolist()
        for q in [adjusted[k, g]]
    ]
