"""Executes the Colab notebooks at a small size, so their calls cannot fall behind the library."""

import html
import os
import subprocess
import sys
import types
import zipfile
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from helpers import SMALL
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]
FEW_POSTS = """
import types, sklearn.datasets, rltm_jax.cli.demo
SEEDS, EPOCHS, OUT = 3, 5, "results"
_texts = [text[:150] for text in rltm_jax.cli.demo.scipy_docstrings().texts]
_parts = {"train": _texts[::8], "test": _texts[1::40]}
sklearn.datasets.fetch_20newsgroups = lambda subset: types.SimpleNamespace(data=_parts[subset])
"""
AS_IN_COLAB = ["jax==0.7.2", "flax==0.11.2", "orbax-checkpoint==0.11.33", "numpy==2.0.2"]


def read(name):
    """The notebook, and its cells by their tags."""
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    nbformat.validate(notebook)
    return notebook, {tag: x for x in notebook.cells for tag in x.metadata.get("tags", ())}


def without_pip(cell):
    """The install cell but for its last line, which the slow test runs."""
    rest, _, last = cell.source.rpartition("\n")
    assert last.startswith('run("pip", "install"')
    return rest


@pytest.mark.slow
def test_the_researchers_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("XLA_FLAGS")  # so that one test compiles just as a user's process does
    notebook, tagged = read("newsgroups")
    tagged["parameters"].source += FEW_POSTS
    tagged["install"].source = without_pip(tagged["install"])
    tagged["check"].source = tagged["check"].source.replace('"check")', '"check", "--help")')
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    assert "usage: rltm check" in tagged["check"].outputs[0].text
    saved = {path.name for path in (tmp_path / "results").iterdir()}
    assert saved == {"checkpoints", "model", "report.html"}
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert any("image/png" in data for data in shown)
    assert shown[-1]["text/html"].count("<td>") == 20 * 10


def test_the_analysts_notebook_runs(toy_files, rltm, tmp_path, monkeypatch):
    """In this process, whose programs are compiled, and with embeddings in place of an encoder."""

    def run(module, command, *arguments):
        status, _, message = rltm(command, *arguments, *toy_files[1:3] * (command == "export"))
        assert (module, status) == ("rltm_jax", 0), message

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("IPython.display.display", lambda data, raw: shown.update(data))
    (notebook, tagged), names, shown = read("file_to_report"), {}, {}
    tagged["install"].source = without_pip(tagged["install"])
    flags = [*toy_files[1:], "--seeds=2"]
    given = {"INPUT": toy_files[0], "MORE_FLAGS": flags, "GROUP_COLUMN": "label"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
            names |= given | {"run": run, "TOPICS": SMALL["n_topics"]}
    with zipfile.ZipFile("topics.zip") as archive:
        assert {"topics.xlsx", "model/model.json"} <= set(archive.namelist())
        assert html.escape(archive.read("report.html").decode()) in shown["text/html"]


@pytest.mark.parametrize(
    ("plugin", "extras"),
    [("jax_cuda12_plugin", ["jax[cuda12]"]), ("libtpu", ["jax[tpu]"]), ("jaxlib", [])],
)
def test_the_plugin_is_upgraded_with_jax_and_a_failure_stops_the_notebook(
    plugin, extras, monkeypatch
):
    cell = read("newsgroups")[1]["install"]
    assert cell.source == read("file_to_report")[1]["install"].source
    found = [types.SimpleNamespace(name=plugin)]
    monkeypatch.setattr("importlib.metadata.distributions", lambda: found)
    exec(without_pip(cell), names := {"SOURCE": "."})
    assert names["extras"] == extras
    with pytest.raises(RuntimeError, match="failed"):
        names["run"]("no_such_module")


@pytest.mark.slow
def test_a_notebook_installs_over_an_old_jax_and_reports(toy, tmp_path):
    environment = {k: x for k, x in os.environ.items() if k not in ("PYTHONPATH", "XLA_FLAGS")}
    environment["PATH"] = f"{tmp_path / 'venv' / 'bin'}{os.pathsep}{environment['PATH']}"

    def run(*command):
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    run(sys.executable, "-m", "venv", "venv")
    run("pip", "install", "-q", "--no-compile", "torch==2.13.0")  # Colab has one too
    run("pip", "install", "-q", "--no-compile", *AS_IN_COLAB, "ipykernel", "nbclient")
    pd.DataFrame({"answer": toy.texts, "team": toy.labels}).to_excel(tmp_path / "answers.xlsx")
    notebook, tagged = read("file_to_report")
    tagged[
        "parameters"
    ].source += f"\nSOURCE, INPUT, TOPICS, GROUP_COLUMN = {str(ROOT)!r}, 'answers.xlsx', 4, 'team'"
    notebook.cells.append(read("newsgroups")[1]["check"])
    nbformat.write(notebook, tmp_path / "notebook.ipynb")
    run("jupyter", "execute", "notebook.ipynb")
    run("pip", "check")
    assert len(pd.read_csv(tmp_path / "topics" / "documents.csv")) == len(toy.texts)
    assert (tmp_path / "topics.zip").exists()
