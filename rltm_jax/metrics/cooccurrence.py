"""Exact counts of the documents that hold a pair of words, kept sparse."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from rltm_jax.corpus.spool import row_blocks


class Cooccurrence(NamedTuple):
    """The upper triangle of the word-by-word table, with its diagonal, in CSR form."""

    row_starts: Any  # [words + 1]
    columns: Any  # [entries], ascending within a row
    counts: Any  # [entries]
    word_counts: Any  # [words]
    n_documents: Any  # scalar


def count_cooccurrence(counts: sparse.csr_array) -> Cooccurrence:
    """Counts from a documents-by-words matrix, on the host."""
    return count_in_rows(sparse.csr_array(counts), np.arange(counts.shape[0]))


def count_in_rows(counts: sparse.csr_array, rows: np.ndarray) -> Cooccurrence:
    starts = range(0, counts.shape[1], 256)
    strips: list[Any] = [0] * len(starts)
    word_counts = np.zeros(counts.shape[1], np.int32)
    for _, block in row_blocks(counts, rows):
        present = sparse.csr_array(block > 0, dtype=np.int32)
        by_word = present.tocsc()
        word_counts += np.diff(by_word.indptr)
        for i, start in enumerate(starts):  # in strips, so that no lower triangle is held whole
            strip = by_word[:, start : start + 256].T @ present[:, start:]
            strips[i] = sparse.triu(strip, format="csr") + strips[i]
    for strip in strips:
        strip.sort_indices()
    lengths = np.concatenate([[0], *(np.diff(strip.indptr) for strip in strips)])
    # A spare last entry keeps every look-up in bounds, also in an empty table.
    columns = [strip.indices + 256 * i for i, strip in enumerate(strips)]
    return Cooccurrence(
        np.cumsum(lengths).astype(np.int32),
        np.concatenate([*columns, [0]], dtype=np.int32),
        np.concatenate([*(strip.data for strip in strips), [0]], dtype=np.int32),
        word_counts,
        np.int32(len(rows)),
    )


def joint_counts(table: Cooccurrence, first: Array, second: Array) -> Array:
    """The number of documents that hold both words, elementwise, by binary search."""
    table = jax.tree.map(jnp.asarray, table)
    row, column = jnp.minimum(first, second), jnp.maximum(first, second)
    end = table.row_starts[row + 1]

    def halve(_: Array, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bounds
        middle = low + (high - low) // 2
        is_before = (low < high) & (table.columns[middle] < column)
        return jnp.where(is_before, middle + 1, low), jnp.where(is_before, high, middle)

    n_halvings = len(table.word_counts).bit_length()
    place, _ = jax.lax.fori_loop(0, n_halvings, halve, (table.row_starts[row], end))
    return jnp.where((place < end) & (table.columns[place] == column), table.counts[place], 0)
