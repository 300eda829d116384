"""Matrix products whose precision is the same on every back end. Sums are always float32.

Left to itself, XLA multiplies float32 in bfloat16 on a TPU and in TF32 on a GPU.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array


def exact_product(left: Array, right: Array) -> Array:
    """For counts, and for sums whose terms cancel."""
    return jnp.matmul(left, right, precision="highest")


def product(left: Any, right: Array, precision: str, subscripts: str = "ij,jk->ik") -> Array:
    if precision == "bfloat16":
        return _rounded_product(subscripts, left, right)
    return jnp.einsum(subscripts, left, right, precision="highest")


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _rounded_product(subscripts: str, left: Array, right: Array) -> Array:
    """Its own gradient, since that of the casts would be rounded to bfloat16 too."""
    operands = (x.astype(jnp.bfloat16) for x in (left, right))
    return jnp.einsum(subscripts, *operands, preferred_element_type=jnp.float32)


def _forward(subscripts: str, left: Array, right: Array) -> tuple[Array, tuple]:
    return _rounded_product(subscripts, left, right), (left, right)


def _backward(subscripts: str, saved: tuple, cotangent: Array) -> tuple[Array, Array]:
    left, right, out = subscripts.replace("->", ",").split(",")
    return (
        _rounded_product(f"{out},{right}->{left}", cotangent, saved[1]),
        _rounded_product(f"{left},{out}->{right}", saved[0], cotangent),
    )


_rounded_product.defvjp(_forward, _backward)
