"""Imports point one way, and the lower floors stand without the upper ones."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import rltm_jax

PACKAGE = Path(rltm_jax.__file__).parent
ORDER = [
    *("core", "errors", "progress", "disk", "scores", "runs", "readers", "text", "clustering"),
    *("embedding", "job_settings", "config", "corpus", "embedded_corpus", "inference", "describe"),
    *("fit", "revise", "report", "metadata", "run_folder", "topic_model", "estimator"),
    *("training", "plots", "metrics", "sweeps", "cli", "__main__"),
]
LOADERS = {
    *("disk.arrays", "runs.checkpoints", "corpus", "inference.manifest", "inference.storage"),
    *("fit.resuming", "run_folder.results", "run_folder.in_place", "topic_model"),
    *("metrics.evaluation", "sweeps.store", "sweeps.sweep", "cli.topics"),
}
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports_of(path):
    """The package's modules that it imports, inside functions and under TYPE_CHECKING too."""
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    modules = {name if name in MODULES else name.rpartition(".")[0] for name in names}
    return modules & MODULES.keys() - {"rltm_jax"}


IMPORTS = {module: imports_of(path) for module, path in MODULES.items() if module != "rltm_jax"}


def part_of(module):
    return module.split(".")[1]


def test_imports_point_one_way():
    upward = [
        (module, other)
        for module, others in IMPORTS.items()
        for other in others
        if "migrate" not in (part_of(module), part_of(other))
        if ORDER.index(part_of(other)) > ORDER.index(part_of(module))
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    assert "rltm_jax.core.spec" in IMPORTS["rltm_jax.core.step"]
    graphlib.TopologicalSorter(IMPORTS).prepare()  # its error names the circle


def test_only_the_loaders_know_of_earlier_formats():
    knowing = {
        module.removeprefix("rltm_jax.")
        for module, others in IMPORTS.items()
        if part_of(module) != "migrate" and "migrate" in map(part_of, others)
    }
    assert knowing <= LOADERS


def test_runs_and_scores_load_nothing_that_knows_of_texts():
    """Import lines miss what a package's __init__ loads, so this asks a fresh interpreter."""
    modules = [name for name in IMPORTS if part_of(name) in ("runs", "scores")]
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    parts = {part_of(name) for name in loaded if name.startswith("rltm_jax.")}
    assert {"runs", "scores"} <= parts <= {*ORDER[: ORDER.index("runs") + 1], "migrate"}


def test_only_the_command_and_its_readers_spell_flags():
    """Elsewhere `errors.option` names the flag or the argument, whichever the caller used."""
    found = []
    for module in IMPORTS:
        if part_of(module) in ("cli", "readers", "errors"):
            continue
        nodes = list(ast.walk(ast.parse(MODULES[module].read_text())))
        docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
        texts = [x.value for x in nodes if isinstance(x, ast.Constant) and x not in docstrings]
        found += [x for x in texts if re.search(r"(^| )--[a-z]", re.sub("`.*?`", "", str(x)))]
    assert found == []
