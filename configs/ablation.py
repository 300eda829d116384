"""The ablation study: Tables 12 and 23, of which Table 5 is seven rows (see ablation_highlights).

    rltm sweep --config ablation --data-dir DIR --out runs/ablation --set estimator=pathwise

32 points of 30 seeds, in 8 compilations. Expect the RL policy without the softmax to do best.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config

AXES = {
    "rl_policy": [True, False],
    "inputs": ["embedding", "bow"],
    "kl_weight": [5, 1],
    "theta_softmax": [False, True],
    "policy_dropout": [0.0, 0.2],
}
# NPMI and diversity.
TABLE_23 = {
    (False, "bow", 1, True, 0.0): (0.2906, 0.8457),
    (False, "bow", 1, False, 0.0): (0.2373, 0.6943),
    (True, "bow", 1, True, 0.0): (0.2748, 0.8905),
    (True, "bow", 1, False, 0.0): (0.2738, 0.8707),
    (False, "bow", 5, True, 0.0): (0.2526, 0.6598),
    (False, "bow", 5, False, 0.0): (0.2619, 0.6928),
    (True, "bow", 5, True, 0.0): (0.2032, 0.5965),
    (True, "bow", 5, False, 0.0): (0.3379, 0.9403),
    (False, "bow", 1, True, 0.2): (0.2650, 0.7390),
    (False, "bow", 1, False, 0.2): (0.2193, 0.5195),
    (True, "bow", 1, True, 0.2): (0.2082, 0.5692),
    (True, "bow", 1, False, 0.2): (0.2798, 0.7740),
    (False, "bow", 5, True, 0.2): (0.2526, 0.6222),
    (False, "bow", 5, False, 0.2): (0.2257, 0.5768),
    (True, "bow", 5, True, 0.2): (0.1222, 0.314),
    (True, "bow", 5, False, 0.2): (0.3284, 0.8092),
    (False, "embedding", 1, True, 0.0): (0.2845, 0.6207),
    (False, "embedding", 1, False, 0.0): (0.2948, 0.5995),
    (True, "embedding", 1, True, 0.0): (0.2158, 0.8080),
    (True, "embedding", 1, False, 0.0): (0.3414, 0.9070),
    (False, "embedding", 5, True, 0.0): (0.2726, 0.4458),
    (False, "embedding", 5, False, 0.0): (0.2795, 0.4530),
    (True, "embedding", 5, True, 0.0): (0.1932, 0.6927),
    (True, "embedding", 5, False, 0.0): (0.3848, 0.9530),
    (False, "embedding", 1, True, 0.2): (0.2532, 0.6063),
    (False, "embedding", 1, False, 0.2): (0.2554, 0.5430),
    (True, "embedding", 1, True, 0.2): (0.1133, 0.5520),
    (True, "embedding", 1, False, 0.2): (0.3649, 0.7663),
    (False, "embedding", 5, True, 0.2): (0.2435, 0.4478),
    (False, "embedding", 5, False, 0.2): (0.2080, 0.3698),
    (True, "embedding", 5, True, 0.2): (0.0967, 0.9227),
    (True, "embedding", 5, False, 0.2): (0.3769, 0.7315),
}


def get_config() -> ConfigDict:
    published = [
        {
            "where": dict(zip(AXES, point, strict=True)),
            "figures": {"npmi": npmi, "diversity": diversity},
        }
        for point, (npmi, diversity) in TABLE_23.items()
    ]
    return load_config("paper", grid=AXES, published=published)
