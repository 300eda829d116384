"""The MLP for a CPU. Its activations are [units, documents], so that no product transposes one."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.core.batch import Batch
from rltm_jax.core.fast.counts import project
from rltm_jax.core.fast.products import product
from rltm_jax.core.interfaces import Dropout, Params


def gelu(x: Array) -> Array:
    """The exact one. `jax.nn.gelu` goes through erfc, which takes several times as long."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


ACTIVATIONS = {"gelu": gelu, "softplus": jax.nn.softplus}


def transposed_mlp(
    params: Params, batch: Batch, dropout: Dropout, activation: str, precision: str
) -> Array:
    """`policy.mlp`, with the activations stored in the products' precision."""
    layers = params["layers"]
    terms = []
    if "embeddings" in params:
        stored = precision if layers else "float32"
        weights = params["embeddings"]
        terms.append(product(weights, batch.embeddings, precision, "he,de->hd", stored))
    if "words" in params:
        terms.append(project(batch.counts, params["words"]).T)
    x = sum(terms[1:], terms[0])
    bias = params["bias"]
    units = _narrow_units if precision == "bfloat16" else _units
    for number, layer in enumerate(layers):
        mask = dropout(jnp.ones(x.shape[::-1], jnp.float32), number).T
        x = units(activation, x, bias, mask)
        bias = layer["bias"]
        if layer is layers[-1]:
            return product(x, layer["kernel"], precision, "id,ij->dj") + bias
        x = product(layer["kernel"], x, precision, "ij,id->jd", precision)
    return x.T + bias


def _units(activation: str, x: Array, bias: Array, mask: Array) -> Array:
    return ACTIVATIONS[activation](x + bias[:, None]) * mask


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _narrow_units(activation: str, x: Array, bias: Array, mask: Array) -> Array:
    """In bfloat16. Its gradient takes one pass, and needs nothing stored but x."""
    return _units(activation, x, bias, mask).astype(jnp.bfloat16)


def _widen(x: Array) -> Array:
    """bfloat16 to float32 by its bits. XLA would cancel a cast against the one that narrowed x."""
    bits = jax.lax.bitcast_convert_type(x, jnp.uint16).astype(jnp.uint32)
    return jax.lax.bitcast_convert_type(bits << 16, jnp.float32)


def _narrow_forward(activation: str, *operands: Array) -> tuple[Array, tuple]:
    return _narrow_units(activation, *operands), operands


def _narrow_backward(activation: str, saved: tuple, cotangent: Array) -> tuple:
    x, bias, mask = saved
    # The barriers keep XLA from storing the forward pass, and a float32 copy of the result.
    x = jax.lax.optimization_barrier(x)
    _, backward = jax.vjp(ACTIVATIONS[activation], x + bias[:, None])
    (found,) = backward(_widen(cotangent) * mask)
    found = jax.lax.optimization_barrier(found.astype(x.dtype))
    return found, found.sum(1, dtype=jnp.float32), None


_narrow_units.defvjp(_narrow_forward, _narrow_backward)
