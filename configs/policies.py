"""The other policies and estimators that the paper's Appendix E proposes.

    rltm sweep --config policies --data-dir DIR --out runs/policies --baseline-point 0

7 points of 200 epochs. docs/reproduction.md has the figures.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config


def get_config() -> ConfigDict:
    grid = [
        {"policy": "gaussian", "estimator": ["reinforce", "pathwise", "rloo", "ppo"]},
        {"policy": "dirichlet", "estimator": ["reinforce", "pathwise"]},
        {"policy": "categorical", "estimator": "reinforce"},
    ]
    return load_config("paper", epochs=200, seeds=2, paper_protocol=False, grid=grid)
