"""Executes the Colab notebook at a small size, so its calls cannot fall behind the library."""

import tomllib
from pathlib import Path

import jax
import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]
# What needs a network is replaced (pip, the download of the posts), and so is `rltm check`.
SMALL = """
import types, sklearn.datasets, rltm_jax.cli.demo
SEEDS, EPOCHS, OUT = 3, 5, "results"
_texts = [text[:150] for text in rltm_jax.cli.demo.scipy_docstrings().texts]
_parts = {"train": _texts[::8], "test": _texts[1::40]}
sklearn.datasets.fetch_20newsgroups = lambda subset: types.SimpleNamespace(data=_parts[subset])
get_ipython().register_magic_function(print, magic_name="pip")
get_ipython().system = print
"""


def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("XLA_FLAGS")  # so that one test compiles just as a user's process does
    notebook = nbformat.read(ROOT / "notebooks" / "newsgroups.ipynb", 4)
    nbformat.validate(notebook)
    tagged = {tag: cell for cell in notebook.cells for tag in cell.metadata.get("tags", ())}
    tagged["parameters"].source += SMALL
    place = {"metadata": {"path": tmp_path}}
    NotebookClient(notebook, timeout=300, resources=place).execute()

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    installed = tagged["install"].outputs[0].text
    assert f"{project['name']} @" in installed and f"jax=={jax.__version__}" in installed
    assert "-m rltm_jax check" in tagged["check"].outputs[0].text
    saved = {path.name for path in (tmp_path / "results").iterdir()}
    assert saved == {"checkpoints", "model", "report.html"}
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert any("image/png" in data for data in shown)
    assert shown[-1]["text/html"].count("<td>") == 20 * 10
