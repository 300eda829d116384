"""Training curves, as plain data of bounded size."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rltm_jax.disk.json_files import plain
from rltm_jax.scores.intervals import mean_interval

CURVE_POINTS = 100


def mean_curves(epochs: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """From [seeds, epochs] of each metric, its mean and interval over seeds at some epochs."""
    n_epochs = epochs["loss"].shape[1]
    shown = np.unique(np.linspace(0, n_epochs - 1, CURVE_POINTS).round().astype(int))
    found: dict[str, Any] = {"epochs": shown + 1}
    for name in ("loss", "npmi", "npmi_strict", "diversity"):
        mean, half = np.nan_to_num(mean_interval(epochs[name][:, shown]))
        found[name] = {"mean": mean, "low": mean - half, "high": mean + half}
    return plain(found)
