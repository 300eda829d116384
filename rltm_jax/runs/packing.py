"""SciPy's counts to the arrays that a device reads."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.core.fast.counts import PIECE, SparseCounts
from rltm_jax.core.fast.narrow_counts import MOST, NarrowCounts
from rltm_jax.disk.spool import Spool
from rltm_jax.runs.batches import Documents


def count_pieces(counts: sparse.csr_array) -> np.ndarray:
    return (-(-np.diff(counts.indptr) // PIECE)).astype(np.int32)


def _in_pieces(counts: sparse.csr_array, first: int, room: int) -> tuple[np.ndarray, np.ndarray]:
    """[room, PIECE] of words and of values, filled from piece `first` on."""
    lengths = count_pieces(counts)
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
    counts, vectors = zip(*blocks, strict=True)
    joined = None if vectors[0] is None else np.concatenate(vectors, dtype=np.float32)
    return Documents(joined, pack_sparse(counts))


def pack_sparse(blocks: Iterable[sparse.csr_array]) -> SparseCounts:
    words, values, lengths, totals = spools = [Spool() for _ in range(4)]
    for number, counts in enumerate(blocks):
        first, pieces = int(number == 0), count_pieces(counts)
        parts = (*_in_pieces(counts, first, first + pieces.sum()), pieces, counts.sum(1))
        for spool, part in zip(spools, parts, strict=True):
            spool.append(part)
    pieces = lengths.finish()
    sizes = counts.shape[1], int(pieces.max(initial=1))
    return _as_counts(words.finish(), values.finish(), pieces, totals.finish(), *sizes)


def pack_in_room(counts: sparse.csr_array, room: int, most: int) -> SparseCounts:
    """With `room` pieces, of which one document has up to `most`."""
    pieces = _in_pieces(counts, 1, 1 + room)
    return _as_counts(*pieces, count_pieces(counts), counts.sum(1), counts.shape[1], most)


def large_words(blocks: Iterable[sparse.csr_array]) -> np.ndarray:
    return np.unique(np.concatenate([x.indices[x.data > MOST] for x in blocks])).astype(np.int32)


def pack_narrow(blocks: Iterable[sparse.csr_array], large: np.ndarray) -> NarrowCounts:
    low, excess, totals = Spool(), Spool(), Spool()
    for counts in blocks:
        capped = np.minimum(counts.data, MOST).astype(np.uint8), counts.indices, counts.indptr
        low.append(sparse.csr_array(capped, counts.shape).toarray())
        excess.append(np.maximum(counts[:, large].toarray().astype(np.float32) - MOST, 0))
        totals.append(counts.sum(1).astype(np.float32))
    arrays: tuple = low.finish(), excess.finish(), large, totals.finish()
    return NarrowCounts(*arrays)


def spread_out(
    counts: sparse.csr_array, vectors: np.ndarray | None, keep: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray | None]:
    """These documents where `keep` is true, and empty ones between."""

    def padded(x: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(keep), *x.shape[1:]), x.dtype)
        whole[keep] = x
        return whole

    ends = np.append(0, padded(np.diff(counts.indptr)).cumsum())
    spread = sparse.csr_array((counts.data, counts.indices, ends), (len(keep), counts.shape[1]))
    return spread, None if vectors is None else padded(vectors.astype(np.float32))
