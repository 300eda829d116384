"""Matrix products whose precision is the same on every back end. Sums are always float32.

Left to itself, XLA multiplies float32 in bfloat16 on a TPU and in TF32 on a GPU.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from rltm_jax.core.sharding import varying_as


def exact_product(left: Array, right: Array) -> Array:
    """For counts, and for sums whose terms cancel."""
    return jnp.matmul(left, right, precision="highest")


def product(
    left: Array,
    right: Array,
    precision: str,
    subscripts: str = "ij,jk->ik",
    stored: DTypeLike = "float32",
) -> Array:
    """Under bfloat16 the operands are rounded, and the result too if it is `stored` so."""
    if precision == "float32":
        return jnp.einsum(subscripts, left, right, precision="highest")
    left, right = varying_as((left, right), left, right)
    return _rounded_product(subscripts, jnp.dtype(stored), left, right)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _rounded_product(subscripts: str, stored: DTypeLike, left: Array, right: Array) -> Array:
    """With its own gradient, since that of the casts would be rounded to bfloat16 too."""
    return jax.lax.platform_dependent(
        left.astype(jnp.bfloat16),
        right.astype(jnp.bfloat16),
        cpu=lambda left, right: _multiply_on_cpu(subscripts, left, right).astype(stored),
        default=functools.partial(jnp.einsum, subscripts, preferred_element_type=stored),
    )


def _forward(subscripts: str, stored: DTypeLike, *operands: Array) -> tuple[Array, tuple]:
    return _rounded_product(subscripts, stored, *operands), operands


def _backward(subscripts: str, _: DTypeLike, operands: tuple, cotangent: Array) -> tuple:
    first, second, out = _axes(subscripts)
    left, right = operands
    of_left = _rounded_product(f"{out},{second}->{first}", left.dtype, cotangent, right)
    of_right = _rounded_product(f"{first},{out}->{second}", right.dtype, left, cotangent)
    return of_left, of_right


_rounded_product.defvjp(_forward, _backward)


def _axes(subscripts: str) -> list[str]:
    return subscripts.replace("->", ",").split(",")


def _multiply_on_cpu(subscripts: str, left: Array, right: Array) -> Array:
    """A CPU's bfloat16 kernels need the sum to run along the rows of the left operand."""
    first, second, out = _axes(subscripts)
    if first[-1] in out and (second[-1] not in out or right.size < left.size):
        left, right = right, left
        first, second = second, first
    n_rows = len(left)
    if first[-1] in out:  # a spare row keeps XLA from undoing the transposition
        n_rows = left.shape[1]
        left = jnp.pad(left.T, ((0, 1), (0, 0)))
        first = first[::-1]
    natural = first[0] + second.replace(first[1], "")
    found = jnp.einsum(
        f"{first},{second}->{natural}", left, right, preferred_element_type="float32"
    )
    return found[:n_rows] if natural == out else found[:n_rows].T
