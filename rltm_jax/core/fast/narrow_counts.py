"""Dense word counts in a byte each, and their exact products at the speed of bfloat16."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.core.fast.products import exact_product, multiply

MOST = 255  # bfloat16 holds every whole number up to here


class NarrowCounts(NamedTuple):
    """A document whose total is zero is empty, whatever its rows hold. That spares them a pass."""

    low: Array  # [documents, words] of uint8: the counts, capped at MOST
    excess: Array  # [documents, large words]: what the cap cut off
    large: Array  # the few words that have a larger count anywhere in the corpus
    totals: Array  # [documents]

    def rows(self, rows: Array | slice, keep: Array) -> "NarrowCounts":
        totals = jnp.where(keep, self.totals[rows], 0)
        return NarrowCounts(self.low[rows], self.excess[rows], self.large, totals)

    def dense(self) -> Array:
        return self._masked(self.low + exact_product(self.excess, self._places()))

    def times(self, matrix: Array) -> Array:
        """counts @ matrix."""
        of_large = exact_product(self.excess, matrix[self.large])
        return self._masked(_low_times(self.low, matrix) + of_large)

    def transposed_times(self, matrix: Array) -> Array:
        """countsᵀ @ matrix."""
        matrix = self._masked(matrix)
        of_large = exact_product(self._places().T, exact_product(self.excess.T, matrix))
        return _transposed_low_times(self.low, matrix) + of_large

    def _masked(self, by_document: Array) -> Array:
        return jnp.where(self.totals[:, None] > 0, by_document, 0)

    def _places(self) -> Array:
        return jax.nn.one_hot(self.large, self.low.shape[1])


def _split_in_thirds(low: Array, matrix: Array, axis: int) -> tuple[Array, Array]:
    """A float32 is the sum of three bfloat16s. Side by side, they take one pass over the counts.

    The barrier makes each product widen the bytes as it reads them, and not store a wide copy.
    """
    thirds = []
    for _ in range(3):
        thirds.append(jax.lax.reduce_precision(matrix, exponent_bits=8, mantissa_bits=7))
        matrix = matrix - thirds[-1]
    return jax.lax.optimization_barrier((low, jnp.concatenate(thirds, axis, jnp.bfloat16)))


@jax.custom_vjp
def _low_times(low: Array, matrix: Array) -> Array:
    low, thirds = _split_in_thirds(low, matrix, 1)
    return multiply("bfloat16", "dw,wk->dk", low, thirds).reshape(len(low), 3, -1).sum(1)


def _transposed_low_times(low: Array, matrix: Array) -> Array:
    low, thirds = _split_in_thirds(low, matrix.T, 0)
    return multiply("bfloat16", "kd,dw->kw", thirds, low).reshape(3, -1, low.shape[1]).sum(0).T


_low_times.defvjp(
    lambda low, matrix: (_low_times(low, matrix), low),
    lambda low, cotangent: (None, _transposed_low_times(low, cotangent)),
)
