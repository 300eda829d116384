"""The estimator, against statsmodels, SciPy and leaving clusters out one by one."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from rltm_jax import InputError
from rltm_jax.describe import effects
from rltm_jax.describe.design_matrix import as_weights, design_matrix
from rltm_jax.describe.effects import AuditSample, regress


def survey(n, seed=0):
    rng = np.random.default_rng(seed)
    design = np.column_stack([np.ones(n), rng.random(n) < 0.4, rng.normal(size=n)])
    topics = np.where(rng.random(n) < 0.3 + 0.2 * design[:, 1], 0, rng.integers(1, 3, n))
    return design, np.eye(3)[topics], np.exp(0.5 * rng.normal(size=n))


def two_groups(hits, sizes):
    is_inside = np.repeat([0, 1], sizes)
    has_topic = np.concatenate([np.arange(n) < x for x, n in zip(hits, sizes, strict=True)])
    return np.column_stack([np.ones(sum(sizes)), is_inside]), has_topic[:, None]


def test_a_large_sample_gets_the_robust_intervals_of_statsmodels():
    design, indicators, weights = survey(5000)
    found = regress(design, indicators, weights=weights)
    for k in range(3):
        expected = sm.WLS(indicators[:, k], design, weights).fit(cov_type="HC3")
        low, high = expected.conf_int().T
        np.testing.assert_allclose(found.estimate[:, k], expected.params, atol=1e-12)
        assert (found.low[:, k] <= low).all() and (found.high[:, k] >= high).all()
        np.testing.assert_allclose(found.high[:, k] - found.low[:, k], high - low, rtol=0.08)


def test_the_clustered_variance_is_that_of_leaving_each_cluster_out():
    design, indicators, weights = survey(90)
    clusters = np.unique(np.random.default_rng(1).integers(25, size=90), return_inverse=True)[1]

    def fitted(rows):
        return sm.WLS(indicators[rows, 0], design[rows], weights[rows]).fit().params

    changes = [fitted(clusters != g) - fitted(clusters >= 0) for g in set(clusters)]
    fit = effects._LeastSquares(design, weights, clusters, np.eye(3))
    np.testing.assert_allclose(fit.jackknife_variance(indicators)[:, 0], np.square(changes).sum(0))


def test_copies_of_a_text_in_one_cluster_add_nothing():
    design, indicators, _ = survey(600)
    rows = np.repeat(np.arange(600), 5)
    alone = regress(design, indicators)
    copied = regress(design[rows], indicators[rows], clusters=rows)
    np.testing.assert_allclose(copied.high, alone.high, atol=2e-3)


@pytest.mark.parametrize("hits", [0, 1, 3])
def test_a_rare_share_reaches_as_high_as_wilsons_interval(hits):
    found = regress(np.ones((40, 1)), (np.arange(40) < hits)[:, None])
    wilson = stats.binomtest(hits, 40).proportion_ci(method="wilson")
    assert found.high[0, 0] == pytest.approx(wilson.high, abs=1e-4)


def test_a_small_group_without_a_topic_gets_pearsons_p():
    found = regress(*two_groups([150, 0], [500, 10]))
    expected = stats.chi2_contingency([[150, 350], [0, 10]], correction=False).pvalue
    assert found.p[1, 0] == pytest.approx(expected, rel=1e-3)


def test_an_interval_leaves_out_zero_just_when_p_is_under_five_percent():
    for seed in range(15):
        design, indicators, weights = survey(80, seed)
        found = regress(design, indicators, weights=weights)
        np.testing.assert_array_equal(found.p < 0.05, (found.low > 0) | (found.high < 0))


def test_a_topic_that_no_text_has_is_no_finding():
    found = regress(*two_groups([0, 0], [50, 50]))
    assert found.p[1, 0] == pytest.approx(1) and found.low[1, 0] < -0.05 < 0.05 < found.high[1, 0]


def test_thinning_the_cells_changes_little(monkeypatch):
    design, indicators, weights = survey(1500)
    whole = regress(design, indicators, weights=weights)
    monkeypatch.setattr(effects, "MAX_CELLS", 300)
    np.testing.assert_allclose(regress(design, indicators, weights=weights), whole, atol=5e-3)


def test_an_audit_is_unbiased_over_all_samples_that_could_be_drawn():
    design, truth, weights = survey(12)
    predicted = np.where(design[:, 1:2], np.eye(3)[2], truth)
    samples = [AuditSample(np.array([row]), truth[[row]], np.full(12, 1 / 12)) for row in range(12)]
    found = [regress(design, predicted, weights=weights, audit=x).estimate for x in samples]
    expected = regress(design, truth, weights=weights).estimate
    np.testing.assert_allclose(np.mean(found, axis=0), expected, atol=1e-12)


def test_an_audit_that_met_no_error_still_widens_the_interval():
    design, indicators, _ = survey(2000)
    audit = AuditSample(np.arange(50), indicators[:50], np.full(2000, 50 / 2000))
    plain = regress(design, indicators)
    audited = regress(design, indicators, audit=audit)
    assert (audited.high[1] - plain.high[1] > 0.03).all()


TABLE = pd.DataFrame(
    {
        "age": ["20", "31", "", "47", "n/a", "58", "64", "23"],
        "home town": list("abbacabc"),
        "day": [f"{2020 + i}-01-01" for i in range(8)],
        "score": ["0,5", "1,25", "2", "3", "1", "0", "4", "2"],
        "wave": [1, 2, 1, 2, 1, 2, 2, 2],
    },
    index=list("stuvwxyz"),
)


def test_rows_without_a_value_are_left_out_and_counted():
    design = design_matrix("age + `home town`", TABLE)
    assert design.rows.tolist() == [0, 1, 3, 5, 6, 7]
    assert design.missing == {"age": 2}


def test_terms_have_the_values_of_their_columns():
    design = design_matrix("`home town` + day + score + C(wave)", TABLE)
    found = dict(zip(design.terms, design.matrix.T, strict=True))
    np.testing.assert_allclose(found["day"], np.arange(8), atol=0.01)
    assert found["score"].tolist() == [0.5, 1.25, 2, 3, 1, 0, 4, 2]
    assert found["home town[T.c]"].tolist() == [0, 0, 0, 0, 1, 0, 0, 1]
    assert found["C(wave)[T.2]"].tolist() == [0, 1, 0, 1, 0, 1, 1, 1]


def test_splines_and_interactions_add_terms():
    assert len(design_matrix("bs(day, df=3) + score:wave", TABLE).terms) == 5


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("agee", "'agee', which is no column. Did you mean 'age'"),
        ("bs(agee, df=3)", "'agee', which is no column"),
        ("wave + I(2 * wave)", r"collinear: I\(2 \* wave\) follows from wave"),
        ("topic ~ wave", "only the predictors"),
        ("wave +", "cannot be used"),
        ("log(score)", "infinite or undefined"),
        ("C(day)", "8 terms for 8 texts"),
    ],
)
def test_a_bad_formula_names_its_cause(formula, message):
    with pytest.raises(InputError, match=message):
        design_matrix(formula, TABLE)


def test_a_word_among_numbers_is_refused():
    table = pd.DataFrame({"age": ["20", "31", "refused", "47", "52"]})
    with pytest.raises(InputError, match="row 2 has 'refused'"):
        design_matrix("age", table)


def test_a_columns_name_is_never_run(tmp_path):
    name = f"open({str(tmp_path / 'ran')!r}, 'w')"
    design = design_matrix("wave", TABLE.rename(columns={"age": name}))
    assert design.terms == ["Intercept", "wave"] and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("values", "message"),
    [([1, -2], "row 1, '-2', is negative"), (["1", "x"], "not a number"), ([0, None], "Every")],
)
def test_bad_weights_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        as_weights(pd.Series(values))


def test_weights_may_be_typed_with_a_comma_or_left_blank():
    np.testing.assert_array_equal(as_weights(pd.Series(["0,5", "", "2"])), [0.5, np.nan, 2])
