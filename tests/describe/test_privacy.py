"""What a model without text still tells."""

import dataclasses
import json

import numpy as np
import pandas as pd
from made_up import assigned, claims, described, with_share

from rltm_jax import plots
from rltm_jax.describe import tables
from rltm_jax.describe.privacy import without_text
from rltm_jax.describe.regression import effects_table
from rltm_jax.report import charts
from rltm_jax.report.figures import as_figure
from rltm_jax.report.page import write_report
from rltm_jax.report.workbook import write_workbook

SIZES = {"east": 40, "lonely": 1, "north": 200, "south": 200, "west": 20}
SITES = np.repeat(list(SIZES), list(SIZES.values()))
TOPICS = np.r_[with_share(0.05, 40), 1, with_share(0.6, 200), with_share(0.1, 200), [1] * 20]


def test_no_group_period_label_or_cell_gives_a_few_texts_away(toy_model, tmp_path):
    times = np.where(SITES == "lonely", 1987.0, 2020 + np.arange(len(SITES)) % 3)
    open_model = described(toy_model, TOPICS, times=times, groups={"site": SITES}, labels=SITES)
    model = without_text(open_model)
    assert without_text(model).overview == model.overview

    table = tables.breakdown_table(model, "site")
    counts = table.pivot(index="topic", columns="group", values="count")
    assert list(counts) == ["east", "north", "south", "west and 1 more"]
    assert table["texts"][:4].sum() == len(SITES)  # or the totals would give the one text away
    assert pd.isna(counts["east"][0]) and not counts.isin([1, 2, 3, 4]).any(axis=None)
    assert 1 not in [*counts.isna().sum(axis=0), *counts.isna().sum(axis=1)]
    assert table[table["count"].isna()][["share", "low", "high"]].isna().all(axis=None)
    assert "for north" in claims(model, "What differs")[0].remark
    assert all(
        count is None or not 0 < count < 5
        for row in model.overview.label["counts"]
        for count in row
    )

    write_report(tmp_path / "a.html", model)
    write_workbook(tmp_path / "a.xlsx", model, assigned(TOPICS), {}, {})
    page = (tmp_path / "a.html").read_text()
    assert "What remains is" in page and "<cite>" not in page and "nan%" not in page
    sheets = "".join(
        x.to_csv() for x in pd.read_excel(tmp_path / "a.xlsx", None, engine="openpyxl").values()
    )
    overview = json.dumps(
        {name: vars(model.overview)[name] for name in ("time", "groups", "label")}
    )
    for shown in (page, sheets, overview):
        assert "north" in shown and "lonely" not in shown
    assert (
        model.overview.time["names"] == ["2020 and 1 more", "2021", "2022"]
        and "1987" in open_model.overview.time["names"]
    )
    assert (
        as_figure([charts.by_group(model.topics, model.overview.groups[0], 0)]).axes[0].has_data()
    )


def test_effects_leave_out_a_small_group_also_as_the_reference(toy_model, caplog):
    model = without_text(described(toy_model, TOPICS))
    for small in ("lonely", "a reference"):
        data = pd.DataFrame({"site": np.where(SITES == "lonely", small, SITES)})
        found = effects_table(model, assigned(TOPICS), "site", data)
        assert set(found["n"]) == {460} and len(found) == 4 * 4
    assert "1 texts are left out" in caplog.text
    assert len(plots.effects(found).axes) == 3


def test_a_name_stays_only_if_enough_texts_use_its_phrase(toy_model):
    fitted = toy_model.fitted_
    first, *others = fitted.topics
    phrase = " ".join(first.words[:5])
    for n_uses, is_kept in ((4, False), (5, True)):
        quotes = [{"row": n, "probability": 1, "text": f"{phrase} {n}"} for n in range(n_uses)]
        named = dataclasses.replace(first, name=phrase, default_name=phrase, typical=quotes)
        model = without_text(fitted.replace(topics=[named, *others]))
        assert (model.topics[0].name == phrase) == is_kept
