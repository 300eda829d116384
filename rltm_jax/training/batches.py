"""A corpus on the device, and the batch that a step reads from it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from rltm_jax.model.counts import PIECE, SparseCounts, densify, take_rows
from rltm_jax.model.noise import scramble
from rltm_jax.model.policy import Batch

SHUFFLE_ROUNDS = 32


class Documents(NamedTuple):
    embeddings: Array | None
    counts: SparseCounts

    @property
    def size(self) -> int:
        return len(self.counts.starts)


def to_device(counts: sparse.csr_array, embeddings: np.ndarray | None) -> Documents:
    distinct = np.diff(counts.indptr)
    lengths = (-(-distinct // PIECE)).astype(np.int32)
    starts = (1 + np.cumsum(lengths) - lengths).astype(np.int32)
    first_entries = starts.astype(np.int64) * PIECE
    places = np.arange(counts.nnz) + np.repeat(first_entries - counts.indptr[:-1], distinct)
    words = np.zeros((1 + lengths.sum(), PIECE), np.int32)
    values = np.zeros(words.shape, np.float32)
    words.flat[places], values.flat[places] = counts.indices, counts.data
    arrays: tuple = (words, values, starts, lengths, counts.sum(1).astype(np.float32))
    arrays += (counts.shape[1], int(lengths.max(initial=1)))
    rows = SparseCounts(*arrays)
    vectors = None if embeddings is None else np.asarray(embeddings, np.float32)
    with jax.ensure_compile_time_eval():  # real arrays, also under a user's `jit`
        return Documents(*jax.device_put((vectors, rows)))


def shuffled(places: Array, size: int, key: Array) -> Array:
    """Where a random permutation of range(size) sends `places`, without building all of it.

    This is the swap-or-not shuffle of Hoang, Morris and Rogaway. A step needs nothing but its
    number to find its batch, and there is no sort, which on a CPU takes most of a step's time.
    """
    pivots, salts = jax.random.bits(key, (2, SHUFFLE_ROUNDS), jnp.uint32)
    pivots = (pivots % np.uint32(size)).astype(jnp.int32)

    def swap_or_not(turn: Array, x: Array) -> Array:
        partner = jnp.where(x > pivots[turn], size, 0) + pivots[turn] - x
        coin = scramble(jnp.maximum(x, partner).astype(jnp.uint32) + salts[turn]) & 1
        return jnp.where(coin == 1, partner, x)

    return jax.lax.fori_loop(0, SHUFFLE_ROUNDS, swap_or_not, places.astype(jnp.int32))


def take_batch(documents: Documents, rows: Array, keep: Array, *, dense: bool) -> Batch:
    counts = take_rows(documents.counts, rows, keep)
    embeddings = None if documents.embeddings is None else documents.embeddings[rows]
    return Batch(embeddings, densify(counts) if dense else counts, keep)
