"""Exact search for nearest neighbours by cosine, along the vectors' principal axes."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rltm_jax.clustering.blocks import dot_rows, map_blocks
from rltm_jax.runs.padding import BLOCK, pad_rows, padded_size

DIMENSIONS = 128
NEAREST = 50  # every search finds this many, so that all share a program
QUERIES = 128  # compared with all points at once; more would not fit a CPU's cache
GROUP = 16  # columns that share a maximum; about √(columns / NEAREST)

_dot_rows = jax.jit(dot_rows)


@jax.jit
def _add_scatter(total: Array, block: Array) -> Array:
    return total + jnp.matmul(block.T, block, precision="highest")


def principal_axes(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum of squares along each axis, ascending, and the axes as rows."""
    scatter: Array | np.ndarray = np.zeros((vectors.shape[1],) * 2, np.float32)
    for start in range(0, len(vectors), BLOCK):
        scatter = _add_scatter(scatter, pad_rows(vectors[start : start + BLOCK], BLOCK))
    squares, axes = np.linalg.eigh(np.asarray(scatter))
    return squares, axes.T


def multiply_rows(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Many vectors times a few, as vectors @ others.T."""
    held = jax.device_put(np.ascontiguousarray(others, np.float32))
    return map_blocks(lambda block: _dot_rows(block, held), np.asarray(vectors, np.float32))


def project(vectors: np.ndarray) -> np.ndarray:
    """[vectors, DIMENSIONS], on the axes along which they reach furthest from the origin."""
    vectors = np.asarray(vectors, np.float32)
    if vectors.shape[1] <= DIMENSIONS:
        return pad_rows(vectors, DIMENSIONS, axis=1)
    return multiply_rows(vectors, principal_axes(vectors)[1][-DIMENSIONS:])


@jax.jit
def search_block(points: Array, rows: Array, starts: Array, ends: Array) -> tuple[Array, Array]:
    """For each of these rows, the cosines and rows of its nearest others in its range of rows.

    `starts` and `ends` are [rows, 1]. The nearest lie in the groups of columns with the largest
    maxima, so only those are sorted.
    """
    cosines = dot_rows(points[rows], points).reshape(len(rows), -1, GROUP)
    firsts = GROUP * jnp.arange(cosines.shape[1])
    maxima = jnp.where((firsts + GROUP > starts) & (firsts < ends), cosines.max(2), -jnp.inf)
    # The row itself, and the points past either end of its range, may each flatter one group.
    groups = jax.lax.top_k(maxima, min(NEAREST + 3, len(firsts)))[1][..., None]
    held = jnp.take_along_axis(cosines, groups, 1, mode="promise_in_bounds").reshape(len(rows), -1)
    columns = (GROUP * groups + jnp.arange(GROUP)).reshape(len(rows), -1)
    is_other = (columns >= starts) & (columns < ends) & (columns != rows[:, None])
    found, places = jax.lax.top_k(jnp.where(is_other, held, -jnp.inf), NEAREST)
    return found, jnp.take_along_axis(columns, places, 1, mode="promise_in_bounds")


def find_nearest(
    points: np.ndarray, labels: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """[points, NEAREST] of cosines and of rows, the nearest first, among those of the same label.

    The points have unit length. Where there are too few others, the cosine is −∞.
    """
    labels = np.zeros(len(points), int) if labels is None else labels
    order = np.argsort(labels, kind="stable")
    held = jax.device_put(pad_rows(points[order], padded_size(len(points))))
    labels = labels[order]
    rows = np.arange(len(points), dtype=np.int32)
    starts = np.searchsorted(labels, labels[:, None], "left").astype(np.int32)
    ends = np.searchsorted(labels, labels[:, None], "right").astype(np.int32)
    search = functools.partial(search_block, held)
    cosines, nearest = map_blocks(search, rows, starts, ends, size=QUERIES)
    back = np.argsort(order)
    return cosines[back], order.take(nearest[back], mode="clip")
