"""Executes the Colab notebooks at a small size, so their calls cannot fall behind the library."""

import html
import os
import re
import subprocess
import sys
import types
import zipfile
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, SMALL_MLP, read_csv

ROOT = Path(__file__).resolve().parents[1]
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


def run_all(name, given):
    """In this process, whose programs are compiled. `given` overrides what the cells define."""
    notebook, tagged = read(name)
    tagged["install"].source = without_pip(tagged["install"])
    names = {}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
            names |= {"SOURCE": str(ROOT)} | given


def test_the_researchers_notebook_runs_again_with_fewer_epochs(toy, rltm, tmp_path, monkeypatch):
    def run(module, command, *arguments):
        small = [f"--set={name}={value}" for name, value in SMALL_MLP.items()]
        if command != "check":
            status, _, message = rltm(command, *arguments, *small)
            assert (module, status) == ("rltm_jax", 0), message

    def fetch(subset):
        rows = slice(320) if subset == "train" else slice(320, None)
        return types.SimpleNamespace(data=toy.texts[rows], target=toy.labels[rows])

    shown = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sklearn.datasets.fetch_20newsgroups", fetch)
    monkeypatch.setattr("IPython.display.display", shown.append)
    monkeypatch.setattr("rltm_jax.sweeps.plots.FORMATS", ["png"])
    np.save("20newsgroups.all-MiniLM-L6-v2.npy", toy.embeddings)
    for epochs in (3, 2):
        run_all("newsgroups", {"run": run, "OUT": "out", "SEEDS": 1, "EPOCHS": epochs})
        assert read_csv("out/results.csv")[0]["steps"] == str(4 * epochs)
    assert shown[-2].data.startswith(b"\x89PNG") and "median seed" in shown[-1].data


@pytest.mark.parametrize("name", ["newsgroups", "file_to_report"])
def test_a_notebook_leaves_the_accelerator_to_its_commands(name):
    code = "\n".join(cell.source for cell in read(name)[0].cells if cell.cell_type == "code")
    assert not re.search(r"(import|from) (jax|rltm_jax)", code)


def test_the_source_is_a_git_url_or_an_uploaded_zip(tmp_path, monkeypatch):
    def address(source):
        exec(without_pip(read("newsgroups")[1]["install"]), names := {"SOURCE": source})
        return names["address"]

    monkeypatch.chdir(tmp_path)
    for source in ("", "absent"):
        with pytest.raises(RuntimeError, match=r"Git URL in SOURCE, or upload it as rltm_jax\.zip"):
            address(source)
    (upload := tmp_path / "rltm_jax-main.zip").touch()
    assert address("") == address(upload.name) == upload.resolve().as_uri()
    url = "https://example.org/rltm_jax"
    assert address(url) == address(f"git+{url}") == f"git+{url}"


def test_the_analysts_notebook_runs(toy_files, rltm, tmp_path, monkeypatch):
    """With embeddings in place of an encoder."""

    def run(module, command, *arguments):
        embeddings = toy_files[1:3] if command == "export" else []
        status, _, message = rltm(command, *arguments, *embeddings)
        assert (module, status) == ("rltm_jax", 0), message

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("IPython.display.display", lambda data, raw: shown.update(data))
    shown = {}
    given = {"INPUT": toy_files[0], "MORE_FLAGS": [*toy_files[1:], "--seeds=2"]}
    given |= {"GROUP_COLUMN": "label", "run": run, "TOPICS": SMALL["n_topics"]}
    run_all("file_to_report", given)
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
    subprocess.run(
        ["git", "archive", "-o", tmp_path / "rltm_jax.zip", "HEAD"], cwd=ROOT, check=True
    )
    tagged["parameters"].source += "\nINPUT, TOPICS, GROUP_COLUMN = 'answers.xlsx', 4, 'team'"
    notebook.cells.append(read("newsgroups")[1]["check"])
    nbformat.write(notebook, tmp_path / "notebook.ipynb")
    run("jupyter", "execute", "notebook.ipynb")
    run("pip", "check")
    assert len(pd.read_csv(tmp_path / "topics" / "documents.csv")) == len(toy.texts)
    assert (tmp_path / "topics.zip").exists()
