"""Table 3: the hyperparameter search for the comparison with Nguyen and Luu (2021).

    rltm sweep --config clntm_search --data-dir DIR --out runs/search

72 points at 50 topics. The paper does not say how many seeds or epochs its search had, so these
are its final runs'. The winners that it reports are in the config clntm.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config


def get_config() -> ConfigDict:
    search = {
        "hidden_sizes": [(128, 128), (512, 512)],
        "inference_dropout": [0.2, 0.5],
        "policy_dropout": [0.0, 0.25, 0.5],
        "kl_weight": [1, 5],
        "n_topics": 50,
    }
    return load_config("clntm", grid=[b | search for b in load_config("clntm").grid], published=())
