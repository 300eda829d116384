"""Hoyle et al.'s two questions: do topics agree with labels, and with another run's?"""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rltm_jax.errors import InputError, option
from rltm_jax.metrics.overlap import Ranking, agreements, top_of
from rltm_jax.readers.records import as_texts

DOCUMENT_P = 0.9
DOCUMENT_DEPTH = 200  # deeper ranks weigh less than 1e-9 together


def alignment(topics: Iterable[Any], labels: Iterable[Any]) -> dict[str, float]:
    """How each document's topic agrees with its label. Rows that lack either are counted apart."""
    from sklearn import metrics

    found, given = np.array(as_texts(topics, "topics")), np.array(as_texts(labels, "labels"))
    if len(found) != len(given):
        raise InputError(f"There are topics for {len(found)} rows, and labels for {len(given)}.")
    keep = (found != "") & (given != "")
    if not keep.any():
        raise InputError(f"No document has both a topic and a label. Check {option('label')}.")
    found, given = (np.unique(x[keep], return_inverse=True)[1] for x in (found, given))
    table = metrics.cluster.contingency_matrix(given, found, sparse=True)
    purity, inverse = (float(table.max(axis).sum() / keep.sum()) for axis in (0, 1))
    return {
        "ari": float(metrics.adjusted_rand_score(given, found)),
        "nmi": float(metrics.normalized_mutual_info_score(given, found)),
        "purity": purity,
        "inverse_purity": inverse,
        "harmonic_purity": 2 * purity * inverse / (purity + inverse),
        "compared": int(keep.sum()),
        "left_out": int((~keep).sum()),
    }


def instability(runs: Sequence[Sequence[Ranking]], top: int = 50) -> float:
    """1 − the average overlap of matched topics' top words, over all pairs of runs. 0 is stable.

    Lists are compared to the depth of the shortest.
    """
    lists = [top_of(topics, top) for topics in runs]
    depth = min((len(topic) for topics in lists for topic in topics), default=1)
    return _matched_distance(lists, np.full(depth, 1 / depth))


def document_instability(runs: Sequence[ArrayLike]) -> float:
    """The same for each topic's top N // K documents, by rank-biased overlap with p = 0.9.

    Each run is a [documents, topics] array of proportions. Rows with NaN are left out.
    """
    arrays = [np.asarray(run, np.float64) for run in runs]
    if any(x.ndim != 2 or len(x) != len(arrays[0]) for x in arrays):
        raise InputError(f"The runs have shapes {[x.shape for x in arrays]}; give the same rows.")
    keep = np.all([np.isfinite(x).all(1) for x in arrays], axis=0)
    depth = min(DOCUMENT_DEPTH, *(max(keep.sum() // x.shape[1], 1) for x in arrays))
    lists = [np.argsort(-x[keep].T, axis=1, kind="stable")[:, :depth] for x in arrays]
    return _matched_distance(lists, (1 - DOCUMENT_P) * DOCUMENT_P ** np.arange(depth))


def _matched_distance(runs: Sequence[Any], weights: np.ndarray) -> float:
    from scipy.optimize import linear_sum_assignment

    if len(runs) < 2:
        raise InputError("Instability compares runs. Give two or more.")
    distances = []
    for first, second in itertools.combinations(runs, 2):
        costs = 1 - agreements(first, second, len(weights)) @ weights
        distances.append(costs[linear_sum_assignment(costs)].mean())
    return max(float(np.mean(distances)), 0.0)
