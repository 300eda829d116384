"""Figure 5 (Tables 15 to 17 and 19): topics × λ on the four corpora of Doan and Hoang (2021).

    rltm sweep --config bntm --data-dir DIR --out runs/bntm

96 points of 10 seeds. The paper finds that a low λ suits many topics, except on W2E's titles.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config
from rltm_jax.sweeps.datasets import on_corpus

# The meta-seed, and the number of labels.
CORPORA = {
    "snippets": (193270011, 8),
    "20newsgroups_bntm": (1216545997, 20),
    "w2e_title": (4014169843, 30),
    "w2e_content": (1359128464, 30),
}


def get_config() -> ConfigDict:
    grid = [
        on_corpus(
            name,
            seed=meta_seed,
            n_topics=[n_labels * halves // 2 for halves in range(1, 7)],
            kl_weight=[1, 3, 5, 10],
        )
        for name, (meta_seed, n_labels) in CORPORA.items()
    ]
    return load_config("paper", seeds=10, grid=grid)
