"""Exact search for nearest neighbours by cosine, along the vectors' principal axes."""

import numpy as np

from rltm_jax.clustering.blocks import AnyArray, dot_rows, map_blocks, namespace, pick, top_k
from rltm_jax.runs.padding import pad_rows, padded_size

DIMENSIONS = 128
NEAREST = 50
GROUP = 16  # columns that share a maximum; about √(columns / NEAREST)


def principal_axes(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum of squares along each axis, ascending, and the axes as rows."""
    squares, axes = np.linalg.eigh(vectors.T @ vectors)
    return squares, axes.T


def _product_block(others: AnyArray, vectors: AnyArray) -> AnyArray:
    return dot_rows(vectors, others)


def multiply_rows(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Many vectors times a few, as vectors @ others.T."""
    held = np.ascontiguousarray(others, np.float32)
    return map_blocks(_product_block, held, np.asarray(vectors, np.float32))


def project(vectors: np.ndarray) -> np.ndarray:
    """[vectors, DIMENSIONS], on the axes along which they reach furthest from the origin."""
    vectors = np.asarray(vectors, np.float32)
    if vectors.shape[1] <= DIMENSIONS:
        return pad_rows(vectors, DIMENSIONS, axis=1)
    return multiply_rows(vectors, principal_axes(vectors)[1][-DIMENSIONS:])


def _search_block(held: tuple[AnyArray, AnyArray], rows: AnyArray) -> tuple[AnyArray, AnyArray]:
    """For each of these rows, the cosines and rows of its nearest others.

    The nearest lie in the groups of columns with the largest maxima, so only those are sorted.
    """
    points, n_points = held
    xp = namespace(points)
    cosines = dot_rows(points[rows], points)
    maxima = cosines.reshape(len(rows), GROUP, -1).max(1)
    n_groups = maxima.shape[1]
    groups = top_k(maxima, min(NEAREST + 1, n_groups))[1]  # the row itself flatters one
    columns = (groups[:, None] + n_groups * xp.arange(GROUP)[:, None]).reshape(len(rows), -1)
    is_other = (columns < n_points) & (columns != rows[:, None])
    found, places = top_k(xp.where(is_other, pick(cosines, columns), -np.inf), NEAREST)
    return found, pick(columns, places)


def find_nearest(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[points, NEAREST] of cosines and of rows, the nearest first.

    The points have unit length. Where there are too few others, the cosine is −∞.
    """
    size = padded_size(len(points))
    # Padding repeats a point of its own group, and so changes no group's maximum.
    repeated = np.arange(len(points), size) % (size // GROUP) % len(points)
    padded = np.concatenate([points, points[repeated]])
    rows = np.arange(len(points), dtype=np.int32)
    cosines, nearest = map_blocks(_search_block, (padded, len(points)), rows)
    return cosines, np.where(np.isfinite(cosines), nearest, rows[:, None])


def find_nearest_alike(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same among the points of each label."""
    cosines = np.empty((len(points), NEAREST), np.float32)
    nearest = np.empty(cosines.shape, int)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        cosines[rows], found = find_nearest(points[rows])
        nearest[rows] = rows[found]
    return cosines, nearest
