"""Which words stand for an ensemble's topics. docs/method.md gives the reason for each factor."""

import numpy as np
from scipy import sparse

from rltm_jax.disk.spool import row_blocks

TOP_WORDS = 50
LEADING = 10  # the words that a reader sees
MEETINGS = 4.0  # shared documents at which a word gets most of its weight
EXCLUSIVITY = 0.5
LEAST_OWN = 0.1  # a topic of form letters must keep its words
COMPANY_SAMPLE = 50_000  # documents; in more than these, any two top words meet


def top_ids(weights: np.ndarray, n_words: int = TOP_WORDS) -> np.ndarray:
    return np.argsort(-weights, axis=-1, kind="stable")[..., :n_words]


def word_relevance(
    proportions: np.ndarray, counts: sparse.csr_array, rows: np.ndarray, in_phrases: np.ndarray
) -> np.ndarray:
    """[topics, words], from the given rows. `in_phrases` is from `phrase_shares`."""
    together, sizes = np.full((proportions.shape[1], counts.shape[1]), 1e-9), np.float64(1e-9)
    for some, block in row_blocks(counts, rows):
        together += (block.sign().T @ proportions[some]).T
        sizes = sizes + proportions[some].sum(0)[:, None]
    rates = together / sizes
    joint = np.minimum(together / len(rows), 1 - 1e-6)
    marking = np.log(rates * len(rows) / together.sum(0)) / -np.log(joint)
    weights = marking * commonness(marking, rates, together) * exclusivity(rates)
    weights *= np.maximum(1 - in_phrases, LEAST_OWN)
    sample = sparse.csr_array(counts[rows[:: -(-len(rows) // COMPANY_SAMPLE)]])
    return (weights * company(weights, sample)).astype(np.float32)


def commonness(marking: np.ndarray, rates: np.ndarray, together: np.ndarray) -> np.ndarray:
    """Near 1 once a word is expected to share several documents with a typical leading word."""
    leading = np.take_along_axis(rates, top_ids(rates * np.maximum(marking, 0), LEADING), axis=1)
    return -np.expm1(-together * np.exp(np.log(leading).mean(1, keepdims=True)) / MEETINGS)


def exclusivity(rates: np.ndarray) -> np.ndarray:
    """1 in the topic that uses a word most."""
    return (rates / rates.max(0)) ** EXCLUSIVITY


def company(weights: np.ndarray, counts: sparse.csr_array) -> np.ndarray:
    """Near 1 for a word that has been seen, however seldom, with each of the leading words."""
    present = sparse.csr_array(counts.sign(), dtype=np.float32)
    by_word = sparse.csr_array(present.T)
    meetings = ((by_word[leading] @ present).toarray() for leading in top_ids(weights, LEADING))
    return np.stack([(shared / (shared + 0.5)).mean(0) ** 2 for shared in meetings])
