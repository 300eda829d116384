"""A categorical policy that is rewarded for its words and for agreeing with its neighbourhood.

    rltm fit FILE --out DIR

Twelve short runs start from the neighbour graph, and one last policy learns their consensus. A
setting that is None is derived from the corpus. On 20 Newsgroups, expect an ARI near 0.58.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config


def get_config() -> ConfigDict:
    return load_config(
        "kmeans",
        clean=True,
        tokens="terms",
        min_word_length=None,
        stop_lists="curated",
        merge_inflections=True,
        phrases=True,
        vocab_size=6000,
        min_documents=2,
        encoder_precision=None,
        encoder_prompt=None,
        embed_all=False,
        policy=None,
        network="linear",
        inputs="both",
        trainable_prior=False,
        rewards=("words", "neighbours"),
        embedding_reward=False,
        length_exponent=0.5,
        word_contrast=0.7,
        kl_weight=0.5,
        actions=4,
        start="graph",
        final_model="consensus",
        batch_size=512,
        learning_rate=0.12,
        learning_rate_warmup=0.0,
        learning_rate_final=0.0,
        beta_rate_factor=0.5,
        weight_decay=0.0,
        checkpoint_seconds=30.0,  # most fits end sooner, and Ctrl-C saves in any case
    )
