"""A step's randomness, drawn per document so that it does not depend on how a batch is cut."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from rltm_jax.core.interfaces import Dropout


class Noise(NamedTuple):
    actions: Any  # [documents, actions, …], for the distribution's `sample`
    salts: Array  # [documents, dropout layers], uint32; the policy dropout's is the last


def no_dropout(x: Array, layer: int) -> Array:
    return x


def make_dropout(salts: Array, rate: ArrayLike) -> Dropout:
    def dropout(x: Array, layer: int) -> Array:
        has_own = layer < salts.shape[1] - 1
        salt = salts[:, layer] if has_own else scramble(salts[:, -1] + np.uint32(layer + 1))
        return x * dropout_mask(salt, x.shape[1], rate)

    return dropout


def scramble(x: Array) -> Array:
    """MurmurHash3's finaliser: a bijection of uint32 in which each bit affects all others."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def dropout_mask(salts: Array, width: int, rate: ArrayLike) -> Array:
    """[documents, width] of 0 or 1 / (1 − rate).

    Hashing one Threefry word a document fuses into the activation that the mask multiplies.
    A Threefry word for every unit would take longer than the layer's matrix product.
    """
    counters = salts[:, None] + jnp.arange(width, dtype=jnp.uint32) * np.uint32(0x9E3779B9)
    draws = (scramble(counters) >> 8).astype(jnp.int32)
    threshold = jnp.asarray(rate * 2.0**24).astype(jnp.int32)
    return jnp.where(draws >= threshold, 1 / (1 - jnp.asarray(rate, jnp.float32)), 0.0)
