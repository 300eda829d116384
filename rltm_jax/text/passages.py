"""Passages that many texts repeat beside words of their own: disclaimers, signatures, quotations.

A passage is known by hashes: of each few words in a row if it is long, so that it may be wrapped or
filled in anew, and of a whole sentence or line if it is short. Case, digits and signs are ignored.
"""

import base64
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

SHINGLE = 6  # words
LONG = 60  # bytes of letters: about twelve words, which people do not type alike by chance
LEAST_TEXTS = 5
WIDESPREAD = 0.03  # the share of texts from which a passage may be short, or all of a text
OWN_WORDS, RARER = 3, 4  # a text's own part has this many words, in this many times fewer texts

_PLACEHOLDER = re.compile(r"[\[<(][^\[\]<>()\n]{1,60}[\]>)]\.?")  # [deleted], <Media omitted>
_WIDE_SIGNS = {
    sign.encode(): plain.ljust(len(sign.encode())).encode()
    for signs, plain in (("。！？।؟", "."), ("’‘“”«»–—…，、©®•\xa0", " "))
    for sign in signs
}
_WIDE_SIGN = re.compile(b"|".join(_WIDE_SIGNS))
_LETTERS = bytes(b | 32 if chr(b).isalpha() and b < 128 else b * (b > 127) for b in range(256))
_END, _BREAK = 1, 2  # of a sentence, and of a line
_ENDS = bytes({10: _BREAK, 33: _END, 46: _END, 63: _END}.get(b, 0) for b in range(256))
_MASKS = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)


def _mixed(x: np.ndarray) -> np.ndarray:
    x = x * np.uint64(0x9E3779B97F4A7C15)
    x ^= x >> np.uint64(32)
    x *= np.uint64(0xBF58476D1CE4E5B9)
    return x


def _key(sums: np.ndarray) -> np.ndarray:
    """40 bits: what is cut off keeps a stored key from being turned back into its words."""
    return (sums >> np.uint64(24)).view(np.int64)


def _with_plain_signs(data: bytes) -> bytes:
    """Of the same length. Any other byte beyond ASCII counts as a letter."""
    return data if data.isascii() else _WIDE_SIGN.sub(lambda sign: _WIDE_SIGNS[sign[0]], data)


class Layout:
    """Some texts' words end to end, with the keys of their shingles and sentences."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
        self.offsets = np.cumsum([1, *(len(text) + 1 for text in self.encoded)])
        data = b"\n".join([b"", *map(_with_plain_signs, self.encoded), bytes(8)])
        letters = np.frombuffer(data.translate(_LETTERS), np.uint8)
        inside = letters > 0
        # In Chinese and Japanese, each character stands for a word.
        is_unspaced = (letters[1:] - np.uint8(0xE3)) < 7
        self.starts = np.flatnonzero((inside[1:] > inside[:-1]) | is_unspaced) + 1
        self.ends = np.flatnonzero(inside[:-1] & (~inside[1:] | is_unspaced)) + 1
        self.lengths = self.ends - self.starts
        self.edges = np.searchsorted(self.starts, self.offsets)
        self.text_of = np.repeat(np.arange(len(texts)), np.diff(self.edges))

        eights = np.ndarray(len(letters) - 7, "<u8", letters, strides=(1,))
        words = eights[self.starts] & _MASKS[np.minimum(self.lengths, 8)]
        self.words = _mixed(words + self.lengths.view(np.uint64))
        sums = np.zeros(len(words) + 1, np.uint64)
        np.cumsum(self.words, out=sums[1:])
        self.shingles = np.flatnonzero(self.text_of[: 1 - SHINGLE] == self.text_of[SHINGLE - 1 :])
        self.shingle_keys = _key(sums[SHINGLE:] - sums[:-SHINGLE])[self.shingles]

        signs = np.frombuffer(data.translate(_ENDS), np.uint8)
        places = np.flatnonzero(signs)
        places = places[(signs[places] == _BREAK) | ~inside[places + 1]]
        following = np.searchsorted(self.starts, places)
        self.opens_line = np.zeros(len(words) + 1, bool)
        self.opens_line[following[signs[places] == _BREAK]] = True
        self.sentences = following[np.diff(following, prepend=-1) > 0]  # their edges
        self.sentence_keys = _key(~np.diff(sums[self.sentences]))

    def by_word(self, of_sentences: np.ndarray) -> np.ndarray:
        return np.repeat(of_sentences, np.diff(self.sentences))

    def covering(self, of_shingles: np.ndarray) -> np.ndarray:
        """For each word, the largest value among the shingles that hold it."""
        at_start = np.zeros(len(self.starts), of_shingles.dtype)
        at_start[self.shingles] = of_shingles
        most = at_start.copy()
        for shift in range(1, SHINGLE):
            np.maximum(most[shift:], at_start[:-shift], out=most[shift:])
        return most

    def runs(self, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The marked words, and the places among them at which a stretch of them starts."""
        words = np.flatnonzero(marked)
        return words, np.flatnonzero(np.diff(words + self.text_of[words], prepend=-2) > 1)

    def in_long_run(self, marked: np.ndarray) -> np.ndarray:
        words, firsts = self.runs(marked)
        is_long = np.add.reduceat(self.lengths[words], firsts) >= LONG
        kept = np.zeros_like(marked)
        kept[words] = np.repeat(is_long, np.diff(firsts, append=len(words)))
        return kept


