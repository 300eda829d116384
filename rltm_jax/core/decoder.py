"""From topic weights to words: ProdLDA's product of experts, with a LayerNorm (Section 4.1).

θ is [documents, topics], β is [topics, words], and the counts x are [documents, words].
"""

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.core.fast.products import product

NORM_EPS = 1e-5


def layer_norm(x: Array, where: Array | None = None) -> Array:
    """Standardises the last axis, with no scale or bias."""
    centred = x - jnp.mean(x, -1, keepdims=True, where=where)
    variance = jnp.mean(jnp.square(centred), -1, keepdims=True, where=where)
    return centred * jax.lax.rsqrt(variance + NORM_EPS)


def batch_norm(x: Array, mask: Array) -> Array:
    """ProdLDA's: it standardises each column over the rows in `mask`, and keeps no statistics."""
    shares = (mask / jnp.maximum(mask.sum(), 1))[:, None]
    centred = x - (shares * x).sum(0)
    variance = (shares * jnp.square(centred)).sum(0)
    return mask[:, None] * centred * jax.lax.rsqrt(variance + NORM_EPS)


def product_of_experts(theta: Array, beta: Array, precision: str = "float32") -> Array:
    """log p = log softmax(LayerNorm(θβ)). Training takes the same numbers from `fast.folded`."""
    return jax.nn.log_softmax(layer_norm(product(theta, beta, precision)))


def log_likelihood(counts: Array, log_probs: Array) -> Array:
    """Σ x log p for each document: the log-likelihood of Equations 1 and 7."""
    return (counts * log_probs).sum(-1)


def with_background(beta: Array, contrast: float) -> Array:
    """The decoder's weights, of which β leaves out `contrast` times their mean over the topics.

    The decoder can express the same either way, but β's largest entries are then the words that
    mark a topic, and not those that all topics use. The paper's contrast is 0.
    """
    return beta + contrast / (1 - contrast) * beta.mean(0) if contrast else beta
