"""Dense word counts in a byte each, which an accelerator multiplies without widening them first."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.core.fast.products import exact_product, product

MOST = 127  # XLA's products read signed bytes as they are, and unsigned ones only from a copy


class NarrowCounts(NamedTuple):
    """A document whose total is zero is empty, whatever its rows hold. That spares them a pass."""

    low: Array  # [documents, words] of int8: the counts, capped at MOST
    excess: Array  # [documents, large words]: what the cap cut off
    large: Array  # the few words that have a larger count anywhere in the corpus
    totals: Array  # [documents]

    def rows(self, rows: Array | slice, keep: Array) -> "NarrowCounts":
        totals = jnp.where(keep, self.totals[rows], 0)
        return NarrowCounts(self.low[rows], self.excess[rows], self.large, totals)

    def dense(self) -> Array:
        return self._masked(self.low + exact_product(self.excess, self._places()))

    def times(self, matrix: Array, precision: str) -> Array:
        """counts @ matrix. Only the matrix is rounded to the precision."""
        of_low = _bytes_times(precision, self.low, matrix.T)
        # Indexing would have a scatter for its gradient.
        large_rows = (self._places()[:, None] * matrix.T).sum(-1)
        return self._masked(of_low + (self.excess[..., None] * large_rows).sum(1))

    def _masked(self, by_document: Array) -> Array:
        return jnp.where(self.totals[:, None] > 0, by_document, 0)

    def _places(self) -> Array:
        return jax.nn.one_hot(self.large, self.low.shape[1])


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _bytes_times(precision: str, low: Array, rows: Array) -> Array:
    # Each barrier makes its product widen the bytes as it reads them, and not share a wide copy.
    low, rows = jax.lax.optimization_barrier((low, rows.astype(precision)))
    return product(low, rows, precision, "dw,kw->dk")


def _forward(precision: str, low: Array, rows: Array) -> tuple[Array, Array]:
    return _bytes_times(precision, low, rows), low


def _backward(precision: str, low: Array, cotangent: Array) -> tuple[None, Array]:
    low, cotangent = jax.lax.optimization_barrier((low, cotangent.astype(precision)))
    return None, product(cotangent, low, precision, "dk,dw->kw")


_bytes_times.defvjp(_forward, _backward)
