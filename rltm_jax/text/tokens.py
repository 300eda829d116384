"""A block of texts to tokens: terms as people write them, or whatever stands between spaces.

The rules look at all of a block's bytes at once, which is several times as fast as regular
expressions. Any byte beyond ASCII is part of a word, since `spelling` has removed the others.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rltm_jax.text.blocks import is_among, is_between, joined, number_distinct, packed, strings
from rltm_jax.text.spelling import CAPITALS

ACRONYMS = ("AI", "EU", "IT", "UI", "UN", "US", "WHO")  # spelled like some language's stop words
SUFFIXES = ("js", "net", "com", "org", "io")  # as in node.js
_TO_LOWER = np.uint8(32)


class Block(NamedTuple):
    """Some texts' tokens, end to end."""

    numbers: np.ndarray
    is_joined: np.ndarray  # to the token before it, by one space or hyphen
    edges: np.ndarray  # where each text starts, and the last one ends


Splitter = Callable[[list[bytes]], tuple[pa.Array, Block]]


def split_at_spaces(encoded: list[bytes]) -> tuple[pa.Array, Block]:
    """The distinct tokens in order of appearance, and the texts as places among them."""
    data, offsets = joined(encoded)
    return _split(data, data > ord(" "), data == ord(" "), offsets)


def split_terms(encoded: list[bytes]) -> tuple[pa.Array, Block]:
    """Like `split_at_spaces`, for texts whose ASCII is as it was written."""
    data, offsets = joined(encoded)
    is_letter, inside = _letters_and_words(data)
    if len(dots := _dots_of_initials(data, is_letter, inside)):
        data = np.delete(data, dots)
        offsets = offsets - np.searchsorted(dots, offsets)
        is_letter, inside = _letters_and_words(data)
    is_upper = is_between(data, "A", "Z")
    lowered = data | is_upper.view(np.uint8) * _TO_LOWER
    inside[_signs_in_terms(lowered, is_letter, inside)] = True
    capitals = _ends_of_capitals(data, is_upper, is_letter, inside)
    return _split(lowered, inside, is_among(data, " -_"), offsets, capitals)


