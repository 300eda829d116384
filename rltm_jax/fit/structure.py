"""Whether a fit found anything at all. Its seeds may agree on nothing, or on noise."""

from typing import Any

import numpy as np
from ml_collections import ConfigDict
from scipy import sparse, special

from rltm_jax.corpus import reads_embeddings
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.progress import log
from rltm_jax.text.weighting import unit_sparse_rows

# In nats, between a text and its topic. One theme of 99.5% and one of the rest have 0.03.
LEAST_INFORMATION = 0.02
PAIRED_TEXTS = 1000  # half a million pairs
SIGMAS = 4.0  # which chance exceeds in one of 30,000 fits


def find_doubt(
    config: ConfigDict, probabilities: np.ndarray, counts: sparse.csr_array, embeddings: Any
) -> str | None:
    """Why no topic is to be trusted, if that is so. It is also logged as a warning."""
    information = (
        special.entr(probabilities.mean(0)).sum() - special.entr(probabilities).sum(1).mean()
    )
    if information < LEAST_INFORMATION:
        doubt = (
            "The fit found no structure: it gives all texts about the same topics, so every topic "
            "is marked weak. Check that the texts differ in subject"
        )
        has_words = "words" in config.rewards
        doubt += ", and the settings." if has_words else ", and add `words` to the rewards."
    elif reads_embeddings(config) and not _views_agree(counts, embeddings):
        doubt = (
            "Documents with like embeddings do not have like words, so every topic is marked weak. "
            "If you gave the embeddings, check that their rows are in the texts' order."
        )
    else:
        return None
    log.warning(doubt)
    return doubt


def _views_agree(counts: sparse.csr_array, embeddings: np.ndarray) -> bool:
    """Whether documents with like embeddings have like words, well beyond chance.

    This needs no model, so seeds that agree on a split of pure noise cannot fool it.
    """
    rows = slice(None, None, -(-len(embeddings) // PAIRED_TEXTS))
    words = unit_sparse_rows(counts[rows].sign())
    by_words = (words @ words.T).toarray()
    by_words += by_words.mean() - by_words.mean(0) - by_words.mean(1, keepdims=True)
    vectors = unit_rows(embeddings[rows] - embeddings[rows].mean(0))
    pairs = np.triu_indices(len(vectors), k=1)
    first, second = (unit_rows(x[pairs] - x[pairs].mean()) for x in (by_words, vectors @ vectors.T))
    return bool(first @ second * np.sqrt(len(first)) > SIGMAS)
