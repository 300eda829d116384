"""A fast reinforcement-learning topic model in JAX."""

import importlib.util
import os
from typing import Any

__version__ = "0.2.0"

# By default JAX takes three quarters of a GPU at once, and the encoder needs some of it.
if "XLA_PYTHON_CLIENT_MEM_FRACTION" not in os.environ:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# Imported at first use, so that `rltm --help` does not wait for JAX.
_PUBLIC = {
    "Batch": "core.batch",
    "Distribution": "core.interfaces",
    "Encoder": "embedding.encoder",
    "Estimator": "core.interfaces",
    "Hyper": "core.hyper",
    "Progress": "runs.runner",
    "Result": "fit.train",
    "Reward": "core.interfaces",
    "Samples": "core.interfaces",
    "State": "core.step",
    "compare_points": "sweeps.comparison",
    "configure": "fit.training_inputs",
    "dense_counts": "core.fast.counts",
    "loss": "core.gradient",
    "loss_and_gradient": "core.gradient",
    "make_batch": "fit.training_inputs",
    "proportions": "core.readout",
    "top_words": "core.readout",
    "InputError": "errors",
    "Spec": "core.spec",
    "TopicModel": "topic_model",
    "TopicReward": "core.interfaces",
    "count_cooccurrence": "scores.cooccurrence",
    "evaluate": "scores.evaluation",
    "init": "core.step",
    "load_config": "config",
    "make_corpus": "corpus",
    "sweep": "sweeps.sweep",
    "train": "fit.train",
    "train_step": "core.step",
}
__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name in ("core", "metrics", "plots"):
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    for home in (_PUBLIC[name], "core", "training", "fit.train", "corpus", "metrics"):
        if importlib.util.find_spec(f"{__name__}.{home}"):
            module = importlib.import_module(f"{__name__}.{home}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_PUBLIC})
