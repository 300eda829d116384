"""Many runs to one set of topics, and how well the runs agree on each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from rltm_jax.corpus.scaling import unit_rows
from rltm_jax.readout import Readout

FOUND = 0.7  # the similarity at which a seed's topic counts as the same topic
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
    """[topics, words]: the NPMI of a topic and a word, over documents.

    It is high only for a word that is both common in the topic and rare outside it.
    """
    present = counts.sign()
    joint = (present.T @ proportions).T / len(proportions) + 1e-12
    expected = np.outer(proportions.mean(0), present.mean(0)) + 1e-12
    return (np.log(joint / expected) / -np.log(np.minimum(joint, 1 - 1e-6))).astype(np.float32)
