"""Runs the examples in the docs, with the real encoder."""

import csv
import doctest
import importlib
import re
import shlex
from pathlib import Path

import pytest
from helpers import read_csv

import rltm_jax
from rltm_jax.cli.demo import scipy_docstrings
from rltm_jax.config import RULES

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```(sh|python)\n(.*?)```", re.DOTALL)


@pytest.fixture
def user_folder(tmp_path, monkeypatch):
    """The files that the examples take the reader to have."""
    monkeypatch.chdir(tmp_path)
    for name, step in (("answers.csv", 4), ("new.csv", 40)):
        with open(name, "w", newline="") as file:
            texts = enumerate(scipy_docstrings().texts[::step])
            rows = ((i, f"2024-{1 + i % 12:02}-01", "AB"[i % 2], text) for i, text in texts)
            csv.writer(file).writerows([("id", "date", "team", "answer"), *rows])


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda p: p.name
)
def test_examples_run(page, user_folder, rltm):
    names = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            status, printed, message = rltm(*arguments)
            assert (program, status) == ("rltm", 0) and printed, message


def test_the_demo_finds_topics_that_a_person_would_recognise(rltm, tmp_path):
    status, printed, _ = rltm("demo", "--out", tmp_path)
    topics = [set(line.split()) for line in printed.splitlines()]
    for pair in ({"fourier", "transform"}, {"hypothesis", "null"}, {"filter", "digital"}):
        assert status == 0 and any(pair <= words for words in topics)
    assert len(read_csv(tmp_path / "documents.csv")) > 1000


@pytest.mark.parametrize("name", ["config", "metrics.evaluation", "metrics.coherence"])
def test_docstring_examples(name):
    results = doctest.testmod(importlib.import_module(f"rltm_jax.{name}"))
    assert results.attempted and not results.failed


def test_every_setting_and_public_name_is_documented_and_links_resolve():
    settings, api = ((ROOT / "docs" / name).read_text() for name in ("configuration.md", "api.md"))
    assert [name for name in RULES if f"`{name}`" not in settings] == []
    public = [*rltm_jax.__all__, *rltm_jax.metrics.__all__, *rltm_jax.plots.__all__]
    assert [name for name in public if f"`{name}" not in api] == []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
