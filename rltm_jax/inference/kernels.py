"""The dense part of scoring, for one block of texts. Each row is computed alone."""

from typing import Any, NamedTuple

import numpy as np

from rltm_jax.clustering.blocks import AnyArray, dot_rows, namespace, normalise, top_k

TAIL = 0.01  # of a text's proportions, spread by a softmax so that no two texts tie at 0 or 1
CLOSEST = 3  # means whose cosines `compare_block` returns


class Revision(NamedTuple):
    """What an edit or update did to the scores.

    A topic scores as its best parent does, less the amount by which its linear rule trails the best
    of its siblings'. So siblings share just the texts that their parents had.
    """

    parents: Any  # [topics, former topics] of bool
    siblings: Any  # [topics]: the same number for those that compete
    rules: Any  # [topics, width + 1], linear in the unit embedding; the last column is a bias


class Scoring(NamedTuple):
    directions: Any  # [topics, width]
    by_cosine: Any  # []: whether the embedding is first scaled to unit length
    revisions: tuple[Revision, ...]


def _max_among(is_among: AnyArray, values: AnyArray) -> AnyArray:
    return namespace(values).where(is_among, values[:, None], -np.inf).max(2)


def score_block(held: Scoring, vectors: AnyArray, factors: AnyArray, offsets: AnyArray) -> AnyArray:
    """factors × (vectors · directions) + offsets, and then each revision."""
    vectors = vectors.astype(offsets.dtype)
    units = normalise(vectors)
    read = namespace(vectors).where(held.by_cosine, units, vectors)
    scores = factors * dot_rows(read, held.directions) + offsets
    for parents, siblings, rules in held.revisions:
        values = dot_rows(units, rules[:, :-1]) + rules[:, -1]
        trailing = _max_among(siblings[:, None] == siblings, values) - values
        scores = _max_among(parents, scores) - trailing
    return scores


def proportions_block(held: Scoring, *block: AnyArray) -> AnyArray:
    """Mostly the nearest point of the simplex, or sparsemax (Martins and Astudillo 2016)."""
    scores = score_block(held, *block)
    xp = namespace(scores)
    scores = scores - scores.max(1, keepdims=True)
    ranked = -xp.sort(-scores, axis=1)
    thresholds = (ranked.cumsum(1) - 1) / xp.arange(1, scores.shape[1] + 1)
    nearest = xp.maximum(scores - thresholds.max(1, keepdims=True), 0)
    weights = xp.exp(scores)
    return (1 - TAIL) * nearest + TAIL * (weights / weights.sum(1, keepdims=True))


def damp_block(axes: AnyArray, vectors: AnyArray) -> AnyArray:
    """Unit vectors, with less of them along the axes."""
    return normalise(vectors - dot_rows(dot_rows(vectors, axes), axes.T))


class Means(NamedTuple):
    """What texts are compared with. Padding has an infinite penalty."""

    vectors: Any  # [means, width], of unit length
    penalties: Any  # [means], taken off each cosine
    enough: Any  # [means]: a cosine that is a match by itself
    topics: Any  # [means]


def compare_block(
    means: Means, vectors: AnyArray, topics: AnyArray, own_bonuses: AnyArray
) -> tuple[AnyArray, AnyArray, AnyArray]:
    """Each text's CLOSEST penalised cosines, their means, and whether any is a match."""
    cosines = dot_rows(vectors, means.vectors)
    values = cosines - means.penalties
    values += own_bonuses[:, None] * (topics[:, None] == means.topics)
    # Both are returned whole: given a slice of either, XLA sorts each row, 15 times as slowly.
    best, places = top_k(values, CLOSEST)
    return best, places, (cosines >= means.enough).any(1)
