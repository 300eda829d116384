"""Spherical k-means from a greedy k-means++ start, as one pure function."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rltm_jax.clustering.blocks import dot_rows, normalise, pad_rows, padded_size
from rltm_jax.clustering.membership import renumber

CANDIDATES = 5  # for each centre; scikit-learn tries 2 + log K
ROUNDS = 10  # its clusters are merged or trained on afterwards, so they need not converge
SAMPLE, PER_CLUSTER = 6144, 40  # points that move the centres; half as many seed them


class Draws(NamedTuple):
    """A run's random numbers. They are arguments, since a generator is slow to compile."""

    candidates: Any  # [room for clusters, CANDIDATES], uniform on 0 to 1
    n_clusters: Any  # []: how much of that room is used
    seeding: Any = None  # rows from which centres are picked; by default all
    moving: Any = None  # rows that move them, in every round but the last


@functools.partial(jax.jit, static_argnames="rounds")
def kmeans(points: Array, draws: Draws, rounds: int = ROUNDS) -> tuple[Array, Array]:
    """Unit centres of unit points, and each point's cluster. Rows of zeros are padding."""
    room = len(draws.candidates)
    seeding, moving = (points if rows is None else points[rows] for rows in draws[2:])

    def add_centre(number: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        distances, centres = carry
        ends = jnp.cumsum(distances)
        targets = draws.candidates[number] * ends[-1]
        candidates = seeding[jnp.searchsorted(ends[:-1], targets, method="compare_all")]
        shortened = jnp.clip(1 - dot_rows(candidates, seeding), 0, distances)
        best = shortened.sum(1).argmin()
        return shortened[best], centres.at[number].set(candidates[best])

    def assign(some: Array, centres: Array) -> Array:
        return jnp.where(jnp.arange(room) < draws.n_clusters, dot_rows(some, centres), -2).argmax(1)

    def move(some: Array, centres: Array) -> Array:
        # A product, as a GPU does not sum a scatter's floats in the same order twice.
        belongs = jax.nn.one_hot(assign(some, centres), room, axis=0)
        sums = jnp.matmul(belongs, some, precision="highest")
        return normalise(sums + 1e-3 * centres)  # an empty cluster stays where it is

    start = 2 * seeding.any(1).astype(points.dtype), jnp.zeros((room, points.shape[1]))
    _, centres = jax.lax.fori_loop(0, draws.n_clusters, add_centre, start)
    centres = jax.lax.fori_loop(1, rounds, lambda _, x: move(moving, x), centres)
    centres = move(points, centres)
    return centres, assign(points, centres)


def draw(n_points: int, n_clusters: int, rng: np.random.Generator, room: int = 0) -> Draws:
    """For points that are padded to `padded_size`. Runs with the same `room` share a program."""
    room, size = -(-max(room, n_clusters) // 32) * 32, padded_size(n_points)
    rows = np.r_[rng.permutation(n_points), n_points:size].astype(np.int32)
    n_moving = max(SAMPLE, PER_CLUSTER * room)
    candidates = rng.random((room, CANDIDATES), np.float32)
    n_seeding = max(SAMPLE, PER_CLUSTER * room // 2) // 2
    return Draws(candidates, np.int32(min(n_clusters, n_points)), rows[:n_seeding], rows[:n_moving])


def find_clusters(points: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Each unit point's cluster, from and to the host. Empty clusters get no number."""
    padded = pad_rows(np.asarray(points, np.float32), padded_size(len(points)))
    return renumber(
        np.asarray(kmeans(padded, draw(len(points), n_clusters, rng))[1])[: len(points)]
    )
