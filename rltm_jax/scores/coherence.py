"""Whether a topic's words belong together: by co-occurrence, and by word vectors."""

import functools
import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from rltm_jax.disk.spool import row_blocks
from rltm_jax.errors import InputError
from rltm_jax.scores.overlap import take_top
from rltm_jax.scores.windows import TABLE_CELLS, Joint, Reference, count_pairs, make_reference

Topics = Sequence[Sequence[str]]


@functools.cache
def _pairs_of(length: int) -> np.ndarray:
    return np.column_stack(np.triu_indices(length, k=1))


def distinct_words(topics: Topics) -> list[str]:
    return list(dict.fromkeys(word for topic in topics for word in topic))


def top_terms(topics: Topics, top: int) -> list[list[str]]:
    """`take_top`, where some topics may have no word."""
    if isinstance(topics, str) or all(not len(topic) for topic in topics):
        return take_top(topics, top)  # which refuses
    return [take_top([topic], top)[0] if len(topic) else [] for topic in topics]


def npmi(
    topics: Topics,
    documents: Sequence[Sequence[str]],
    *,
    top: int = 10,
    window: int | None = None,
    strict: bool = False,
) -> np.ndarray:
    """Each topic's mean normalised pointwise mutual information (NPMI) over its pairs of words.

    With P the share of the documents, or of the sliding windows, that hold the words,

        NPMI(a, b) = log(P(a, b) / (P(a) P(b))) / −log P(a, b).

    A term with spaces is a phrase, and is found where its words follow one another. Two terms
    that overlap, as "new york" does with "york" and "york city", score 0. So does a topic with
    fewer than two words.

    Args:
        topics: A list of words for each of K topics, best first. Their lengths may differ.
        documents: A list of words for each reference document.
        top: How many words of each topic are scored.
        window: The length of a sliding window, in words. With None, words meet in a document.
        strict: Whether a pair that never meets scores −1. Otherwise it scores 0, as in the paper.

    Returns:
        An array of shape [K], with values from −1 to 1.

    Examples:
        >>> npmi([["cat", "dog"], ["cat", "tax"]], [["cat", "dog"], ["tax"]], strict=True)
        array([ 1., -1.])
        >>> npmi([["new york", "taxi"], ["new york", "york"]], [["new", "york", "taxi"], ["new"]])
        array([1., 0.])
    """
    topics = top_terms(topics, top)
    return both_npmis(topics, make_reference(documents, distinct_words(topics)), window)[strict]


def both_npmis(
    topics: Topics, reference: Reference, window: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The paper's and the strict NPMI of each topic, over all its words."""
    numbers = {word: number for number, word in enumerate(reference.vocabulary)}
    by_topic = [np.array([numbers[x] for x in t], int)[_pairs_of(len(t))] for t in topics]
    pairs, sizes = np.concatenate(by_topic), np.array([len(some) for some in by_topic])
    terms = [str(term) for term in reference.vocabulary]
    overlap = pairs[:, 0] == pairs[:, 1]
    with_phrase = np.array([" " in term for term in terms])[pairs].any(1)
    overlap[with_phrase] = [_overlap(terms[a], terms[b]) for a, b in pairs[with_phrase].tolist()]
    return _mean_npmis(count_pairs(reference, pairs, window), pairs, sizes, overlap)


def _overlap(first: str, second: str) -> bool:
    """Whether two terms can share a word of a text: one holds the other, or runs into it."""
    return any(
        all(x == y for x, y in zip(left[start:], right, strict=False))
        for left, right in itertools.permutations((first.split(), second.split()))
        for start in range(len(left))
    )


def npmi_from_counts(top_ids: np.ndarray, counts: sparse.csr_array) -> tuple[np.ndarray, ...]:
    """Both NPMIs by document, for [topics, top] places in a documents-by-words matrix."""
    ids, places = np.unique(top_ids, return_inverse=True)
    pairs = places.reshape(top_ids.shape)[:, _pairs_of(top_ids.shape[1])]
    sizes, pairs = np.full(len(pairs), pairs.shape[1]), pairs.reshape(-1, 2)
    together, alone = np.zeros(len(pairs), np.int64), np.zeros(len(ids), np.int64)
    for _, block in row_blocks(counts, limit=max(TABLE_CELLS // len(ids), 64)):
        # A bit for each top word and document of the block, so a pair's count is that of an AND.
        present = np.zeros((len(ids), -(-block.shape[0] // 64) * 64), bool)
        documents, words = block[:, ids].nonzero()
        present[words, documents] = True
        bits = np.packbits(present, axis=1).view(np.uint64)
        alone += np.bitwise_count(bits).sum(1, dtype=np.int64)
        together += np.bitwise_count(bits[pairs[:, 0]] & bits[pairs[:, 1]]).sum(1, dtype=np.int64)
    joint = Joint(together, alone, int(np.count_nonzero(np.diff(counts.indptr))))
    return _mean_npmis(joint, pairs, sizes)


def npmi_of_lists(topics: Sequence[np.ndarray], counts: sparse.csr_array) -> np.ndarray:
    """The same for topics of unequal lengths. One without a pair of words scores 0."""
    scores = np.zeros((2, len(topics)))
    for length in {len(ids) for ids in topics} - {0, 1}:
        some = [k for k, ids in enumerate(topics) if len(ids) == length]
        scores[:, some] = npmi_from_counts(np.array([topics[k] for k in some]), counts)
    return scores


def _mean_npmis(
    joint: Joint, pairs: np.ndarray, sizes: np.ndarray, overlap: np.ndarray | bool = False
) -> tuple[np.ndarray, np.ndarray]:
    shares = joint.words / joint.total
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(shares[pairs].prod(1)) / np.log(joint.pairs / joint.total) - 1
    scores[joint.pairs == joint.total] = 1

    def mean(never: float) -> np.ndarray:
        values = np.where(overlap, 0.0, np.where(joint.pairs > 0, scores, never))
        totals, has_pairs = np.zeros(len(sizes)), sizes > 0
        totals[has_pairs] = np.add.reduceat(values, (np.cumsum(sizes) - sizes)[has_pairs])
        return totals / np.maximum(sizes, 1)

    return mean(0), mean(-1)


def vector_coherence(topics: Topics, vectors: Mapping[str, np.ndarray], top: int = 10) -> float:
    """The mean over topics of the mean cosine between their top words' vectors.

    For a topic whose n words have the unit vectors v₁ … vₙ, that is

        2 / (n (n − 1)) · Σ_{i<j} vᵢ · vⱼ.

    Words without a vector are left out, and so is a topic that keeps fewer than two.

    Args:
        topics: A list of words for each topic, best first.
        vectors: A mapping from a word to its vector, of shape [width].
        top: How many words of each topic are scored.

    Returns:
        A number from −1 to 1.

    Examples:
        >>> vector_coherence([["cat", "dog", "yeti"]], {"cat": [1, 0], "dog": [3, 4]})
        0.6
    """
    means = []
    for topic in top_terms(topics, top):
        rows = np.array([vectors[word] for word in topic if word in vectors], np.float64)
        if len(rows) > 1:
            rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
            means.append((rows @ rows.T)[tuple(_pairs_of(len(rows)).T)].mean())
    if not means:
        raise InputError("No topic has two words with a vector. Check the vectors' language.")
    return float(np.mean(means))
