"""Many runs to one division of the documents, and how many runs bear each topic out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from rltm_jax.clustering.kmeans import find_clusters
from rltm_jax.clustering.membership import members, sum_by
from rltm_jax.clustering.merge_tree import Linkage, count_leaves, cut, merge_clusters
from rltm_jax.clustering.neighbours import DIMENSIONS
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.text.weighting import unit_sparse_rows

FOUND = 0.7  # the Jaccard index of their documents at which two topics count as the same
WEAK = 0.5  # a topic is weak unless its support is above this
LEAST_SHARE = 0.02  # smaller shares are dropped, which leaves the tables sparse
PLAIN_LEAD = 0.01  # in agreement with the runs; tuned on the labelled corpora
HANDFUL = 5  # texts


class Support(NamedTuple):
    share: np.ndarray  # [topics]: of the runs that found it, and less if it is tiny
    closeness: np.ndarray  # [topics]: the mean Jaccard index of each run's nearest topic


def votes_of(probabilities: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(probabilities * (probabilities > LEAST_SHARE), dtype=np.float32)


def find_consensus(votes: Sequence[sparse.csr_array], rng: np.random.Generator) -> np.ndarray:
    """Each document's topic, from each run's [documents, topics] of `votes_of`.

    Documents that the runs keep together are clustered finely, and those clusters are merged:
    towards equal sizes, unless the runs plainly agree more with a merging that ignores size.
    """
    table, n_topics = unit_sparse_rows(sparse.hstack(votes, format="csr")), votes[0].shape[1]
    # A random projection keeps the cosines, and lets k-means use the program that the starts did.
    projection = rng.standard_normal((table.shape[1], DIMENSIONS), np.float32)
    leaves = find_clusters(unit_rows(table @ projection), count_leaves(n_topics), rng)
    sums, sizes = sum_by(leaves, table), np.bincount(leaves)
    even, free = (cut(merge_clusters(sums, sizes, Linkage(x)), n_topics)[leaves] for x in (1, 0))
    runs = [one.toarray().argmax(1) for one in votes]
    lead = np.mean([_agreement(free, run) - _agreement(even, run) for run in runs])
    return free if lead > PLAIN_LEAD else even


def _agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Dice's index of the pairs of documents that two divisions keep together."""
    both = (members(first) @ members(second).T).toarray().astype(float)
    return 2 * np.square(both).sum() / (np.square(both.sum(0)).sum() + np.square(both.sum(1)).sum())


def held_by(votes: Sequence[sparse.csr_array], n_held: int) -> np.ndarray:
    """Each document's topic among the first ones, which all runs number alike, or else −1."""
    if not n_held:
        return np.full(votes[0].shape[0], -1)
    shares = sum(one[:, :n_held].toarray() for one in votes) / len(votes)
    held = np.where(shares.sum(1) > 0.5, shares.argmax(1), -1)  # type: ignore[union-attr]
    held[shares.argmax(0)] = np.arange(n_held)  # type: ignore[union-attr]
    return held


def jaccard(first: np.ndarray, second: np.ndarray, n_topics: int) -> np.ndarray:
    """[topics, topics], between two divisions of the same documents."""
    both = (members(first, n_topics) @ members(second, n_topics).T).toarray()
    return both / np.maximum(both.sum(0) + both.sum(1)[:, None] - both, 1)


def support(final: np.ndarray, votes: Sequence[sparse.csr_array], sources: np.ndarray) -> Support:
    """How likely each topic is to come back from other texts. Each run began with another half.

    `sources` numbers the document that each text comes from, so that its passages count once.
    Another sample would have a Poisson number of a topic's, which must be over a handful.
    """
    n_topics = votes[0].shape[1]
    nearest = np.stack([jaccard(final, x.toarray().argmax(1), n_topics).max(1) for x in votes])
    sizes = np.bincount(np.unique(np.c_[final, sources], axis=0)[:, 0], minlength=n_topics)
    enough = special.pdtrc(HANDFUL, sizes).round(2)
    return Support((nearest >= FOUND).mean(0) * enough, nearest.mean(0))
