"""Choosing the number of topics, from the levels of the start's tree of merges."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from rltm_jax.clustering.graph import Graph
from rltm_jax.clustering.kmeans import find_clusters
from rltm_jax.clustering.merge_tree import Linkage, count_leaves, cut
from rltm_jax.clustering.partitions import Partition, Partitioner
from rltm_jax.progress import progress

# The numbers of topics that are tried, about a fifth apart.
COUNTS = (*range(2, 9), 10, 12, 14, 17, 20, 25, 30, 35, 42, 50, 60, 72, 85, 100, 120, 150, 200)
LEAST_DOCUMENTS = 10  # of a mean topic
TRIALS = 3  # the fewest that give more than one pair to compare
LINKAGE = Linkage(0.75, 0.25)  # midway between the start's own
# The prices of cut links and of the sizes' entropy; tuned on the labelled corpora.
LEAKAGE_PRICE = 3.0
ENTROPY_PRICE = 0.03
NEAR = 0.96  # counts with this much of the best score are named as well
METHOD = (
    "Quality is how much a text's topic says about its words, separation is the share of links "
    "between neighbouring texts that stay inside a topic, and the score weighs the two. Stability "
    "is how well repeated trials agree (ARI)."
)


def choose_count(graph: Graph, seed: int) -> dict[str, Any]:
    """Training at every count would take a compilation each. Labels play no part."""
    from sklearn.metrics import adjusted_rand_score

    partitioner = Partitioner(graph)
    rng = np.random.default_rng(seed)
    tried = [k for k in COUNTS if k <= max(len(partitioner.smooth) // LEAST_DOCUMENTS, 2)]
    trials = []
    with progress("Choosing the number of topics", TRIALS) as advance:
        for _ in range(TRIALS):
            clusters = find_clusters(partitioner.smooth, count_leaves(tried[-1]), rng)
            leaves = partitioner.summarise(clusters)
            tree = leaves.tree(LINKAGE)
            trials.append([leaves.merge(cut(tree, n_topics)) for n_topics in tried])
            advance(1)

    def mean(figure: Callable[[Partition], float]) -> np.ndarray:
        return np.mean([list(map(figure, trial)) for trial in trials], axis=0)

    gain = mean(partitioner.word_gain)
    leakage = mean(lambda x: x.leakage)
    prices = LEAKAGE_PRICE * leakage + ENTROPY_PRICE * mean(lambda x: x.entropy)
    pairs = itertools.combinations(([x.clusters for x in trial] for trial in trials), 2)
    figures = {
        "stability": np.mean([list(map(adjusted_rand_score, *pair)) for pair in pairs], axis=0),
        "quality": gain,
        "separation": 1 - leakage,
        "score": np.maximum(gain, 0) * np.exp(-prices),
    }
    curve = {"counts": tried} | {name: values.tolist() for name, values in figures.items()}
    best = int(np.argmax(figures["score"]))
    return curve | {"chosen": tried[best], "reason": _reason(curve, best), "method": METHOD}


def _reason(curve: dict[str, Any], best: int) -> str:
    counts = curve["counts"]
    score = np.array(curve["score"])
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
