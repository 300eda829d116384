"""The device's part of scoring, for one block of texts. Each row is computed alone."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.clustering.blocks import dot_rows, normalise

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


def _max_among(is_among: Array, values: Array) -> Array:
    return jnp.where(is_among, values[:, None], -jnp.inf).max(2)


@functools.partial(jax.jit, static_argnames="by_cosine")
def score_block(
    directions: Array,
    revisions: tuple[Revision, ...],
    vectors: Array,
    factors: Array,
    offsets: Array,
    by_cosine: bool,
) -> Array:
    """factors × (vectors · directions) + offsets, and then each revision."""
    vectors = vectors.astype(offsets.dtype)
    units = normalise(vectors)
    scores = factors * dot_rows(units if by_cosine else vectors, directions) + offsets
    for parents, siblings, rules in revisions:
        values = dot_rows(units, rules[:, :-1]) + rules[:, -1]
        trailing = _max_among(siblings[:, None] == siblings, values) - values
        scores = _max_among(parents, scores) - trailing
    return scores


def sparsemax(scores: Array) -> Array:
    """The nearest point of the simplex to each row (Martins and Astudillo 2016)."""
    scores = scores - scores.max(1, keepdims=True)
    ranked = -jnp.sort(-scores, axis=1)
    thresholds = (ranked.cumsum(1) - 1) / jnp.arange(1, scores.shape[1] + 1)
    return jnp.maximum(scores - thresholds.max(1, keepdims=True), 0)


@jax.jit
def to_proportions(scores: Array) -> Array:
    """From scores in which a clear text's topic leads by 1."""
    return (1 - TAIL) * sparsemax(scores) + TAIL * jax.nn.softmax(scores)


@jax.jit
def damp_block(axes: Array, vectors: Array) -> Array:
    """Unit vectors, with less of them along the axes."""
    return normalise(vectors - jnp.matmul(dot_rows(vectors, axes), axes, precision="highest"))


class Means(NamedTuple):
    """What texts are compared with. Padding has an infinite penalty."""

    vectors: Any  # [means, width], of unit length
    penalties: Any  # [means], taken off each cosine
    enough: Any  # [means]: a cosine that is a match by itself
    topics: Any  # [means]


@jax.jit
def compare_block(
    means: Means, own_bonus: Array, vectors: Array, topics: Array
) -> tuple[Array, Array, Array]:
    """Each text's CLOSEST penalised cosines, their means, and whether any is a match."""
    cosines = dot_rows(vectors, means.vectors)
    values = cosines - means.penalties + own_bonus * (topics[:, None] == means.topics)
    # Both are returned whole: given a slice of either, XLA sorts each row, 15 times as slowly.
    best, places = jax.lax.top_k(values, CLOSEST)
    return best, places, (cosines - means.enough).max(1) >= 0
