"""Matrix products whose precision is the same on every back end. Sums are always float32.

Left to itself, XLA multiplies float32 in bfloat16 on a TPU and in TF32 on a GPU.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from rltm_jax.core.sharding import varying_as

Finish = Callable[[Array], Array] | None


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
    """The result is rounded to bfloat16 if it is `stored` so, as such an operand's gradient is."""
    left = jnp.asarray(left)
    if not jnp.issubdtype(left.dtype, jnp.floating):
        left = left.astype(right.dtype)
    left, right = varying_as((left, right), left, right)
    return _product(precision, subscripts, jnp.dtype(stored), left, right)


def multiply(
    precision: str, subscripts: str, left: Array, right: Array, finish: Finish = None
) -> Array:
    """`product` without a gradient. `finish` is applied to each number before it is stored."""
    first, _, out = _axes(subscripts)

    def plain(left: Array, right: Array) -> Array:
        if precision == "bfloat16" and finish is _to_bfloat16:
            # An accelerator still sums in float32, and rounds only the result.
            return jnp.einsum(subscripts, _to_bfloat16(left), _to_bfloat16(right))
        found = _einsum(precision, subscripts, left, right)
        return finish(found) if finish else found

    if first[-1] not in out and not finish:
        return plain(left, right)
    for_cpu = functools.partial(_multiply_on_cpu, precision, subscripts, finish)
    return jax.lax.platform_dependent(left, right, cpu=for_cpu, default=plain)


def _to_bfloat16(x: Array) -> Array:
    return x.astype(jnp.bfloat16)


def _axes(subscripts: str) -> list[str]:
    return subscripts.replace("->", ",").split(",")


def _einsum(precision: str, subscripts: str, left: Array, right: Array) -> Array:
    if precision == "float32":
        return jnp.einsum(subscripts, left, right, precision="highest")
    left, right = _to_bfloat16(left), _to_bfloat16(right)
    return jnp.einsum(subscripts, left, right, preferred_element_type=jnp.float32)


def _multiply_on_cpu(
    precision: str, subscripts: str, finish: Finish, left: Array, right: Array
) -> Array:
    """A CPU's fast kernels need the sum to run along the rows of the left operand."""
    first, second, out = _axes(subscripts)
    fits = first[-1] not in out
    other_fits = second[-1] not in out
    if fits and other_fits:
        is_swapped = out[0] in second  # the result then needs no transposing
    else:
        is_swapped = other_fits or (not fits and right.size < left.size)
    if is_swapped:
        left, right = right, left
        first, second = second, first
    is_turned = first[-1] in out
    if is_turned:  # a spare row keeps XLA from undoing the transposition
        left = jnp.pad(left.T, ((0, 1), (0, 0)))
        first = first[::-1]
    natural = first[0] + second.replace(first[1], "")
    found = _einsum(precision, f"{first},{second}->{natural}", left, right)
    if finish:
        # An accelerator finishes a product as it writes it. XLA does so on a CPU only where the
        # result meets a sum, so it gets one: of zeros, from the smaller operand.
        if left.size < right.size:
            zeros = _zeros_from(left).sum(1, keepdims=True)
        else:
            zeros = _zeros_from(right).sum(second.index(first[1]))
        found = finish(found + zeros)
    if is_turned:  # as integers, or bfloat16 would be widened to be cut
        found = found.view(f"uint{8 * found.itemsize}")[:-1].view(found.dtype)
    return found if natural == out else found.T


def _zeros_from(x: Array) -> Array:
    x = x.astype(jnp.float32)
    return x - x


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1, 2))
def _product(
    precision: str, subscripts: str, stored: DTypeLike, left: Array, right: Array
) -> Array:
    """With its own gradient, since that of the casts would be rounded to bfloat16 too."""
    finish = _to_bfloat16 if stored == jnp.bfloat16 else None
    return multiply(precision, subscripts, left, right, finish)


def _forward(
    precision: str, subscripts: str, stored: DTypeLike, *operands: Array
) -> tuple[Array, tuple]:
    return _product(precision, subscripts, stored, *operands), operands


def _backward(
    precision: str, subscripts: str, _: DTypeLike, saved: tuple, cotangent: Array
) -> tuple:
    first, second, out = _axes(subscripts)
    left, right = saved
    of_left = _product(precision, f"{out},{second}->{first}", left.dtype, cotangent, right)
    of_right = _product(precision, f"{first},{out}->{second}", right.dtype, left, cotangent)
    return of_left.astype(left.dtype), of_right.astype(right.dtype)


_product.defvjp(_forward, _backward)
