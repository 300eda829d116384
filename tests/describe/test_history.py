"""What updates find, and what edits leave of it."""

import numpy as np
import pytest
from made_up import assigned, claims, with_share
from statsmodels.stats.proportion import confint_proportions_2indep

from rltm_jax.describe import history
from rltm_jax.describe.recount import break_down
from rltm_jax.report.changes import change_log
from rltm_jax.report.findings import since_last_file


def updated(toy_model, earlier, later, recoded=None, columns=({}, {})):
    """`later` has the new file's topics by the former model, and `recoded` by the next one."""
    first = assigned(earlier)
    former = break_down(toy_model.fitted_, first).with_overview(source="May")
    former = break_down(history.with_first_file(former, first), first, **columns[0])
    before = assigned(later)._replace(texts=[f"new {row}" for row in range(len(later))])
    after = before if recoded is None else before._replace(proportions=np.eye(4)[recoded])
    model = break_down(former, after, **columns[1])
    return history.record_update(model, former, before, after, "June", **columns[1])


def test_a_topic_that_grew_has_its_one_share_and_its_n(toy_model):
    model = updated(toy_model, with_share(0.25, 400), with_share(0.5, 600))
    point = claims(model)[0]
    assert (point.topic, point.remark) == (0, "grew, and now has 50%") and model.topics[
        0
    ].share == 0.5
    assert point.evidence.startswith("+25.0 points") and "n = 600 now, 400 in May" in point.evidence
    found = model.overview.update["comparisons"][0]
    newcombes = confint_proportions_2indep(300, 600, 100, 400, method="newcomb")
    assert (found["low"], found["high"]) == pytest.approx(newcombes, abs=0.004)
    assert [file["shares"][0] for file in model.overview.files] == [0.25, 0.5]


def test_recoded_texts_are_no_growth_and_are_counted_aloud(toy_model):
    topics = with_share(0.25, 400)
    model = updated(toy_model, topics, topics, recoded=np.where(topics == 1, 0, topics))
    assert not claims(model) and "gave 100 texts another" in since_last_file(model).note


def test_an_update_is_adjusted_for_the_groups(toy_model):
    earlier = np.r_[with_share(0.5, 800), with_share(0.1, 200)]
    later = np.r_[with_share(0.5, 200), with_share(0.1, 800)]
    columns = [{"groups": {"site": np.repeat(["a", "b"], n)}} for n in ([800, 200], [200, 800])]
    model = updated(toy_model, earlier, later, columns=columns)
    assert model.overview.changes[-1]["faded"] == model.overview.changes[-1]["grew"] == []
    assert model.overview.update["comparisons"][0]["difference"] == pytest.approx(0, abs=1e-4)
    assert "mostly because the mix of site changed" in claims(model, "Since May")[0].remark


def test_a_mostly_blank_column_hides_no_change(toy_model):
    columns = {"groups": {"site": ["a", "", "", ""] * 100}}
    model = updated(toy_model, with_share(0.25, 400), with_share(0.4, 400), columns=[columns] * 2)
    assert model.overview.changes[-1]["grew"] == [0]
    assert claims(model)[0].evidence.startswith("+15.0 points")


def test_an_update_compares_weighted_shares_only_with_weighted_ones(toy_model):
    topics = with_share(0.25, 400)
    weights = [{"weights": np.where(topics == 0, weight, 1.0)} for weight in (1, 3)]
    model = updated(toy_model, topics, topics, columns=weights)
    assert claims(model)[0].remark == "grew, and now has 50%"
    model = updated(toy_model, topics, topics, columns=({}, weights[1]))
    assert not claims(model) and "Only one of the two files" in since_last_file(model).note


def test_texts_that_fit_no_topic_are_no_topics_growth(model, months):
    later = model.update([*months["july"].texts, *["Nothing to add"] * 150])
    assert not later.details()["fits"][200:].any()
    assert later.changes()[0]["grew"] == later.changes()[0]["faded"] == []
    assert not any("add" in words for words in later.topics(50)["words"])


def test_an_edit_keeps_the_finding_and_the_earlier_shares(model, months):
    may = months["may"]
    june = model.update(months["june"].texts, source="June")
    main_topics = june.transform(may.texts).argmax(1)
    grown, a, b, _ = (np.bincount(main_topics[may.labels == label]).argmax() for label in range(4))
    later = june.edit(merge=[a, b], split={grown: 2}).fitted_
    mapping = later.overview.changes[-1]["mapping"]
    first, second = (np.array(file["shares"], float) for file in later.overview.files)
    assert first[mapping[a][0]] == 0.5 and np.isnan(first[mapping[grown]]).all()
    assert second.tolist() == [topic.share for topic in later.topics]

    points = since_last_file(later).points
    assert (points[0].topic, points[0].remark) == (mapping[4][0], "is new, with 12%")
    assert points[1][1:3] == (june.topics()["name"][grown], "grew, before it was edited")
    assert f"New: {mapping[4][0]} · {june.topics()['name'][4]}." in change_log(later)[0]
