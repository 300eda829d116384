"""NVLDA (Srivastava and Sutton 2017): ProdLDA with LDA's mixture in place of the product.

    rltm fit FILE --config nvlda --out DIR

It reads no embeddings. Expect less coherent topics than ProdLDA's.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config


def get_config() -> ConfigDict:
    return load_config("prodlda", decoder="mixture")
