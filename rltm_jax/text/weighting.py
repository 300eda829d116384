"""Rows of unit length, binary tf-idf, and its leading dimensions."""

import numpy as np
from scipy import sparse

POWER_ROUNDS = 3


def rarity_of(counts: sparse.csr_array) -> np.ndarray:
    """Each word's inverse document frequency."""
    with_word = np.maximum(counts.sign().sum(0), 1)
    return (1 + np.log(counts.shape[0] / with_word)).astype(np.float32)


def unit_rows(x: np.ndarray) -> np.ndarray:
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-12)


def unit_sparse_rows(table: sparse.csr_array) -> sparse.csr_array:
    lengths = np.sqrt(np.maximum(table.power(2).sum(1), 1e-12))
    values = table.data * np.repeat(1 / lengths, np.diff(table.indptr))
    return sparse.csr_array((values.astype(np.float32), table.indices, table.indptr), table.shape)


def tfidf(counts: sparse.csr_array, rarity: np.ndarray) -> sparse.csr_array:
    """Rows of unit length."""
    values = rarity[counts.indices] * (counts.data > 0)
    return unit_sparse_rows(sparse.csr_array((values, counts.indices, counts.indptr), counts.shape))


def latent_axes(weighted: sparse.csr_array, n_axes: int) -> np.ndarray:
    """[words, axes]: near enough the span of the leading right singular vectors, as in LSA."""
    axes = np.random.default_rng(0).standard_normal((weighted.shape[1], n_axes), np.float32)
    for _ in range(POWER_ROUNDS):
        axes = np.linalg.qr(weighted.T @ (weighted @ axes))[0]
    return axes
