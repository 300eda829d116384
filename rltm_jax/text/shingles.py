"""Wording as hashes, and removing known boilerplate from texts.

Long wording is known by its shingles, each few words in a row, so that it may be wrapped or
filled in anew. Short wording is known as a whole sentence or line. Case, digits and signs are
ignored. Stored models hold these hashes, so none of this may change.
"""

import base64
import functools
from collections.abc import Sequence

import numpy as np

from rltm_jax.text.blocks import is_among, is_between, joined, packed

SHINGLE = 6  # words
LONG = 60  # bytes of letters: about twelve words, which people do not type alike by chance

# Any other byte beyond ASCII counts as a letter.
_WIDE_SIGNS = {".": "。！？।؟", " ": "’‘–—…，、©®•\xa0", '"': "“”«»"}


def _hashed(x: np.ndarray) -> np.ndarray:
    x *= np.uint64(0x9E3779B97F4A7C15)
    x ^= x >> np.uint64(32)
    x *= np.uint64(0xBF58476D1CE4E5B9)
    return x


def _key(sums: np.ndarray) -> np.ndarray:
    """40 bits: what is cut off keeps a stored key from being turned back into its words."""
    sums >>= np.uint64(24)
    return sums.view(np.int64)


def _with_plain_signs(data: np.ndarray) -> np.ndarray:
    """Of the same length."""
    if data.max() < 0xC2:
        return data
    data = data.copy()
    firsts = np.flatnonzero(data >= 0xC2)
    characters = packed(data, firsts, 2 + (data[firsts] >= 0xE0))
    for plain, signs in _WIDE_SIGNS.items():
        at = firsts[np.isin(characters, [int.from_bytes(x.encode(), "little") for x in signs])]
        data[at[data[at] >= 0xE0] + 2] = data[at + 1] = ord(" ")
        data[at] = ord(plain)
    return data