def _letters_and_words(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_letter = is_between(data | _TO_LOWER, "a", "z")
    return is_letter, is_letter | is_between(data, "0", "9") | (data > 127)


def _dots_of_initials(data: np.ndarray, is_letter: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The inner dots of U.S.A and e.g., which are dropped."""
    at = np.flatnonzero((data[1:-1] == ord(".")) & is_letter[:-2] & is_letter[2:]) + 1
    is_last = is_between(data[at + 1], "A", "Z") & ~inside[at + 2]
    return at[~inside[at - 2] & ((data[at + 2] == ord(".")) | is_last)]


def _signs_in_terms(data: np.ndarray, is_letter: np.ndarray, inside: np.ndarray) -> np.ndarray:
    places = np.flatnonzero(is_among(data[1:-1], "-'&.") & inside[:-2] & inside[2:]) + 1
    signs = data[places]

    def word_length(at: np.ndarray, step: int) -> np.ndarray:
        """Of the word after (1) or before (−1) each place, in characters. It stops at about 4."""
        window = at + step * np.arange(1, 13)[:, None]
        is_counted = np.logical_and.accumulate(inside[window]) & (data[window] >> 6 != 2)
        return is_counted.sum(0)

    at = places[signs == ord("-")]  # e-mail, covid-19 and top-up, but not long-term
    is_tight = (word_length(at, -1) < 4) | (word_length(at, 1) < 3)
    hyphens = at[is_tight | is_between(data[at + 1], "0", "9")]

    at = places[signs == ord("&")]  # r&d, at&t
    is_short = (word_length(at, -1) < 3) & (word_length(at, 1) < 3)
    ands = at[is_short & is_letter[at - 1] & is_letter[at + 1] & (is_letter | ~inside)[at + 2]]

    at = places[signs == ord(".")]
    dots = [at[_reads(data, at + 1, x) & ~inside[at + 1 + len(x)]] for x in SUFFIXES]

    at = np.flatnonzero(is_among(data[1:], "+#") & is_letter[:-1]) + 1
    sharps = at[(data[at] == ord("#")) & ~inside[at - 2]]  # c#
    pluses = at[(data[at] == ord("+")) & ~inside[at + 1]]  # lgbtq+, c++
    second_pluses = pluses[data[pluses + 1] == ord("+")] + 1
    apostrophes = places[signs == ord("'")]
    return np.concatenate([hyphens, ands, *dots, sharps, pluses, second_pluses, apostrophes])


def _reads(data: np.ndarray, places: np.ndarray, word: str) -> np.ndarray:
    return packed(data, places, len(word)) == int.from_bytes(word.encode(), "little")


def _ends_of_capitals(
    data: np.ndarray, is_upper: np.ndarray, is_letter: np.ndarray, inside: np.ndarray
) -> np.ndarray:
    """Of acronyms and single letters, but not in a text that shouts, nor a person's initial."""
    is_lower = is_letter ^ is_upper
    at = np.flatnonzero((is_upper[1:-1] > inside[:-2]) > is_lower[2:]) + 1
    at = at[(data[at - 1] <= ord(" ")) | is_among(data[at - 1], '("')]
    lengths = (~is_among(data[at], "AI")).astype(int)
    for acronym in ACRONYMS:
        lengths[_reads(data, at, acronym)] = len(acronym)
    end = at + lengths
    is_whole = ~inside[end] & ((data[end] <= ord(" ")) | is_among(data[end], ',.;?!)"'))
    at = at[is_whole]
    end = end[is_whole]

    def is_spaced(places: np.ndarray, kind: np.ndarray) -> np.ndarray:
        return (data[places] == ord(" ")) & kind[places + 1]

    has_dot = data[end] == ord(".")
    is_initial = has_dot & (is_upper[end + 1] | is_spaced(end + 1, is_upper))
    follows_word = (data[at - 1] == ord(" ")) & is_lower[at - 2] & ~is_initial
    gap = end + has_dot
    opens_name = is_spaced(gap, is_lower) | (is_spaced(gap, is_upper) & is_lower[gap + 2])
    return end[follows_word | is_spaced(end, is_lower) | (opens_name & (end - at > 1))]


def _split(
    data: np.ndarray,
    inside: np.ndarray,
    is_link: np.ndarray,
    offsets: np.ndarray,
    capitals: np.ndarray | None = None,
) -> tuple[pa.Array, Block]:
    bounds = np.flatnonzero(inside[1:] != inside[:-1])
    bounds += 1
    if not len(bounds):
        nothing = Block(np.zeros(0, np.int32), np.zeros(0, bool), np.zeros_like(offsets))
        return strings(b"", np.zeros(1)), nothing
    starts = bounds[::2].copy()
    ends = bounds[1::2]
    is_joined = np.roll(is_link[1:] & inside[:-1], 2).take(starts)
    if capitals is not None:
        data[capitals] = ord(CAPITALS)
        ends[np.searchsorted(starts, capitals) - 1] += 1
    tokens_and_gaps = strings(data, bounds)
    lengths = ends - starts

    # Numbers are told apart four times as fast as strings. A short token's bytes are its number,
    # and a long one gets a number that starts with a zero byte, as no token does.
    keys = packed(data, starts, lengths)
    long = np.flatnonzero(lengths > 8)
    keys[long] = number_distinct(tokens_and_gaps.take(_arrow(2 * long)))[0].astype(np.uint64) << 8
    numbers, distinct = number_distinct(_arrow(keys))
    examples = np.empty(len(distinct), np.int32)
    examples[numbers] = np.arange(0, len(bounds), 2, dtype=np.int32)
    block = Block(numbers, is_joined, np.searchsorted(starts, offsets))
    return tokens_and_gaps.take(_arrow(examples.astype(np.int64))), block


def _arrow(values: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(values)])
