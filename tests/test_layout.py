"""Imports point one way, and the pure folders do no input or output."""

import ast
import functools
import graphlib
import re
from pathlib import Path

import rltm_jax

PACKAGE = Path(rltm_jax.__file__).parent
ORDER = [
    *("errors", "progress", "settings", "disk", "readers", "text", "embedding", "corpus"),
    *("clustering", "metrics", "model", "training", "config", "runtime", "inference", "describe"),
    *("fit", "revise", "report", "topic_model", "plots", "experiments", "cli", "__main__"),
]
PURE = ("model/**/*.py", "training/*.py", "metrics/kernels.py", "metrics/recorded.py")
PURE_IMPORTS = re.compile(
    r"(jax|flax|optax|numpy|scipy|math|typing|types|functools|dataclasses|collections|hashlib"
    r"|operator|weakref|contextlib|rltm_jax\.(errors|progress|settings|model|training|metrics\.(kernels|recorded)"
    r"|clustering\.(blocks|kmeans)))\b"
)


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    wrong = [
        (str(path), name)
        for path in PACKAGE.rglob("*.py")
        if (own := path.relative_to(PACKAGE).parts[0].removesuffix(".py")) != "__init__"
        for name in imports_of(path)
        if name.startswith("rltm_jax.") and name != "rltm_jax.__version__"
        if ORDER.index(name.split(".")[1]) > ORDER.index(own)
    ]
    assert wrong == [] and len(list(PACKAGE.glob("*.py"))) <= 9


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    paths = {
        ".".join(p.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): p
        for p in PACKAGE.rglob("*.py")
    }
    graph = {
        module: {x if x in paths else x.rpartition(".")[0] for x in imports_of(path)} & paths.keys()
        for module, path in paths.items()
    }
    assert "rltm_jax.model.networks" in graph["rltm_jax.model.spec"]
    graphlib.TopologicalSorter(graph).prepare()  # its error names the circle


def test_the_pure_folders_import_no_input_or_output():
    paths = [path for pattern in PURE for path in PACKAGE.glob(pattern)]
    impure = [
        (p.name, name) for p in paths for name in imports_of(p) if not PURE_IMPORTS.match(name)
    ]
    assert len(paths) > 30 and impure == []
    assert not [p.name for p in paths if re.search(r"\b(open|print)\(", p.read_text())]


@functools.cache
def docstring_lines(path):
    return {
        x.lineno
        for x in ast.walk(ast.parse(path.read_text()))
        if isinstance(x, ast.Expr) and isinstance(x.value, ast.Constant)
    }


def test_only_the_command_and_its_readers_spell_flags():
    """Elsewhere `errors.option` names the flag or the argument, whichever the caller used."""
    paths = [p for p in PACKAGE.rglob("*.py") if p.parent.name not in ("cli", "readers")]
    found = [
        (path.name, node.value)
        for path in paths
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and path.name != "errors.py"
        if node.lineno not in docstring_lines(path)
        if re.search(r"(^| )--[a-z]", re.sub("`.*?`", "", str(node.value)))
    ]
    assert found == []