class HashedTexts:
    """Some texts' words end to end, with the keys of their shingles and sentences."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
        data, self.offsets = joined(self.encoded)
        self.data = data = _with_plain_signs(data)
        is_letter = is_between(data | np.uint8(32), "a", "z")
        inside = is_letter | (data > 127)
        is_start, is_end = inside[1:] > inside[:-1], inside[1:] < inside[:-1]
        # In Chinese and Japanese, each character stands for a word.
        is_unspaced = is_between(data[1:], "\xe3", "\xe9")
        if is_unspaced.any():
            self.starts = np.flatnonzero(is_start | is_unspaced) + 1
            self.lengths = np.flatnonzero(is_end | (is_unspaced & inside[:-1])) + 1 - self.starts
        else:
            bounds = np.flatnonzero(is_start | is_end)
            self.starts = bounds[::2] + 1
            self.lengths = bounds[1::2] - bounds[::2]
        self.edges = np.searchsorted(self.starts, self.offsets)

        words = packed(data | is_letter.view(np.uint8) * np.uint8(32), self.starts, self.lengths)
        words += self.lengths.view(np.uint64)
        self.words = _hashed(words)
        sums = np.zeros(len(words) + 1, np.uint64)
        np.cumsum(self.words, out=sums[1:])
        self.shingle_keys = _key(sums[SHINGLE:] - sums[:-SHINGLE])  # also across two texts

        is_stop = (data[:-1] == ord("\n")) | (is_among(data[:-1], ".!?") > inside[1:])
        is_stop[1:] &= ~is_stop[:-1]  # one in a row is enough
        following = np.searchsorted(self.starts, np.flatnonzero(is_stop))
        self.sentences = following[np.diff(following, prepend=-1) > 0]  # their edges
        self.sentence_keys = _key(~np.diff(sums[self.sentences]))

    def text_of(self, words: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, words, "right") - 1

    def runs(self, words: np.ndarray) -> np.ndarray:
        """The places among these words at which a stretch of them starts."""
        return np.flatnonzero(np.diff(words + self.text_of(words), prepend=-2) > 1)

    def in_long_runs(self, words: np.ndarray) -> np.ndarray:
        firsts = self.runs(words)
        is_long = np.add.reduceat(self.lengths[words], firsts) >= LONG
        return words[np.repeat(is_long, np.diff(firsts, append=len(words)))]

    def words_in(self, known: "Keys") -> np.ndarray:
        """The places of the words that belong to known wording."""
        hits = known.find(self.shingle_keys)
        hits = hits[self.text_of(hits) == self.text_of(hits + SHINGLE - 1)]
        marked = np.zeros(len(self.starts), bool)
        marked[hits[:, None] + np.arange(SHINGLE)] = True
        words = self.in_long_runs(np.flatnonzero(marked))
        # A common opening such as "I have" often follows boilerplate, but is of another sentence.
        sentences = np.searchsorted(self.sentences, words, "right") - 1
        n_marked = np.bincount(sentences)[sentences]
        sizes = np.diff(self.sentences)
        marked[:] = False
        marked[words[(n_marked >= SHINGLE) | (2 * n_marked >= sizes[sentences])]] = True
        short = known.find(self.sentence_keys)
        shifts = self.sentences[short] - (np.cumsum(sizes[short]) - sizes[short])
        marked[np.repeat(shifts, sizes[short]) + np.arange(sizes[short].sum())] = True
        return np.flatnonzero(marked)


class Keys:
    """A set of keys. Most of those that are looked up fail a table of their first bits."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = np.sort(keys)
        self.shift = 40 - min(max(len(keys).bit_length() + 6, 12), 22)
        self.table = np.zeros(1 << 40 - self.shift, bool)
        self.table[keys >> self.shift] = True

    @staticmethod
    @functools.lru_cache(4)
    def unpack(stored: str) -> "Keys":
        fives = np.frombuffer(base64.b64decode(stored), np.uint8).reshape(-1, 5)
        return Keys(np.pad(fives, ((0, 0), (0, 3))).view("<i8").ravel())

    @staticmethod
    def pack(keys: np.ndarray) -> str:
        fives = np.unique(keys).astype("<i8").view(np.uint8).reshape(-1, 8)[:, :5]
        return base64.b64encode(fives.tobytes()).decode()

    @staticmethod
    def union(*stored: str) -> str:
        return Keys.pack(np.concatenate([Keys.unpack(x).keys for x in stored]))

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The places of the keys that are in the set."""
        likely = np.flatnonzero(self.table.take(keys >> self.shift))
        nearest = self.keys.take(np.searchsorted(self.keys, keys[likely]), mode="clip")
        return likely[nearest == keys[likely]]


def without_wording(texts: Sequence[str], stored: str) -> tuple[list[str], dict[int, list[str]]]:
    """The texts without the wording whose keys are stored, and by row the pieces that went."""
    left = list(texts)
    if not stored or not texts:
        return left, {}
    hashed = HashedTexts(texts)
    words = hashed.words_in(Keys.unpack(stored))
    firsts = hashed.runs(words)
    lasts = words[np.append(firsts, len(words))[1:] - 1]
    rows = hashed.text_of(lasts)
    ends = hashed.starts[lasts] + hashed.lengths[lasts]
    spans = np.stack([hashed.starts[words[firsts]], ends]) - hashed.offsets[rows]
    cuts_of: dict[int, list[int]] = {}
    for row, span in zip(rows.tolist(), spans.T.tolist(), strict=True):
        cuts_of.setdefault(row, [0]).extend(span)
    gone = {}
    for row, cuts in cuts_of.items():
        data = hashed.encoded[row]
        parts = (data[a:b] for a, b in zip(cuts, [*cuts[1:], None], strict=True))
        pieces = [part.decode("utf-8", "surrogatepass") for part in parts]
        pieces, gone[row] = pieces[::2], pieces[1::2]
        # The signs around boilerplate would tell the encoder that it was there.
        pieces[1:] = [piece.lstrip(" \t\n.,;:!?)]>*_=-。") for piece in pieces[1:]]
        pieces[:-1] = [piece.rstrip(" \t\n([<>*_=-©|0123456789,") for piece in pieces[:-1]]
        left[row] = "\n".join(filter(None, pieces))
    return left, gone
