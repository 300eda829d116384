"""Dense word counts in a byte each, and their exact products at the speed of bfloat16."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.model.products import exact_product, multiplied

MOST = 255  # bfloat16 holds every whole number up to here


class NarrowCounts(NamedTuple):
    low: Array  # [documents, words] of uint8: the counts, capped at MOST
    excess: Array  # [documents, large words]: what the cap cut off
    large: Array  # the few words that have a larger count anywhere in the corpus
    totals: Array  # [documents]

    def rows(self, rows: Array | slice, keep: Array) -> "NarrowCounts":
        low, excess = (jnp.where(keep[:, None], x[rows], 0) for x in (self.low, self.excess))
        return NarrowCounts(low, excess, self.large, jnp.where(keep, self.totals[rows], 0))

    def dense(self) -> Array:
        return self.low + exact_product(self.excess, self._places())

    def times(self, matrix: Array) -> Array:
        """counts @ matrix."""
        return _low_times(self.low, matrix) + exact_product(self.excess, matrix[self.large])

    def transposed_times(self, matrix: Array) -> Array:
        """countsᵀ @ matrix."""
        of_large = exact_product(self._places().T, exact_product(self.excess.T, matrix))
        return _in_thirds("dw,dk->wk", self.low, matrix) + of_large

    def _places(self) -> Array:
        return jax.nn.one_hot(self.large, self.low.shape[1])


def _in_thirds(subscripts: str, low: Array, matrix: Array) -> Array:
    """A float32 is the sum of three bfloat16s. Side by side, they take one pass over the counts."""
    thirds = []
    for _ in range(3):
        thirds.append(jax.lax.reduce_precision(matrix, exponent_bits=8, mantissa_bits=7))
        matrix = matrix - thirds[-1]
    together = multiplied("bfloat16", subscripts, low, jnp.hstack(thirds))
    first, second, third = jnp.split(together, 3, axis=1)
    return first + (second + third)


@jax.custom_vjp
def _low_times(low: Array, matrix: Array) -> Array:
    return _in_thirds("dw,wk->dk", low, matrix)


_low_times.defvjp(
    lambda low, matrix: (_low_times(low, matrix), low),
    lambda low, cotangent: (None, _in_thirds("dw,dk->wk", low, cotangent)),
)