class Keys:
    """A set of keys. Most of those that are looked up fail a table of their first bits."""

    def __init__(self, packed: str) -> None:
        fives = np.frombuffer(base64.b64decode(packed), np.uint8).reshape(-1, 5)
        self.keys = np.pad(fives, ((0, 0), (0, 3))).view("<i8").ravel()
        self.table = np.zeros(1 << 21, bool)
        self.table[self.keys >> 19] = True

    @staticmethod
    def pack(keys: np.ndarray) -> str:
        fives = np.sort(keys).astype("<i8").view(np.uint8).reshape(-1, 8)[:, :5]
        return base64.b64encode(fives.tobytes()).decode()

    def hold(self, keys: np.ndarray) -> np.ndarray:
        held = self.table[keys >> 19]
        likely = keys[held]
        held[held] = self.keys.take(np.searchsorted(self.keys, likely), mode="clip") == likely
        return held


def without_passages(texts: Sequence[str], passages: Keys) -> list[str]:
    layout, left = Layout(texts), list(texts)
    marked = layout.in_long_run(layout.covering(passages.hold(layout.shingle_keys)))
    # A common opening such as "I have" often follows a passage, but belongs to its own sentence.
    n_marked = np.add.reduceat(marked, layout.sentences[:-1], dtype=np.int32)
    marked &= layout.by_word((n_marked >= SHINGLE) | (2 * n_marked >= np.diff(layout.sentences)))
    words, firsts = layout.runs(marked | layout.by_word(passages.hold(layout.sentence_keys)))
    lasts = words[np.append(firsts, len(words))[1:] - 1]
    rows = layout.text_of[lasts]
    spans = np.stack([layout.starts[words[firsts]], layout.ends[lasts]]) - layout.offsets[rows]
    edges: dict[int, list[int]] = {}
    for row, span in zip(rows.tolist(), spans.T.tolist(), strict=True):
        edges.setdefault(row, [0]).extend(span)
    for row, cuts in edges.items():
        data = layout.encoded[row]
        parts = (data[a:b] for a, b in zip(cuts[::2], [*cuts[1::2], None], strict=True))
        pieces = [part.decode("utf-8", "surrogatepass") for part in parts]
        # The signs around a passage would tell the encoder that it was there.
        pieces[1:] = [piece.lstrip(" \t\n.,;:!?)]>*_=-。") for piece in pieces[1:]]
        pieces[:-1] = [piece.rstrip(" \t\n([<>*_=-©|0123456789,") for piece in pieces[:-1]]
        left[row] = "\n".join(filter(None, pieces))
    return left


