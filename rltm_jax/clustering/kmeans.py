"""Spherical k-means from a greedy k-means++ start, as one pure function."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rltm_jax.clustering.blocks import dot_rows, normalise
from rltm_jax.clustering.membership import renumber
from rltm_jax.runs.padding import pad_rows, padded_size

CANDIDATES = 5  # for each centre; scikit-learn tries 2 + log K
ROUNDS = 10  # its clusters are merged or trained on afterwards, so they need not converge
SAMPLE = 6144  # points that move the centres, at least; half as many seed them
PER_CLUSTER = 40  # or this many for each centre


class Problem(NamedTuple):
    """The random numbers are among its arrays, since a generator is slow to compile."""

    points: np.ndarray  # of unit length; rows of zeros are padding
    candidates: np.ndarray  # [room for clusters, CANDIDATES], uniform on 0 to 1
    n_clusters: np.int32  # how much of that room is used
    seeding: np.ndarray  # rows from which centres are picked
    moving: np.ndarray  # rows that move them, in every round but the last


def pose(points: np.ndarray, n_clusters: int, rng: np.random.Generator, room: int = 0) -> Problem:
    """Problems with the same `room`, and about as many points, share a program."""
    room = -(-max(room, n_clusters) // 32) * 32
    size = padded_size(len(points))
    rows = np.r_[rng.permutation(len(points)), len(points) : size].astype(np.int32)
    return Problem(
        points=pad_rows(np.asarray(points, np.float32), size),
        candidates=rng.random((room, CANDIDATES), np.float32),
        n_clusters=np.int32(min(n_clusters, len(points))),
        seeding=rows[: max(SAMPLE, PER_CLUSTER * room // 2) // 2],
        moving=rows[: max(SAMPLE, PER_CLUSTER * room)],
    )


@jax.jit
def kmeans(problem: Problem) -> Array:
    """Each point's cluster. Every loop has a fixed length, so that a GPU never waits."""
    points = jnp.asarray(problem.points)
    seeding = points[problem.seeding]
    moving = points[problem.moving]
    room = len(problem.candidates)

    def add_centre(distances: Array, draws: Array) -> tuple[Array, Array]:
        ends = jnp.cumsum(distances)
        candidates = seeding[jnp.searchsorted(ends[:-1], draws * ends[-1], method="compare_all")]
        shortened = jnp.clip(1 - dot_rows(candidates, seeding), 0, distances)
        best = shortened.sum(1).argmin()
        return shortened[best], candidates[best]

    def assign(some: Array, centres: Array) -> Array:
        is_used = jnp.arange(room) < problem.n_clusters
        return jnp.where(is_used, dot_rows(some, centres), -2).argmax(1)

    def move(some: Array, centres: Array) -> Array:
        # A product, as a GPU does not sum a scatter's floats in the same order twice.
        belongs = jax.nn.one_hot(assign(some, centres), room, axis=0)
        sums = jnp.matmul(belongs, some, precision="highest")
        return normalise(sums + 1e-3 * centres)  # an empty cluster stays where it is

    farthest = 2 * seeding.any(1).astype(points.dtype)
    _, centres = jax.lax.scan(add_centre, farthest, jnp.asarray(problem.candidates))
    centres = jax.lax.fori_loop(1, ROUNDS, lambda _, x: move(moving, x), centres)
    return assign(points, move(points, centres))


def find_clusters(points: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Each unit point's cluster, from and to the host. Empty clusters get no number."""
    return renumber(np.asarray(kmeans(pose(points, n_clusters, rng)))[: len(points)])
