"""SciPy's counts to the arrays that a device reads."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.core.fast.counts import PIECE, SparseCounts
from rltm_jax.core.fast.narrow_counts import MOST, NarrowCounts
from rltm_jax.disk.spool import Spool


def count_pieces(counts: sparse.csr_array) -> np.ndarray:
    return (-(-np.diff(counts.indptr) // PIECE)).astype(np.int32)


def _first_pieces(lengths: np.ndarray, first: int) -> Any:
    return first + np.cumsum(lengths, dtype=np.int64) - lengths


def _in_pieces(counts: sparse.csr_array, first: int, room: int) -> tuple[np.ndarray, np.ndarray]:
    """[room, PIECE] of words and of values, filled from piece `first` on."""
    shifts = PIECE * _first_pieces(count_pieces(counts), first) - counts.indptr[:-1]
    places = np.arange(counts.nnz) + np.repeat(shifts, np.diff(counts.indptr))
    words = np.zeros((room, PIECE), np.int32)
    values = np.zeros((room, PIECE), np.float32)
    words.put(places, counts.indices)
    values.put(places, counts.data)
    return words, values


def _as_counts(
    words: Any, values: Any, lengths: Any, totals: Any, vocab_size: int, most: int
) -> SparseCounts:
    starts = _first_pieces(lengths, 1).astype(np.int32)
    return SparseCounts(words, values, starts, lengths, totals.astype(np.float32), vocab_size, most)


def pack_in_room(counts: sparse.csr_array, room: int, most: int) -> SparseCounts:
    """For a CPU, in `room` pieces, of which one document has up to `most`."""
    words, values = _in_pieces(counts, 1, 1 + room)
    return _as_counts(words, values, count_pieces(counts), counts.sum(1), counts.shape[1], most)


def pack_sparse(blocks: Iterable[sparse.csr_array]) -> SparseCounts:
    """For a CPU, from a corpus that may not fit in memory."""
    words, values, lengths, totals = Spool(), Spool(), Spool(), Spool()
    for number, counts in enumerate(blocks):
        first = int(number == 0)  # piece 0 stays empty
        pieces = count_pieces(counts)
        some_words, some_values = _in_pieces(counts, first, first + pieces.sum())
        words.append(some_words)
        values.append(some_values)
        lengths.append(pieces)
        totals.append(counts.sum(1))
    pieces = lengths.finish()
    most = int(pieces.max(initial=1))
    return _as_counts(
        words.finish(), values.finish(), pieces, totals.finish(), counts.shape[1], most
    )


def large_words(blocks: Iterable[sparse.csr_array]) -> np.ndarray:
    return np.unique(np.concatenate([x.indices[x.data > MOST] for x in blocks])).astype(np.int32)


def pack_narrow(blocks: Iterable[sparse.csr_array], large: np.ndarray) -> NarrowCounts:
    """For an accelerator. `large` is from `large_words`."""
    low, excess, totals = Spool(), Spool(), Spool()
    for counts in blocks:
        low.append(counts.minimum(MOST).astype(np.min_scalar_type(-MOST)).toarray())
        excess.append(np.maximum(counts[:, large].toarray().astype(np.float32) - MOST, 0))
        totals.append(counts.sum(1).astype(np.float32))
    arrays: list[Any] = [low.finish(), excess.finish(), large, totals.finish()]
    return NarrowCounts(*arrays)
