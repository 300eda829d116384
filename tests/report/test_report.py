"""The page, the workbook and the plots of one model, whose texts and columns are hostile."""

import copy
import dataclasses
import re
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import read_csv

from rltm_jax import InputError, plots
from rltm_jax.describe import tables
from rltm_jax.describe.privacy import without_text
from rltm_jax.describe.recount import break_down
from rltm_jax.describe.regression import effects_table
from rltm_jax.inference.scoring import score_texts
from rltm_jax.readers.dates import parse_times
from rltm_jax.report.page import write_report
from rltm_jax.report.workbook import write_questions, write_workbook

HOSTILE = "</script><script>window.ran=1</script><img src=x onerror=window.ran=1> \x1b[31m"
IDS = [f"T-{row:03}" for row in range(400)]


@pytest.fixture(scope="module")
def teams(toy):
    return [f"=$x^{k // 2}^$ {HOSTILE[:30]}" for k in toy.labels]


@pytest.fixture(scope="module")
def found(toy_model, toy):
    return score_texts(
        toy_model.fitted_, [f"{text} {HOSTILE}" for text in toy.texts], toy.embeddings
    )


@pytest.fixture(scope="module")
def fitted(toy_model, found, teams):
    first, *others = toy_model.fitted_.topics
    model = toy_model.fitted_.replace(topics=[dataclasses.replace(first, name=HOSTILE), *others])
    model = model.with_overview(columns={"id": "ticket", "time": "date"})
    times = parse_times([f"2024-{1 + row % 12:02}-13" for row in range(400)])
    return break_down(model, found, times=times, groups={"team": teams}, labels=teams, ids=IDS)


