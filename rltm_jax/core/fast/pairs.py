"""Two compact forms of the word-by-word table of co-occurrences, and how to read them."""

import math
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
    row = jnp.minimum(first, second)
    column = jnp.maximum(first, second)
    # A CPU should read few entries, and an accelerator should launch few kernels.
    wide = math.isqrt(len(table.word_counts)) + 1
    return jax.lax.platform_dependent(
        cpu=lambda: _search(table, row, column, fan_out=2),
        default=lambda: _search(table, row, column, fan_out=wide),
    )


def _search(table: Cooccurrence, row: Array, column: Array, fan_out: int) -> Array:
    """For the row's last entry that is not past the column, with ever shorter strides."""
    end = table.row_starts[row + 1]

    def advance(place: Array, stride: Array) -> tuple[Array, None]:
        probes = place[..., None] + stride * jnp.arange(1, fan_out)
        is_passed = (probes < end[..., None]) & (table.columns[probes] <= column[..., None])
        return place + stride * is_passed.sum(-1), None

    strides = [1]
    while strides[0] * fan_out < len(table.word_counts):
        strides.insert(0, strides[0] * fan_out)
    place, _ = jax.lax.scan(advance, table.row_starts[row], jnp.array(strides), unroll=fan_out > 2)
    return jnp.where((place < end) & (table.columns[place] == column), table.counts[place], 0)
