"""Where words and phrases occur in a reference corpus, and which of them share a window."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.disk.spool import slices
from rltm_jax.errors import InputError, option
from rltm_jax.scores.cooccurrence import count_pairs

TABLE_CELLS = 2**24  # pairs of terms that are counted at once

Spelling = tuple[str, ...]  # the tokens that a term is in the texts


class Reference(NamedTuple):
    """Where the topics' terms occur in a reference corpus whose documents lie end to end."""

    words: np.ndarray  # each occurrence's number in the vocabulary
    places: np.ndarray  # ascending; a phrase has the place of its first word
    lengths: np.ndarray  # of the documents, in words
    vocabulary: Sequence[str]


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
    terms: Mapping[str, Sequence[Spelling]],
) -> Reference:
    """`words` are places in `tokens`, or −1."""
    if not lengths.any():
        raise InputError(f"The reference corpus holds no words. Check {option('texts')}.")
    numbers = {token: number for number, token in enumerate(tokens)}
    known = np.flatnonzero(words >= 0)
    by_token = sparse.csr_array(
        (np.ones(len(known), bool), (words[known], known)), (len(tokens), len(words))
    )
    ends = np.cumsum(lengths)
    found_terms = [np.zeros(0, np.int32)]
    found_places = [np.zeros(0, by_token.indices.dtype)]
    for term, spellings in enumerate(terms.values()):
        for spelling in spellings:
            first, *rest = (numbers[token] for token in spelling)
            starts = by_token.indices[by_token.indptr[first] : by_token.indptr[first + 1]]
            for offset, token in enumerate(rest, 1):
                starts = starts[starts + offset < ends[np.searchsorted(ends, starts, "right")]]
                starts = starts[words[starts + offset] == token]
            found_terms.append(np.full(len(starts), term, np.int32))
            found_places.append(starts)
    places = np.concatenate(found_places)
    order = np.argsort(places)
    return Reference(np.concatenate(found_terms)[order], places[order], lengths, list(terms))


def count_windows(lengths: np.ndarray, window: int) -> np.ndarray:
    """A document that is no longer than the window is one window, and an empty one is none."""
    if window < 2:
        raise InputError(f"A window of {window} holds no pair of words. Give 2 or more.")
    return np.maximum(lengths - window + 1, np.minimum(lengths, 1))


def count_reference_pairs(reference: Reference, window: int) -> sparse.csr_array:
    """As `count_pairs`, of the windows that hold both terms, and without visiting a window.

    An occurrence owns the windows in which it is its term's first. Those form a range, and one
    term's ranges are disjoint, so a pair's count is the summed overlap of the two terms' ranges.
    """
    words, places, lengths, vocabulary = reference
    size = len(vocabulary)
    starts = np.cumsum(lengths) - lengths
    in_document = np.diff(np.searchsorted(places, starts), append=len(places))
    if window >= lengths.max() or not size:
        entries = (np.ones(len(words), np.int32), words, np.append(0, in_document.cumsum()))
        return count_pairs(sparse.csr_array(entries, (len(lengths), size)))

    # Windows are numbered by their first place.
    begins = np.maximum(places - (window - 1), starts.repeat(in_document))
    ends = np.minimum(places + 1, (starts + count_windows(lengths, window)).repeat(in_document))
    most_in_window = np.searchsorted(places, places + window) - np.arange(len(places))
    lags = range(1, most_in_window.max(initial=0))
    for lag in lags:
        repeats = np.flatnonzero(words[lag:] == words[:-lag])
        begins[repeats + lag] = np.maximum(begins[repeats + lag], ends[repeats])

    strips = []
    for strip in slices(size, max(TABLE_CELLS // size, 1)):
        table = np.zeros(len(range(size)[strip]) * size, np.int64)
        in_strip = (words >= strip.start) & (words < strip.stop)
        for lag in lags:
            overlaps = ends[:-lag] - np.maximum(begins[:-lag], begins[lag:])
            meet = np.flatnonzero((overlaps > 0) & in_strip[:-lag])
            np.add.at(table, (words[meet] - strip.start) * size + words[meet + lag], overlaps[meet])
        strips.append(sparse.csr_array(table.reshape(-1, size)))
    in_order = sparse.vstack(strips)
    alone = sparse.diags_array(np.bincount(words, ends - begins, size))
    return sparse.csr_array(sparse.triu(in_order + in_order.T, 1) + alone)
