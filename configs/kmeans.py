"""The paper's Gaussian policy, with an embedding reward and a k-means start, in an ensemble.

    rltm fit FILE --config kmeans --out DIR

It favours topics of equal size. On 20 Newsgroups, expect an ARI near 0.50 and an NMI near 0.64.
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
