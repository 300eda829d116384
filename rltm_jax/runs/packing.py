"""SciPy's counts to the arrays that a device reads."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.core.fast.counts import PIECE, SparseCounts
from rltm_jax.core.fast.narrow_counts import MOST, NarrowCounts
from rltm_jax.disk.spool import Spool
from rltm_jax.runs.padding import pad_rows


def count_pieces(counts: sparse.csr_array) -> np.ndarray:
    return (-(-np.diff(counts.indptr) // PIECE)).astype(np.int32)


def pack_sparse(blocks: Iterable[sparse.csr_array]) -> SparseCounts:
    """For a CPU, from a corpus that may not fit in memory."""
    words, values, lengths, totals = Spool(), Spool(), Spool(), Spool()
    words.append(np.zeros((1, PIECE), np.int32))  # piece 0 stays empty
    values.append(np.zeros((1, PIECE), np.float32))
    for counts in blocks:
        pieces = count_pieces(counts)
        shifts = PIECE * (np.cumsum(pieces) - pieces) - counts.indptr[:-1]
        places = np.arange(counts.nnz) + np.repeat(shifts, np.diff(counts.indptr))
        for spool, entries, kind in ((words, counts.indices, "i4"), (values, counts.data, "f4")):
            filled = np.zeros((pieces.sum(), PIECE), kind)
            filled.put(places, entries)
            spool.append(filled)
        lengths.append(pieces)
        totals.append(counts.sum(1).astype(np.float32))
    pieces = lengths.finish()
    arrays: dict[str, Any] = {
        "words": words.finish(),
        "values": values.finish(),
        "starts": (1 + np.cumsum(pieces) - pieces).astype(np.int32),
        "lengths": pieces,
        "totals": totals.finish(),
    }
    return SparseCounts(**arrays, vocab_size=counts.shape[1], max_length=int(pieces.max(initial=1)))


def pack_in_room(counts: sparse.csr_array, room: int, most: int) -> SparseCounts:
    """In `room` pieces, of which one document has up to `most`."""
    packed = pack_sparse([counts])
    words = pad_rows(packed.words, 1 + room)
    values = pad_rows(packed.values, 1 + room)
    return dataclasses.replace(packed, words=words, values=values, max_length=most)


def large_words(blocks: Iterable[sparse.csr_array]) -> np.ndarray:
    return np.unique(np.concatenate([x.indices[x.data > MOST] for x in blocks])).astype(np.int32)


def pack_narrow(blocks: Iterable[sparse.csr_array], large: np.ndarray) -> NarrowCounts:
    """For an accelerator. `large` is from `large_words`."""
    low, excess, totals = Spool(), Spool(), Spool()
    for counts in blocks:
        low.append(counts.minimum(MOST).astype(np.int8).toarray())
        excess.append(np.maximum(counts[:, large].toarray().astype(np.float32) - MOST, 0))
        totals.append(counts.sum(1).astype(np.float32))
    arrays: list[Any] = [low.finish(), excess.finish(), large, totals.finish()]
    return NarrowCounts(*arrays)
