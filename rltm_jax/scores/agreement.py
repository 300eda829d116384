"""Hoyle et al.'s two questions: do topics agree with labels, and with another run's?"""

import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from rltm_jax.errors import InputError, option
from rltm_jax.scores.overlap import Ranking, agreements, take_top

DOCUMENT_P = 0.9  # how slowly the ranks' weights fall, as in `inverse_rbo`
DOCUMENT_DEPTH = 200  # deeper ranks weigh less than 1e-9 together


def alignment(topics: Iterable[object], labels: Iterable[object]) -> dict[str, float]:
    """`metrics.alignment`, of values that are matched by position."""
    found = _number(topics)
    given = _number(labels)
    if len(found) != len(given):
        raise InputError(f"There are topics for {len(found)} rows, and labels for {len(given)}.")
    keep = (found >= 0) & (given >= 0)
    if not keep.any():
        raise InputError(f"No document has both a topic and a label. Check {option('label')}.")
    found, given = found[keep], given[keep]
    table = sparse.coo_array((np.ones(len(found)), (given, found))).tocsr()
    purity = float(table.max(0).sum() / keep.sum())
    inverse = float(table.max(1).sum() / keep.sum())
    ari, nmi = _ari_and_nmi(table)
    return {
        "ari": ari,
        "nmi": nmi,
        "purity": purity,
        "inverse_purity": inverse,
        "harmonic_purity": 2 * purity * inverse / (purity + inverse),
        "compared": int(keep.sum()),
        "left_out": int((~keep).sum()),
    }


def _ari_and_nmi(table: sparse.csr_array) -> tuple[float, float]:
    """As scikit-learn has them. Importing it would add a second to a command."""
    total = table.sum()
    groupings = table.data, table.sum(0), table.sum(1)
    if len({np.count_nonzero(sizes) for sizes in groupings}) == 1:
        return 1.0, 1.0
    both, first, second = (sizes @ (sizes - 1) for sizes in groupings)
    by_chance = first * second / (total * (total - 1))
    ari = (both - by_chance) / ((first + second) / 2 - by_chance)
    joint, *single = (special.entr(sizes / total).sum() for sizes in groupings)
    return float(ari), float(max(2 - 2 * joint / sum(single), 0))


def _number(names: Iterable[object]) -> np.ndarray:
    """Each name's number, and −1 for none."""
    import pandas as pd

    numbers, distinct = pd.factorize(pd.Series(list(names), dtype=object))
    return np.where(np.append(distinct == "", True)[numbers], -1, numbers)


def instability(runs: Sequence[Sequence[Ranking]], top: int = 50) -> float:
    """How much the topics' top words differ between runs.

    Two topics are compared to the depth D of the shorter list, and a topic without words is left
    out. With A_d and B_d their first d words, their distance is 1 − their average overlap,

        1 − (1 / D) Σ_{d=1..D} |A_d ∩ B_d| / d.

    The topics of two runs are matched one to one so that the mean distance is least.

    Args:
        runs: Two or more runs, each a list of words for each of its topics, best first.
        top: How many words of each topic are compared.

    Returns:
        The mean distance of matched topics over all pairs of runs, from 0 (stable) to 1.

    Examples:
        >>> instability([[["cat", "dog"], ["tax", "law"]], [["tax", "law"], ["dog", "cat"]]])
        0.25
    """
    lists = [list(filter(None, take_top(topics, top))) for topics in runs]
    return _matched_distance(lists, lambda ranks, depths: 1 / depths)


def document_instability(runs: Sequence[ArrayLike]) -> float:
    """How much the topics' top documents differ between runs.

    Each of the K topics ranks its top D = N // K documents, 200 at most. With A_d and B_d two
    topics' first d documents and p = 0.9, their distance is 1 − their rank-biased overlap,

        1 − (1 − p) Σ_{d=1..D} p^(d−1) |A_d ∩ B_d| / d.

    Topics are matched as in `instability`.

    Args:
        runs: Two or more arrays of proportions, each of shape [N, K] with the same documents.
            A document that has NaN in any run is left out.

    Returns:
        The mean distance of matched topics over all pairs of runs, from p^D (stable) to 1.

    Examples:
        >>> run = np.random.default_rng(0).dirichlet([1, 1], size=400)
        >>> round(document_instability([run, run[:, ::-1]]), 6)
        0.0
    """
    arrays = [np.asarray(run, np.float64) for run in runs]
    if any(x.ndim != 2 or len(x) != len(arrays[0]) for x in arrays):
        raise InputError(f"The runs have shapes {[x.shape for x in arrays]}; give the same rows.")
    keep = np.all([np.isfinite(x).all(1) for x in arrays], axis=0)
    depth = min(DOCUMENT_DEPTH, *(max(keep.sum() // x.shape[1], 1) for x in arrays))
    lists = [list(np.argsort(-x[keep].T, axis=1, kind="stable")[:, :depth]) for x in arrays]
    return _matched_distance(lists, lambda ranks, _: (1 - DOCUMENT_P) * DOCUMENT_P**ranks)


def _matched_distance(runs: Sequence[Sequence[Ranking]], weigh: Callable[..., np.ndarray]) -> float:
    """`weigh` takes the ranks from 0, and the depth to which each pair of lists is compared."""
    from scipy.optimize import linear_sum_assignment

    if len(runs) < 2:
        raise InputError("Instability compares runs. Give two or more.")
    distances = []
    for first, second in itertools.combinations(runs, 2):
        depths = np.minimum.outer(list(map(len, first)), list(map(len, second)))[..., None]
        ranks = np.arange(depths.max())
        weights = (ranks < depths) * weigh(ranks, depths)
        costs = 1 - np.einsum("abd,abd->ab", agreements(first, second, len(ranks)), weights)
        distances.append(costs[linear_sum_assignment(costs)].mean())
    return max(float(np.mean(distances)), 0.0)
