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
    kind = jnp.result_type(left, right)
    return _product(precision, subscripts, jnp.asarray(left, kind), right.astype(kind))


def multiplied(precision: str, subscripts: str, left: Array, right: Array) -> Array:
    """`product`, where no gradient is needed."""
    first, _, out = subscripts.replace("->", ",").split(",")
    plain = functools.partial(_einsum, precision, subscripts)
    if first[-1] not in out:
        return plain(left, right)
    for_cpu = functools.partial(_along_rows, precision, subscripts)
    return jax.lax.platform_dependent(left, right, cpu=for_cpu, default=plain)


def _einsum(precision: str, subscripts: str, left: Array, right: Array) -> Array:
    if precision == "float32":
        return jnp.einsum(subscripts, left, right, precision="highest")
    operands = (x.astype(jnp.bfloat16) for x in (left, right))
    return jnp.einsum(subscripts, *operands, preferred_element_type=jnp.float32)


def _along_rows(precision: str, subscripts: str, left: Array, right: Array) -> Array:
    """A CPU's fast kernels need the sum to run along the rows of the left operand."""
    first, second, out = subscripts.replace("->", ",").split(",")
    if second[-1] not in out or right.size < left.size:
        left, right, first, second = right, left, second, first
    if is_turned := first[-1] in out:  # a spare row keeps XLA from undoing the transposition
        left, first = jnp.pad(left.T, ((0, 1), (0, 0))), first[::-1]
    natural = first[0] + second.replace(first[1], "")
    found = _einsum(precision, f"{first},{second}->{natural}", left, right)
    found = found[:-1] if is_turned else found
    return found if natural == out else found.T


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _product(precision: str, subscripts: str, left: Array, right: Array) -> Array:
    """With its own gradient, since that of the casts would be rounded to bfloat16 too."""
    return multiplied(precision, subscripts, left, right)


def _forward(precision: str, subscripts: str, left: Array, right: Array) -> tuple[Array, tuple]:
    return _product(precision, subscripts, left, right), (left, right)


def _backward(precision: str, subscripts: str, saved: tuple, cotangent: Array) -> tuple:
    left, right, out = subscripts.replace("->", ",").split(",")
    return (
        _product(precision, f"{out},{right}->{left}", cotangent, saved[1]),
        _product(precision, f"{left},{out}->{right}", saved[0], cotangent),
    )


_product.defvjp(_forward, _backward)
