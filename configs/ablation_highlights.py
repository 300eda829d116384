"""Table 5: the full model, each of five changes undone alone, and all of them undone.

    rltm sweep --config ablation_highlights --data-dir DIR --out runs/t5 --set estimator=pathwise

7 points of 30 seeds. docs/reproduction.md has the figures to expect.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config


def get_config() -> ConfigDict:
    undone = {
        "rl_policy": False,
        "inputs": "bow",
        "kl_weight": 1,
        "theta_softmax": True,
        "policy_dropout": 0.2,
    }
    return load_config("ablation", grid=[{}, *({name: undone[name]} for name in undone), undone])
