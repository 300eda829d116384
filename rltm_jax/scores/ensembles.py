"""Runs of one model, scored alone and in ensembles, for Hoyle et al.'s two questions."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rltm_jax.scores.agreement import alignment, document_instability, instability

ROUNDS = 3  # of matching the runs to their mean
DRAWS = 5  # of ways to divide the runs into ensembles


class Solution(NamedTuple):
    """What one run of any tool found."""

    topics: Sequence[Sequence[str]]  # each topic's words, best first
    proportions: np.ndarray  # [documents, topics]; NaN for a document without a topic


def ensemble(runs: Sequence[Solution]) -> Solution:
    """The mean of the runs, once their topics are matched one to one by their documents."""
    from scipy.optimize import linear_sum_assignment

    shares = [np.nan_to_num(run.proportions) for run in runs]
    mean = shares[0]
    for _ in range(ROUNDS):
        orders = [linear_sum_assignment(mean.T @ one, maximize=True)[1] for one in shares]
        mean = np.mean([one[:, order] for one, order in zip(shares, orders, strict=True)], axis=0)
    matched = [[run.topics[k] for k in order] for run, order in zip(runs, orders, strict=True)]
    topics = [_borda_count(lists) for lists in zip(*matched, strict=True)]
    return Solution(topics, np.where(np.isnan(runs[0].proportions), np.nan, mean))


def _borda_count(lists: Sequence[Sequence[str]]) -> list[str]:
    depth = max(map(len, lists))
    points: Counter[str] = Counter()
    for words in lists:
        points.update({word: depth - rank for rank, word in enumerate(words)})
    return [word for word, _ in points.most_common(depth)]


def score_runs(runs: Sequence[Solution], labels: Sequence[str] | None) -> dict[str, float]:
    """The runs' instability, and their mean alignment with the labels."""
    scores = {}
    if labels is not None:
        aligned = [alignment(main_topics(run.proportions), labels) for run in runs]
        for name in ("ari", "nmi", "harmonic_purity"):
            scores[name] = float(np.mean([one[name] for one in aligned]))
    scores["instability"] = instability([run.topics for run in runs])
    scores["document_instability"] = document_instability([run.proportions for run in runs])
    return scores


def score_ensembles(
    runs: Sequence[Solution], labels: Sequence[str] | None, size: int
) -> dict[str, float]:
    """The same for ensembles of `size` runs. Those that are compared share no run."""
    rng = np.random.default_rng(0)
    draws = []
    for _ in range(DRAWS):
        groups = rng.permutation(len(runs))[: len(runs) // size * size].reshape(-1, size)
        draws.append(score_runs([ensemble([runs[i] for i in group]) for group in groups], labels))
    return {name: float(np.mean([scores[name] for scores in draws])) for name in draws[0]}


def main_topics(proportions: np.ndarray) -> np.ndarray:
    """Each document's largest topic, or NaN."""
    return np.where(np.isnan(proportions[:, 0]), np.nan, proportions.argmax(1))
