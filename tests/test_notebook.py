"""Executes the Colab notebook at a small size, so its calls cannot fall behind the library."""

import re
import tomllib
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]
# What needs a network is replaced (pip, the download of the posts), and accelerators are hidden.
SMALL = """
import types, sklearn.datasets, rltm_jax.cli.demo
SEEDS, EPOCHS = 3, 5
_texts = [text[:150] for text in rltm_jax.cli.demo.scipy_docstrings().texts]
_parts = {"train": _texts[::8], "test": _texts[1::40]}
sklearn.datasets.fetch_20newsgroups = lambda subset: types.SimpleNamespace(data=_parts[subset])
get_ipython().register_magic_function(print, magic_name="pip")
import glob, os, shutil
glob.glob = lambda path, real=glob.glob, **more: [] if "/dev/" in str(path) else real(path, **more)
shutil.which = lambda name, real=shutil.which, **more: name != "nvidia-smi" and real(name, **more)
os.environ.pop("TPU_ACCELERATOR_TYPE", None)
os.environ["TPU_SKIP_MDS_QUERY"] = "1"  # JAX sets this where there is no TPU
"""


def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks" / "newsgroups.ipynb", 4)
    nbformat.validate(notebook)
    tagged = {tag: cell for cell in notebook.cells for tag in cell.metadata.get("tags", ())}
    tagged["parameters"].source += SMALL
    place = {"metadata": {"path": tmp_path}}
    NotebookClient(notebook, timeout=300, resources=place).execute()

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = re.findall(r'"\[(\w+)\]"', tagged["install"].source)
    assert extras and set(extras) <= project["optional-dependencies"].keys()
    assert f"{project['name']} @" in tagged["install"].outputs[0].text
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert any("image/png" in data for data in shown)
    assert shown[-1]["text/html"].count("<td>") == 20 * 10
