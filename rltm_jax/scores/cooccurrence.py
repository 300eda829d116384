"""Exact counts of the documents that hold a pair of words, kept sparse."""

from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.core.metrics import Cooccurrence, Postings
from rltm_jax.disk.spool import row_blocks


def count_cooccurrence(counts: sparse.csr_array) -> Cooccurrence:
    """Counts, for each pair of words, the documents that hold both.

    Args:
        counts: [documents, words], dense or sparse.

    Returns:
        The table with which `train_step` also returns NPMI and diversity. It is a pytree.

    Examples:
        >>> int(count_cooccurrence(corpus.counts).n_documents)
        400
    """
    return count_in_rows(sparse.csr_array(counts), np.arange(counts.shape[0]))


def make_postings(counts: sparse.csr_array) -> Postings:
    n_rows, n_words = counts.shape
    bits = np.zeros((n_words, -(-n_rows // 32)), np.uint32)
    for rows, block in row_blocks(counts):
        places, words = block.nonzero()
        columns, shifts = np.divmod(rows[places].astype(np.uint32), 32)
        np.add.at(bits.ravel(), words * np.int64(bits.shape[1]) + columns, 1 << shifts)
    word_counts = np.bitwise_count(bits).sum(1, dtype=np.int32)
    return Postings(bits, word_counts, np.int32(np.count_nonzero(np.diff(counts.indptr))))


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
