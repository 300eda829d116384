"""Where words and phrases occur in a reference corpus, and which of them share a window."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.errors import InputError, option
from rltm_jax.scores.cooccurrence import Block

BLOCK = 2**18  # rows of windows that are held at once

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


def window_blocks(reference: Reference, window: int) -> Iterator[Block]:
    """A row for each stretch of windows that hold the same terms, so that none is visited."""
    words, places, lengths, vocabulary = reference
    starts = np.cumsum(lengths) - lengths
    in_document = np.diff(np.searchsorted(places, starts), append=len(places))
    # An occurrence is in a range of windows, which are numbered by their first place.
    begins = np.maximum(places - (window - 1), starts.repeat(in_document))
    ends = np.minimum(places + 1, (starts + count_windows(lengths, window)).repeat(in_document))
    edges = np.sort(np.concatenate([begins, ends]), kind="stable")
    edges = edges[np.diff(edges, prepend=-1) > 0]
    for start in range(0, len(edges) - 1, BLOCK):
        some = edges[start : start + BLOCK + 1]
        # Both ends of the ranges ascend, so a window holds consecutive occurrences.
        first = np.searchsorted(ends, some[:-1], "right")
        sizes = np.searchsorted(begins, some[:-1], "right") - first
        row_starts = np.append(0, sizes.cumsum())
        held = np.arange(row_starts[-1]) + (first - row_starts[:-1]).repeat(sizes)
        entries = (np.ones(len(held), np.int32), words[held], row_starts)
        yield sparse.csr_array(entries, (len(sizes), len(vocabulary))), np.diff(some)
