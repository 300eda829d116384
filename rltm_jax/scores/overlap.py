"""How much ranked lists have in common."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from rltm_jax.errors import InputError

Ranking = Sequence[str] | Sequence[int] | np.ndarray


def take_top(topics: Sequence[Ranking], top: int) -> list[list]:
    """Each topic's first `top` distinct words. Some topics may have none."""
    if any(isinstance(topic, str) for topic in topics):
        raise InputError("Give the topics as a list that holds a list of words for each.")
    if top < 1 or not any(len(topic) for topic in topics):
        raise InputError("The topics need words, and `top` must be at least 1.")
    return [list(dict.fromkeys(topic))[:top] for topic in topics]


def diversity(topics: Sequence[Ranking], top: int = 10) -> float:
    """The share of distinct words among all topics' top words.

    Args:
        topics: [topics] lists of words, best first.
        top: How many of each list count.

    Returns:
        A number up to 1, where no word repeats.

    Examples:
        >>> diversity([["cat", "dog"], ["cat", "tax"]])
        0.75
    """
    words = [word for topic in take_top(topics, top) for word in topic]
    return len(set(words)) / len(words)


def agreements(first: Sequence[Ranking], second: Sequence[Ranking], depth: int) -> np.ndarray:
    """[first, second, depth]: the share of items that two lists have in common down to a rank."""
    lists = [ranking[:depth] for ranking in itertools.chain(first, second)]
    slots = np.concatenate([row * depth + np.arange(len(x)) for row, x in enumerate(lists)])
    items = np.unique(np.concatenate(lists), return_inverse=True)[1]
    table = sparse.csr_array(
        (np.ones(len(items)), (slots, items)), (len(lists) * depth, len(items))
    )
    shared = (table[: len(first) * depth] @ table[len(first) * depth :].T).tocoo()
    row, rank = divmod(shared.row, depth)
    other_row, other_rank = divmod(shared.col, depth)
    arrivals = np.zeros((len(first), len(second), depth))
    np.add.at(arrivals, (row, other_row, np.maximum(rank, other_rank)), 1)
    return arrivals.cumsum(-1) / np.arange(1, depth + 1)


def inverse_rbo(topics: Sequence[Ranking], top: int = 10, p: float = 0.9) -> float:
    """1 − the mean rank-biased overlap of all pairs of topics (Webber et al. 2010).

    With A_d the share of words that two lists have in common down to rank d, and n ranks, the
    extrapolated overlap is (1 − p) Σ p^(d−1) A_d + p^n A_n. A pair is compared to the depth of its
    shorter list, and a lone topic scores 1.

    Args:
        topics: [topics] lists of words, best first.
        top: How many of each list count.
        p: How slowly the ranks' weights fall.

    Returns:
        A number from 0, for equal topics, to 1, for topics that share no word.

    Examples:
        >>> inverse_rbo([["cat", "dog"], ["tax", "law"]])
        1.0
    """
    lists = [topic for topic in take_top(topics, top) if topic]
    if not 0 < p < 1:
        raise InputError(f"p cannot be {p}. Give a number between 0 and 1.")
    if len(lists) < 2:
        return 1.0
    lengths = np.array([len(words) for words in lists])
    first, second = np.triu_indices(len(lists), k=1)
    depths = np.minimum(lengths[first], lengths[second])[:, None]
    ranks = np.arange(1, lengths.max() + 1)
    weights = (ranks <= depths) * (1 - p) * p ** (ranks - 1) + (ranks == depths) * p**ranks
    overlaps = (agreements(lists, lists, len(ranks))[first, second] * weights).sum(1)
    return float(1 - overlaps.mean())
