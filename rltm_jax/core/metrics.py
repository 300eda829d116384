"""NPMI and diversity as array programs, cheap enough to run at every step."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

TOP_WORDS = 10  # as in the paper


class Cooccurrence(NamedTuple):
    """The upper triangle of the word-by-word table, with its diagonal, in CSR form."""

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


Table = Cooccurrence | Postings


class Tables(NamedTuple):
    scoring: Table | None  # for the history's NPMI, unless the host scores the topics
    training: Table | None  # of the training documents alone, if a reward reads it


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


def top_word_ids(beta: Array, n_words: int) -> Array:
    return jax.lax.top_k(beta, min(n_words, beta.shape[-1]))[1]


def _shared_bits(table: Postings, first: Array, second: Array) -> Array:
    """The number of documents that hold both words, elementwise."""
    bits = jnp.asarray(table.bits)
    return jax.lax.population_count(bits[first] & bits[second]).sum(-1, dtype=jnp.int32)


def pair_npmi(top_ids: Array, table: Table) -> tuple[Array, Array]:
    """The NPMI of each topic's pairs of words: the paper's, and the strict one.

    A pair that never meets scores 0 in the first and −1 in the second. A pair that is in every
    document scores 1.
    """
    left, right = np.triu_indices(top_ids.shape[-1], k=1)
    first, second = top_ids[..., left], top_ids[..., right]
    if isinstance(table, Postings):
        joint = _shared_bits(table, first, second)
    else:
        joint = joint_counts(table, first, second)
    word_shares = jnp.asarray(table.word_counts) / table.n_documents
    joint_share = jnp.maximum(joint, 1) / table.n_documents
    npmi = jnp.log(word_shares[first] * word_shares[second]) / jnp.log(joint_share) - 1
    npmi = jnp.where(joint == table.n_documents, 1.0, npmi)
    return jnp.where(joint > 0, npmi, 0.0), jnp.where(joint > 0, npmi, -1.0)


def topic_npmi(top_ids: Array, table: Table) -> tuple[Array, Array]:
    npmi, strict = pair_npmi(top_ids, table)
    return npmi.mean(-1), strict.mean(-1)


def diversity(top_ids: Array, vocab_size: int) -> Array:
    """The share of distinct words among all topics' top words."""
    return jnp.zeros(vocab_size, jnp.int32).at[top_ids.ravel()].set(1).sum() / top_ids.size


def topic_metrics(beta: Array, table: Table) -> dict[str, Array]:
    top_ids = top_word_ids(beta, TOP_WORDS)
    npmi, npmi_strict = topic_npmi(top_ids, table)
    return {
        "npmi": npmi.mean(),
        "npmi_strict": npmi_strict.mean(),
        "diversity": diversity(top_ids, beta.shape[1]),
    }
