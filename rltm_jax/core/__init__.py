"""The model as pure functions of pytrees. It imports only JAX, Flax, Optax and NumPy.

The paper (Costello and Reformat 2023) is six files, best read in this order:

    spec        what is compiled in: shapes, switches and parts
    policy      the MLPs, the Gaussian (Equations 5 and 6) and REINFORCE (Algorithm 1)
    decoder     softmax(LayerNorm(θβ)), and the words' likelihood
    objective   the weighted ELBO (Equation 7)
    step        the state, and one step of training
    metrics     NPMI, diversity and quality (Equations 2 to 4)

`parts` has what may take the place of the paper's choices, and `fast` has cheaper forms of the
same arithmetic.
"""

import importlib
from typing import Any

# Imported at first use, since `rltm --help` needs `errors` and should not wait for JAX.
_HOMES = {
    "batch": ("Batch",),
    "errors": ("InputError",),
    "fast.counts": ("dense_counts",),
    "gradient": ("loss", "loss_and_gradient"),
    "hyper": ("Hyper",),
    "interfaces": ("Distribution", "Estimator", "Reward", "Samples", "TopicReward"),
    "metrics": ("diversity", "npmi", "quality", "top_ids"),
    "readout": ("infer", "proportions", "top_words"),
    "spec": ("Spec",),
    "step": ("State", "init", "train_step"),
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
