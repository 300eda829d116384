"""Normalisation, activation and initialisation, as the paper and ProdLDA have them."""

import functools

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

NORM_EPS = 1e-5  # the paper's


def _standardise(x: Array, where: Array | None) -> tuple[Array, Array]:
    centred = x - jnp.mean(x, -1, keepdims=True, where=where)
    scale = jax.lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True, where=where) + NORM_EPS)
    return centred * scale, scale


@jax.custom_jvp
def layer_norm(x: Array, where: Array | None = None) -> Array:
    return _standardise(x, where)[0]


@layer_norm.defjvp
def _layer_norm_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """In closed form, it takes fewer passes than the automatic one."""
    (y, scale), change = _standardise(*primals), tangents[0]
    mean = functools.partial(jnp.mean, axis=-1, keepdims=True, where=primals[1])
    return y, scale * (change - mean(change) - y * mean(y * change))


def real_words(beta: Array, is_padded: bool) -> Array | None:
    """[words], false for the padding of a `PaddedSpec`."""
    return jnp.abs(beta).sum(0) > 0 if is_padded else None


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


def hidden_units(x: Array, bias: Array, mask: Array, activation: str, precision: str) -> Array:
    """mask · activation(x + bias), for [units, documents], in the products' precision."""
    if precision == "bfloat16":
        return _narrow_units(activation, x, bias, mask)
    return activate(x + bias[:, None], activation) * mask


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _narrow_units(activation: str, x: Array, bias: Array, mask: Array) -> Array:
    """Its gradient takes one pass, and needs nothing stored but x."""
    return hidden_units(x, bias, mask, activation, "float32").astype(jnp.bfloat16)


def _widen(x: Array) -> Array:
    """bfloat16 to float32 by its bits. XLA would cancel a cast against the one that narrowed x."""
    bits = jax.lax.bitcast_convert_type(x, jnp.uint16).astype(jnp.uint32)
    return jax.lax.bitcast_convert_type(bits << 16, jnp.float32)


def _narrow_backward(activation: str, saved: tuple, cotangent: Array) -> tuple:
    # The barriers keep XLA from storing the forward pass, and a float32 copy of the result.
    x, bias, mask = jax.lax.optimization_barrier(saved[0]), *saved[1:]
    _, backward = jax.vjp(lambda x: activate(x, activation), x + bias[:, None])
    (found,) = backward(_widen(cotangent) * mask)
    found = jax.lax.optimization_barrier(found.astype(x.dtype))
    return found, found.sum(1, dtype=jnp.float32), None


_narrow_units.defvjp(lambda name, *given: (_narrow_units(name, *given), given), _narrow_backward)


def weight_initializer(name: str) -> nn.initializers.Initializer:
    if name == "xavier":
        return nn.initializers.xavier_uniform()
    return nn.initializers.normal(0.02)
