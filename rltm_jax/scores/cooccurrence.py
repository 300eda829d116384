"""Exact counts of the documents that hold a pair of words."""

import numpy as np
from scipy import sparse

from rltm_jax.core.metrics import Cooccurrence, Postings
from rltm_jax.disk.spool import row_blocks

STRIP = 256  # words whose pairs are counted at once, so that no lower triangle is held whole


def count_pairs(
    counts: sparse.csr_array, rows: np.ndarray | None = None, words: np.ndarray | None = None
) -> sparse.csr_array:
    """The upper triangle of PᵀP, where P is 1 wherever one of the rows holds one of the words."""
    n_words = counts.shape[1] if words is None else len(words)
    starts = range(0, max(n_words, 1), STRIP)
    strips = [sparse.csr_array((min(STRIP, n_words - x), n_words), dtype=np.int32) for x in starts]
    for _, block in row_blocks(counts, rows):
        chosen = block if words is None else block[:, words]
        present = sparse.csr_array(chosen > 0, dtype=np.int32)
        by_word = present.T.tocsr()
        for number, start in enumerate(starts):
            product = by_word[start : start + STRIP] @ present
            first_words = start + np.arange(product.shape[0]).repeat(np.diff(product.indptr))
            product.data *= product.indices >= first_words  # the sum drops the zeros
            strips[number] += product
    return sparse.vstack(strips, format="csr")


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


def count_in_rows(counts: sparse.csr_array, rows: np.ndarray) -> Cooccurrence:
    pairs = count_pairs(counts, rows)
    pairs.sort_indices()
    # A spare last entry keeps every look-up in bounds, also in an empty table.
    return Cooccurrence(
        pairs.indptr.astype(np.int32),
        np.concatenate([pairs.indices, [0]], dtype=np.int32),
        np.concatenate([pairs.data, [0]], dtype=np.int32),
        pairs.diagonal(),
        np.int32(len(rows)),
    )


def make_postings(counts: sparse.csr_array, rows: np.ndarray | None = None) -> Postings:
    """P itself, a bit for each entry, for a step that counts only the pairs that it needs."""
    rows = np.arange(counts.shape[0]) if rows is None else rows
    bits = np.zeros((counts.shape[1], -(-len(rows) // 32)), np.uint32)
    n_before = 0
    for some, block in row_blocks(counts, rows):
        places, words = block.nonzero()
        columns, shifts = np.divmod((n_before + places).astype(np.uint32), 32)
        np.add.at(bits.ravel(), words * np.int64(bits.shape[1]) + columns, 1 << shifts)
        n_before += len(some)
    word_counts = np.bitwise_count(bits).sum(1, dtype=np.int32)
    return Postings(bits, word_counts, np.int32(np.count_nonzero(np.diff(counts.indptr)[rows])))
