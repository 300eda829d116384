"""ProdLDA (Srivastava and Sutton 2017): the paper's model with each of its changes undone.

    rltm fit FILE --config prodlda --out DIR

It reads no embeddings. Expect less coherent topics than the RL model's.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config


def get_config() -> ConfigDict:
    return load_config(
        "paper",
        inputs="bow",
        hidden_sizes=(100, 100),
        activation="softplus",
        normalization="batch",
        initializer="xavier",
        rl_policy=False,
        theta_softmax=True,
        policy_dropout=0.2,
        trainable_prior=False,
        kl_weight=1.0,
        estimator="pathwise",
        epochs=100,
        batch_size=200,
        learning_rate=2e-3,
        adam_b1=0.99,
        weight_decay=0.0,
        clip_norm=1e6,
        seeds=1,
        paper_protocol=False,
    )
