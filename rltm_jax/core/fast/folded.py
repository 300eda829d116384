"""The decoder's likelihood with its LayerNorm folded into β, which spares passes over the words.

With `rows` for β with each row centred, and C = rows · rowsᵀ / V,

    LayerNorm(θβ) = θ / √(θᵀCθ + eps) · rows.

The gradient of Σ x log softmax of that takes three products and one exponential.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from rltm_jax.core.batch import Batch
from rltm_jax.core.decoder import NORM_EPS
from rltm_jax.core.fast.counts import (
    Counts,
    SparseCounts,
    add_transposed,
    project,
    project_transposed,
    suits_cpu,
    word_totals,
)
from rltm_jax.core.fast.products import exact_product, product

SAFE_EXPONENT = 75.0  # e^±75 is a normal float32, with room for a sum and a product
TILE, MAX_TILES = 64, 4  # a micro-batch's logits are summed in tiles that fit a CPU's cache


def quadratic_form(theta: Array, matrix: Array) -> Array:
    return jnp.maximum((exact_product(theta, matrix) * theta).sum(-1), 0)


class RankOneChange(NamedTuple):
    """Forms of θ with each topic's weight changed in turn.

    Column k of each result is the form at rescale_k · (θ + change_k e_k).
    """

    theta: Array
    change: Array
    rescale: Array | float

    def linear(self, scores: Array) -> Array:
        return self.rescale * ((self.theta * scores).sum(-1, keepdims=True) + self.change * scores)

    def quadratic(self, matrix: Array) -> Array:
        applied = exact_product(self.theta, matrix)
        whole = (self.theta * applied).sum(-1, keepdims=True)
        changed = whole + self.change * (2 * applied + self.change * jnp.diag(matrix))
        return self.rescale**2 * jnp.maximum(changed, 0)

    def diagonal(self, weights: Array) -> Array:
        """Σ weights · θ²."""
        whole = (jnp.square(self.theta) * weights).sum(-1, keepdims=True)
        changed = whole + self.change * (2 * self.theta + self.change) * weights
        return self.rescale**2 * jnp.maximum(changed, 0)


class Folded(NamedTuple):
    rows: Array  # [topics, words]
    columns: Array  # their transpose, stored so that products and gathers read it in order
    gram: Array  # [topics, topics]: C
    own_log_partition: Array  # [topics]: the log-normaliser of each topic alone


Bound = tuple[Folded, Array]  # with counts · columns, [documents, topics]


def fold(beta: Array) -> Folded:
    rows = beta - beta.mean(1, keepdims=True)
    half = exact_product(rows, stop_gradient(rows).T) / beta.shape[1]
    gram = half + (half - stop_gradient(half)).T  # by symmetry, one product gives the gradient
    logits = stop_gradient(rows * jax.lax.rsqrt(jnp.diag(gram) + NORM_EPS)[:, None])
    return Folded(rows, rows.T, gram, jax.nn.logsumexp(logits, axis=1))


def bind(precision: str, decoder: Folded, batch: Batch) -> Bound:
    if suits_cpu(batch.counts):  # `_likelihood` has these scores' part of the gradient
        return decoder, project(batch.counts, stop_gradient(decoder.columns))
    return decoder, project(batch.counts, decoder.rows.T, precision)


def log_likelihood(precision: str, bound: Bound, batch: Batch, theta: Array) -> Array:
    decoder, scores = bound
    scaled = theta * jax.lax.rsqrt(quadratic_form(theta, decoder.gram) + NORM_EPS)[:, None]
    if suits_cpu(batch.counts):
        return _likelihood(precision, scaled, decoder.columns, scores, batch.counts, decoder.rows)
    normaliser = log_partition(precision, scaled, decoder.rows)
    return (scaled * scores).sum(-1) - word_totals(batch.counts) * normaliser


def alone(bound: Bound, batch: Batch) -> Array:
    """[documents, topics]: the log-likelihood under each one-hot θ."""
    decoder, scores = bound
    normalisers = word_totals(batch.counts)[:, None] * decoder.own_log_partition
    return scores * jax.lax.rsqrt(jnp.diag(decoder.gram) + NORM_EPS) - normalisers


def counterfactuals(
    bound: Bound, batch: Batch, theta: Array, change: Array, rescale: Array | float
) -> Array:
    """[documents, topics]: the log-likelihood with each topic's weight changed in turn.

    Only the log-normaliser is approximate. It is the mean of the topics' own, each weighted by the
    variance that it gives the logits.
    """
    decoder, scores = bound
    changed = RankOneChange(theta, change, rescale)
    variances = jnp.diag(decoder.gram)
    excess = variances * (decoder.own_log_partition - math.log(decoder.rows.shape[1]))
    mean_excess = changed.diagonal(excess) / (changed.diagonal(variances) + NORM_EPS)
    total = changed.linear(scores) * jax.lax.rsqrt(changed.quadratic(decoder.gram) + NORM_EPS)
    return total - word_totals(batch.counts)[:, None] * mean_excess


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def log_partition(precision: str, scaled: Array, rows: Array) -> Array:
    """log Σ exp(scaled · rows), with the exponentials stored once, in the products' precision."""
    exponentials, shift = _exponentials(precision, scaled, rows, 1, precision)
    return jnp.log(exponentials.sum(1, dtype=jnp.float32)) + shift


