"""Counts of the documents, or sliding windows, that hold given words and pairs of words."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.errors import InputError, option

TABLE_CELLS = 2**24  # of the table that finds a pair's place
BLOCK = 2**15  # occurrences handled at once, to stay in the CPU's cache


class Reference(NamedTuple):
    """Where the topics' terms occur in a reference corpus whose documents lie end to end."""

    words: np.ndarray  # each occurrence's number in the vocabulary
    places: np.ndarray  # ascending; a phrase has the place of its first word
    lengths: np.ndarray  # of the documents, in words
    vocabulary: Sequence[str]


class Joint(NamedTuple):
    pairs: np.ndarray
    words: np.ndarray
    total: int


def make_reference(documents: Sequence[Sequence[str]], vocabulary: Sequence[str]) -> Reference:
    if isinstance(documents, str) or any(isinstance(words, str) for words in documents):
        raise InputError("Give each document as a list of words, or give texts to `evaluate`.")
    terms = {term: list({(term,), tuple(str(term).split()) or (term,)}) for term in vocabulary}
    tokens = list(dict.fromkeys(x for ways in terms.values() for way in ways for x in way))
    numbers = {token: number for number, token in enumerate(tokens)}
    found = map(numbers.get, itertools.chain.from_iterable(documents), itertools.repeat(-1))
    lengths = np.fromiter(map(len, documents), np.int64)
    return find_terms(np.fromiter(found, np.int32, lengths.sum()), lengths, tokens, terms)


def find_terms(
    words: np.ndarray,
    lengths: np.ndarray,
    tokens: Sequence[str],
    terms: Mapping[str, Sequence[tuple[str, ...]]],
) -> Reference:
    """`words` are places in `tokens`, or −1. A term has spellings, each one or more tokens."""
    numbers = {token: number for number, token in enumerate(tokens)}
    index = np.int32 if len(words) < 2**31 else np.int64
    places: np.ndarray = np.flatnonzero(words >= 0).astype(index)
    known = words[places]
    term_of, others = np.full(len(tokens), -1, np.int32), []
    for term, spellings in enumerate(terms.values()):
        for first, *rest in (map(numbers.__getitem__, spelling) for spelling in spellings):
            if rest or term_of[first] >= 0:
                others.append((term, first, rest))
            else:
                term_of[first] = term
    found = [(term_of[known], places)]
    if others:
        order, ends = np.argsort(known, kind="stable"), np.cumsum(lengths)
        edges = np.searchsorted(known[order], np.arange(len(tokens) + 1))
        for term, first, rest in others:
            starts = places[order[edges[first] : edges[first + 1]]]
            starts = starts[starts + len(rest) < ends[np.searchsorted(ends, starts, "right")]]
            for offset, token in enumerate(rest, 1):
                starts = starts[words[starts + offset] == token]
            found.append((np.full(len(starts), term, np.int32), starts))
    which, places = map(np.concatenate, zip(*found, strict=True))
    kept = np.flatnonzero(which >= 0)
    kept = kept[np.argsort(places[kept], kind="stable")] if others else kept
    return Reference(which[kept], places[kept], lengths, list(terms))


def count_pairs(reference: Reference, pairs: np.ndarray, window: int | None) -> Joint:
    """`pairs` is [n, 2]. A document no longer than the window is one window; an empty one, none."""
    if not reference.lengths.any():
        raise InputError(f"The reference corpus holds no words. Check {option('texts')}.")
    if window is None or window >= reference.lengths.max():
        return _by_document(reference, pairs)
    if window < 2:
        raise InputError(f"A window of {window} holds no pair of words. Give 2 or more.")
    return _by_window(reference, pairs, window)


def _by_document(reference: Reference, pairs: np.ndarray) -> Joint:
    words, places, lengths, vocabulary = reference
    documents = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)[places]
    entries = (np.ones(len(documents), np.int32), (words, documents))
    present = sparse.csr_array(entries, (len(vocabulary), len(lengths))).sign()
    return _count_documents(present, pairs, int(np.count_nonzero(lengths)))


def _count_documents(present: sparse.csr_array, pairs: np.ndarray, total: int) -> Joint:
    """`present` is [words, documents] of 0 and 1."""
    by_document = present.T.tocsr()
    joint = np.zeros(len(pairs), np.int64)
    strip = max(TABLE_CELLS // present.shape[0], 1)
    for start in range(0, present.shape[0], strip):
        inside = pairs[:, 0] // strip == start // strip
        table = (present[start : start + strip] @ by_document).toarray()
        joint[inside] = table[pairs[inside, 0] - start, pairs[inside, 1]]
    return Joint(joint, np.diff(present.indptr), total)


def _by_window(reference: Reference, pairs: np.ndarray, window: int) -> Joint:
    """Without visiting a window.

    An occurrence owns the windows in which it is its word's first. Those form a range, and one
    word's ranges are disjoint, so a pair's count is the summed overlap of the two words' ranges.
    """
    reach = _reach(reference.places, window)
    words, begins, ends, total = _owned_ranges(reference, window, reach)
    size = len(reference.vocabulary)
    both_ways = np.concatenate([pairs, pairs[:, ::-1]])
    joint = np.zeros(len(both_ways))
    strip = max(TABLE_CELLS // size, 1)
    for start in range(0, size, strip):
        # One spare row takes the words of other strips.
        height = min(strip, size - start)
        table = np.zeros((height + 1) * size, np.int64)
        rows = np.where((words >= start) & (words < start + height), words - start, height) * size
        for block in range(0, len(words), BLOCK):
            for lag in range(1, reach):
                later = slice(block + lag, min(block + lag + BLOCK, len(words)))
                earlier = slice(block, max(later.stop - lag, block))
                overlaps = ends[earlier] - np.maximum(begins[earlier], begins[later])
                meet = np.flatnonzero(overlaps > 0)
                cells = rows[earlier][meet] + words[later][meet]
                np.add.at(table, cells, overlaps[meet].astype(np.int64))
        inside = both_ways[:, 0] // strip == start // strip
        joint[inside] = table[(both_ways[inside, 0] - start) * size + both_ways[inside, 1]]
    return Joint(joint.reshape(2, -1).sum(0), np.bincount(words, ends - begins, size), total)


def _reach(places: np.ndarray, window: int) -> int:
    """The most occurrences in a window. A phrase and its first word share a place."""
    reach = window
    while (places[reach:] - places[:-reach] < window).any():
        reach += 1
    return reach


def _owned_ranges(
    reference: Reference, window: int, reach: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Each occurrence's word and range of windows, which are numbered by their first place."""
    words, places, lengths, _ = reference
    n_windows = np.maximum(lengths - window + 1, np.minimum(lengths, 1))
    index = places.dtype
    starts = (np.cumsum(lengths) - lengths).astype(index)
    kept = np.diff(np.searchsorted(places, starts), append=len(places))
    begins = np.maximum(places - (window - 1), np.repeat(starts, kept))
    ends = np.minimum(places + 1, np.repeat(starts + n_windows.astype(index), kept))
    for lag in range(1, reach):
        repeats = np.flatnonzero(words[lag:] == words[:-lag])
        begins[repeats + lag] = np.maximum(begins[repeats + lag], ends[repeats])
    return words, begins, ends, int(n_windows.sum())
