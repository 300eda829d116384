"""Texts to words, and words to a vocabulary and sparse counts."""

import dataclasses
import functools
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from rltm_jax.corpus import languages
from rltm_jax.corpus.files import read_lines
from rltm_jax.errors import InputError

TOKENS = ("letters", "alphanumeric")
_INVISIBLE = re.compile("[\u00ad\u200d\ufe00-\ufe0f]")  # soft hyphens, and the glue of emoji


def read_stop_words(path: Path) -> tuple[str, ...]:
    """Words set apart by line breaks, spaces, commas or semicolons. `#` starts a comment."""
    lines = (line.partition("#")[0] for line in read_lines(path))
    return tuple(word for line in lines for word in re.findall(r'[^\s,;"]+', line))


@functools.cache
def _marks() -> str:
    """Combining marks, which `\\w` leaves out although Hindi and Arabic words are full of them."""
    return "".join(c for c in map(chr, range(0x300, 0x3100)) if unicodedata.category(c)[0] == "M")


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

    def splitter(self) -> Callable[[str], list[str]]:
        """A function from a text to its tokens, before any is dropped."""
        from nltk.tokenize import RegexpTokenizer

        letter = r"[^\W\d_]" if self.tokens == "letters" else r"\w"
        general = RegexpTokenizer(f"{letter}+(?:[{_marks()}]+{letter}*)*").tokenize
        plain = RegexpTokenizer("[a-z]+" if self.tokens == "letters" else "[a-z0-9_]+").tokenize
        spaced = languages.word_breaker(self.language) or str
        return lambda t: plain(t.lower()) if t.isascii() else general(spaced(self.fold(t)))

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

    def __init__(self, clean: Callable[[str], str], vocabulary: Sequence[str] | None) -> None:
        self.clean, self.is_fixed = clean, vocabulary is not None
        self.words = {word: number for number, word in enumerate(vocabulary or ())}

    def __missing__(self, token: str) -> int:
        word = self.clean(token)
        if word and not self.is_fixed:
            self.words.setdefault(word, len(self.words))
        self[token] = self.words.get(word, -1)
        return self[token]


def count_words(
    texts: Iterable[str], preprocessing: Preprocessing, vocabulary: Sequence[str] | None = None
) -> tuple[sparse.csr_array, list[str]]:
    """Counts of the given words, or else of all words, in the order in which they first occur."""
    split, numbering = preprocessing.splitter(), _Numbering(preprocessing.cleaner(), vocabulary)
    words, values, starts = array("i"), array("i"), [0]
    for text in texts:
        counted = Counter(map(numbering.__getitem__, split(text)))
        counted.pop(-1, None)
        words.extend(counted)
        values.extend(counted.values())
        starts.append(len(words))
    offsets = np.array(starts, np.int32 if starts[-1] < 2**31 else np.int64)
    counts = sparse.csr_array(
        (np.asarray(values), np.asarray(words), offsets), (len(starts) - 1, len(numbering.words))
    )
    counts.sort_indices()
    return counts, list(numbering.words)


def word_sequences(
    texts: Iterable[str], preprocessing: Preprocessing, vocabulary: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """All texts' words end to end, as places in `vocabulary` or −1, and each text's length."""
    split, clean = preprocessing.splitter(), functools.cache(preprocessing.cleaner())
    numbering = _Numbering(str, vocabulary)
    words, lengths = array("i"), []
    for text in texts:
        kept = list(filter(None, map(clean, split(text))))
        words.extend(map(numbering.__getitem__, kept))
        lengths.append(len(kept))
    return np.asarray(words), np.array(lengths, np.int64)


def keep_words(
    counts: sparse.csr_array, words: list[str], keep: np.ndarray, size: int | None
) -> tuple[sparse.csr_array, list[str]]:
    """The `size` most frequent of the words in the mask `keep`; ties go by the alphabet."""
    totals = counts.sum(0).tolist()
    chosen = sorted(np.flatnonzero(keep).tolist(), key=lambda i: (-totals[i], words[i]))[:size]
    kept = sparse.csr_array(counts[:, chosen])
    kept.sort_indices()
    return kept, [words[i] for i in chosen]


def no_words_error(texts: Sequence[str], preprocessing: Preprocessing) -> InputError:
    """Names the filter that removed the last words."""
    split = preprocessing.splitter()
    tokens = {token for text in texts for token in split(text)}
    if not tokens:
        cause = "the texts hold only digits and signs, which the tokeniser drops"
        remedy = "Check --text-column, or keep digits with --set tokens=alphanumeric"
    elif max(map(len, tokens)) < preprocessing.min_word_length:
        cause = f"every word is shorter than min_word_length={preprocessing.min_word_length}"
        remedy = "Lower it with --set min_word_length=1"
    else:
        cause = "every word that is long enough is a stop word"
        remedy = "Give a shorter list with --stop-words, or none with --stop-words none"
    return InputError(f"The vocabulary is empty: {cause}. {remedy}.")
