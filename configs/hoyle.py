"""Hoyle et al.'s (2022) protocol: ten runs with randomly varied hyperparameters and seeds.

    rltm sweep --config hoyle --input FILE --label-column label --out runs/hoyle

Ten points of the default's policy at 50 topics, in one compilation. The last table gives their
alignment with the labels and their instability, alone and in ensembles of five.
docs/reproduction.md has figures, beside Gibbs LDA's.
"""

import numpy as np
from ml_collections import ConfigDict

from rltm_jax import load_config

RUNS = 10
VARIED = ("learning_rate", "kl_weight", "neighbour_weight", "beta_rate_factor")


def get_config() -> ConfigDict:
    """Each rate or weight is drawn from half to twice the default's, evenly in its logarithm."""
    default = load_config()
    rng = np.random.default_rng(0)
    grid = [
        {"seed": run} | {name: round(default[name] * 2 ** rng.uniform(-1, 1), 3) for name in VARIED}
        for run in range(RUNS)
    ]
    return load_config(n_topics=50, seeds=1, ensemble_size=5, grid=grid)
