"""A corpus on the device, and the batch that a step reads from it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from rltm_jax.corpus.spool import Spool
from rltm_jax.model.counts import PIECE, SparseCounts, densify, take_rows
from rltm_jax.model.noise import scramble
from rltm_jax.model.policy import Batch
from rltm_jax.training.program import Program

SHUFFLE_ROUNDS = 32


class Documents(NamedTuple):
    embeddings: Any  # [documents, width], or None
    counts: SparseCounts


def pieces_of(counts: sparse.csr_array) -> np.ndarray:
    return (-(-np.diff(counts.indptr) // PIECE)).astype(np.int32)


def _in_pieces(counts: sparse.csr_array, first: int, room: int) -> tuple[np.ndarray, np.ndarray]:
    """[room, PIECE] of words and of values, filled from piece `first` on."""
    lengths = pieces_of(counts)
    first_entries = PIECE * (first + np.cumsum(lengths, dtype=np.int64) - lengths)
    places = np.repeat(first_entries - counts.indptr[:-1], np.diff(counts.indptr))
    places += np.arange(counts.nnz)
    words, values = np.zeros(room * PIECE, np.int32), np.zeros(room * PIECE, np.float32)
    words[places], values[places] = counts.indices, counts.data
    return words.reshape(room, PIECE), values.reshape(room, PIECE)


def _as_counts(words: Any, values: Any, lengths: Any, totals: Any, *sizes: int) -> SparseCounts:
    starts = (1 + np.cumsum(lengths) - lengths).astype(np.int32)
    arrays: tuple = (words, values, starts, lengths, totals.astype(np.float32))
    return SparseCounts(*arrays, *sizes)


def pack(blocks: Iterable[tuple[sparse.csr_array, np.ndarray | None]]) -> Documents:
    """Blocks of counts and embeddings as one set of host arrays."""
    words, values, lengths, totals, vectors = spools = [Spool() for _ in range(5)]
    for number, (counts, embeddings) in enumerate(blocks):
        first, pieces = int(number == 0), pieces_of(counts)
        parts = (*_in_pieces(counts, first, first + pieces.sum()), pieces, counts.sum(1))
        for spool, part in zip(spools, parts, strict=False):
            spool.append(part)
        if embeddings is not None:
            vectors.append(embeddings.astype(np.float32, copy=False))
    pieces = lengths.finish()
    sizes = counts.shape[1], int(pieces.max(initial=1))
    packed = _as_counts(words.finish(), values.finish(), pieces, totals.finish(), *sizes)
    return Documents(None if embeddings is None else vectors.finish(), packed)


def pack_block(
    counts: sparse.csr_array, embeddings: np.ndarray | None, keep: np.ndarray, room: int, most: int
) -> Documents:
    """With these documents where `keep` is true, and `room` pieces, of which one has `most`."""

    def padded(x: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(keep), *x.shape[1:]), x.dtype)
        whole[keep] = x
        return whole

    lengths, totals = padded(pieces_of(counts)), padded(counts.sum(1))
    packed = _as_counts(*_in_pieces(counts, 1, 1 + room), lengths, totals, counts.shape[1], most)
    return Documents(None if embeddings is None else padded(embeddings.astype(np.float32)), packed)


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


def batch_rows(
    shuffle_key: Array, position: Array, shard: Array | int, program: Program
) -> tuple[Array, Array]:
    """One shard's documents in a run's step at `position`, and which are more than padding."""
    epoch, index = jnp.divmod(position, program.steps_per_epoch)
    offsets = shard * program.shard_size + jnp.arange(program.shard_size, dtype=jnp.int32)
    places = index * program.batch_size + offsets
    keep = (offsets < program.batch_size) & (places < program.n_documents)
    key = jax.random.fold_in(jax.random.wrap_key_data(shuffle_key, impl="threefry2x32"), epoch)
    return shuffled(jnp.where(keep, places, 0), program.n_documents, key), keep


def take_batch(documents: Documents, rows: Array, keep: Array, *, dense: bool) -> Batch:
    counts = take_rows(documents.counts, rows, keep)
    embeddings = None if documents.embeddings is None else documents.embeddings[rows]
    return Batch(embeddings, densify(counts) if dense else counts, keep)
