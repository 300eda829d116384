"""The demo's corpus: real text that is already installed."""

import importlib
import inspect
import re
import warnings
from collections import Counter

import pandas as pd

SUBPACKAGES = (
    "cluster.hierarchy",
    "fft",
    "integrate",
    "interpolate",
    "linalg",
    "ndimage",
    "optimize",
    "signal",
    "sparse",
    "sparse.csgraph",
    "spatial.distance",
    "special",
    "stats",
)
TOPICS = 14
MAX_WORDS = 80
BOILERPLATE = 5  # docstrings that share a paragraph


def scipy_docstrings() -> pd.DataFrame:
    """The opening prose of each public function and class, labelled by its subpackage."""
    found: list[tuple[str, list[str]]] = []
    with warnings.catch_warnings(action="ignore"):
        for name in SUBPACKAGES:
            module = importlib.import_module(f"scipy.{name}")
            for member in (getattr(module, attribute) for attribute in module.__all__):
                if inspect.isroutine(member) or inspect.isclass(member) or name == "special":
                    found.append((name, _paragraphs(inspect.getdoc(member) or "")))
    uses = Counter(paragraph for _, paragraphs in found for paragraph in paragraphs)
    labels: dict[str, str] = {}
    for name, paragraphs in found:
        words = " ".join(p for p in paragraphs if uses[p] < BOILERPLATE).split()
        if len(words) >= 4:
            labels.setdefault(" ".join(words[:MAX_WORDS]), name)
    return pd.DataFrame({"text": list(labels), "subpackage": list(labels.values())})


def _paragraphs(docstring: str) -> list[str]:
    opening = re.split(r"\n[\w ]+\n-{3,}", docstring)[0]
    # Signatures, directives, formulas and code are not prose.
    prose = [p for p in opening.split("\n\n") if not re.match(r"\s|\.\. |>>>|\w+\(", p)]
    return [re.sub(r"(:\w+:)?`+[^`]*`+_?|\[\w+\]_", "", paragraph) for paragraph in prose]
