"""SciPy's counts to the arrays that a device reads."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.disk.spool import Spool
from rltm_jax.model.counts import PIECE, SparseCounts
from rltm_jax.training.batches import Documents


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
