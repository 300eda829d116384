"""A fast reinforcement-learning topic model in JAX."""

import importlib
import os
from typing import Any

__version__ = "0.2.0"

# By default JAX takes three quarters of a GPU at once, and the encoder needs some of it.
if "XLA_PYTHON_CLIENT_MEM_FRACTION" not in os.environ:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# Imported at first use, so that `rltm --help` does not wait for JAX.
_MODULES = {
    "core": (
        *("Batch", "Hyper", "Spec", "State", "init", "train_step", "loss", "loss_and_gradient"),
        *("infer", "proportions", "top_words", "dense_counts", "InputError"),
        *("Distribution", "Estimator", "Reward", "Samples", "TopicReward"),
    ),
    "scores.cooccurrence": ("count_cooccurrence",),
    "runs.runner": ("Progress",),
    "readers.columns": ("stack_columns",),
    "readers.formats": ("read_table",),
    "embedding.encoder": ("Encoder",),
    "config": ("load_config",),
    "embedded_corpus": ("make_corpus",),
    "estimator": ("TopicModel",),
    "training": ("Result", "configure", "make_batch", "train"),
    "metrics": ("evaluate",),
    "sweeps.comparison": ("compare_points",),
    "sweeps.sweep": ("sweep",),
}
_PUBLIC = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name in ("core", "metrics", "plots"):
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_PUBLIC})