def _partition_forward(precision: str, scaled: Array, rows: Array) -> tuple[Array, tuple]:
    exponentials, shift = _exponentials(precision, scaled, rows, 1, precision)
    sums = product(exponentials, _with_ones(rows), precision, "dw,kw->dk")
    return jnp.log(sums[:, -1]) + shift, (exponentials, scaled, sums)


def _partition_backward(precision: str, saved: tuple, cotangent: Array) -> tuple[Array, Array]:
    exponentials, scaled, sums = saved
    factor = (cotangent / sums[:, -1])[:, None]
    return factor * sums[:, :-1], product(factor * scaled, exponentials, precision, "dk,dw->kw")


log_partition.defvjp(_partition_forward, _partition_backward)


def _with_ones(rows: Array) -> Array:
    """A last row of ones makes a product with the exponentials give their sum as well."""
    return jnp.pad(rows, ((0, 1), (0, 0)), constant_values=1)


def _exponentials(
    precision: str, left: Array, right: Array, word_axis: int, stored: str = "float32"
) -> tuple[Array, ArrayLike]:
    """exp(left · right − shift), as the type `stored`, and each document's shift.

    Normalised logits average 0 and stay under √V, so the largest is in [0, √V]. While that range
    fits a float32's exponent a constant shift is safe, and saves a pass to find the maximum.
    """
    n_words = (left, right)[word_axis].shape[word_axis]
    shift = max(math.sqrt(n_words) - SAFE_EXPONENT, 0.0)
    logits = product(left, right, precision)
    if shift > SAFE_EXPONENT:
        largest = logits.max(word_axis, keepdims=True)
        return jnp.exp(logits - largest).astype(stored), largest.ravel()
    return jnp.exp(logits - shift if shift else logits).astype(stored), shift


# The rest is for a CPU. It sums in tiles, and takes the counts' gradient in the same product.


def _laid_out(x: Array) -> Array:
    """Stored as it is. XLA would otherwise transpose the large operand of a product instead."""
    return jax.lax.optimization_barrier(x)


def _tiled_log_partition(precision: str, scaled: Array, columns: Array) -> Array:
    def of_tile(tile: Array) -> Array:
        exponentials, shift = _exponentials(precision, columns, _laid_out(tile.T), 0)
        return jnp.log(exponentials.sum(0)) + shift

    if len(scaled) % TILE or len(scaled) > MAX_TILES * TILE:
        return of_tile(scaled)
    return jax.lax.map(of_tile, scaled.reshape(-1, TILE, scaled.shape[1])).ravel()


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _likelihood(
    precision: str, scaled: Array, columns: Array, scores: Array, counts: Counts, rows: Array
) -> Array:
    """`scores` is counts · columns and `rows` is columnsᵀ; `columns` gets the gradient of both."""
    normaliser = _tiled_log_partition(precision, scaled, columns)
    return (scaled * scores).sum(-1) - word_totals(counts) * normaliser


def _forward(
    precision: str, scaled: Array, columns: Array, scores: Array, counts: Counts, rows: Array
) -> tuple[Array, tuple]:
    exponentials, shift = _exponentials(precision, columns, _laid_out(scaled.T), 0, precision)
    sums = _laid_out(product(_with_ones(rows), exponentials, precision)).T
    partition = sums[:, -1]
    totals = word_totals(counts)
    value = (scaled * scores).sum(-1) - totals * (jnp.log(partition) + shift)
    slope = scores - totals[:, None] * (sums[:, :-1] / partition[:, None])
    return value, (exponentials, scaled, slope, partition, counts)


def _backward(precision: str, saved: tuple, cotangent: Array) -> tuple:
    exponentials, scaled, slope, partition, counts = saved
    totals = word_totals(counts)
    weighted = cotangent[:, None] * scaled
    expected = -totals[:, None] * (weighted / partition[:, None])
    if isinstance(counts, SparseCounts) and precision == "float32":
        # Observed less expected counts in one table: a number an entry, and not a row of topics.
        residuals = add_transposed(exponentials, counts, -partition / jnp.maximum(totals, 1))
        of_columns = product(residuals, expected, precision)
    else:
        observed = project_transposed(counts, weighted)
        of_columns = observed + product(exponentials, expected, precision)
    return cotangent[:, None] * slope, of_columns, None, None, None


_likelihood.defvjp(_forward, _backward)