@pytest.fixture(scope="module")
def page_file(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(path, fitted)
    return path


def test_the_page_says_how_many_texts_it_shows(page_file, fitted, toy, tmp_path):
    page = page_file.read_text()
    assert "[31m" in page and "\x1b" not in page
    assert f"quotes {sum(text in page for text in toy.texts)} of the 400 texts" in page
    write_report(tmp_path / "a.html", without_text(fitted))
    page = (tmp_path / "a.html").read_text()
    assert not any(text in page for text in [*toy.texts, *IDS])


def test_the_page_in_a_browser(page_file, fitted):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        requests = []
        errors = []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(page_file.as_uri())
        assert requests == [page_file.as_uri()] and page.evaluate("window.ran") is None
        assert "<script>" in page.inner_text("#topic-0 h3")
        boxes = page.locator("#findings h3").all_inner_texts()
        assert (
            boxes[:2] == ["The largest topics", "What differs by team"]
            and "What is weak" not in boxes
        )
        assert "NPMI" not in page.inner_text("body") and not page.is_visible(".map")
        assert page.locator("#time .shares:visible").count() == 4
        page.click("label[for=as-counts]")
        assert page.locator("#time .counts:visible").count() == 4 and not page.is_visible(".shares")

        page.click("#map summary")
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            page.click("nav a[href='#topics']")
            assert page.url.endswith("#topics")

        quote = fitted.topics[1].typical[50]
        shown = page.locator("#topic-1 blockquote").nth(50)
        assert not shown.is_visible()
        for query in (quote["id"].lower(), quote["text"][:60].upper()):
            page.fill("#search", query)
            assert page.locator("#hits li", has_text=f"ticket {quote['id']}").is_visible()
        page.locator("#hits a", has_text=quote["id"]).click()
        assert shown.is_visible() and not page.is_visible("#hits")
        page.fill("#search", "zebra")
        assert page.inner_text("#found") == "Topics: 0. Texts: 0."
        assert page.evaluate("window.ran") is None and not errors


def test_the_page_stays_under_10_mb(fitted, tmp_path):
    typical = [{"row": 0, "probability": 1.0, "text": '"' * 5000}] * 14
    topics = [dataclasses.replace(fitted.topics[1], typical=typical)] * 300
    without = {"time": None, "groups": [], "label": None, "tree": None, "coded": None}
    model = fitted.replace(topics=topics).with_overview(map=fitted.overview.map * 75, **without)
    write_report(tmp_path / "a.html", model)
    assert (tmp_path / "a.html").stat().st_size < 10e6
    assert "topic-299" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize("name", sorted({*plots.__all__} - {"topic_counts", "effects"}))
def test_every_plot_draws(name, toy_model, fitted):
    model = copy.copy(toy_model)
    model.fitted_ = fitted
    figure = getattr(plots, name)(model)
    figure.draw_without_rendering()
    assert all(panel.has_data() for panel in figure.axes)


@pytest.fixture(scope="module")
def effects(fitted, found, teams):
    return effects_table(fitted, found, "team", pd.DataFrame({"team": teams}))


def test_the_plot_of_effects_has_their_intervals(effects):
    (panel,) = plots.effects(effects).axes
    _, *intervals = (line.get_xdata() for line in panel.lines if len(line.get_xdata()) == 2)
    np.testing.assert_allclose(intervals, effects.query("term != 'Intercept'")[["low", "high"]])
    with pytest.raises(InputError, match="Give the table"):
        plots.effects(effects[:0])


@pytest.fixture(scope="module")
def workbook(fitted, found, effects, tmp_path_factory):
    path = tmp_path_factory.mktemp("workbook") / "a.xlsx"
    columns = {"topic": ["=1+1", "#N/A"] * 200, "stars": ["1", "5"] * 200, "zip": ["007"] * 400}
    write_workbook(path, fitted, found, {"ticket": IDS}, columns, effects)
    return path


def test_the_workbook_has_the_figures_of_the_findings(workbook, teams, effects):
    book = openpyxl.load_workbook(workbook)
    assert book.sheetnames == [
        *("Summary", "Topics", "Texts", "Effects", "By period", "Trends"),
        *("By group", "Differences", "Trends by group"),
    ]
    for sheet in book:
        assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", sheet.dimensions)
        assert {cell.data_type for row in sheet for cell in row} <= {"s", "n", "b"}
    sheets = pd.read_excel(
        workbook, None, engine="openpyxl", keep_default_na=False, dtype={"zip": object}
    )
    rows = sheets["Texts"]
    assert rows.loc[0, ["ticket", "input_topic", "stars", "zip"]].tolist() == [
        "T-000",
        "=1+1",
        1,
        "007",
    ]
    assert sheets["Topics"]["texts"].tolist() == np.bincount(rows["topic"]).tolist()
    assert sheets["Topics"]["quote 1"].str.contains(r"\[T-\d+\]$").all()
    np.testing.assert_allclose(sheets["Effects"]["estimate"], effects["estimate"])

    shares = pd.crosstab(rows["topic"], np.array(teams), normalize="columns")
    np.testing.assert_allclose(sheets["By group"]["share"], shares.stack(), atol=1e-4)
    differences = sheets["Differences"]
    np.testing.assert_allclose(differences["share"], shares.max(axis=1)[differences["topic"]])
    said = sheets["Summary"].query("section == 'What differs by team'")["finding"]
    assert sorted(re.match(r"is (\d+%)", x)[1] for x in said) == sorted(
        f"{x:.0%}" for x in shares.max(axis=1)
    )


def test_libreoffice_reads_text_as_text(workbook, tmp_path):
    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice's soffice on the PATH")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    third_sheet = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false,false,false,3"
    command = ["soffice", profile, "--headless", "--convert-to", third_sheet, workbook]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=300)
    assert {row["input_topic"] for row in read_csv(tmp_path / "a-Texts.csv")} == {"=1+1", "#N/A"}


def test_a_questionnaire_offers_the_names(fitted, found, tmp_path):
    write_questions(
        tmp_path / "q.xlsx", fitted, tables.questions_table(fitted, found, [3, 1], True), True
    )
    book = openpyxl.load_workbook(tmp_path / "q.xlsx")
    assert next(book["Questions"].values) == ("row", "text", "code", "chosen")
    (offer,) = book["Questions"].data_validations.dataValidation
    assert (str(offer.sqref), offer.formula1) == ("C2:C3", "'Topics'!$A$2:$A$6")
    assert book["Topics"]["A6"].value == "Other"
