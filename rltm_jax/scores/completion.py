"""Perplexity by document completion: half of a document's words predict the other half."""

import numpy as np
from scipy import sparse

from rltm_jax.disk.spool import row_blocks

ITERATIONS = 50  # of EM; by judgement
BLOCK_CELLS = 2**18  # of documents' entries × topics


def completion_perplexity(
    topic_words: np.ndarray, counts: sparse.csr_array, rows: np.ndarray | None = None
) -> float:
    """The perplexity of half of each document's words, given the other half.

    Each word is hidden by the toss of a coin, the same for every model. A document's proportions
    θ are fitted to its other words by EM, with one word's worth of a uniform prior. A
    hidden word w then has the probability Σ_k θ_k φ_kw. Nothing else of a model is
    read, so no embedding gives the hidden words away, and any tool's topics are scored alike.

    Args:
        topic_words: φ, of shape [K, V]. Each row is a distribution over the words.
        counts: [documents, V], dense or sparse.
        rows: The documents to score. By default, all.

    Returns:
        The perplexity, which is V for topics that know nothing. NaN if no word is hidden.

    Examples:
        >>> round(completion_perplexity(np.full((2, 4), 0.25), [[5, 0, 3, 1]]), 4)
        4.0
    """
    counts = sparse.csr_array(counts)
    by_word = np.ascontiguousarray(np.transpose(topic_words), np.float32)
    limit = max(BLOCK_CELLS * counts.shape[0] // max(counts.nnz * by_word.shape[1], 1), 1)
    rng = np.random.default_rng(0)
    log_likelihood = 0.0
    n_words = 0
    for _, block in row_blocks(counts, rows, limit):
        hidden = block.astype(np.int64)
        hidden.data = rng.binomial(hidden.data, 0.5)
        theta = _fold_in(block - hidden, by_word)
        log_likelihood += hidden.data @ np.log(_mixture(hidden, theta, by_word[hidden.indices]))
        n_words += hidden.sum()
    return float(np.exp(-log_likelihood / n_words)) if n_words else np.nan


def _mixture(counts: sparse.csr_array, theta: np.ndarray, by_entry: np.ndarray) -> np.ndarray:
    """Σ_k θ_k φ_kw for each entry of the counts."""
    return np.einsum("ek,ek->e", theta.repeat(np.diff(counts.indptr), 0), by_entry).clip(1e-30)


def _fold_in(counts: sparse.csr_array, by_word: np.ndarray) -> np.ndarray:
    n_topics = by_word.shape[1]
    theta = np.full((counts.shape[0], n_topics), 1 / n_topics, np.float32)
    by_entry = by_word[counts.indices]
    ratios = counts.astype(np.float32)
    for _ in range(ITERATIONS):
        ratios.data[:] = counts.data / _mixture(counts, theta, by_entry)
        theta = theta * (ratios @ by_word) + 1 / n_topics
        theta /= theta.sum(1, keepdims=True)
    return theta
