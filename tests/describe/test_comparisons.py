"""Shares, trends and groups, against pandas and statsmodels, and the rules of a finding."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from made_up import assigned, claims, described, with_share
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from rltm_jax import InputError
from rltm_jax.describe import comparisons, tables
from rltm_jax.describe.effects import regress
from rltm_jax.describe.recount import break_down
from rltm_jax.describe.regression import effects_table
from rltm_jax.inference.answers import CodedSample, digest_population
from rltm_jax.inference.assignment import Assignment, digest_text
from rltm_jax.text.passages import Passages


def test_one_weighted_share_stands_in_every_table(toy_model, caplog):
    rng = np.random.default_rng(0)
    proportions = rng.dirichlet([1] * 4, 600)
    proportions[0] = np.nan
    table = pd.DataFrame({"site": rng.choice(["a", "b", "c"], 600), "w": rng.lognormal(size=600)})
    table.loc[1, "w"] = np.nan
    weights = table["w"].to_numpy()
    assignment = Assignment(proportions)
    model = break_down(
        toy_model.fitted_, assignment, groups={"site": table["site"]}, weights=weights
    )
    assert "1 texts have no weight" in caplog.text

    table = table.join(tables.details_table(model, assignment, None)).dropna(subset=["topic", "w"])
    overall = table.groupby("topic")["w"].sum() / table["w"].sum()
    np.testing.assert_allclose(tables.topics_table(model)["share"], overall)
    np.testing.assert_allclose(
        effects_table(model, assignment, "1", pd.DataFrame({"x": range(600)}), weights)["estimate"],
        overall,
    )
    by_site = pd.crosstab(
        table["topic"], table["site"], table["w"], aggfunc="sum", normalize="columns"
    )
    found = tables.breakdown_table(model, "site")
    np.testing.assert_allclose(found["share"], by_site.stack(), atol=1e-5)
    assert found["count"].tolist() == pd.crosstab(table["topic"], table["site"]).stack().tolist()
    n = table.groupby("site")["w"].apply(lambda w: w.sum() ** 2 / (w**2).sum())
    ends = proportion_confint(by_site.loc[0] * n, n, method="wilson")
    np.testing.assert_allclose(found.loc[:2, ["low", "high"]].T, ends, atol=1e-5)


def test_a_document_is_divided_by_its_passages_lengths_and_is_one_cluster(toy_model):
    passages = Passages([f"{'a' * 300}\n\n{'b' * 900}"] * 20 + ["c" * 300] * 20)
    assignment = Assignment(np.eye(4)[[0, 1] * 20 + [0] * 20], passages)
    model = break_down(toy_model.fitted_, assignment)
    assert [topic.share for topic in model.topics] == pytest.approx([0.625, 0.375, 0, 0])
    assert model.overview.topic_texts == [40, 20, 0, 0]

    def width(n_passages):
        texts = Passages(["\n\n".join(["a" * 300] * n_passages)] * 40)
        alike = Assignment(np.eye(4)[np.repeat(np.arange(40) % 2, n_passages)], texts)
        row = effects_table(model, alike, "1", pd.DataFrame({"x": range(40)})).iloc[0]
        assert row["n"] == 40
        return row["high"] - row["low"]

    assert width(10) == pytest.approx(width(1), rel=0.05)


def test_a_trend_is_adjusted_as_least_squares_does(toy_model):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"late": np.arange(2000) >= 1000, "w": rng.uniform(1, 3, 2000)})
    table["site"] = np.where(rng.random(2000) < 0.4 + 0.2 * table["late"], "a", "b")
    table["y"] = 1.0 * (rng.random(2000) < 0.1 + 0.2 * table["late"] + 0.2 * (table["site"] == "a"))
    topics = np.where(table["y"], 0, rng.integers(1, 4, 2000))
    columns = {"times": 2023.0 + table["late"].to_numpy(), "groups": {"site": table["site"]}}
    model = described(toy_model, topics, weights=table["w"].to_numpy(), **columns)
    fit = smf.wls("y ~ late + site", table, weights=table["w"]).fit(cov_type="HC3")
    trend = tables.trends_table(model).iloc[0]
    assert trend[["change", "since", "n_after", "adjusted_for"]].tolist() == [
        "rose",
        "2024",
        1000,
        "site",
    ]
    assert trend["difference"] == pytest.approx(fit.params["late[T.True]"])
    assert trend[["low", "high"]].tolist() == pytest.approx(
        fit.conf_int().loc["late[T.True]"].tolist(), abs=3e-3
    )
    (group,) = (point for point in claims(model, "What differs by site") if point.topic == 0)
    assert f"{-100 * fit.params['site[T.b]']:+.1f} points" in group.evidence
    assert "adjusted for time" in group.evidence and "for a, and" in group.remark


def test_a_change_in_the_mix_is_no_trend_and_one_within_a_group_is_found(toy_model):
    sites = np.repeat(list("abab"), [800, 200, 200, 800])
    columns = {"times": np.repeat([1.0, 2.0], 1000), "groups": {"site": sites}}
    cells = [with_share(0.5, 800), with_share(0.1, 200), with_share(0.5, 200)]
    model = described(toy_model, np.concatenate([*cells, with_share(0.1, 800)]), **columns)
    assert not claims(model, "What rose") and not claims(model, "Where it changed")
    assert (
        "fell from 42% before 2 to 18% since, mostly because the mix of site"
        in claims(model, "Changes in the mix")[0].remark
    )

    model = described(toy_model, np.concatenate([*cells, with_share(0.35, 800)]), **columns)
    (point,) = (point for point in claims(model, "Where it changed") if point.topic == 0)
    assert point.remark == "rose within b, from 10% before 2 to 35% since"
    assert "n = 800 since, 200 before" in point.evidence
    within = tables.trends_table(model, within="site").query("topic == 0")
    assert dict(zip(within["group"], within["change"].fillna(""), strict=True)) == {
        "a": "",
        "b": "rose",
    }


def test_columns_that_go_together_are_named_as_such(toy_model):
    topics = np.r_[with_share(0.1, 300), with_share(0.5, 300)]
    columns = {"times": np.repeat([1.0, 2.0], 300), "groups": {"site": np.repeat(["a", "b"], 300)}}
    point = claims(described(toy_model, topics, **columns), "What rose")[0]
    assert point.evidence.endswith("It cannot be told apart from site.")


def test_no_finding_rests_on_a_handful_a_weak_topic_or_the_others(toy_model):
    topics = np.r_[[0] * 28, with_share(0.05, 900)]
    few = {"times": np.repeat([1.0, 2.0], [28, 900]), "groups": {"g": ["a"] * 28 + ["b"] * 900}}
    assert not claims(described(toy_model, topics, **few))

    topics = np.r_[[0] * 100, with_share(0.05, 920)]
    rare = [f"rare {n}" for n in range(100)] + [f"g{n % 23}" for n in range(920)]
    model = described(toy_model, topics, groups={"g": rare})
    assert model.overview.groups[0]["names"][-1] == "(100 others)" and not claims(model)

    columns = {"times": np.repeat([1.0, 2.0], [100, 920]), "groups": {"g": ["a", "b"] * 510}}
    assert 0 in [point.topic for point in claims(described(toy_model, topics, **columns))]
    first, *others = toy_model.fitted_.topics
    weak = toy_model.fitted_.replace(topics=[dataclasses.replace(first, weak=True), *others])
    assert 0 not in [point.topic for point in claims(break_down(weak, assigned(topics), **columns))]


def test_a_new_theme_makes_no_finding_in_an_old_topic(toy_model):
    topics = np.r_[np.arange(2000) % 4, [0] * 600]
    times = np.repeat([1.0, 2.0], [1000, 1600])
    model = described(toy_model, topics, np.arange(2600) < 2000, times=times)
    assert [point.subject for point in claims(model)] == [tables.UNFIT]


def test_shuffled_columns_seldom_give_a_finding_and_a_doubling_does(toy_model):
    rng = np.random.default_rng(0)
    topics = rng.choice(4, 1500, p=[0.1, 0.02, 0.3, 0.58])
    assignment = assigned(topics)
    model = break_down(toy_model.fitted_, assignment)

    def claimed(times):
        groups = {"g": rng.choice(list("abcd"), 1500, p=[0.03, 0.17, 0.3, 0.5])}
        return claims(break_down(model, assignment, times=times, groups=groups))

    assert sum(bool(claimed(1.0 * rng.integers(0, 6, 1500))) for _ in range(30)) <= 2
    planted = np.where(
        topics == 0, rng.choice(6, 1500, p=np.repeat([1, 3], 3) / 12), rng.integers(0, 6, 1500)
    )
    assert claimed(1.0 * planted)[0].remark.startswith("rose")


def test_a_sample_of_very_many_texts_keeps_a_small_group_whole(toy_model, monkeypatch):
    monkeypatch.setattr(comparisons, "MAX_ROWS", 1000)
    topics = np.r_[with_share(0.6, 50), with_share(0.1, 5000)]
    model = described(toy_model, topics, groups={"g": ["a"] * 50 + ["b"] * 5000})
    found = model.overview.groups[0]["comparisons"][0]
    assert found["shares"] == pytest.approx([0.6, 0.1]) and found["sizes"] == [50, 5000]
    assert found["low"] < 0.5 < found["high"] < found["low"] + 0.3


def test_an_audit_corrects_errors_that_depend_on_the_group(toy_model):
    truth = np.r_[with_share(0.2, 1000), with_share(0.2, 1000)]
    sites = np.repeat(["a", "b"], 1000)
    assignment = assigned(np.where((sites == "a") & (truth == 1), 0, truth))
    assert claims(break_down(toy_model.fitted_, assignment, groups={"site": sites}))[0].topic in (
        0,
        1,
    )

    rows = np.arange(0, 2000, 5)
    codes = {digest_text(assignment.texts[row]): [int(truth[row])] for row in rows}
    sample = CodedSample(digest_population(assignment), codes, dict.fromkeys(codes, 0.2))
    audited = toy_model.fitted_.replace(answers=toy_model.fitted_.answers.replace(sample=sample))
    assert not claims(break_down(audited, assignment, groups={"site": sites}))

    data = pd.DataFrame({"site": sites, "y": 1.0 * (assignment.main_topics == 0)})
    plain = effects_table(toy_model.fitted_, assignment, "site", data)
    assert plain["high"][1] < -0.2 and "as fitted" in plain.attrs["note"]
    data.loc[rows, "y"] += ((truth[rows] == 0) - data["y"][rows]) / 0.2
    found = effects_table(audited, assignment, "site", data)
    np.testing.assert_allclose(
        found["estimate"][:2], smf.ols("y ~ site", data).fit().params, atol=1e-9
    )
    assert found["low"][1] < 0 < found["high"][1] and "corrected" in found.attrs["note"]


def test_effects_count_what_they_leave_out_and_correct_p(toy_model, caplog):
    rng = np.random.default_rng(0)
    assignment = assigned(rng.integers(0, 4, 400))
    assignment.proportions[0] = np.nan
    data = pd.DataFrame({"age": rng.normal(size=400), "w": rng.uniform(1, 2, 400)})
    data["person"] = (np.arange(400) // 4).astype(str)
    data.loc[[0, 1, 2], "age"] = np.nan
    data.loc[3, "w"] = np.nan
    data.loc[4, "person"] = ""
    found = effects_table(
        toy_model.fitted_, assignment, "age", data, data["w"].to_numpy(), data["person"]
    )
    assert list(found) == ["topic", "name", "term", "estimate", "low", "high", "p", "n"]
    assert "4 texts are left out" in caplog.text and "2 without age" in caplog.text
    kept = data.assign(y=1.0 * (assignment.main_topics == 2))[5:]
    fit = smf.wls("y ~ age", kept, weights=kept["w"]).fit()
    np.testing.assert_allclose(found.query("topic == 2")["estimate"], fit.params)
    assert set(found["n"]) == {395}
    design = np.c_[np.ones(395), kept["age"]]
    how = {"weights": kept["w"].to_numpy(), "clusters": kept["person"].to_numpy()}
    uncorrected = regress(design, assignment.proportions[5:], **how).p[1]
    np.testing.assert_allclose(found["p"][1::2], multipletests(uncorrected, method="holm")[1])
    with pytest.raises(InputError, match="2 clusters"):
        effects_table(toy_model.fitted_, assignment, "age", data, clusters=np.arange(400) % 2)
