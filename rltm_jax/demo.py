"""The demo's corpus: real text that is already installed."""

import importlib
import inspect
import re
import warnings

from rltm_jax.corpus.records import Records

SUBPACKAGES = (
    *("cluster.hierarchy", "fft", "integrate", "interpolate", "linalg", "ndimage", "optimize"),
    *("signal", "sparse", "sparse.csgraph", "spatial.distance", "special", "stats"),
)
TOPICS = 14
MAX_WORDS = 80


def scipy_docstrings() -> Records:
    """The opening prose of each public function and class, labelled by its subpackage."""
    labels: dict[str, str] = {}
    with warnings.catch_warnings(action="ignore"):
        for name in SUBPACKAGES:
            module = importlib.import_module(f"scipy.{name}")
            for member in (getattr(module, attribute) for attribute in module.__all__):
                if inspect.isroutine(member) or inspect.isclass(member) or name == "special":
                    words = _prose(inspect.getdoc(member) or "").split()
                    if len(words) >= 4:
                        labels.setdefault(" ".join(words[:MAX_WORDS]), name)
    return Records(list(labels), {"label": list(labels.values())})


def _prose(docstring: str) -> str:
    opening = re.split(r"\n[\w ]+\n-{3,}", docstring)[0]
    # Signatures, directives, formulas and code are not prose.
    paragraphs = [p for p in opening.split("\n\n") if not re.match(r"\s|\.\. |>>>|\w+\(", p)]
    return re.sub(r"(:\w+:)?`+[^`]*`+_?|\[\w+\]_", "", " ".join(paragraphs))
