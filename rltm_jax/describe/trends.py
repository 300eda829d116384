"""Tests of whether topics rose, fell or differ by group. docs/refining.md describes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # it loads `stats` at first use, which a run without dates or groups never reaches
from scipy import special

from rltm_jax.inference.overview import Shift
from rltm_jax.scores.significance import holm

LEVEL = 0.05  # the chance of any false finding, over all topics
MAX_STEPS = 35  # dates at which a step is looked for
LEAST_FOR_SLOPE = 20  # documents, below which the normal approximation is too bold


def tally(topics: np.ndarray, members: np.ndarray, n_topics: int, n_groups: int) -> np.ndarray:
    """[topics, groups] of documents. A row that is −1 in either is left out."""
    known = (topics >= 0) & (members >= 0)
    cells = np.bincount(topics[known] * n_groups + members[known], minlength=n_topics * n_groups)
    return cells.reshape(n_topics, n_groups)


def tally_mixes(
    mixes: np.ndarray, members: np.ndarray, has_unfit: bool, names: Sequence[str]
) -> tuple:
    """What the tests take, from [documents, topics] of each topic's part of a long document.

    A document counts once, for the topics of which it has more than the mean. Its passages are
    not independent, and its main topic says little.
    """
    mixes, belongs = mixes[members >= 0].T, members[members >= 0, None] == np.arange(len(names))
    bases = bases_of(mixes, has_unfit)
    shares, is_counted = mixes / np.maximum(bases, 1e-9), bases > 0
    usual = shares.sum(1, keepdims=True) / np.maximum(is_counted.sum(1, keepdims=True), 1)
    counts, bases = (x @ belongs.astype(int) for x in (shares > usual + 1e-9, is_counted))
    return counts, bases, names, shares @ belongs


def exact_p(inside: Any, n_inside: Any, total: Any, n: Any) -> np.ndarray:
    """Twice the nearer tail of Fisher's test that `inside` of `n_inside` is like `total` of `n`."""
    is_high = inside * n > total * n_inside
    drawn, marked = (
        np.where(is_high, n_inside - inside, inside),
        np.where(is_high, n - total, total),
    )
    tail = scipy.stats.hypergeom.cdf(drawn, n, marked, n_inside)
    return np.minimum(2 * np.nan_to_num(tail, nan=1), 1)


def verdicts(before: np.ndarray, after: np.ndarray, p: np.ndarray) -> list[Shift]:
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


def two_samples(before: np.ndarray, after: np.ndarray) -> list[Shift]:
    """From each topic's documents in two collections. Parts of documents are rounded."""
    n_before, n_after = before.sum(), after.sum()
    first, second, n_first, n_second = map(np.round, (before, after, n_before, n_after))
    p = exact_p(second, n_second, first + second, n_first + n_second)
    return verdicts(before / (n_before or 1), after / (n_after or 1), p)


def bases_of(counts: np.ndarray, has_unfit: bool) -> np.ndarray:
    """What each count is a share of. A last row of texts that fit no topic is no part of the
    topics' base, or a new theme would make all of them fall."""
    bases = np.tile(counts[: len(counts) - has_unfit].sum(0), (len(counts), 1))
    bases[-1] = counts.sum(0)
    return bases


def trends(
    counts: np.ndarray, bases: np.ndarray, names: Sequence[str], amounts: np.ndarray | None = None
) -> list[Shift]:
    """From [topics, periods] of documents. Each topic is tested for a step, and for a slope.

    The shares that are reported are those of `amounts`, if it is given.
    """
    if len(names) < 2:
        return []
    totals, n = counts.sum(1, keepdims=True), bases.sum(1, keepdims=True)
    starts = np.unique(np.linspace(1, len(names) - 1, MAX_STEPS).round().astype(int))
    early, n_early = counts.cumsum(1)[:, starts - 1], bases.cumsum(1)[:, starts - 1]
    best = (_likelihood(early, n_early) + _likelihood(totals - early, n - n_early)).argmax(1)
    early, n_early = (x[np.arange(len(counts)), best] for x in (early, n_early))
    totals, n = totals[:, 0], n[:, 0]
    by_step = len(starts) * exact_p(early, n_early, totals, n)
    p = by_step if len(starts) == 1 else 2 * np.minimum(by_step, _slope_p(counts, bases))
    sums = (counts if amounts is None else amounts).cumsum(1)
    first = sums[np.arange(len(counts)), starts[best] - 1]
    before, after = _share(first, n_early), _share(sums[:, -1] - first, n - n_early)
    agree = (before > after) == (_share(early, n_early) > _share(totals - early, n - n_early))
    found = verdicts(before, after, np.where(agree, np.minimum(p, 1), 1))
    return [{**x, "since": names[start]} for x, start in zip(found, starts[best], strict=True)]


def _share(hits: Any, n: Any) -> np.ndarray:
    return hits / np.maximum(n, 1)


def _likelihood(hits: np.ndarray, n: np.ndarray) -> np.ndarray:
    return special.xlogy(hits, _share(hits, n)) + special.xlogy(n - hits, _share(n - hits, n))


def _slope_p(counts: np.ndarray, bases: np.ndarray) -> np.ndarray:
    """Cochran and Armitage's test. Periods are scored by rank, so a stray date has no pull."""
    totals, n = counts.sum(1), bases.sum(1)
    scores = _share(bases.cumsum(1) - bases / 2, n[:, None]) - 0.5
    variance = totals * _share(n - totals, n) * _share((bases * scores**2).sum(1), n - 1)
    z = (counts * scores).sum(1) / np.sqrt(np.maximum(variance, 1e-12))
    return np.where(np.minimum(totals, n - totals) >= LEAST_FOR_SLOPE, 2 * special.ndtr(-abs(z)), 1)


def differences(
    counts: np.ndarray, bases: np.ndarray, names: Sequence[str], amounts: np.ndarray | None = None
) -> list[dict[str, Any]]:
    """From [topics, groups] of documents: the topics that a group has more of than the others."""
    totals, n = (np.repeat(x.sum(1, keepdims=True), len(names), axis=1) for x in (counts, bases))
    amounts = counts if amounts is None else amounts
    shares, others = _share(amounts, bases), _share(amounts.sum(1)[:, None] - amounts, n - bases)
    is_more, p = (shares > others) & (counts * n > totals * bases), np.ones(counts.shape)
    p[is_more] = exact_p(*(x[is_more] for x in (counts, bases, totals, n))) / 2
    p = holm(p.ravel()).reshape(p.shape)
    return [
        {"topic": k, "group": names[g], "share": shares[k, g], "others": others[k, g], "p": p[k, g]}
        for k, g in np.argwhere(p <= LEVEL).tolist()
    ]
