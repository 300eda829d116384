"""Figure 6 (Table 22): policy dropout from 0 to 0.9 on 20 Newsgroups, with 50 topics.

    rltm sweep --config policy_dropout --data-dir DIR --out runs/dropout

10 points of 30 seeds, in one compilation. The paper finds that dropout buys coherence with
diversity, and that quality is highest with none.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config
from rltm_jax.sweeps.datasets import on_corpus


def get_config() -> ConfigDict:
    return load_config(
        "paper",
        **on_corpus("20newsgroups"),
        seed=3432645033,
        epochs=2000,
        n_topics=50,
        inference_dropout=0.5,
        kl_weight=1,
        grid={"policy_dropout": [tenths / 10 for tenths in range(10)]},
    )
