"""What updates find, and what edits leave of it."""

import numpy as np
import pandas as pd
import pytest
from helpers import encode
from scipy import stats

from rltm_jax import TopicModel
from rltm_jax.report.findings import since_last_file


@pytest.fixture(scope="module")
def june(may_run, months):
    return TopicModel.load(may_run, encoder=encode).update(months["june"].texts, source="June")


def topic_of(model, month, label):
    return np.bincount(model.transform(month.texts).argmax(1)[month.labels == label]).argmax()


def since(model):
    finding = since_last_file(model.fitted_.topics, model.fitted_.overview)
    return [(point.topic, point.remark) for point in finding.points]


def test_texts_that_fit_no_topic_are_no_topics_growth(model, months):
    later = model.update([*months["july"].texts, *["Nothing to add"] * 80])
    assert not later.details()["fits"][200:].any()
    assert later.changes()[0]["grew"] == later.changes()[0]["faded"] == []
    assert max(row[-1] for row in later.fitted_.overview.files["counts"]) <= 50
    assert not any("add" in words for words in later.topics(50)["words"])


def test_a_new_footer_is_removed_and_is_no_topic(model, months):
    footer = (
        "This message was sent from the Acme portal, and may be confidential. Please reply above."
    )
    texts = [
        f"{text}\n\n{footer}" if row % 3 else text for row, text in enumerate(months["july"].texts)
    ]
    later = model.update(texts)
    assert len(later.topics()) == 4 and "portal" not in later.fitted_.vocabulary
    assert later.fitted_.overview.removed == [
        {"kind": "boilerplate", "example": footer.rstrip("."), "texts": 133}
    ]
    np.testing.assert_allclose(later.transform(months["july"].texts), later.proportions_, atol=1e-9)


def test_a_merge_keeps_the_words_of_a_topic_that_the_last_file_lacked(model, months, five):
    july = months["july"]
    a, b = (topic_of(model, july, label) for label in (0, 1))
    later = model.update(np.array(july.texts)[july.labels != 1]).edit(merge=[a, b])
    words = set(later.topics(25)["words"][min(a, b)])
    assert all(len(words & set(five.topics[label])) >= 10 for label in (0, 1))


@pytest.mark.parametrize("month", ["may", "june"])
def test_an_edit_keeps_the_finding_and_the_earlier_counts(month, june, months, tmp_path):
    grown, a, b, other = (topic_of(june, months["may"], label) for label in range(4))
    later = june.edit(months[month].texts, merge=[a, b], split={grown: 2})
    mapping, before = (
        later.changes()[-1]["mapping"],
        np.array(june.fitted_.overview.files["counts"]),
    )
    counts = np.array(later.fitted_.overview.files["counts"], float)
    assert counts[mapping[a][0]].tolist() == (before[a] + before[b]).tolist()
    assert counts[mapping[other][0]].tolist() == before[other].tolist()
    given = ["may", "june"].index(month)
    assert np.isnan(counts[mapping[grown], 1 - given]).all()
    assert counts[mapping[grown], given].sum() == pytest.approx(before[grown, given], abs=5)

    found, former = dict(since(later)), dict(since(june))
    assert found[mapping[4][0]] == former[4] == "is new, with 60 texts"
    assert found[mapping[grown][0]].endswith(f"which were one topic, {former[grown]}")
    shift, totals = (later.fitted_.overview.update[x] for x in ("shifts", "totals"))
    inside = np.round(np.multiply([shift[mapping[a][0]][x] for x in ("before", "after")], totals))
    fisher = stats.fisher_exact([inside, totals - inside], "greater").pvalue
    assert shift[mapping[a][0]]["p"] == pytest.approx(5 * 2 * fisher)

    later.export(tmp_path / "a.xlsx")
    later.report(tmp_path / "a.html")
    log = pd.read_excel(tmp_path / "a.xlsx").query("section == 'Changes since the fit'")["finding"]
    assert f"New: 3 · {june.topics()['name'][4]}." in log.iloc[0] and mapping[4] == [3]
    assert later.update(months["july"].texts).changes()[-1]["new"] == []


def test_banning_all_of_a_topics_words_is_an_edit(model, months):
    for banned in (model.topics(50)["words"][0], model.fitted_.vocabulary):
        table = model.edit(months["may"].texts, extra_stop_words=banned).topics()
        assert not set(banned) & set(table["words"].sum()) and table["name"][1] == "Billing"
    assert table["name"][0] == "No words"
