"""Choosing the number of topics: as many as would come back from other texts."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from rltm_jax.clustering.divisions import UNEQUAL, Leaves, halves
from rltm_jax.clustering.graph import Graph
from rltm_jax.clustering.merge_tree import count_leaves, cut
from rltm_jax.clustering.support import LEAST_TEXTS, WEAK, chance_of_return, closeness_to
from rltm_jax.progress import progress
from rltm_jax.text.blocks import in_threads

# The numbers of topics that are tried, about a fifth apart.
COUNTS = (*range(2, 9), 10, 12, 14, 17, 20, 25, 30, 35, 42, 50, 60, 72, 85, 100, 120, 150, 200)
LINKAGE = UNEQUAL._replace(least=LEAST_TEXTS)
LEAST_DOCUMENTS = 8  # of a mean topic
WHOLES, HALVES = 3, 6  # trees; each of the first is compared with each of the second
# These were tuned on the labelled corpora, whole and cut to 500 texts.
PRIZE = 0.02  # nats for a topic's support above one half, so that a rare theme earns its topic
SOUND, DISCOUNT = 0.65, 0.7  # of the score, if less of the texts are in topics that are not weak
METHOD = (
    "Stability is how closely a text's topic is found again in half of the texts, and supported "
    "is the share of texts in topics that are not weak. The score is the information that the "
    "topics carry, with each weighted by its chance of coming back. A weak topic has a price, "
    "and any other a prize. The score is lowered where many texts lie in weak topics."
)


class Tree(NamedTuple):
    leaves: np.ndarray  # [documents], and −1 for one that it has not seen
    cuts: list[np.ndarray]  # for each count that is tried, the leaves' topics

    def topics(self, level: int) -> np.ndarray:
        return np.append(self.cuts[level], -1)[self.leaves]


class Level(NamedTuple):
    stability: float
    supported: float
    score: float


def choose_count(graph: Graph, sources: np.ndarray, seed: int) -> dict[str, Any]:
    """Training at every count would take a compilation each. Labels play no part."""
    rng = np.random.default_rng(seed)
    tried = [k for k in COUNTS if k <= max(len(sources) // LEAST_DOCUMENTS, 2)]
    n_leaves = count_leaves(tried[-1])
    parts = [*halves(sources, HALVES, rng), *[np.arange(len(sources))] * WHOLES]

    def tree_of(job: tuple[np.ndarray, np.random.Generator]) -> Tree:
        rows, own_rng = job
        is_whole = len(rows) == len(sources)
        leaves = Leaves.find(graph if is_whole else graph.among(rows), n_leaves, own_rng)
        merges = leaves.tree(LINKAGE if is_whole else LINKAGE.halved())
        clusters = np.full(len(sources), -1)
        clusters[rows] = leaves.clusters
        return Tree(clusters, [cut(merges, n_topics) for n_topics in tried])

    trees = []
    with progress("Choosing the number of topics", len(parts)) as advance:
        for tree in in_threads(tree_of, zip(parts, rng.spawn(len(parts)), strict=True)):
            trees.append(tree)
            advance(1)
    levels = np.mean([_levels(tree, trees[:HALVES]) for tree in trees[HALVES:]], axis=0)
    stability, supported, score = levels.T
    score = np.where(supported < SOUND, DISCOUNT * score, score)
    figures = {"stability": stability, "supported": supported, "score": score}
    curve = {"counts": tried} | {name: values.tolist() for name, values in figures.items()}
    best = int(score.argmax())
    return curve | {"chosen": tried[best], "reason": _reason(curve, best), "method": METHOD}


def _levels(whole: Tree, of_halves: list[Tree]) -> list[Level]:
    levels = []
    for level in range(len(whole.cuts)):
        topics = whole.topics(level)
        sizes = np.bincount(topics)
        closeness = closeness_to([half.topics(level) for half in of_halves], topics, len(sizes))
        shares = sizes / sizes.sum()
        chances = chance_of_return(closeness, sizes)
        score = chances @ special.entr(shares) + PRIZE * (chances - WEAK).sum()
        levels.append(Level(shares @ closeness, shares @ (chances > WEAK), score))
    return levels


def _reason(curve: dict[str, Any], best: int) -> str:
    counts = curve["counts"]
    reason = (
        f"Of the counts from {counts[0]} to {counts[-1]}, the texts bear out {counts[best]} "
        "topics: these say the most that would come back in other samples of them."
    )
    if best == len(counts) - 1:
        reason = f"The texts bear out {counts[best]} topics, the most that are tried for so many."
    if curve["supported"][best] < 0.5:
        reason += " Even so, most texts lie in topics that may not come back. More texts may help."
    return reason
