"""The audit's intervals, against their definition and by simulation."""

import numpy as np
import pytest
from scipy import stats

from rltm_jax.inference.answers import inclusion_chances
from rltm_jax.revise import audit as auditing
from rltm_jax.revise.audit import binomial_interval, estimate_counts


def test_the_ends_have_a_mid_p_of_two_percent():
    hits = np.array([0, 1, 7, 19, 20])
    low, high = binomial_interval(hits, np.full(5, 20))
    above = stats.binom.sf(hits, 20, low) + stats.binom.pmf(hits, 20, low) / 2
    below = stats.binom.cdf(hits, 20, high) - stats.binom.pmf(hits, 20, high) / 2
    np.testing.assert_allclose([*above[1:], *below[:-1]], 0.02, atol=0.004)
    assert (low[0], high[-1]) == pytest.approx((0, 1))


@pytest.mark.parametrize("has_copies", [False, True])
def test_intervals_hold_for_rare_codes_and_poor_models(has_copies, monkeypatch):
    monkeypatch.setattr(auditing, "DRAWS", 1000)
    rng, n_texts, n = np.random.default_rng(0), 1500, 100
    copies = rng.zipf(2.2, n_texts).clip(max=200) if has_copies else np.ones(n_texts, int)
    shares, errors = np.repeat([0.003, 0.02, 0.1, 0.4], 3), np.tile([0.02, 0.3, 1.0], 4)
    truth = rng.random((n_texts, 12)) < shares
    guesses = rng.random((n_texts, 12)) < shares
    predicted = np.where(rng.random((n_texts, 12)) < errors, guesses, truth)
    chances, total, held, widths = inclusion_chances(copies, n), copies @ truth, [], []
    for _ in range(200):
        rows, rest = np.split(np.argsort(rng.exponential(size=n_texts) / copies), [n])
        sample = predicted[rows], truth[rows], copies[rows], chances[rows]
        found = estimate_counts(*sample, copies[rest] @ predicted[rest], copies[rest].sum())
        _, low, high = found + copies[rows] @ truth[rows]
        held.append((low <= total + 1e-6) & (total - 1e-6 <= high))
        widths.append((high - low) / copies.sum())
    assert np.mean(held, 0).min() >= 0.93
    alone = 2 * 1.96 * np.sqrt(0.4 * 0.6 / n)
    assert np.mean(widths, 0)[9] < 0.5 * alone and np.mean(widths, 0)[11] < 1.05 * alone
