"""Texts to tokens: the paper's runs of letters, or terms as people write them.

A spacer turns a text into its tokens. One space stands between two that could be a phrase, and
other white space between two that punctuation or a line break divides.
"""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rltm_jax.text import languages

TOKENS = ("letters", "alphanumeric", "terms")
BLOCK_CHARACTERS, BLOCK_TEXTS = 1 << 21, 8192
INVISIBLE = re.compile("[\u00ad\u200d\ufe00-\ufe0f]")  # soft hyphens, and the glue of emoji
Spacer = Callable[[str], str]

# While all other punctuation is dropped, a control character stands in for a sign inside a term.
CAPITALS = "^"  # ends a term that is one only in capitals, such as US or the R of "R is"
_SIGNS = "-+#&.'" + CAPITALS
_STAND_IN = {sign: chr(number) for number, sign in enumerate(_SIGNS, 1)}
# Each pattern starts with its sign, since `re` finds a literal far faster than a class.
_INSIDE_A_TERM = {
    "-": re.compile(r"-(?<=\w-)(?=\w)(?:(?<!\w{4}-)|(?=\d|\w\w?\b))"),  # e-mail, covid-19, top-up
    "+": re.compile(r"\+(?:(?<=[a-z]\+)(?=\+(?!\+)|\W|$)|(?<=[a-z]\+\+))"),  # c++, lgbtq+
    "#": re.compile(r"#(?<=\b[a-z]#)"),
    "&": re.compile(r"&(?<=[a-z]&)(?<!\w{3}&)(?=[a-z]{1,2}\b)"),  # r&d, at&t
    ".": re.compile(r"\.(?<=\w\.)(?=(?:js|net|com|org|io)\b)"),
    "'": re.compile(r"'(?<=\w')(?=\w)"),
}
_DOTTED = re.compile(r"\.(?<=\b[A-Za-z]\.)(?=[A-Za-z](?:\.|(?<=[A-Z])\b))")  # U.S., e.g.
# Acronyms that are spelled like stop words, and letters that can be names.
_CAPITALS = re.compile(
    r"[A-Z](?![a-z])(?<![^\s(\"].)(?:(?<=[AU])[INS]|(?<=I)T|(?<=E)U|(?<=W)HO|(?<![AI]))(?![^\s,.;?!)\"])"
)
_BESIDE_LOWER_CASE = re.compile(r"(?<=[a-z] )\w+(?![.\w] ?[A-Z]|\w)|\w+ [a-z]|\w\w+\.? [A-Z]?[a-z]")
_UNSPACED = re.compile(f"[{languages.HAN}{languages.KANA}]+")


def fold(text: str, strip_accents: bool) -> str:
    return text.lower() if text.isascii() else _lower(_normal(text, strip_accents))


def _normal(text: str, strip_accents: bool) -> str:
    text = INVISIBLE.sub("", text)
    if strip_accents:
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFKC", text)


def _lower(text: str) -> str:
    return text.lower().replace("i\u0307", "i")


def _gap(character: str) -> str:
    return " " if character in " -_" else "\t"


def _ascii_table(letter: str) -> bytes:
    table = (c.lower() if re.match(letter, c) else _gap(c) for c in map(chr, range(128)))
    return "".join(table).encode().ljust(256)


@functools.cache
def _tokenizer(letter: str) -> Callable[[str], list[str]]:
    # Not NLTK's tokeniser: it takes a second to import, and its `\w` differs between releases.
    # Hindi and Arabic words are full of combining marks, and Persian ones of non-joiners.
    marks = "".join(c for c in map(chr, range(0x20000)) if unicodedata.category(c)[0] == "M")
    return re.compile(f"{letter}+(?:[{marks}\u200c]+{letter}*)*").findall


def letter_spacer(with_digits: bool, language: str, strip_accents: bool) -> Spacer:
    letter = r"\w" if with_digits else r"[^\W\d_]"
    break_words = languages.word_breaker(language) or str
    table = _ascii_table(letter)  # for ASCII, it gives the tokeniser's result much faster

    def space(text: str) -> str:
        if text.isascii():
            return text.encode().translate(table).decode()
        clauses = re.split(r"[\n,.:;!?()]", break_words(fold(text, strip_accents)))
        return "\t".join(" ".join(_tokenizer(letter)(clause)) for clause in clauses)

    return space


class _TermCharacters(dict[int, str]):
    """A table for `str.translate` that keeps letters, marks and digits."""

    def __missing__(self, code: int) -> str:
        c = chr(code)
        is_kept = c.isalnum() or unicodedata.category(c)[0] == "M" or c == "\u200c"
        self[code] = c if is_kept else _gap(c)
        return self[code]


def term_spacer(language: str, strip_accents: bool) -> Spacer:
    break_words, is_turkish = languages.word_breaker(language), "tr" in language.split(",")
    table = _TermCharacters({ord(stand_in): sign for sign, stand_in in _STAND_IN.items()})

    def space(text: str) -> str:
        if not text.isascii():
            text = text.replace("™", " ").replace("’", "'").replace("\u2011", "-")
            text = _normal(text, strip_accents)
        text = _CAPITALS.sub(_mark_capitals, _DOTTED.sub("", text))
        if is_turkish:  # where I is the capital of ı, a letter that never follows a vowel
            text = re.sub("(?<![AEIOUÖÜİ])I(?![ST]\x07)", "ı", text)
        text = _lower(text)
        for sign, pattern in _INSIDE_A_TERM.items():
            text = pattern.sub(_STAND_IN[sign], text)
        if break_words:
            text = _UNSPACED.sub(lambda run: f"\t{break_words(run[0])}\t", text)
        return text.translate(table)

    return space


def _mark_capitals(found: re.Match) -> str:
    """Not in a text that shouts, and not a person's initial."""
    is_term = _BESIDE_LOWER_CASE.match(found.string, found.start())
    return found[0] + _STAND_IN[CAPITALS] if is_term else found[0]


class Block(NamedTuple):
    """Some texts' tokens, end to end."""

    numbers: np.ndarray
    is_joined: np.ndarray  # to the token before it
    edges: np.ndarray  # where each text starts, and the last one ends


def text_blocks(texts: Sequence[str]) -> Iterator[list[str]]:
    """At least one. Each is small enough for arrays with an entry a character."""
    block: list[str] = []
    size = 0
    for text in texts:
        if size >= BLOCK_CHARACTERS or len(block) == BLOCK_TEXTS:
            yield block
            block, size = [], 0
        block.append(text)
        size += len(text)
    yield block


def token_blocks(
    texts: Sequence[str], space: Spacer, number_of: Callable[[str], int]
) -> Iterator[Block]:
    """Python sees a token only once in a block."""
    for some in text_blocks(texts):
        spaced = [b"\t" + space(text).encode() for text in some]
        data = np.frombuffer(b"".join(spaced) + b"\t", np.uint8)
        inside = data > 32
        starts, ends = (np.flatnonzero(inside[1:] != inside[:-1]) + 1).reshape(-1, 2).T
        offsets = np.concatenate([[0], np.cumsum(ends - starts)])
        buffers = map(pa.py_buffer, (offsets, data[inside]))
        tokens = pa.LargeStringArray.from_buffers(len(starts), *buffers).dictionary_encode()
        numbers = np.fromiter(map(number_of, tokens.dictionary.to_pylist()), np.int32)
        yield Block(
            numbers[tokens.indices.to_numpy()],
            (data[starts - 1] == 32) & inside[starts - 2],
            np.searchsorted(starts, np.cumsum([0, *map(len, spaced)])),
        )
