"""Whether a topic's words belong together: by co-occurrence, and by word vectors."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from rltm_jax.errors import InputError
from rltm_jax.scores.cooccurrence import count_pairs
from rltm_jax.scores.overlap import take_top
from rltm_jax.scores.windows import Reference, count_reference_pairs, count_windows, make_reference

Topics = Sequence[Sequence[str]]

C_V_WINDOW = 110  # words
C_V_EPSILON = 1e-12  # added to a joint probability, as in gensim


def distinct_words(topics: Topics) -> list[str]:
    return list(dict.fromkeys(word for topic in topics for word in topic))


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
    topics = take_top(topics, top)
    reference = make_reference(documents, distinct_words(topics))
    return npmi_in_reference(topics, reference, window)[int(strict)]


def npmi_in_reference(topics: Topics, reference: Reference, window: int | None) -> np.ndarray:
    """[2, topics]: the paper's NPMI and the strict one, over all of each topic's words."""
    shares = _shares_in_reference(topics, reference, window)
    scores = [
        _mean_npmis(joint, _overlapping(topic)) for topic, joint in zip(topics, shares, strict=True)
    ]
    return np.transpose(scores)


def npmi_from_counts(
    topics: Sequence[np.ndarray] | np.ndarray,
    counts: sparse.csr_array,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """The same by document, in all rows or the given ones. A topic is its words' columns."""
    words = np.unique(np.concatenate(list(topics))).astype(int)
    rows = np.arange(counts.shape[0]) if rows is None else rows
    pairs = count_pairs(counts, rows, words)
    total = int(np.count_nonzero(np.diff(counts.indptr)[rows]))
    shares = _joint_shares([np.searchsorted(words, topic) for topic in topics], pairs, total)
    return np.transpose([_mean_npmis(joint) for joint in shares])


def _shares_in_reference(
    topics: Topics, reference: Reference, window: int | None
) -> list[np.ndarray]:
    window = int(reference.lengths.max()) + 1 if window is None else window
    total = count_windows(reference.lengths, window).sum()
    pairs = count_reference_pairs(reference, window)
    numbers = {word: number for number, word in enumerate(reference.vocabulary)}
    ids = [np.array([numbers[word] for word in topic], int) for topic in topics]
    return _joint_shares(ids, pairs, total)


def _joint_shares(
    topics: list[np.ndarray], pairs: sparse.csr_array, total: int
) -> list[np.ndarray]:
    """For each topic, P(a, b) of its words as a matrix. Its diagonal is P(a)."""
    first = np.concatenate([np.minimum.outer(ids, ids).ravel() for ids in topics])
    second = np.concatenate([np.maximum.outer(ids, ids).ravel() for ids in topics])
    shares = pairs[first, second] / total if len(first) else np.zeros(0)
    parts = np.split(shares, np.cumsum([len(ids) ** 2 for ids in topics]))
    return [part.reshape(len(ids), len(ids)) for ids, part in zip(topics, parts, strict=False)]


def _mean_npmis(joint: np.ndarray, left_out: np.ndarray | bool = False) -> tuple[float, float]:
    """The paper's and the strict one. A pair that is left out scores 0 in both."""
    alone = joint.diagonal()
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(np.outer(alone, alone)) / np.log(joint) - 1
    scores[joint == 1] = 1
    is_scored = ~(np.eye(len(joint), dtype=bool) | left_out)
    n_pairs = max(len(joint) * (len(joint) - 1), 1)
    total = scores[is_scored & (joint > 0)].sum()
    n_never = np.count_nonzero(is_scored & (joint == 0))
    return total / n_pairs, (total - n_never) / n_pairs


def _overlapping(topic: Sequence[str]) -> np.ndarray | bool:
    """For each pair of terms, whether they can share a word of a text."""
    terms = [str(term).split() for term in topic]
    words = list(itertools.chain.from_iterable(terms))
    if len(set(words)) == len(words):
        return False
    one_way = np.array([[_runs_into(first, second) for second in terms] for first in terms])
    return one_way | one_way.T


def _runs_into(first: list[str], second: list[str]) -> bool:
    return any(
        all(x == y for x, y in zip(first[start:], second, strict=False))
        for start in range(len(first))
    )


def c_v(
    topics: Topics, documents: Sequence[Sequence[str]], *, top: int = 10, window: int = C_V_WINDOW
) -> np.ndarray:
    """Each topic's C_v coherence (Röder et al. 2015), as gensim defines it.

    A word's vector holds its NPMI with each of the topic's words, in sliding windows. C_v is the
    mean cosine between a word's vector and the sum of them all. A word that no document holds has
    a cosine of 0, and a topic with fewer than two words scores 0.

    Args:
        topics: A list of words for each of K topics, best first. Their lengths may differ.
        documents: A list of words for each reference document.
        top: How many words of each topic are scored.
        window: The length of the sliding window, in words.

    Returns:
        An array of shape [K], with values up to 1.

    Examples:
        >>> c_v([["cat", "dog"], ["cat", "yeti"]], [["cat", "dog"], ["tax"]]).round(3)
        array([1. , 0.5])
    """
    topics = take_top(topics, top)
    return c_v_in_reference(topics, make_reference(documents, distinct_words(topics)), window)


def c_v_in_reference(topics: Topics, reference: Reference, window: int = C_V_WINDOW) -> np.ndarray:
    return np.array([_c_v(joint) for joint in _shares_in_reference(topics, reference, window)])


def _c_v(joint: np.ndarray) -> float:
    occurs = joint.diagonal() > 0
    if len(joint) < 2 or not occurs.any():
        return 0.0
    alone = joint.diagonal()[occurs]
    smoothed = joint[np.ix_(occurs, occurs)] + C_V_EPSILON
    vectors = np.log(smoothed / np.outer(alone, alone)) / -np.log(smoothed)
    whole = vectors.sum(0)
    cosines = vectors @ whole / (np.linalg.norm(vectors, axis=1) * np.linalg.norm(whole))
    return cosines.sum() / len(joint)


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
    for topic in take_top(topics, top):
        rows = np.array([vectors[word] for word in topic if word in vectors], np.float64)
        if len(rows) > 1:
            rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
            means.append((rows @ rows.T)[np.triu_indices(len(rows), k=1)].mean())
    if not means:
        raise InputError("No topic has two words with a vector. Check the vectors' language.")
    return float(np.mean(means))
