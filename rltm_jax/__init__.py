"""A fast reinforcement-learning topic model in JAX."""

import importlib
import os
from typing import Any

__version__ = "0.1.0"

# By default JAX takes three quarters of a GPU at once, and the encoder needs some of it.
if "XLA_PYTHON_CLIENT_MEM_FRACTION" not in os.environ:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# Imported at first use, so that `rltm --help` does not wait for JAX.
_PUBLIC = {
    "Batch": "model.batch",
    "Distribution": "model.interfaces",
    "Encoder": "embedding.encoder",
    "Estimator": "model.interfaces",
    "Hyper": "model.hyper",
    "Progress": "runtime.runner",
    "Result": "experiments.train",
    "Reward": "model.interfaces",
    "Samples": "model.interfaces",
    "State": "training.step",
    "compare_points": "experiments.comparison",
    "configure": "experiments.inputs",
    "dense_counts": "model.counts",
    "loss": "training.gradient",
    "loss_and_gradient": "training.gradient",
    "make_batch": "experiments.inputs",
    "proportions": "training.reading",
    "top_words": "training.reading",
    "InputError": "errors",
    "Spec": "model.spec",
    "TopicModel": "topic_model",
    "TopicReward": "model.interfaces",
    "count_cooccurrence": "metrics.cooccurrence",
    "evaluate": "metrics.evaluation",
    "init": "training.step",
    "load_config": "config",
    "make_corpus": "experiments.inputs",
    "sweep": "experiments.sweep",
    "train": "experiments.train",
    "train_step": "training.step",
}
__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name in ("metrics", "plots"):
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_PUBLIC})
