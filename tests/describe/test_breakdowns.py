import copy

import numpy as np
import pandas as pd
import pytest
from made_up import claims, described

from rltm_jax import InputError
from rltm_jax.describe import tables
from rltm_jax.describe.periods import check_period, periods_of
from rltm_jax.readers.dates import parse_times
from rltm_jax.report import charts


@pytest.mark.parametrize("period", ["day", "week", "month", "quarter", "year"])
def test_periods_are_those_of_pandas(period):
    hours = np.random.default_rng(0).integers(0, 20_000, 300)
    dates = pd.Timestamp("1969-03-01") + pd.to_timedelta(hours, "h")
    found = periods_of(parse_times(dates), period)
    starts = dates.to_period(period[0].upper()).start_time
    assert (pd.to_datetime(found.names)[found.members] == starts).all()


def test_a_period_that_cannot_be_is_refused():
    years = np.array([2023.0, 2024.0])
    for times, period, cause in (
        (years, "week", "plain numbers"),
        (years, "decade", "cannot be 'decade'"),
    ):
        with pytest.raises(InputError, match=cause):
            check_period(times, period)


def test_stray_dates_are_pooled_and_a_partial_period_is_marked(toy_model):
    strays = pd.date_range("1999-01-01", "2020-01-01", 35).normalize()
    usual = pd.date_range("2023-01-01", "2024-06-10").repeat(2)
    dates = strays.append(usual).append(pd.DatetimeIndex(["2099-01-01"]))
    topics = np.r_[[0] * 35, np.arange(len(usual) + 1) % 4]
    model = described(toy_model, topics, times=parse_times(dates))
    table = tables.breakdown_table(model).query("topic == 0")
    months = usual.strftime("%Y-%m").value_counts().sort_index()
    assert table["period"].tolist() == ["before 2023-01", *months.index, "after 2024-06"]
    assert table["texts"].tolist() == [35, *months, 1]
    assert table.query("partial")["period"].tolist() == ["2024-06"]
    for draw in (charts.over_time, charts.counts_over_time):
        ticks = draw(model.topics, model.overview.time, 0).x_ticks
        assert [name for _, name in ticks] == ["2023-01", "2024-06 (partial)"]
    assert not [point for point in claims(model) if "before 2023-01 " in point.remark]
    assert not periods_of(parse_times(pd.date_range("2023-01-01", "2024-06-30"))).is_partial
    assert not periods_of(parse_times(["2023-01", "2023-02"])).is_partial


def test_a_topics_words_follow_its_period_and_group(toy_model, toy):
    first, second, *_ = toy.topics[0]
    texts = [text.replace(second, first) for text in toy.texts[:200]]
    texts += [text.replace(first, second) for text in toy.texts[200:]]
    model = copy.copy(toy_model)
    model.compare(texts=texts, time=[2023] * 200 + [2024] * 200, group=["a"] * 200 + ["b"] * 200)
    topic = toy_model.proportions_.argmax(1)[toy.labels == 0][0]
    for by in ("time", "group"):
        early, late = model.breakdown(by).query(f"topic == {topic}")["words"]
        assert (early[0], late[0]) == (first, second) and set(early + late) <= set(toy.topics[0])
    assert model.trends()["change"].isna().all()


def test_new_texts_are_not_mixed_with_the_training_texts(toy_model, toy, tmp_path):
    model = copy.copy(toy_model)
    quotes = model.typical_documents()
    model.compare(proportions=model.transform(toy.texts), group=["a", "b"] * 200)
    assert model.typical_documents().equals(quotes)  # the same texts, so nothing is lost

    texts = [" ".join(reversed(text.split())) for text in toy.texts[:150]]
    proportions = model.transform(texts)
    model.compare(proportions=proportions, time=[2024] * 150).report(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "4 topics in 150 texts" in page and not any(text in page for text in toy.texts)
    assert model.topics()["size"].tolist() == np.bincount(proportions.argmax(1)).tolist()
    with pytest.raises(InputError, match="no group column"):
        model.breakdown("group")
    cited = model.compare(texts=texts, ids=range(7, 157)).typical_documents()
    assert cited["text"].tolist() == [texts[row] for row in cited["row"]]
    assert (cited["id"].astype(int) == cited["row"] + 7).all() and len(cited) == 20
