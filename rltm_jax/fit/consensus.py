"""Many runs to one division of the documents, and how far that is to be trusted."""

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

SAMPLE = 20_000  # documents on which runs are compared; by judgement
FOUND = 0.7  # the Jaccard index of their documents at which two topics count as the same
WEAK = 0.5  # a topic is weak unless its support is above this
LEAST_SHARE = 0.02  # smaller shares are dropped, which leaves the tables sparse
PLAIN_LEAD = 0.01  # in agreement with the runs; tuned on the labelled corpora
HANDFUL = 5  # texts
# In nats, between a text and its topic. One theme of 99.5% and one of the rest have 0.03.
LEAST_INFORMATION = 0.02
PAIRED_TEXTS = 1000  # half a million pairs
SIGMAS = 4.0  # which chance exceeds in one of 30,000 fits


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
    n_topics = votes[0].shape[1]
    table = unit_sparse_rows(sparse.hstack(votes, format="csr"))
    # A random projection keeps the cosines, and bounds the cost of k-means.
    projection = rng.standard_normal((table.shape[1], DIMENSIONS), np.float32)
    leaves = find_clusters(unit_rows(table @ projection), count_leaves(n_topics), rng)
    sums = sum_by(leaves, table)
    even = cut(merge_clusters(sums, np.bincount(leaves), Linkage(size=1)), n_topics)[leaves]
    free = cut(merge_clusters(sums, np.bincount(leaves), Linkage(size=0)), n_topics)[leaves]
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
    shares = np.mean([one[:, :n_held].toarray() for one in votes], axis=0)
    held = np.where(shares.sum(1) > 0.5, shares.argmax(1), -1)
    held[shares.argmax(0)] = np.arange(n_held)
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


def find_no_structure(
    probabilities: np.ndarray,
    counts: sparse.csr_array,
    embeddings: np.ndarray | None,
    rewards_words: bool,
) -> str | None:
    """Why no topic is to be trusted, if that is so. Runs may agree on nothing, or on noise."""
    entropy = special.entr(probabilities).sum(1).mean()
    if special.entr(probabilities.mean(0)).sum() - entropy < LEAST_INFORMATION:
        remedy = "the settings" if rewards_words else "add `words` to the rewards"
        return (
            "The fit found no structure: it gives all texts about the same topics, so every topic "
            f"is marked weak. Check that the texts differ in subject, and {remedy}."
        )
    if embeddings is not None and not _words_follow_embeddings(counts, embeddings):
        return (
            "Documents with like embeddings do not have like words, so every topic is marked weak. "
            "If you gave the embeddings, check that their rows are in the texts' order."
        )
    return None


def _words_follow_embeddings(counts: sparse.csr_array, embeddings: np.ndarray) -> bool:
    """Well beyond chance. This needs no model, so runs that agree on noise cannot fool it."""
    rows = slice(None, None, -(-len(embeddings) // PAIRED_TEXTS))
    words = unit_sparse_rows(counts[rows].sign())
    by_words = (words @ words.T).toarray()
    by_words += by_words.mean() - by_words.mean(0) - by_words.mean(1, keepdims=True)
    vectors = unit_rows(embeddings[rows] - embeddings[rows].mean(0))
    pairs = np.triu_indices(len(vectors), k=1)
    first, second = (unit_rows(x[pairs] - x[pairs].mean()) for x in (by_words, vectors @ vectors.T))
    return bool(first @ second * np.sqrt(len(first)) > SIGMAS)
