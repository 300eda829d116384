"""Tables 2 and 10 (13 and 18): five corpora × five topic counts, after Bianchi et al. (2020).

    rltm sweep --config ptht --data-dir DIR --out runs/ptht [--word-vectors GoogleNews.bin.gz]

25 points of 30 seeds. Table 2 is the second table written. docs/reproduction.md has figures.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config
from rltm_jax.sweeps.datasets import on_corpus

TOPICS = [25, 50, 75, 100, 150]
META_SEEDS = {
    "wiki20k": 359491602,
    "stackoverflow": 1459046441,
    "googlenews": 925040003,
    "tweets": 1321150024,
    "20newsgroups": 3277797161,
}
TABLE_10 = {
    "wiki20k": (0.33, 0.30, 0.25, 0.22, 0.19),
    "stackoverflow": (0.17, 0.14, 0.12, 0.11, 0.10),
    "googlenews": (0.38, 0.41, 0.38, 0.34, 0.30),
    "tweets": (0.36, 0.39, 0.38, 0.35, 0.31),
    "20newsgroups": (0.35, 0.30, 0.27, 0.25, 0.22),
}
TABLE_2 = {
    "wiki20k": (0.2509, 0.2368, 0.9799),
    "stackoverflow": (0.1249, 0.1617, 0.9860),
    "googlenews": (0.3563, 0.1485, 0.9934),
    "tweets": (0.3559, 0.1417, 0.9962),
    "20newsgroups": (0.2696, 0.1798, 0.9932),
}


def get_config() -> ConfigDict:
    published = [
        {"where": {"corpus": name, "n_topics": n_topics}, "figures": {"npmi": npmi}}
        for name, row in TABLE_10.items()
        for n_topics, npmi in zip(TOPICS, row, strict=True)
    ]
    published += [
        {
            "where": {"corpus": name, "n_topics": TOPICS},
            "figures": dict(zip(("npmi", "vector_coherence", "inverse_rbo"), row, strict=True)),
        }
        for name, row in TABLE_2.items()
    ]
    grid = [on_corpus(name, seed=seed, n_topics=TOPICS) for name, seed in META_SEEDS.items()]
    return load_config("paper", kl_weight=1, grid=grid, published=published)
