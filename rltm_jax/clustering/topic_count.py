"""Choosing the number of topics, from the levels of the start's tree of merges."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from rltm_jax.clustering.kmeans import LEAST_LEAVES, Linkage, cut, kmeans
from rltm_jax.clustering.neighbours import graph_of
from rltm_jax.clustering.partitions import Partitioner, size_entropy
from rltm_jax.corpus import Corpus
from rltm_jax.progress import progress

COUNTS = (
    2,
    3,
    4,
    5,
    6,
    7,
    8,
    10,
    12,
    14,
    17,
    20,
    25,
    30,
    35,
    42,
    50,
    60,
    72,
    85,
    100,
    120,
    150,
    200,
)
LEAST_DOCUMENTS = 10  # of a mean topic
TRIALS = 3
LINKAGE = Linkage(0.75, 0.25)
LEAKAGE_PRICE, ENTROPY_PRICE = 3.0, 0.03
NEAR = 0.96  # of the best score
METHOD = (
    "Quality is how much a text's topic says about its words, separation is the share of links "
    "between neighbouring texts that stay inside a topic, and the score weighs the two. Stability "
    "is how well repeated trials agree (ARI)."
)


def choose_count(corpus: Corpus, config: ConfigDict) -> dict[str, Any]:
    """Training at every count would take a compilation each. Labels play no part."""
    from sklearn.metrics import adjusted_rand_score

    partitioner = Partitioner(graph_of(corpus, config.graph_size))
    rng = np.random.default_rng(config.seed)
    tried = [k for k in COUNTS if k <= max(len(partitioner.graph.rows) // LEAST_DOCUMENTS, 2)]
    trials = []
    with progress("Choosing the number of topics", TRIALS) as advance:
        for _ in range(TRIALS):
            leaves = kmeans(partitioner.smooth, max(LEAST_LEAVES, 2 * tried[-1]), rng)
            tree = list(partitioner.tree(leaves, LINKAGE))
            trials.append([cut(tree, leaves, n_topics) for n_topics in tried])
            advance(1)

    def mean(figure: Callable[[np.ndarray], float]) -> np.ndarray:
        return np.mean([list(map(figure, trial)) for trial in trials], axis=0)

    gain, leakage = mean(partitioner.word_gain), mean(partitioner.leakage)
    prices = LEAKAGE_PRICE * leakage + ENTROPY_PRICE * mean(size_entropy)
    pairs = itertools.combinations(trials, 2)
    curve = {
        "counts": tried,
        "stability": np.mean([list(map(adjusted_rand_score, *pair)) for pair in pairs], axis=0),
        "quality": gain,
        "separation": 1 - leakage,
        "score": np.maximum(gain, 0) * np.exp(-prices),
    }
    best = int(np.argmax(curve["score"]))
    return curve | {"chosen": tried[best], "reason": _reason(curve, best), "method": METHOD}


def _reason(curve: dict[str, Any], best: int) -> str:
    counts, score = curve["counts"], curve["score"]
    if not score[best]:
        return (
            "At no count do the topics say anything about the texts' words, so there may be none."
        )
    reason = (
        f"Of the counts from {counts[0]} to {counts[-1]}, {counts[best]} topics have the highest "
        "score."
    )
    if near := [str(counts[i]) for i in np.flatnonzero(score >= NEAR * score[best]) if i != best]:
        reason += f" The texts divide about as well into {', '.join(near)}."
    if best == len(counts) - 1:
        reason += " That is the most that was tried, so more may serve as well."
    if curve["stability"][best] < 0.5:
        reason += " Even this count is unstable: the texts may have no clear topics."
    return reason
