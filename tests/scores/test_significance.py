import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rltm_jax import InputError, compare_points
from rltm_jax.scores.significance import holm, paired_test


@pytest.mark.parametrize(("n", "shift"), [(3, 1.0), (6, -0.5), (30, 0.2)])
def test_a_paired_test_agrees_with_scipy(n, shift):
    first, noise = np.random.default_rng(n).normal(size=(2, n))
    found, expected = paired_test(first, first + noise + shift), stats.ttest_1samp(noise + shift, 0)
    assert found["p"] == pytest.approx(expected.pvalue)
    interval = found["difference_low"], found["difference_high"]
    assert interval == pytest.approx(expected.confidence_interval(0.9))
    ends = np.array([found["effect_low"], found["effect"], found["effect_high"]]) * n**0.5
    assert ends[1] == pytest.approx(expected.statistic)
    np.testing.assert_allclose(stats.nct.cdf(ends[1], n - 1, ends[::2]), [0.95, 0.05], atol=2e-4)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.floats(0.001, 0.999))
def test_holm_rejects_what_the_stepwise_procedure_does(p_values, level):
    n_rejected, ascending = 0, sorted(p_values)
    while (
        n_rejected < len(p_values) and ascending[n_rejected] * (len(p_values) - n_rejected) <= level
    ):
        n_rejected += 1
    adjusted = holm([*p_values, np.nan])
    assert sorted(np.array(p_values)[adjusted[:-1] <= level]) == ascending[:n_rejected]
    assert np.isnan(adjusted[-1])


def test_points_are_paired_by_seed_and_failed_runs_are_left_out():
    scores = {0: [1, 2, "", 4], 1: [2, 4, 9, 7], 2: [1, 2, 3, 4]}
    rows = [
        {"point": str(p), "seed": s, "npmi": x} for p in scores for s, x in enumerate(scores[p])
    ]
    differs, same = compare_points(rows[::-1], 0, [1, 2])
    assert (differs["seeds"], differs["difference"], same["p"]) == (3, 2, 1)
    assert differs["p_holm"] == pytest.approx(2 * stats.ttest_rel([2, 4, 7], [1, 2, 4]).pvalue)
    with pytest.raises(InputError, match="no point 5"):
        compare_points(rows, 5)
    with pytest.raises(InputError, match="two or more finished seeds"):
        compare_points(rows[::4], 0)
