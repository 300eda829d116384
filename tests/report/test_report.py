import dataclasses
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, read_csv
from scipy import stats

from rltm_jax import InputError, TopicModel, plots
from rltm_jax.cli import main
from rltm_jax.describe.breakdowns import Columns, by_group, by_time
from rltm_jax.inference.assignment import Assignment
from rltm_jax.readers.dates import parse_times
from rltm_jax.report.page import write_report

HOSTILE = "</script><script>window.ran=1</script><img src=x onerror=window.ran=1> \x1b[31m"
IDS = ["=1+1", "+1", "-1", "@SUM(A1)", "007"]


@pytest.fixture(scope="module")
def run(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    frame = pd.DataFrame(
        {
            "Answer": [f"{text} {HOSTILE}" for text in toy.texts[:-1]] + [None],
            "Ticket": IDS * 80,
            "Date": [f"{13 + row % 9}/{1 + row % 12}/2024" for row in range(400)],
            "Team": [f"$x^{k}^$ {HOSTILE}" for k in toy.labels],
        }
    )
    frame.to_csv(folder / "in.csv", index=False, sep=";")
    np.save(folder / "in.npy", toy.embeddings)
    flags = (
        "--id-column ticket --time-column date --group-column team --label-column team --seeds 2"
    )
    settings = [f"--set={name}={value}" for name, value in SMALL.items()]
    paths = [f"{folder}/in.csv", f"--embeddings={folder}/in.npy", f"--out={folder}/run"]
    assert main(["fit", *paths, *flags.split(), *settings]) == 0
    assert main(["topics", f"{folder}/run", "--rename", f"0={HOSTILE}"]) == 0
    assert main(["report", f"{folder}/run"]) == 0
    return folder / "run"


def test_text_stays_text_in_spreadsheets_and_terminals(run, rltm):
    rows = read_csv(run / "documents.csv")
    assert [row["ticket"] for row in rows[:5]] == ["'=1+1", "+1", "-1", "'@SUM(A1)", "007"]
    assert (rows[-1]["row"], rows[-1]["topic"], rows[-1]["topic_0"]) == ("399", "", "")
    page = (run / "report.html").read_text()
    assert "[31m" in page and "\x1b" not in page
    printed = rltm("topics", run)[1]
    assert "<script>" in printed and "\x1b" not in printed


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_in_a_browser(run, toy, width):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((run / "report.html").as_uri())
        assert requests == [(run / "report.html").as_uri()] and page.evaluate("window.ran") is None
        assert "<script>" in page.inner_text("#topic-0 h3")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("article:visible").count() == page.locator("#time figure").count() == 4
        assert page.locator("main > section").first.get_attribute("id") == "findings"
        assert "What differs by team" in page.inner_text("#findings")
        assert "NPMI" not in page.inner_text("header") + page.inner_text("#findings")
        assert "NPMI" in page.inner_text("#method") and page.locator("#hierarchy a").count() == 4
        assert "only the top words and the texts on this page" in page.inner_text("#scope")
        assert page.inner_text("#topic-1 cite").split()[:2] in [["ticket", x] for x in IDS]
        sampled = page.locator("#topic-1 blockquote").nth(50)
        assert not sampled.is_visible()
        page.fill("#search", "ONERROR")
        assert page.inner_text("#found") == "4 of 4 topics"
        page.fill("#search", " ".join(sampled.text_content().split()[:20]))
        assert sampled.is_visible() and page.locator("#topic-1 blockquote:visible").count() < 20
        page.fill("#search", "zebra")
        assert page.locator("article:visible").count() == 0
        page.fill("#search", "")
        page.click(".map a[data-topic='2'] .number")
        assert page.url.endswith("#topic-2") and not errors


def test_text_can_be_left_out(run, rltm, toy, tmp_path):
    text = TopicModel.load(run).typical_documents()["text"][0][:40]
    assert text in (run / "report.html").read_text()
    assert rltm("report", run, "--no-text", "--out", tmp_path / "a.html")[0] == 0
    assert text not in (tmp_path / "a.html").read_text()
    private = TopicModel(seeds=2, settings=SMALL, keep_text=False).fit(
        toy.texts, embeddings=toy.embeddings
    )
    private.save(tmp_path / "m")
    assert not re.search(r"(q\w{3} ){5}", (tmp_path / "m" / "model.json").read_text())


def test_the_page_stays_under_10_mb(run, tmp_path):
    fitted = TopicModel.load(run).fitted_
    typical = [{"row": 0, "probability": 1.0, "text": '"' * 5000}] * 14
    topics = [dataclasses.replace(fitted.topics[1], typical=typical)] * 1000
    without = {"time": None, "groups": [], "label": None, "tree": None, "coded": None}
    overview = dataclasses.replace(fitted.overview, map=fitted.overview.map * 250, **without)
    write_report(tmp_path / "a.html", topics, overview, fitted.config)
    assert (tmp_path / "a.html").stat().st_size < 10e6 and "topic-999" in (
        tmp_path / "a.html"
    ).read_text()


@pytest.mark.parametrize("name", sorted({*plots.__all__} - {"topic_counts"}))
def test_every_plot_draws(name, run, tmp_path):
    figure = getattr(plots, name)(TopicModel.load(run))
    figure.savefig(tmp_path / "a.png", dpi=30)
    assert all(panel.has_data() for panel in figure.axes)


def test_breakdowns_match_pandas_and_scipy():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([5, 5], 500)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1400, 500), "D")
    groups = [f"g{n}" for n in rng.integers(0, 60, 499)] + [""]
    given = Assignment(shares), Columns(parse_times(dates), {"team": groups})
    found = {"time": by_time(*given), "group": by_group(*given)[0]}
    quarters = pd.Series(shares[:, 1]).groupby(dates.to_period("Q"))
    assert found["time"]["names"][:2] == ["2020-01", "2020-04"]
    np.testing.assert_allclose(found["time"]["mean"][1], quarters.mean(), atol=1e-5)
    highs = quarters.apply(lambda x: stats.ttest_1samp(x, 0).confidence_interval(0.9).high)
    np.testing.assert_allclose(found["time"]["high"][1], highs, atol=1e-5)
    assert found["group"]["names"][-1] == "(37 others)" and sum(found["group"]["sizes"]) == 499
    with pytest.raises(InputError, match="3 rows, and the texts 500"):
        Columns(groups={"team": ["a"] * 3}).check(500)
