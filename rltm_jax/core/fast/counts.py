"""Word counts of a batch, dense or sparse, and their product with a matrix."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from rltm_jax.core.fast.narrow_counts import NarrowCounts
from rltm_jax.core.fast.products import exact_product
from rltm_jax.core.sharding import varying_as

# By judgement: small enough that little is padding, and large enough to hide the loop's cost.
PIECE = 16  # words of one document that are read together
BLOCK = 128  # pieces in one turn of the loop


class SparseCounts(struct.PyTreeNode):
    """Some documents' non-zero counts. They are not copied: they point into the whole corpus."""

    words: Array  # [pieces, PIECE]
    values: Array  # [pieces, PIECE]; zeros fill a document's last piece, and all of piece 0
    starts: Array  # [documents], first piece
    lengths: Array  # [documents], in pieces
    totals: Array  # [documents], all words
    vocab_size: int = struct.field(pytree_node=False)
    max_length: int = struct.field(pytree_node=False)


Packed = SparseCounts | NarrowCounts  # for a CPU, and for an accelerator
Counts = Array | Packed


def suits_cpu(counts: Counts) -> bool:
    """Whether a step with these counts should take the forms that were tuned for a CPU."""
    if isinstance(counts, Packed):
        return isinstance(counts, SparseCounts)
    return jax.default_backend() == "cpu"


def take_rows(counts: Counts, rows: Array | slice, keep: Array) -> Counts:
    """The given rows, emptied where `keep` is false."""
    if isinstance(counts, NarrowCounts):
        return counts.rows(rows, keep)
    if not isinstance(counts, SparseCounts):
        return jnp.where(keep[:, None], counts[rows], 0)
    return counts.replace(
        starts=counts.starts[rows],
        lengths=jnp.where(keep, counts.lengths[rows], 0),
        totals=jnp.where(keep, counts.totals[rows], 0),
    )


def without_words(counts: Counts) -> Counts:
    """Documents without words. Sparse ones are known to be empty, and compile to no loop."""
    empty = take_rows(counts, slice(None), jnp.zeros(len(word_totals(counts)), bool))
    return empty.replace(max_length=0) if isinstance(empty, SparseCounts) else empty


def word_totals(counts: Counts) -> Array:
    if isinstance(counts, Packed):
        return counts.totals
    return counts.sum(-1, dtype=jnp.float32)


def dense_counts(counts: Counts) -> Array:
    """A batch's counts as an array. In `train`, a part gets them in a packed form.

    Args:
        counts: `batch.counts`.

    Returns:
        [documents, vocab_size] of float32.

    Examples:
        >>> dense_counts(batch.counts).shape
        (100, 80)
    """
    if isinstance(counts, NarrowCounts):
        return counts.dense()
    if not isinstance(counts, SparseCounts):
        return counts.astype(jnp.float32)
    offsets = jnp.arange(counts.max_length)
    words, values = _read(counts, jnp.arange(len(counts.starts))[:, None], offsets)
    rows = jnp.arange(len(words))[:, None, None]
    words = jnp.where(values > 0, words, counts.vocab_size)  # padding would queue up at word 0
    dense = jnp.zeros((len(words), counts.vocab_size), jnp.float32)
    return dense.at[rows, words].add(values, mode="drop")


def project(counts: Counts, matrix: Array, precision: str = "float32") -> Array:
    """counts @ matrix. For sparse counts the work follows the number of non-zero entries.

    The counts are never rounded, so only `NarrowCounts` can make use of a lower precision.
    """
    if isinstance(counts, SparseCounts):
        return _sparse_project(counts, matrix)
    if isinstance(counts, NarrowCounts):
        return counts.times(matrix, precision)
    return exact_product(dense_counts(counts), matrix)


def project_transposed(counts: Counts, matrix: Array) -> Array:
    """countsᵀ @ matrix."""
    if isinstance(counts, SparseCounts):
        return _project_backward(counts, matrix)[1]
    return exact_product(dense_counts(counts).T, matrix)


def add_transposed(table: Array, counts: SparseCounts, factors: Array) -> Array:
    """table + countsᵀ · factors, for a [words, documents] table and a factor a document."""

    def add_block(total: Array, documents: Array, words: Array, values: Array) -> Array:
        cells = total.at[words, documents[:, None]]
        scaled = values * _rows(factors, documents)[:, None]
        return cells.add(scaled, mode="promise_in_bounds", wrap_negative_indices=False)

    return _fold_blocks(counts, add_block, table)


def _rows(table: Array, rows: Array) -> Array:
    return jnp.asarray(table).at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _read(counts: SparseCounts, documents: Array, offsets: Array) -> tuple[Array, Array]:
    """The words and values of each document's piece at that offset: zeros, past its end."""
    inside = offsets < _rows(counts.lengths, documents)
    pieces = jnp.where(inside, _rows(counts.starts, documents) + offsets, 0)
    return _rows(counts.words, pieces), _rows(counts.values, pieces)


def _fold_blocks(counts: SparseCounts, add_block: Callable[..., Array], total: Array) -> Array:
    """Folds `add_block(total, documents, words, values)` over the entries, in equal blocks.

    The number of turns is traced, so batches of any total length share one compilation.
    """
    if not counts.max_length:
        return total
    ends = jnp.cumsum(counts.lengths)

    def turn(block: Array, total: Array) -> Array:
        pieces = block * BLOCK + jnp.arange(BLOCK)
        documents = jnp.searchsorted(ends[:-1], pieces, side="right", method="scan")
        offsets = pieces - _rows(ends - counts.lengths, documents)
        return add_block(total, documents, *_read(counts, documents, offsets))

    return jax.lax.fori_loop(0, (ends[-1] + BLOCK - 1) // BLOCK, turn, varying_as(total, counts))


@jax.custom_vjp
def _sparse_project(counts: SparseCounts, matrix: Array) -> Array:
    def add_block(total: Array, documents: Array, words: Array, values: Array) -> Array:
        # Unrolled, the gathers fuse into one loop; a sum over an axis would store them first.
        rows = sum(_rows(matrix, words[:, i]) * values[:, i, None] for i in range(PIECE))
        return total.at[documents].add(rows, mode="promise_in_bounds")

    total = jnp.zeros((len(counts.starts), matrix.shape[1]), matrix.dtype)
    return _fold_blocks(counts, add_block, total)


def _project_forward(counts: SparseCounts, matrix: Array) -> tuple[Array, SparseCounts]:
    return _sparse_project(counts, matrix), counts


def _project_backward(counts: SparseCounts, cotangent: Array) -> tuple[None, Array]:
    def add_block(total: Array, documents: Array, words: Array, values: Array) -> Array:
        rows = _rows(cotangent, documents)[:, None] * values[..., None]
        return total.at[words].add(rows, mode="promise_in_bounds", wrap_negative_indices=False)

    total = jnp.zeros((counts.vocab_size, cotangent.shape[1]), cotangent.dtype)
    return None, _fold_blocks(counts, add_block, total)


_sparse_project.defvjp(_project_forward, _project_backward)
