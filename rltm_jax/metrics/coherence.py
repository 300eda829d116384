"""Whether a topic's words belong together: by co-occurrence, and by word vectors."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from rltm_jax.disk.spool import row_blocks
from rltm_jax.errors import InputError
from rltm_jax.metrics.overlap import top_of
from rltm_jax.metrics.windows import TABLE_CELLS, Joint, Reference, count_pairs, make_reference

Topics = Sequence[Sequence[str]]


@functools.cache
def _pairs_of(length: int) -> np.ndarray:
    return np.column_stack(np.triu_indices(length, k=1))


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
    """Each topic's mean NPMI over its pairs of top words, in documents given as lists of words.

    Words meet in a whole document, or in a sliding `window`. A pair that never meets scores 0,
    as in the paper, or −1 if `strict`; so does a pair with a word that no document holds.

    >>> npmi([["cat", "dog"], ["cat", "tax"]], [["cat", "dog"], ["tax"]], strict=True)
    array([ 1., -1.])
    """
    topics = top_of(topics, top)
    return both_npmis(topics, make_reference(documents, distinct_words(topics)), window)[strict]


def both_npmis(
    topics: Topics, reference: Reference, window: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The paper's and the strict NPMI of each topic, over all its words."""
    for topic in topics:
        if len(topic) < 2:
            raise InputError(f"NPMI needs two words a topic, and one topic is {list(topic)}.")
    numbers = {word: number for number, word in enumerate(reference.vocabulary)}
    by_topic = [np.array([numbers[word] for word in t])[_pairs_of(len(t))] for t in topics]
    pairs, sizes = np.concatenate(by_topic), np.array([len(some) for some in by_topic])
    return _mean_npmis(count_pairs(reference, pairs, window), pairs, sizes)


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
    """The same for topics of unequal lengths. One of a single word scores 0."""
    scores = np.zeros((2, len(topics)))
    for length in {len(ids) for ids in topics} - {1}:
        some = [k for k, ids in enumerate(topics) if len(ids) == length]
        scores[:, some] = npmi_from_counts(np.array([topics[k] for k in some]), counts)
    return scores


def _mean_npmis(
    joint: Joint, pairs: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    shares = joint.words / joint.total
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(shares[pairs].prod(1)) / np.log(joint.pairs / joint.total) - 1
    scores[joint.pairs == joint.total] = 1

    def mean(never: float) -> np.ndarray:
        values = np.where(joint.pairs > 0, scores, never)
        return np.add.reduceat(values, np.cumsum(sizes) - sizes) / sizes

    return mean(0), mean(-1)


def vector_coherence(topics: Topics, vectors: Mapping[str, np.ndarray], top: int = 10) -> float:
    """The mean over topics of the mean cosine between their top words' vectors.

    Words without a vector are left out, and so is a topic that keeps fewer than two.
    """
    means = []
    for topic in top_of(topics, top):
        rows = np.array([vectors[word] for word in topic if word in vectors], np.float64)
        if len(rows) > 1:
            rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
            means.append((rows @ rows.T)[tuple(_pairs_of(len(rows)).T)].mean())
    if not means:
        raise InputError("No topic has two words with a vector. Check the vectors' language.")
    return float(np.mean(means))
