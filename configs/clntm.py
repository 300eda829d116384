"""Table 4 (Tables 14 and 21): the final runs for the comparison with Nguyen and Luu (2021).

    rltm sweep --config clntm --data-dir DIR --out runs/clntm

6 points of 30 seeds and 2,000 epochs. The paper's NPMI is from 0.14 to 0.45, and lower at 200
topics than at 50.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config
from rltm_jax.sweeps.datasets import on_corpus

# The meta-seed, layer width, policy dropout and λ.
TABLE_3 = {
    "20newsgroups": (1553571489, 128, 0.5, 1),
    "imdb": (3747305026, 512, 0.25, 1),
    "wikitext103": (2672751736, 512, 0.25, 5),
}
TABLE_4 = {"20newsgroups": (0.449, 0.308), "imdb": (0.199, 0.139), "wikitext103": (0.432, 0.268)}


def get_config() -> ConfigDict:
    grid = [
        on_corpus(
            name,
            seed=meta_seed,
            n_topics=[50, 200],
            hidden_sizes=(width, width),
            policy_dropout=policy_dropout,
            kl_weight=kl_weight,
        )
        for name, (meta_seed, width, policy_dropout, kl_weight) in TABLE_3.items()
    ]
    published = [
        {"where": {"corpus": name, "n_topics": n_topics}, "figures": {"npmi": npmi}}
        for name, row in TABLE_4.items()
        for n_topics, npmi in zip((50, 200), row, strict=True)
    ]
    return load_config("paper", epochs=2000, inference_dropout=0.5, grid=grid, published=published)
