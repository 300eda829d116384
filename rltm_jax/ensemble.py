"""Many runs to one set of topics, and how well the runs agree on each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from rltm_jax.corpus.scaling import unit_rows
from rltm_jax.readout import Readout

FOUND = 0.7  # the similarity at which a seed's topic counts as the same topic
MEETINGS = 4.0  # shared documents at which a word gets most of its weight
VIEW_SAMPLE, VIEW_SIGMAS = 1000, 4.0
WEAK = 0.5  # a topic is weak unless more than this share of the seeds found it


class Support(NamedTuple):
    share: np.ndarray  # [topics]: of the seeds that found it
    closeness: np.ndarray  # [topics]: the mean similarity of each seed's nearest topic


def describe(proportions: np.ndarray) -> np.ndarray:
    """[topics, documents]. The product of two rows is the correlation of their proportions."""
    return unit_rows((proportions - proportions.mean(0)).T.astype(np.float32))


def support(final: np.ndarray, members: Sequence[np.ndarray]) -> Support:
    """`final` and each member are topics as `describe` gives them."""
    nearest = np.stack([(final @ member.T).max(1) for member in members])
    return Support((nearest >= FOUND).mean(0), nearest.mean(0))


def views_agree(counts: sparse.csr_array, embeddings: np.ndarray) -> bool:
    """Whether documents with like embeddings have like words, well beyond chance.

    Seeds can agree on a split of pure noise, or of embeddings in the wrong order. This needs no
    model, so it cannot be fooled in that way.
    """
    rows = slice(None, None, -(-len(embeddings) // VIEW_SAMPLE))
    words = sparse.csr_array(counts[rows].sign(), dtype=np.float32)
    words = sparse.diags_array(1 / np.sqrt(words.sum(1))) @ words
    by_words = (words @ words.T).toarray()
    by_words += by_words.mean() - by_words.mean(0) - by_words.mean(1, keepdims=True)
    vectors = unit_rows(embeddings[rows] - embeddings[rows].mean(0))
    pairs = np.triu_indices(len(vectors), k=1)
    first, second = (unit_rows(x[pairs] - x[pairs].mean()) for x in (by_words, vectors @ vectors.T))
    return bool(first @ second * np.sqrt(len(first)) > VIEW_SIGMAS)


def merge(members: Sequence[Readout], described: Sequence[np.ndarray], seed: int) -> Readout:
    """Clusters the pooled topics into as many as one member has, and averages each cluster."""
    from sklearn.cluster import KMeans

    n_topics = len(members[0].log_probs)
    pooled = np.concatenate(described)
    # The same distances, in no more dimensions than there are topics.
    values, basis = np.linalg.eigh((pooled @ pooled.T).astype(np.float64))
    points = basis * np.sqrt(np.maximum(values, 1e-6))
    clusters = KMeans(n_topics, n_init=10, random_state=seed % 2**32).fit_predict(points)
    weights = np.eye(n_topics)[clusters].T
    weights /= np.maximum(weights.sum(1, keepdims=True), 1)
    logits = weights @ np.concatenate([member.log_probs for member in members])
    vectors = None
    if members[0].vectors is not None:
        vectors = unit_rows(weights @ np.concatenate([member.vectors for member in members]))
        vectors = vectors.astype(np.float32)
    log_probs = special.log_softmax(logits, axis=1).astype(np.float32)
    return Readout(log_probs, vectors, members[0].embedding_weight)


def word_relevance(proportions: np.ndarray, counts: sparse.csr_array) -> np.ndarray:
    """[topics, words]: how much a word marks a topic, if it is common enough to meet the others.

    The first part is the NPMI of topic and word over documents. Alone, it would fill the topics
    of short texts with rare words. The second is near 1 once a word is expected to share several
    documents with a typical leading word, which in long texts nearly every word is.
    """
    present = counts.sign()
    together = (present.T @ proportions).T + 1e-9
    joint = np.minimum(together / len(proportions), 1 - 1e-6)
    expected = np.outer(proportions.mean(0), present.mean(0)) + 1e-12
    marking = np.log(joint / expected) / -np.log(joint)

    in_topic = together / proportions.sum(0)[:, None]
    leading = np.argsort(-in_topic * np.maximum(marking, 0), axis=1, kind="stable")[:, :10]
    typical = np.exp(np.log(np.take_along_axis(in_topic, leading, axis=1)).mean(1, keepdims=True))
    return (marking * -np.expm1(-together * typical / MEETINGS)).astype(np.float32)
