"""The fast recipe: the RL model with REINFORCE, an embedding reward and a k-means start.

    rltm fit FILE --out DIR

A setting that is None is derived from the corpus. Expect 150 to 2,000 steps a seed.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config


def get_config() -> ConfigDict:
    return load_config(
        "paper",
        strip_accents=False,
        vocab_size=None,
        min_documents=None,
        max_document_share=0.5,
        limit_copies=True,
        binary_counts=True,
        center_embeddings=True,
        hidden_sizes=(64,),
        start="kmeans",
        skip_path=True,
        learn_mean=False,
        kl_weight=None,
        embedding_reward=True,
        embedding_weight=None,
        epochs=None,
        batch_size=None,
        learning_rate=2e-3,
        beta_rate_factor=3.0,
        learning_rate_warmup=0.05,
        learning_rate_final=0.05,
        seed=0,
        seeds=12,
        final_model="ensemble",
        corpus=None,
    )
