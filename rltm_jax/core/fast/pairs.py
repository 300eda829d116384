"""Two compact forms of the word-by-word table of co-occurrences, and how to read them."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.core.errors import InputError


class Cooccurrence(NamedTuple):
    """The table's upper triangle, with its diagonal, in CSR form."""

    row_starts: Any  # [words + 1]
    columns: Any  # [entries], ascending within a row
    counts: Any  # [entries]
    word_counts: Any  # [words]
    n_documents: Any  # scalar


class Postings(NamedTuple):
    """For each word, the documents that hold it. It is made at once, but is slower to read."""

    bits: Any  # [words, documents / 32] of uint32
    word_counts: Any
    n_documents: Any


def check_table(table: object, vocab_size: int) -> None:
    if table is None:
        return
    if not isinstance(table, Cooccurrence | Postings):
        raise InputError("`cooccurrence` must be what count_cooccurrence(counts) returns.")
    if len(table.word_counts) != vocab_size:
        raise InputError(
            f"`cooccurrence` has {len(table.word_counts)} words, and the model {vocab_size}. "
            "Count it over the model's vocabulary."
        )


def joint_counts(table: Cooccurrence | Postings, first: Array, second: Array) -> Array:
    """The number of documents that hold both words, elementwise."""
    table = jax.tree.map(jnp.asarray, table)
    if isinstance(table, Postings):
        shared = table.bits[first] & table.bits[second]
        return jax.lax.population_count(shared).sum(-1, dtype=jnp.int32)
    return _search(table, jnp.minimum(first, second), jnp.maximum(first, second))


def _search(table: Cooccurrence, row: Array, column: Array) -> Array:
    start, end = table.row_starts[row], table.row_starts[row + 1]

    def halve(_: Array, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bounds
        middle = low + (high - low) // 2
        is_before = (low < high) & (table.columns[middle] < column)
        return jnp.where(is_before, middle + 1, low), jnp.where(is_before, high, middle)

    def find(unroll: bool) -> Array:
        n_halvings = len(table.word_counts).bit_length()
        return jax.lax.fori_loop(0, n_halvings, halve, (start, end), unroll=unroll)[0]

    # Unrolled, the search is one kernel on an accelerator. A CPU compiles the loop sooner.
    place = jax.lax.platform_dependent(cpu=lambda: find(False), default=lambda: find(True))
    return jnp.where((place < end) & (table.columns[place] == column), table.counts[place], 0)
