import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rltm_jax import InputError
from rltm_jax.describe import trends
from rltm_jax.describe.breakdowns import Columns, by_group, by_time
from rltm_jax.describe.periods import periods_of
from rltm_jax.inference.assignment import Assignment
from rltm_jax.readers.dates import parse_times

MONTHS = list("abcdefghijkl")


def claims(topics, months):
    counts = trends.tally(topics, months, 20, 12)
    return [x["change"] for x in trends.trends(counts, trends.bases_of(counts, False), MONTHS)]


@given(st.tuples(*[st.integers(0, 40)] * 4))
def test_the_exact_test_is_fishers(cells):
    a, b, c, d = cells
    tails = (stats.fisher_exact([[a, b], [c, d]], side).pvalue for side in ("less", "greater"))
    found = trends.exact_p(*map(np.array, (a, a + b, a + c, sum(cells))))
    assert found == pytest.approx(min(2 * min(tails), 1), rel=1e-6)


def test_shuffled_dates_seldom_make_a_trend_and_a_doubling_does():
    rng = np.random.default_rng(0)
    topics = rng.choice(20, 5000, p=np.r_[0.1, 0.9 * rng.dirichlet([2] * 19)])
    assert sum(any(claims(topics, rng.integers(0, 12, 5000))) for _ in range(100)) <= 10
    for factors in (np.repeat([1, 2], 6), np.repeat([1, 2], [11, 1])):
        planted = rng.choice(12, 5000, p=factors / factors.sum())
        assert (
            claims(topics, np.where(topics == 0, planted, rng.integers(0, 12, 5000)))[0] == "rose"
        )


def test_a_new_theme_makes_no_trend_in_an_old_topic():
    topics, fits = np.r_[np.arange(2000) % 4, [0] * 600], np.arange(2600) < 2000
    columns = Columns(np.repeat([1.0, 2.0], [1000, 1600]), {"g": ["a"] * 1000 + ["b"] * 1600})
    given = Assignment(np.eye(4)[topics], fits=fits), columns
    found = {"time": by_time(*given), "group": by_group(*given)[0]}
    assert [x["change"] for x in found["time"]["trends"]] == [None] * 4 + ["rose"]
    assert [(x["topic"], x["group"]) for x in found["group"]["differences"]] == [(4, "b")]


@pytest.mark.parametrize("period", ["day", "week", "month", "quarter", "year"])
def test_periods_are_those_of_pandas(period):
    hours = np.random.default_rng(0).integers(0, 20_000, 300)
    dates = pd.Timestamp("1969-03-01") + pd.to_timedelta(hours, "h")
    found = periods_of(parse_times(dates), period)
    starts = dates.to_period(period[0].upper()).start_time
    assert (pd.to_datetime(found.names)[found.members] == starts).all()


def test_a_period_that_cannot_be_is_refused(model, months):
    for columns, cause in (
        ({"time": [2023, 2024] * 100, "period": "week"}, "plain numbers"),
        ({"time": [2023, 2024] * 100, "period": "decade"}, "cannot be 'decade'"),
        ({"period": "week"}, "needs times"),
    ):
        with pytest.raises(InputError, match=cause):
            model.compare(texts=months["july"].texts, **columns)


def test_a_topics_words_follow_its_period_and_group(model, months, five):
    july, (first, second, *_) = months["july"], five.topics[0]
    texts = [x.replace(second, first) for x in july.texts]
    texts += [x.replace(first, second) for x in july.texts]
    model.compare(texts=texts, time=[2023] * 200 + [2024] * 200, group=["a"] * 200 + ["b"] * 200)
    topic = model.transform(july.texts).argmax(1)[july.labels == 0][0]
    for by in ("time", "group"):
        early, late = model.breakdown(by).query(f"topic == {topic}")["words"]
        assert (early[0], late[0]) == (first, second) and set(early + late) <= set(five.topics[0])
    assert model.trends()["change"].isna().all()


def test_new_texts_are_not_mixed_with_the_training_texts(model, months, tmp_path):
    may, june = months["may"], months["june"]
    quotes = model.typical_documents()
    model.compare(proportions=model.transform(may.texts), group=["a", "b"] * 200)
    assert model.typical_documents().equals(quotes)  # the same texts, so nothing is lost

    shares = model.transform(june.texts)
    model.compare(proportions=shares, time=[2024] * 500).report(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "4 topics in 500 texts" in page and not any(text in page for text in may.texts)
    assert model.topics()["size"].tolist() == np.bincount(shares.argmax(1)).tolist()
    with pytest.raises(InputError, match="no group column"):
        model.breakdown("group")
    cited = model.compare(texts=june.texts, ids=range(7, 507)).typical_documents()
    assert cited["text"].tolist() == [june.texts[row] for row in cited["row"]]
    assert (cited["id"].astype(int) == cited["row"] + 7).all() and len(cited) == 20


def test_the_texts_that_a_model_holds_are_not_pickled(model, months):
    may = months["may"]
    model.fitted_ = model.fitted_.replace(keeps_text=False)
    stored = pickle.dumps(model.edit(may.texts))
    assert not any(text.encode() in stored for text in may.texts)
