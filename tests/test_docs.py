"""Runs the examples in the docs, with the real encoder."""

import csv
import doctest
import inspect
import re
import runpy
import shlex
from pathlib import Path

import pytest
from helpers import read_csv

import rltm_jax
from rltm_jax.cli.demo import scipy_docstrings

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```(sh|python)\n(.*?)```", re.DOTALL)
FILE = re.compile(r"`([\w.]+)`:\n\n```text\n(.*?)```", re.DOTALL)


@pytest.fixture
def user_folder(tmp_path, monkeypatch):
    """The files that the examples take the reader to have."""
    monkeypatch.chdir(tmp_path)
    for name, step in (("answers.csv", 4), ("new.csv", 40)):
        with open(name, "w", newline="") as file:
            texts = enumerate(scipy_docstrings()["text"][::step])
            rows = ((i, f"2024-{1 + i % 12:02}-01", "AB"[i % 2], text) for i, text in texts)
            csv.writer(file).writerows([("id", "date", "team", "answer"), *rows])


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if EXAMPLE.search(p.read_text()) and p.name != "api.md"],
    ids=lambda p: p.name,
)
def test_examples_run(page, user_folder, rltm):
    names = {}
    for name, content in FILE.findall(page.read_text()):
        Path(name).write_text(content)
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            status, printed, message = rltm(*arguments)
            assert (program, status) == ("rltm", 0) and printed, message


@pytest.mark.slow
def test_the_demo_finds_topics_that_a_person_would_recognise(rltm, tmp_path):
    status, printed, _ = rltm("demo", "--out", tmp_path)
    topics = [set(line.rpartition("]")[2].split()) for line in printed.splitlines()]
    for pair in ({"fourier", "transform"}, {"hypothesis", "null"}, {"filter", "frequency"}):
        assert status == 0 and any(pair <= words for words in topics)
    assert len(read_csv(tmp_path / "documents.csv")) > 1000


def public_objects():
    found = {}
    for module in (rltm_jax, rltm_jax.core, rltm_jax.metrics, rltm_jax.plots):
        found |= {name: getattr(module, name) for name in module.__all__}
    for owner in (rltm_jax.TopicModel, rltm_jax.Result):
        ours = [x for x in owner.__mro__ if x.__module__.startswith("rltm_jax")]
        methods = (n for x in ours for n in vars(x) if not n.startswith(("_", "set_")))
        found |= {f"{owner.__name__}.{name}": getattr(owner, name) for name in methods}
    return found


@pytest.fixture(scope="module")
def example_names():
    names = {}
    exec(EXAMPLE.search((ROOT / "docs" / "api.md").read_text())[2], names)
    return names


@pytest.mark.parametrize("name", public_objects())
def test_a_public_name_has_its_arguments_and_an_example(name, example_names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = public_objects()[name]
    text = inspect.getdoc(found)
    arguments = (
        [] if name in ("InputError", "Spec", "Hyper") else inspect.signature(found).parameters
    )
    described = text.partition("Args:")[2]
    if name.startswith("TopicModel."):  # the class describes these once
        described += " texts, embeddings, metadata:"
    assert [x for x in arguments if x != "self" and not re.search(rf"\b{x}[:,]", described)] == []
    names = {**vars(inspect.getmodule(found)), **example_names, name: found}
    names["TopicModel"] = rltm_jax.TopicModel
    example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert results.attempted and not results.failed


def test_the_tables_of_settings_are_those_declared():
    page = ROOT / "docs" / "configuration.md"
    assert (
        runpy.run_path(str(ROOT / "docs" / "settings.py"))["updated"](page.read_text())
        == page.read_text()
    )


def test_every_public_name_is_listed_and_links_resolve():
    api = (ROOT / "docs" / "api.md").read_text()
    public = [
        *rltm_jax.__all__,
        *rltm_jax.core.__all__,
        *rltm_jax.metrics.__all__,
        *rltm_jax.plots.__all__,
    ]
    assert [name for name in public if f"`{name}" not in api] == []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
