"""Fits whose topics are not to be trusted, however well they come back."""

import numpy as np
from scipy import sparse, special

from rltm_jax.text.weighting import unit_rows, unit_sparse_rows

# In nats, between a text and its topic. One theme of 99.5% and one of the rest have 0.03.
LEAST_INFORMATION = 0.02
PAIRED_TEXTS = 1000  # half a million pairs
LEAST_PAIRS = 300  # that share a word; fewer cannot tell; by judgement
SIGMAS = 4.0  # which chance exceeds in one of 30,000 fits


def find_no_structure(
    probabilities: np.ndarray,
    counts: sparse.csr_array,
    embeddings: np.ndarray | None,
    rewards_words: bool,
) -> str | None:
    """Why no topic is to be trusted, if that is so. Runs may agree on nothing, or on noise."""
    entropy = special.entr(probabilities).sum(1).mean()
    if special.entr(probabilities.mean(0)).sum() - entropy < LEAST_INFORMATION:
        remedy = "the settings" if rewards_words else "add `words` to the rewards"
        return (
            "The fit found no structure: it gives all texts about the same topics, so every topic "
            f"is marked weak. Check that the texts differ in subject, and {remedy}."
        )
    if embeddings is not None and not _words_follow_embeddings(counts, embeddings):
        return (
            "Documents with like embeddings do not have like words, so every topic is marked weak. "
            "If you gave the embeddings, check that their rows are in the texts' order."
        )
    return None


def _words_follow_embeddings(counts: sparse.csr_array, embeddings: np.ndarray) -> bool:
    """Well beyond chance, if the texts can tell. It needs no model, which noise could fool."""
    rows = slice(None, None, -(-len(embeddings) // PAIRED_TEXTS))
    words = unit_sparse_rows(counts[rows].sign())
    by_words = (words @ words.T).toarray()
    if np.count_nonzero(np.triu(by_words, 1)) < LEAST_PAIRS:
        return True
    by_words += by_words.mean() - by_words.mean(0) - by_words.mean(1, keepdims=True)
    vectors = unit_rows(embeddings[rows] - embeddings[rows].mean(0))
    pairs = np.triu_indices(len(vectors), k=1)
    first, second = (unit_rows(x[pairs] - x[pairs].mean()) for x in (by_words, vectors @ vectors.T))
    return bool(first @ second * np.sqrt(len(first)) > SIGMAS)