def find_passages(texts: Sequence[str]) -> tuple[str, str]:
    """The packed keys of all repeated passages, and of those that are widespread."""
    copies = Counter(texts)
    layout, weights = Layout(list(copies)), np.array(list(copies.values()))
    firsts = layout.sentences[:-1]
    shingles = _Repeats(layout.shingle_keys, layout.text_of[layout.shingles], weights)
    sentences = _Repeats(layout.sentence_keys, layout.text_of[firsts], weights)
    by_shingles = layout.covering(shingles.n_texts)
    # Texts that are made of stock sentences throughout have no part of their own, and stay whole.
    own = RARER * _rarest(layout, np.maximum(by_shingles, layout.by_word(sentences.n_texts)))

    # A passage does not take in the words that happen to come before it in some of its texts.
    words, runs = layout.runs(by_shingles >= LEAST_TEXTS)
    peak = np.zeros_like(by_shingles)
    peaks = np.maximum.reduceat(by_shingles[words], runs)
    peak[words] = np.repeat(peaks, np.diff(runs, append=len(words)))
    in_long = layout.in_long_run((peak > 0) & (2 * by_shingles > peak))
    is_core = in_long[layout.shingles] & (2 * shingles.n_texts > peak[layout.shingles])
    long = shingles.mostly(is_core & (own[shingles.texts] <= shingles.n_texts))

    # A short passage must be a line below the first, or be widespread and have a word to itself.
    least = max(WIDESPREAD * len(copies), LEAST_TEXTS)
    is_line = layout.opens_line[firsts] & layout.opens_line[layout.sentences[1:]]
    is_line &= firsts > layout.edges[sentences.texts]
    is_aside = own[sentences.texts] <= sentences.n_texts
    is_formula = _has_a_word_to_itself(layout, is_aside & (sentences.n_texts >= least))
    short = sentences.mostly(is_aside & (is_line | is_formula))

    keys, n_texts = np.concatenate([long, short], axis=1)
    marks = Layout([t for t, n in copies.items() if n > 2 and _PLACEHOLDER.fullmatch(t)])
    everywhere = np.union1d(keys[n_texts >= least], marks.sentence_keys)
    return Keys.pack(np.union1d(keys, everywhere)), Keys.pack(everywhere)


class _Repeats:
    """For each occurrence of a key, the number of texts that have it."""

    def __init__(self, keys: np.ndarray, texts: np.ndarray, weights: np.ndarray) -> None:
        self.keys, self.texts, self.weights = keys, texts, weights
        pairs = np.sort(keys << 23 | texts)
        ordered = pairs[np.diff(pairs, prepend=-1) > 0] >> 23
        starts = np.flatnonzero(np.diff(ordered, prepend=-1))
        counts = np.diff(starts, append=len(ordered))
        self.repeated, self.counts = ordered[starts[counts > 1]], counts[counts > 1]
        self.places = np.flatnonzero(Keys(Keys.pack(self.repeated)).hold(keys))
        self.numbers = np.searchsorted(self.repeated, keys[self.places])
        self.n_texts = np.ones(len(keys), np.int32)
        self.n_texts[self.places] = self.counts[self.numbers]

    def mostly(self, votes: np.ndarray) -> np.ndarray:
        """[keys, their numbers of texts] of the frequent keys with most of their votes."""
        signed = np.where(votes[self.places], 1, -1) * self.weights[self.texts[self.places]]
        chosen = np.bincount(self.numbers, signed, len(self.counts)) > 0
        return np.stack([self.repeated, self.counts])[:, chosen & (self.counts >= LEAST_TEXTS)]


def _rarest(layout: Layout, n_texts: np.ndarray) -> np.ndarray:
    """For each text, the number of texts that share its rarest few words."""
    ordered = np.append(np.sort(layout.text_of << 24 | n_texts) & 0xFFFFFF, 0)
    rarest = ordered.take(layout.edges[:-1] + OWN_WORDS - 1, mode="clip")
    return np.where(np.diff(layout.edges) >= OWN_WORDS, rarest, 0xFFFFFF)


def _has_a_word_to_itself(layout: Layout, asked: np.ndarray) -> np.ndarray:
    """ "Sent from my phone" brings its own words. "I lost my card" is what others say too."""
    words = (layout.words >> np.uint64(44)).view(np.int64)
    is_own = (np.bincount(words, layout.by_word(asked)) > 0.6 * np.bincount(words))[words]
    return asked & np.logical_or.reduceat(is_own, layout.sentences[:-1])
