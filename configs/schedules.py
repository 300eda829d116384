"""The ideas of the paper's Appendix E: schedules, and a bonus for the policy's entropy.

    rltm sweep --config schedules --data-dir DIR --out runs/schedules

8 points of 100 epochs, in one compilation. docs/reproduction.md says which of them help.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config


def get_config() -> ConfigDict:
    grid = [
        {},
        {"kl_weight_warmup": 0.5},
        {"kl_weight_final": 0.2},
        {"policy_dropout": 0.2, "policy_dropout_final": 0.0},
        {"learning_rate": 1e-3},
        {"learning_rate": 1e-3, "learning_rate_warmup": 0.05, "learning_rate_final": 0.05},
        {"entropy_weight": [1, 10]},
    ]
    return load_config("paper", epochs=100, seeds=3, paper_protocol=False, grid=grid)
