"""The codes that a text has beside its main topic. docs/revising.md describes both rules."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.clustering.blocks import AnyArray, dot_rows, map_blocks, namespace, normalise
from rltm_jax.clustering.membership import members
from rltm_jax.clustering.neighbours import multiply_rows
from rltm_jax.inference.outliers import Centroids
from rltm_jax.runs.padding import pad_rows, padded_size
from rltm_jax.text.weighting import unit_rows

# These were tuned on joined pairs of Banking77 queries and of StackOverflow titles.
SECOND_SUBJECT = 0.515  # the evidence that it takes
WORD_WEIGHT, MOST_WORDS = 0.15, 1.5  # of a topic's own words in that evidence, and their limit
FIRST_WEIGHT = 0.1  # of the first subject's cosine: much is left over of a text like no other
# These were tuned on the ANES answers.
WORD_SCALE, LENGTH_SCALE = 0.5, 0.5  # of those features, beside a unit embedding
NOISE = 0.1  # a least-squares score this near to 0 or 1 counts as that


class Subjects(NamedTuple):
    """A model's centroids, as they are searched for a second subject. Padding has the topic −1."""

    means: Any  # [means, width], of unit length
    topics: Any  # [means]
    overlaps: Any  # [means, means] of cosines

    @classmethod
    def of(cls, centroids: Centroids) -> "Subjects":
        size = padded_size(len(centroids.topics))
        means = pad_rows(unit_rows(centroids.means.astype(np.float32)), size)
        topics = pad_rows(centroids.topics.astype(np.int32), size, -1)
        return cls(means, topics, multiply_rows(means, means))


def _second_block(
    subjects: Subjects, vectors: AnyArray, main_topics: AnyArray, by_words: AnyArray
) -> tuple[AnyArray, AnyArray]:
    """What the nearest mean of a text's main topic leaves over, and the topic that explains it."""
    xp = namespace(vectors)
    cosines = dot_rows(normalise(vectors), subjects.means)
    own = xp.where(subjects.topics == main_topics[:, None], cosines, -1)
    first = own.max(1)
    overlaps = subjects.overlaps[own.argmax(1)]
    evidence = cosines - first[:, None] * overlaps
    # A mean that is like the first is more likely another wording of the same subject.
    evidence /= xp.sqrt(1 + xp.maximum(overlaps, 0))
    evidence += xp.take(by_words, subjects.topics, axis=1)
    best = xp.where(first > 0, evidence.max(1) + FIRST_WEIGHT * first, -np.inf)
    return best, subjects.topics[evidence.argmax(1)]


def second_topics(
    subjects: Subjects,
    word_weights: np.ndarray,
    counts: sparse.csr_array,
    vectors: np.ndarray,
    main_topics: np.ndarray,
) -> np.ndarray:
    """Each text's second topic, or −1 where it has one subject."""
    by_words = WORD_WEIGHT * _other_words(word_weights, counts, main_topics)
    by_words[np.arange(len(by_words)), main_topics] = -np.inf
    # The padding reads the last column, and few widths are compiled.
    by_words = pad_rows(by_words, len(word_weights) // 32 * 32 + 32, -np.inf, axis=1)
    block = np.asarray(vectors, np.float32), main_topics.astype(np.int32), by_words
    evidence, topics = map_blocks(_second_block, subjects, *block)
    return np.where(evidence > SECOND_SUBJECT, topics, -1)


def _other_words(
    word_weights: np.ndarray, counts: sparse.csr_array, main_topics: np.ndarray
) -> np.ndarray:
    """[texts, topics]: by how much a text's words mark each topic more than its main one."""
    peaks = np.maximum(word_weights.max(1, keepdims=True), 1e-9)
    marks = np.ascontiguousarray(np.sqrt(word_weights.clip(0) / peaks).T, np.float32)
    rows = np.repeat(np.arange(len(main_topics)), np.diff(counts.indptr))
    excess = marks[counts.indices] - marks[counts.indices, main_topics[rows], None]
    totals = members(rows, len(main_topics)) @ excess.clip(0)
    return np.minimum(totals, MOST_WORDS)


def code_features(
    counts: sparse.csr_array, vectors: np.ndarray
) -> tuple[np.ndarray, sparse.csr_array]:
    """What `code_weights` multiply: the embedding, the length and 1; and then the words."""
    present = sparse.csr_array(counts.sign(), dtype=np.float32)
    lengths = present.sum(1)[:, None]
    dense = np.hstack([unit_rows(vectors), LENGTH_SCALE * np.log1p(lengths), np.ones_like(lengths)])
    words = present * (WORD_SCALE * np.maximum(lengths, 1) ** -0.25)
    return dense.astype(np.float32), sparse.csr_array(words)


def choose_codes(weights: np.ndarray, counts: sparse.csr_array, vectors: np.ndarray) -> np.ndarray:
    """[texts, codes] of bool: the likeliest codes, as many as give the best expected F1."""
    dense, words = code_features(counts, vectors)
    by_dense, by_word = np.split(weights, [dense.shape[1]])
    scores = multiply_rows(dense, by_dense.T) + words[:, : len(by_word)] @ by_word
    chances = np.clip((scores - NOISE) / (1 - 2 * NOISE), 0, 1)
    ranked = -np.sort(-chances, axis=1)
    sizes = np.arange(1, ranked.shape[1] + 1) + ranked.sum(1, keepdims=True)
    last = np.take_along_axis(ranked, (ranked.cumsum(1) / sizes).argmax(1)[:, None], axis=1)
    return (chances >= last) & (chances > 0)
