"""Finding boilerplate: disclaimers, signatures and footers.

Wording is boilerplate if many texts repeat it beside words of their own, if it comes with all
sorts of subjects, and if it is not what its texts say. The constants are by judgement, from
made-up tickets and abstracts and from 20 Newsgroups.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

from rltm_jax.text.blocks import is_among, is_between
from rltm_jax.text.shingles import SHINGLE, HashedTexts, Keys

LEAST_TEXTS = 5  # different ones, that repeat it
WIDESPREAD = 0.03  # the share of texts from which it may be a short sentence
OWN_WORDS, RARER = 3, 4  # a text's own part has this many words, in this many times fewer texts
EXCLUSIVE = 0.6  # a formula has a word with this share of its uses inside the formula
# Texts on all sorts of subjects are as alike as any two of the corpus, within this factor. Those on
# one of K equal subjects are up to K times as alike.
ALIKE = 2
LEAST_PLACEHOLDERS = 3

_PLACEHOLDER = re.compile(r"[\[<(][^\[\]<>()\n]{1,60}[\]>)]\.?")  # [deleted], <Media omitted>
is_placeholder = _PLACEHOLDER.fullmatch


def find_placeholders(texts: Sequence[str]) -> str:
    copies = Counter(filter(is_placeholder, texts))
    common = [text for text, n in copies.items() if n >= LEAST_PLACEHOLDERS]
    return Keys.pack(HashedTexts(common).sentence_keys)


def find_boilerplate(texts: Sequence[str], stop_words: Collection[str]) -> str:
    """Its packed keys."""
    repeated = RepeatedWording(texts)
    repeated.spare_what_texts_say()
    keys, holders = repeated.keys_and_holders()
    if len(keys):
        subjects = _subjects(repeated.hashed, repeated.text_of, Keys(keys), stop_words)
        keys = keys[_come_with_all_subjects(holders, subjects)]
    return Keys.pack(keys)


class RepeatedWording:
    """The shingles and sentences that many texts repeat beside words of their own.

    `is_long` marks such occurrences of shingles, and `is_short` those of sentences.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        copies = Counter(texts)
        weights = np.array(list(copies.values()))
        self.n_widespread = max(WIDESPREAD * len(copies), LEAST_TEXTS)
        self.hashed = hashed = HashedTexts(list(copies))
        self.text_of = text_of = np.repeat(np.arange(len(copies)), np.diff(hashed.edges))
        self.starts = starts = np.flatnonzero(text_of[: 1 - SHINGLE] == text_of[SHINGLE - 1 :])
        self.shingles = _Repeats(hashed.shingle_keys[starts], text_of[starts], weights)
        self.sentences = _Repeats(hashed.sentence_keys, text_of[hashed.sentences[:-1]], weights)
        by_shingles = _most_by_word(starts, self.shingles.n_texts, len(text_of))
        by_sentences = np.repeat(self.sentences.n_texts, np.diff(hashed.sentences))
        # Texts that are made of stock sentences throughout have no part of their own.
        own = RARER * _rarest(hashed, text_of, np.maximum(by_shingles, by_sentences))
        self._find_long(by_shingles, own)
        self._find_short(own)

    def _find_long(self, by_shingles: np.ndarray, own: np.ndarray) -> None:
        """Without the words that happen to come before it in some of its texts."""
        words = np.flatnonzero(by_shingles >= LEAST_TEXTS)
        runs = self.hashed.runs(words)
        peak = np.zeros_like(by_shingles)
        peak[words] = _by_run(np.maximum.reduceat(by_shingles[words], runs), runs, words)
        self.long_words = self.hashed.in_long_runs(words[2 * by_shingles[words] > peak[words]])
        in_long = np.zeros(len(by_shingles), bool)
        in_long[self.long_words] = True
        self.is_long = in_long[self.starts] & (2 * self.shingles.n_texts > peak[self.starts])
        self.is_long &= own[self.shingles.texts] <= self.shingles.n_texts

    def _find_short(self, own: np.ndarray) -> None:
        """It must be a line below the first, or be widespread and have a word to itself."""
        hashed, sentences = self.hashed, self.sentences
        firsts, ends = hashed.sentences[:-1], hashed.sentences[1:]
        opens_line = _follows(hashed, "\n")
        opens_text = firsts == hashed.edges[sentences.texts]
        is_aside = own[sentences.texts] <= sentences.n_texts
        is_widespread = is_aside & (sentences.n_texts >= self.n_widespread)
        is_later_line = opens_line[firsts] & opens_line[ends] & ~opens_text
        self.is_formula = _has_a_word_to_itself(hashed, is_widespread)
        self.is_opening = opens_text & ~opens_line[ends]
        self.is_short = is_aside & (is_later_line | self.is_formula)

    def spare_what_texts_say(self) -> None:
        """That is the sentence that a first line opens with, and what is introduced or quoted."""
        hashed = self.hashed
        firsts, ends = hashed.sentences[:-1], hashed.sentences[1:]
        is_introduced, follows_quote = _follows(hashed, ':"'), _follows(hashed, '"')
        self.is_short &= ~(is_introduced[firsts] | follows_quote[ends] | self.is_opening)
        # A line that starts in lower case is the end of a wrapped sentence.
        self.is_short &= self.is_formula | ~is_between(hashed.data[hashed.starts[firsts]], "a", "z")
        is_quoted = _is_quoted(hashed, self.long_words, is_introduced, follows_quote)
        self.is_long &= ~is_quoted[self.starts]

    def keys_and_holders(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The keys that are mostly marked, and [keys, texts] with a 1 where a text has a key."""
        long = self.shingles.mostly(self.is_long)
        short = self.sentences.mostly(self.is_short)
        keys = np.concatenate([self.shingles.keys[long], self.sentences.keys[short]])
        holders = [self.shingles.holders(long), self.sentences.holders(short)]
        return keys, sparse.vstack(holders, format="csr")


class _Repeats:
    """The keys that occur more than once, and for each occurrence of a key its number of texts."""

    def __init__(self, keys: np.ndarray, texts: np.ndarray, weights: np.ndarray) -> None:
        self.texts = texts
        self.weights = weights
        # Sorting a key together with its place is several times as fast as an argsort.
        pairs = np.sort(keys.view(np.uint64) << 24 | np.arange(len(keys), dtype=np.uint64))
        ordered = (pairs >> 24).view(np.int64)
        is_first = np.diff(ordered, prepend=-1, append=-1) != 0
        is_repeated = ~(is_first[:-1] & is_first[1:])
        self.places = (pairs[is_repeated] & 0xFFFFFF).view(np.int64)
        self.keys = ordered[is_repeated & is_first[:-1]]
        is_first = is_first[:-1][is_repeated]
        self.numbers = np.cumsum(is_first) - 1
        is_new_text = is_first | (np.diff(texts[self.places], prepend=-1) != 0)
        self.counts = np.bincount(self.numbers[is_new_text], minlength=len(self.keys))
        self.n_texts = np.ones(len(keys), np.int32)
        self.n_texts[self.places] = self.counts[self.numbers]

    def mostly(self, votes: np.ndarray) -> np.ndarray:
        """Which keys are frequent, and have the votes of most of their occurrences."""
        signed = np.where(votes[self.places], 1, -1) * self.weights[self.texts[self.places]]
        has_most = np.bincount(self.numbers, signed, len(self.keys)) > 0
        return has_most & (self.counts >= LEAST_TEXTS)

    def holders(self, chosen: np.ndarray) -> sparse.csr_array:
        """[chosen keys, texts]: 1 where a text has a key."""
        is_chosen = chosen[self.numbers]
        rows = (np.cumsum(chosen) - 1)[self.numbers[is_chosen]]
        return _indicator(rows, self.texts[self.places[is_chosen]], chosen.sum(), len(self.weights))


def _indicator(rows: np.ndarray, columns: np.ndarray, *shape: int) -> sparse.csr_array:
    pairs = np.sort(rows << 32 | columns)
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    ends = np.searchsorted(pairs, np.arange(shape[0] + 1) << 32)
    return sparse.csr_array((np.ones(len(pairs), np.float32), pairs & 0xFFFFFFFF, ends), shape)


def _by_run(values: np.ndarray, runs: np.ndarray, words: np.ndarray) -> np.ndarray:
    return np.repeat(values, np.diff(runs, append=len(words)))


def _follows(hashed: HashedTexts, signs: str) -> np.ndarray:
    """For each word, whether one of the signs stands between it and the word before."""
    follows = np.zeros(len(hashed.starts) + 1, bool)
    follows[np.searchsorted(hashed.starts, np.flatnonzero(is_among(hashed.data, signs)))] = True
    return follows


def _is_quoted(
    hashed: HashedTexts, words: np.ndarray, is_introduced: np.ndarray, follows_quote: np.ndarray
) -> np.ndarray:
    """Whether a word's run is introduced, or ends in quotation marks, or lies inside a sentence."""
    runs = hashed.runs(words)
    first = words[runs]
    after = words[np.append(runs, len(words))[1:] - 1] + 1
    is_edge = np.zeros(len(hashed.starts) + 1, bool)
    is_edge[hashed.sentences] = True
    is_inside = ~is_edge[first] & ~is_edge[after]
    is_quoted = np.zeros(len(hashed.starts), bool)
    by_run = is_introduced[first] | follows_quote[after] | is_inside
    is_quoted[words] = _by_run(by_run, runs, words)
    return is_quoted


def _most_by_word(starts: np.ndarray, of_shingles: np.ndarray, n_words: int) -> np.ndarray:
    """For each word, the largest value among the shingles that hold it."""
    at_start = np.zeros(n_words, of_shingles.dtype)
    at_start[starts] = of_shingles
    most = at_start.copy()
    for shift in range(1, SHINGLE):
        np.maximum(most[shift:], at_start[:-shift], out=most[shift:])
    return most


def _rarest(hashed: HashedTexts, text_of: np.ndarray, n_texts: np.ndarray) -> np.ndarray:
    """For each text, the number of texts that share its rarest few words."""
    ordered = np.append(np.sort(text_of << 24 | n_texts) & 0xFFFFFF, 0)
    rarest = ordered.take(hashed.edges[:-1] + OWN_WORDS - 1, mode="clip")
    return np.where(np.diff(hashed.edges) >= OWN_WORDS, rarest, 0xFFFFFF)


def _columns(hashed: HashedTexts) -> np.ndarray:
    """Each word as one of 2²⁰ numbers."""
    return (hashed.words >> np.uint64(44)).view(np.int64)


def _has_a_word_to_itself(hashed: HashedTexts, asked: np.ndarray) -> np.ndarray:
    """ "Sent from my phone" brings its own words. "I lost my card" is what others say too."""
    if not asked.any():
        return asked
    words = _columns(hashed)
    is_asked = np.repeat(asked, np.diff(hashed.sentences))
    is_own = (np.bincount(words, is_asked) > EXCLUSIVE * np.bincount(words))[words]
    return asked & np.logical_or.reduceat(is_own, hashed.sentences[:-1])


def _subjects(
    hashed: HashedTexts, text_of: np.ndarray, repeated: Keys, stop_words: Collection[str]
) -> sparse.csr_array:
    """[texts, words] of unit length: which words a text has of its own, weighted by rarity."""
    is_stop_word = np.zeros(1 << 20, bool)
    words = _columns(hashed)
    is_stop_word[_columns(HashedTexts([" ".join(stop_words)]))] = True
    is_own = ~is_stop_word[words]
    is_own[hashed.words_in(repeated)] = False
    vectors = _indicator(text_of[is_own], words[is_own], len(hashed.encoded), 1 << 20)
    vectors.data = np.log1p(vectors.shape[0] / np.bincount(vectors.indices)[vectors.indices])
    lengths = np.sqrt(vectors.power(2).sum(1))
    vectors.data /= np.repeat(lengths, np.diff(vectors.indptr))
    return vectors


def _come_with_all_subjects(holders: sparse.csr_array, subjects: sparse.csr_array) -> np.ndarray:
    """Whether a key's texts are like a random sample of the corpus, by their mean cosines.

    The texts of an error message are more like each other than that. Those of a complaint with a
    few words of pleading are less like the rest.
    """
    has_subject = np.diff(subjects.indptr) > 0
    n = holders @ has_subject
    n_all = has_subject.sum()
    to_all = subjects @ subjects.sum(0) - has_subject
    usual = to_all.sum() / max(n_all * (n_all - 1), 1)
    with_corpus = holders @ to_all / np.maximum(n * (n_all - 1), 1)
    # Neighbouring shingles mostly have the same texts, and the sums of their vectors are large.
    signatures = holders @ np.random.default_rng(0).random(holders.shape[1])
    _, distinct, numbers = np.unique(signatures, return_index=True, return_inverse=True)
    parts = np.array_split(distinct, 1 + holders[distinct].nnz // 20_000)
    squares = np.concatenate([(holders[x] @ subjects).power(2).sum(1) for x in parts])[numbers]
    with_each_other = (squares - n) / np.maximum(n * (n - 1), 1)
    return (with_each_other <= ALIKE * usual + 1e-9) & (ALIKE * with_corpus >= usual - 1e-9)
