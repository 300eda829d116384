"""Many runs to one division of the documents, and how many runs bear each topic out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.clustering.kmeans import find_clusters
from rltm_jax.clustering.membership import members, sum_by
from rltm_jax.clustering.merge_tree import Linkage, count_leaves, cut, merge_clusters
from rltm_jax.clustering.neighbours import DIMENSIONS
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.text.weighting import unit_sparse_rows

FOUND = 0.7  # the Jaccard index of their documents at which two topics count as the same
WEAK = 0.5  # a topic is weak unless its support is above this
LEAST_SHARE = 0.02  # smaller shares are dropped, which leaves the tables sparse
ROUNDS = 5  # of k-means on the votes, which starts near its end


class Support(NamedTuple):
    share: np.ndarray  # [topics]: of the subsets of runs that found it
    closeness: np.ndarray  # [topics]: the mean Jaccard index of each subset's nearest topic


def votes_of(probabilities: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(probabilities * (probabilities > LEAST_SHARE), dtype=np.float32)


def _side_by_side(votes: Sequence[sparse.csr_array]) -> sparse.csr_array:
    return unit_sparse_rows(sparse.hstack(votes, format="csr"))


def _refine(table: sparse.csr_array, topics: np.ndarray, n_topics: int) -> np.ndarray:
    for _ in range(ROUNDS):
        topics = (table @ unit_rows(sum_by(topics, table, n_topics)).T).argmax(1)
    return topics


def find_consensus(votes: Sequence[sparse.csr_array], rng: np.random.Generator) -> np.ndarray:
    """Each document's topic, from each run's [documents, topics] of `votes_of`.

    Documents that the runs keep together are clustered finely, and those clusters are merged.
    """
    table, n_topics = _side_by_side(votes), votes[0].shape[1]
    # A random projection keeps the cosines, and lets k-means use the program that the starts did.
    projection = rng.standard_normal((table.shape[1], DIMENSIONS), np.float32)
    leaves = find_clusters(unit_rows(table @ projection), count_leaves(n_topics), rng)
    tree = merge_clusters(sum_by(leaves, table), np.bincount(leaves), Linkage(1))
    return cut(tree, n_topics)[leaves]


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


def support(final: np.ndarray, votes: Sequence[sparse.csr_array]) -> Support:
    """How often a topic comes back from a subset: one run's topics, refined by a third of the runs.

    A third of the runs differ from all of them about as much as all differ from another fit's.
    """
    n_runs, n_topics = len(votes), votes[0].shape[1]

    def of_subset(first: int) -> np.ndarray:
        subset = [votes[(first + i) % n_runs] for i in range(max(n_runs // 3, 1))]
        found = _refine(_side_by_side(subset), subset[0].toarray().argmax(1), n_topics)
        return jaccard(final, found, n_topics).max(1)

    nearest = np.stack([of_subset(first) for first in range(n_runs)])
    return Support((nearest >= FOUND).mean(0), nearest.mean(0))
