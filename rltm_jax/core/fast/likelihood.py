"""Σ x log softmax(scaled · rows), with a gradient of three products and one exponential."""

import functools
import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rltm_jax.core.fast.counts import (
    Counts,
    SparseCounts,
    add_transposed,
    project_transposed,
    word_totals,
)
from rltm_jax.core.fast.products import multiply, product

SAFE_EXPONENT = 75.0  # e^±75 is a normal float32, with room for a sum and a product
TILE, MAX_TILES = 64, 4  # a micro-batch's logits are summed in tiles that fit a CPU's cache


def _exponentials(
    precision: str, scaled: Array, columns: Array, stored: str = "float32"
) -> tuple[Array, ArrayLike]:
    """[words, documents] of exp(logits − shift), as the type `stored`, and the shift.

    Normalised logits average 0 and stay under √V, so the largest is in [0, √V]. While that range
    fits a float32's exponent a constant shift is safe, and saves a pass to find the maximum.
    """
    by_topic = jax.lax.optimization_barrier(scaled.T)  # laid out, it multiplies faster
    shift = max(math.sqrt(len(columns)) - SAFE_EXPONENT, 0.0)
    if shift <= SAFE_EXPONENT:

        def finish(logits: Array) -> Array:
            return jnp.exp(logits - shift if shift else logits).astype(stored)

        if stored == "bfloat16":
            return multiply(precision, "wk,kd->wd", columns, by_topic, finish), shift
        return finish(product(columns, by_topic, precision)), shift
    logits = product(columns, by_topic, precision)
    largest = logits.max(0)
    return jnp.exp(logits - largest), largest


def log_partition(precision: str, scaled: Array, columns: Array) -> Array:
    def of_tile(tile: Array) -> Array:
        exponentials, shift = _exponentials(precision, tile, columns)
        return jnp.log(exponentials.sum(0)) + shift

    if len(scaled) % TILE or len(scaled) > MAX_TILES * TILE:
        return of_tile(scaled)
    return jax.lax.map(of_tile, scaled.reshape(-1, TILE, scaled.shape[1])).ravel()


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def folded_likelihood(
    precision: str, scaled: Array, columns: Array, scores: Array, counts: Counts, rows: Array
) -> Array:
    """`scores` is counts · columns and `rows` is columnsᵀ; `columns` gets the gradient of both."""
    normaliser = log_partition(precision, scaled, columns)
    return (scaled * scores).sum(-1) - word_totals(counts) * normaliser


def _forward(
    precision: str, scaled: Array, columns: Array, scores: Array, counts: Counts, rows: Array
) -> tuple[Array, tuple]:
    exponentials, shift = _exponentials(precision, scaled, columns, precision)
    # A row of ones makes the same product give the sum as well.
    sums = product(jnp.pad(rows, ((0, 1), (0, 0)), constant_values=1), exponentials, precision)
    sums = jax.lax.optimization_barrier(sums).T  # or XLA transposes the large operand instead
    partition, totals = sums[:, -1], word_totals(counts)
    value = (scaled * scores).sum(-1) - totals * (jnp.log(partition) + shift)
    slope = scores - totals[:, None] * (sums[:, :-1] / partition[:, None])
    return value, (exponentials, scaled, slope, partition, counts)


def _backward(precision: str, saved: tuple, cotangent: Array) -> tuple:
    exponentials, scaled, slope, partition, counts = saved
    totals, weighted = word_totals(counts), cotangent[:, None] * scaled
    expected = -totals[:, None] * (weighted / partition[:, None])
    if isinstance(counts, SparseCounts) and precision == "float32":
        # Observed less expected counts in one table: a number an entry, and not a row of topics.
        residuals = add_transposed(exponentials, counts, -partition / jnp.maximum(totals, 1))
        of_columns = product(residuals, expected, precision)
    else:
        observed = project_transposed(counts, weighted)
        of_columns = observed + product(exponentials, expected, precision)
    return cotangent[:, None] * slope, of_columns, None, None, None


folded_likelihood.defvjp(_forward, _backward)
