"""Table 1 (Table 20): 300 topics in the New York Times, with stop words kept.

    rltm sweep --config nytimes --data-dir DIR --out runs/nytimes

One run of 20 epochs. The paper has NPMI 0.24, and diversity 0.32 over the top 25 words.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config
from rltm_jax.sweeps.datasets import on_corpus


def get_config() -> ConfigDict:
    figures = {"npmi": 0.24, "diversity": 0.32, "quality": 0.0778}
    return load_config(
        "paper",
        **on_corpus("nytimes"),
        seed=2337766308,
        seeds=1,
        epochs=20,
        n_topics=300,
        hidden_sizes=(512, 512),
        inference_dropout=0.5,
        kl_weight=1,
        batch_size=32_768,
        diversity_words=25,
        published=[{"where": {}, "figures": figures}],
    )
