"""A history of steps, summed up by epoch."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rltm_jax.runs.program import Program


def by_epoch(history: Mapping[str, Any], program: Program) -> dict[str, np.ndarray]:
    """[..., steps] to [..., epochs]. Topics are scored at an epoch's end, and the rest averaged.

    Each step counts by its documents, so that the short last batch does not stand for an epoch.
    """
    if not np.shape(history["loss"])[-1]:  # epochs=0
        return {name: np.full((*np.shape(x)[:-1], 1), np.nan) for name, x in history.items()}
    size, n_documents = program.batch_size, program.n_documents
    shares = np.minimum(n_documents - size * np.arange(program.steps_per_epoch), size) / n_documents
    epochs = {}
    for name, values in history.items():
        steps = np.reshape(values, (*np.shape(values)[:-1], -1, len(shares))).astype(np.float64)
        if name == "perplexity":
            epochs[name] = np.exp(np.log(steps) @ shares)
        elif name in program.spec.rewards_by_column:  # NaN at the steps that did not ask it
            asked = np.isfinite(steps) @ shares
            epochs[name] = np.nan_to_num(steps) @ shares / np.where(asked > 0, asked, np.nan)
        else:
            epochs[name] = steps @ shares if name in ("loss", "kl") else steps[..., -1]
    # A run that stopped early stays at its last figures.
    n_run = np.isfinite(epochs["loss"]).sum(-1, keepdims=True)
    held = np.minimum(np.arange(epochs["loss"].shape[-1]), n_run - 1)
    return {name: np.take_along_axis(values, held, -1) for name, values in epochs.items()}


def last_and_best(epochs: Mapping[str, np.ndarray], best_epoch: int) -> dict[str, Any]:
    """One run's figures at its last epoch, and those of its topics at its best."""
    figures: dict[str, Any] = {name: float(values[-1]) for name, values in epochs.items()}
    figures["quality"] = figures["npmi"] * figures["diversity"]
    figures["best_epoch"] = int(best_epoch)
    for name in ("npmi", "npmi_strict", "diversity"):
        figures[f"best_{name}"] = float(epochs[name][best_epoch - 1]) if best_epoch else np.nan
    figures["best_quality"] = figures["best_npmi"] * figures["best_diversity"]
    return figures
