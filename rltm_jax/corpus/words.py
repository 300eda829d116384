"""Texts to words, and words to a vocabulary and sparse counts."""

import dataclasses
import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from rltm_jax.corpus import languages
from rltm_jax.disk.spool import row_blocks, stack_counts
from rltm_jax.errors import InputError, option
from rltm_jax.readers.files import read_lines

BLOCK = 8192  # texts
UNKNOWN, DROPPED = -1, -2
TOKENS = ("letters", "alphanumeric")
_INVISIBLE = re.compile("[\u00ad\u200d\ufe00-\ufe0f]")  # soft hyphens, and the glue of emoji


def read_stop_words(path: Path) -> tuple[str, ...]:
    """Words set apart by line breaks, spaces, commas or semicolons. `#` starts a comment."""
    lines = (line.partition("#")[0] for line in read_lines(path))
    return tuple(word for line in lines for word in re.findall(r'[^\s,;"]+', line))


@functools.cache
def _tokenizer(letter: str) -> Callable[[str], list[str]]:
    # Not NLTK's tokeniser: it takes a second to import, and its `\w` differs between releases.
    # Hindi and Arabic words are full of combining marks, and Persian ones of non-joiners.
    marks = "".join(c for c in map(chr, range(0x20000)) if unicodedata.category(c)[0] == "M")
    return re.compile(f"{letter}+(?:[{marks}\u200c]+{letter}*)*").findall


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """How a text becomes words."""

    language: str
    tokens: str
    strip_accents: bool
    min_word_length: int
    stop_words: tuple[str, ...]
    stem: bool

    def fold(self, text: str) -> str:
        if text.isascii():
            return text.lower()
        text = _INVISIBLE.sub("", text)
        if self.strip_accents:
            text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
        return unicodedata.normalize("NFKC", text).lower().replace("i\u0307", "i")

    def spacer(self) -> Callable[[str], str]:
        """A function from a text to its tokens with spaces between, before any is dropped."""
        letter = r"[^\W\d_]" if self.tokens == "letters" else r"\w"
        break_words = languages.word_breaker(self.language) or str
        # For ASCII, a table gives the tokeniser's result much faster.
        table = "".join(c.lower() if re.match(letter, c) else " " for c in map(chr, range(128)))
        ascii_table = table.encode().ljust(256)

        def space(text: str) -> str:
            if text.isascii():
                return text.encode().translate(ascii_table).decode()
            return " ".join(_tokenizer(letter)(break_words(self.fold(text))))

        return space

    def cleaner(self) -> Callable[[str], str]:
        """A function from a token to its word, or to "" if it is dropped."""
        stop_words = {self.fold(word) for word in self.stop_words}
        stem = languages.stemmer(self.language) if self.stem else str
        syllable = re.compile(f"[{languages.HAN}{languages.HANGUL}\u0900-\u0dff]")

        def clean(token: str) -> str:
            # In these scripts a character is a syllable, and most words have two.
            length = len(token) + (not token.isascii() and len(syllable.findall(token)))
            return "" if length < self.min_word_length or token in stop_words else stem(token)

        return clean


class _Numbering(dict[str, int]):
    """Numbers each token's word at first sight, so that a token is cleaned only once."""

    def __init__(self, preprocessing: Preprocessing, vocabulary: Sequence[str] | None) -> None:
        self.space, self.clean = preprocessing.spacer(), preprocessing.cleaner()
        self.is_fixed = vocabulary is not None
        self.words = {word: number for number, word in enumerate(vocabulary or ())}

    def __missing__(self, token: str) -> int:
        word = self.clean(token)
        if word and not self.is_fixed:
            self.words.setdefault(word, len(self.words))
        self[token] = self.words.get(word, UNKNOWN) if word else DROPPED
        return self[token]

    def blocks(self, texts: Sequence[str], least: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each block of texts, its numbers from `least` up, and how many each text has."""
        for start in range(0, max(len(texts), 1), BLOCK):
            spaced = pa.array(map(self.space, texts[start : start + BLOCK]), pa.large_string())
            lists = pc.ascii_split_whitespace(spaced)
            tokens = lists.flatten().dictionary_encode()  # so that Python sees each only once
            numbers = np.fromiter(map(self.__getitem__, tokens.dictionary.to_pylist()), np.int32)
            found = numbers[tokens.indices.to_numpy()]
            kept = np.flatnonzero(found >= least)
            yield found[kept], np.diff(np.searchsorted(kept, lists.offsets.to_numpy()))


def count_words(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str] | None = None
) -> tuple[sparse.csr_array, list[str]]:
    """Counts of the given words, or else of all words, in the order in which they first occur."""
    numbering = _Numbering(preprocessing, vocabulary)

    def count(words: np.ndarray, lengths: np.ndarray) -> sparse.csr_array:
        entries = (np.ones_like(words), words, np.cumsum([0, *lengths], dtype=np.int32))
        # By way of columns, the entries come sorted in linear time.
        part = sparse.csr_array(entries, (len(lengths), len(numbering.words))).tocsc()
        part.sum_duplicates()
        return part.tocsr()

    counts = stack_counts(itertools.starmap(count, numbering.blocks(texts, 0)))
    return counts, list(numbering.words)


def word_sequences(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """All texts' words end to end, as places in `vocabulary` or −1, and each text's length."""
    words, lengths = zip(*_Numbering(preprocessing, vocabulary).blocks(texts, UNKNOWN), strict=True)
    return np.concatenate(words), np.concatenate(lengths)


def keep_words(
    counts: sparse.csr_array, words: list[str], keep: np.ndarray, size: int | None
) -> tuple[sparse.csr_array, list[str]]:
    """The `size` most frequent of the words in the mask `keep`; ties go by the alphabet."""
    totals = sum(block.sum(0) for _, block in row_blocks(counts)).tolist()  # type: ignore[union-attr]
    chosen = sorted(np.flatnonzero(keep).tolist(), key=lambda i: (-totals[i], words[i]))[:size]
    kept = stack_counts(block[:, chosen].sorted_indices() for _, block in row_blocks(counts))
    return kept, [words[i] for i in chosen]


def no_words_error(texts: Sequence[str], preprocessing: Preprocessing) -> InputError:
    """Names the filter that removed the last words."""
    space = preprocessing.spacer()
    tokens = {token for text in texts for token in space(text).split()}
    if not tokens:
        cause = "the texts hold only digits and signs, which the tokeniser drops"
        remedy = f"Check {option('texts')}, or keep digits with {option('tokens', 'alphanumeric')}"
    elif max(map(len, tokens)) < preprocessing.min_word_length:
        cause = f"every word is shorter than min_word_length={preprocessing.min_word_length}"
        remedy = f"Lower it with {option('min_word_length', 1)}"
    else:
        cause = "every word that is long enough is a stop word"
        remedy = (
            f"Give a shorter list with {option('stop_words')}, or {option('stop_words', 'none')}"
        )
    return InputError(f"The vocabulary is empty: {cause}. {remedy}.")
