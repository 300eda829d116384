"""Binary tf-idf."""

import numpy as np
from scipy import sparse


def rarity_of(counts: sparse.csr_array) -> np.ndarray:
    """Each word's inverse document frequency."""
    with_word = np.maximum(counts.sign().sum(0), 1)
    return (1 + np.log(counts.shape[0] / with_word)).astype(np.float32)


def unit_sparse_rows(table: sparse.csr_array) -> sparse.csr_array:
    lengths = np.sqrt(np.maximum(table.power(2).sum(1), 1e-12))
    values = table.data * np.repeat(1 / lengths, np.diff(table.indptr))
    return sparse.csr_array((values.astype(np.float32), table.indices, table.indptr), table.shape)


def tfidf(counts: sparse.csr_array, rarity: np.ndarray) -> sparse.csr_array:
    """Rows of unit length."""
    values = rarity[counts.indices] * (counts.data > 0)
    return unit_sparse_rows(sparse.csr_array((values, counts.indices, counts.indptr), counts.shape))
