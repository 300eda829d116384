"""Normalisation, activation and initialisation, as the paper and ProdLDA have them."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

NORM_EPS = 1e-5  # the paper's


def layer_norm(x: Array, where: Array | None = None) -> Array:
    centred = x - jnp.mean(x, -1, keepdims=True, where=where)
    variance = jnp.square(centred).mean(-1, keepdims=True, where=where)
    return centred * jax.lax.rsqrt(variance + NORM_EPS)


def real_words(beta: Array, is_padded: bool) -> Array | None:
    """[words], false for the padding of a `PaddedSpec`."""
    return (beta != 0).any(0) if is_padded else None


def batch_norm(x: Array, mask: Array) -> Array:
    """Standardises each column over the rows in `mask`. It keeps no running statistics."""
    shares = (mask / jnp.maximum(mask.sum(), 1))[:, None]
    centred = x - (shares * x).sum(0)
    variance = (shares * jnp.square(centred)).sum(0)
    return mask[:, None] * centred * jax.lax.rsqrt(variance + NORM_EPS)


def activate(x: Array, activation: str) -> Array:
    if activation == "softplus":
        return jax.nn.softplus(x)
    # The exact GELU. jax.nn.gelu goes through erfc, which takes several times as long on a CPU.
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


def weight_initializer(name: str) -> nn.initializers.Initializer:
    if name == "xavier":
        return nn.initializers.xavier_uniform()
    return nn.initializers.normal(0.02)
