"""How likely a topic is to come back from other texts of the same source."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

FOUND = 0.7  # the Jaccard index of their documents at which two topics count as the same
WEAK = 0.5  # a topic is weak unless its support is above this
LEAST_TEXTS = 5  # of a topic that is not weak, and of any topic when their number is chosen
# A logistic regression of whether a topic came back, on pairs of separate samples of the labelled
# corpora, with its slope then lowered by a tenth. `benchmarks/topics.py support` checks it.
INTERCEPT, BY_CLOSENESS, BY_FEWNESS = -1.45, 1.6, -10.3


class Support(NamedTuple):
    chance: np.ndarray  # [topics]
    closeness: np.ndarray  # [topics]: the mean Jaccard index of each other division's nearest


def jaccard(both: np.ndarray) -> np.ndarray:
    """From the numbers of documents that each pair of two divisions' clusters share."""
    return both / np.maximum(both.sum(0) + both.sum(1)[:, None] - both, 1)


def shared_documents(first: np.ndarray, second: np.ndarray, n_first: int) -> np.ndarray:
    """[first's clusters, second's]. A document whose cluster is −1 in either is left out."""
    n_second = second.max() + 1
    cells = (first * n_second + second)[(first >= 0) & (second >= 0)]
    return np.bincount(cells, minlength=n_first * n_second).reshape(n_first, n_second)


def closeness_to(others: Sequence[np.ndarray], topics: np.ndarray, n_topics: int) -> np.ndarray:
    """Each topic's Jaccard index with its nearest cluster, as a mean over the other divisions."""
    nearest = [jaccard(shared_documents(topics, other, n_topics)).max(1) for other in others]
    return np.mean(nearest, axis=0)


def chance_of_return(closeness: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    odds = special.logit(np.clip(closeness, 0.01, 0.99))
    chance = special.expit(INTERCEPT + BY_CLOSENESS * odds + BY_FEWNESS / np.maximum(sizes, 1))
    return np.where(sizes < LEAST_TEXTS, np.minimum(chance, WEAK), chance)


def find_support(
    final: np.ndarray, n_topics: int, others: Sequence[np.ndarray], sources: np.ndarray
) -> Support:
    """Each of the other divisions has −1 for a text that it has not seen.

    `sources` numbers the document that each text comes from, so that its passages are not taken for
    so many documents.
    """
    closeness = closeness_to(others, final, n_topics)
    chances = chance_of_return(closeness, np.bincount(final, minlength=n_topics))
    n_documents = np.bincount(np.unique(np.c_[final, sources], axis=0)[:, 0], minlength=n_topics)
    chances = np.where(n_documents < LEAST_TEXTS, np.minimum(chances, WEAK), chances)
    return Support(chances.round(2), closeness)
