"""Cleaned texts to sparse counts of their terms."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from rltm_jax.disk.spool import Spool, stack_counts
from rltm_jax.text.blocks import in_threads, number_distinct, strings, text_blocks
from rltm_jax.text.collocations import SequenceFinder, find_phrases, sample_of, spaced_compounds
from rltm_jax.text.preprocessing import Preprocessing
from rltm_jax.text.tokens import Block

UNKNOWN = -1
BATCH_BLOCKS = 16  # numbered at once, since each time hashes all known tokens again; about 30 MB


class Usage(NamedTuple):
    """The terms that some texts have, and how much each is used."""

    terms: list[str]
    totals: np.ndarray
    n_texts: np.ndarray
    n_distinct_texts: np.ndarray
    n_with_any: int  # texts


class TokenizedTexts:
    """Cleaned texts that are split once, and then learned from and counted.

    Tokens are numbered, so that each is cleaned only once. `spellings` has each number's word, or
    else the token that was dropped.
    """

    def __init__(self, texts: Sequence[str], preprocessing: Preprocessing) -> None:
        self.texts = texts
        self.preprocessing = preprocessing
        spell, split = preprocessing.tokenizer()
        spelled = ([spell(text).encode() for text in some] for some in text_blocks(texts))
        blocks = in_threads(split, spelled)
        seen = strings(b"", np.zeros(1))
        numbers, is_joined = Spool(), Spool()
        edges = []
        while batch := list(itertools.islice(blocks, BATCH_BLOCKS)):
            parts = [seen, *(distinct for distinct, _ in batch)]
            renumbered, seen = number_distinct(pa.concat_arrays(parts))
            by_block = np.split(renumbered, np.cumsum(list(map(len, parts))))[1:-1]
            for (_, block), of_distinct in zip(batch, by_block, strict=True):
                numbers.append(of_distinct.take(block.numbers))
                is_joined.append(block.is_joined)
                edges.append(block.edges)
        ends = np.cumsum([some[-1] for some in edges])[:-1]
        split_numbers = np.split(numbers.finish(), ends)
        self.blocks = list(map(Block, split_numbers, np.split(is_joined.finish(), ends), edges))
        tokens = seen.to_pylist()
        words = list(map(preprocessing.cleaner(), tokens))
        self.spellings = [word or token for word, token in zip(words, tokens, strict=True)]
        self.is_word = np.array(list(map(bool, words)), bool)

    def learn(self, *, inflections: bool, phrases: bool) -> Preprocessing:
        """With the texts' inflections and phrases, if asked."""
        learned = self.preprocessing
        if inflections:
            totals = dict.fromkeys(itertools.chain.from_iterable(learned.stop_entries()), 1)
            n_tokens = sum(np.bincount(x.numbers, minlength=len(self.is_word)) for x in self.blocks)
            counted = zip(self.spellings, np.asarray(n_tokens).tolist(), strict=True)
            for word, total in itertools.compress(counted, self.is_word):
                totals[word] = totals.get(word, 0) + total
            learned = dataclasses.replace(learned, forms=learned.forms_among(totals))
        if phrases:
            terms = Terms(self, learned)
            sample = sample_of(self.blocks)
            numbers, is_kept, _ = terms.words(sample)
            found = find_phrases(sample, numbers, is_kept, self.spellings, learned.forms)
            found |= spaced_compounds(sample, numbers, is_kept, terms.numbers, learned.forms)
            learned = dataclasses.replace(learned, phrases=found)
        return learned

    def usage(self, learned: Preprocessing) -> Usage:
        terms = Terms(self, learned)
        totals, n_texts, n_distinct_texts = np.zeros((3, len(terms.numbers)), np.int64)
        n_with_any = start = 0
        for counts in in_threads(terms.counts, self.blocks):
            sizes = np.diff(counts.indptr)
            is_first = np.repeat(self._is_first_copy[start : start + len(sizes)], sizes)
            totals += counts.sum(0)
            n_texts += np.bincount(counts.indices, minlength=len(totals))
            n_distinct_texts += np.bincount(counts.indices[is_first], minlength=len(totals))
            n_with_any += int(np.count_nonzero(sizes))
            start += len(sizes)
        is_used = totals > 0
        used = list(itertools.compress(terms.numbers, is_used.tolist()))
        return Usage(used, totals[is_used], n_texts[is_used], n_distinct_texts[is_used], n_with_any)

    @functools.cached_property
    def _is_first_copy(self) -> np.ndarray:
        hashes = np.array([hash(text.lower()) for text in self.texts], np.int64)
        firsts = np.unique(hashes, return_index=True)[1]
        return np.bincount(firsts, minlength=len(hashes)) > 0

    def count(
        self, learned: Preprocessing, vocabulary: Sequence[str]
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """Counts of the vocabulary, and each text's number of distinct terms, known or not."""
        terms = Terms(self, learned, vocabulary)
        n_terms = []

        def known_counts() -> Iterator[sparse.csr_array]:
            for counts in in_threads(terms.counts, self.blocks):
                n_terms.append(np.diff(counts.indptr))
                yield counts[:, terms.columns]

        return stack_counts(known_counts()), np.concatenate(n_terms)


class Terms:
    """Turns tokens into terms: a form for each word, no stop entries, and phrases as one.

    The terms of `vocabulary` get the first numbers.
    """

    def __init__(
        self, tokenized: TokenizedTexts, learned: Preprocessing, vocabulary: Sequence[str] = ()
    ) -> None:
        self.numbers: dict[str, int] = {}  # of forms and phrases, and of dropped tokens
        self.columns = self._numbered(vocabulary)
        entries = [[learned.forms.get(word, word) for word in x] for x in learned.stop_entries()]
        self.find_stop_phrases = SequenceFinder([self._numbered(x) for x in entries if len(x) > 1])
        self.find_phrases = SequenceFinder([self._numbered(x.split()) for x in learned.phrases])
        self.of_phrase = self._numbered(list(learned.phrases.values()))
        forms = list(map(learned.forms.get, tokenized.spellings, tokenized.spellings))
        self.of_token = self._numbered(forms)
        self.is_free = np.ones(len(forms), bool)
        if stop_words := {words[0].lower() for words in entries if len(words) == 1}:
            self.is_free[:] = [form.lower() not in stop_words for form in forms]
        self.is_kept = tokenized.is_word & self.is_free

    def _numbered(self, items: Sequence[str]) -> np.ndarray:
        """Gives those that have no number yet the next ones."""
        counter = map(len, itertools.repeat(self.numbers))
        return np.fromiter(map(self.numbers.setdefault, items, counter), np.int32, len(items))

    def words(self, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each token's number, whether it is kept, and whether it is free of the user's entries."""
        places = block.numbers.astype(np.intp)
        numbers = self.of_token.take(places)
        is_kept = self.is_kept.take(places)
        is_free = self.is_free.take(places)
        in_one_text = np.ones(len(numbers) + 1, bool)
        in_one_text[block.edges] = False
        for starts, _, length in self.find_stop_phrases(numbers, in_one_text[:-1]):
            spans = starts[:, None] + np.arange(length)
            is_free[spans] = is_kept[spans] = False
        return numbers, is_kept, is_free

    def sequences(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the terms end to end, and how many each text has."""
        numbers, is_kept, is_free = self.words(block)
        for places, which, length in self.find_phrases(numbers, block.is_joined):
            fits = is_free[places[:, None] + np.arange(length)].all(1)
            places = places[fits]
            which = which[fits]
            apart = np.diff(places, prepend=-length) >= length  # of two that overlap, the first
            places = places[apart]
            which = which[apart]
            spans = places[:, None] + np.arange(length)
            is_free[spans] = is_kept[spans] = False
            numbers[places] = self.of_phrase[which]
            is_kept[places] = True
        kept = np.flatnonzero(is_kept)
        return numbers.take(kept), np.diff(np.searchsorted(kept, block.edges))

    def counts(self, block: Block) -> sparse.csr_array:
        """[texts, all terms that have a number]"""
        found, lengths = self.sequences(block)
        width = len(self.numbers)
        # Sorting is twice as fast in 32 bits.
        firsts = np.arange(len(lengths) + 1) * width
        firsts = firsts.astype(np.int32 if firsts[-1] < 2**31 else np.int64)
        cells = np.repeat(firsts[:-1], lengths) + found
        cells.sort()
        starts = np.flatnonzero(np.diff(cells, prepend=cells.dtype.type(-1)) != 0)
        counts = np.diff(starts, append=len(cells)).astype(np.int32)
        cells = cells.take(starts)
        ends = np.searchsorted(cells, firsts).astype(np.int32)
        columns = (cells - np.repeat(firsts[:-1], np.diff(ends))).astype(np.int32, copy=False)
        return sparse.csr_array((counts, columns, ends), (len(lengths), width))


def count_terms(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str]
) -> tuple[sparse.csr_array, np.ndarray]:
    """`TokenizedTexts.count`, for texts that are counted once."""
    return TokenizedTexts(texts, preprocessing).count(preprocessing, vocabulary)


def count_words(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str] | None = None
) -> tuple[sparse.csr_array, list[str]]:
    """Counts of the given words, or else of all words, in texts that are already cleaned."""
    tokenized = TokenizedTexts(texts, preprocessing)
    words = tokenized.usage(preprocessing).terms if vocabulary is None else list(vocabulary)
    return tokenized.count(preprocessing, words)[0], words


def word_sequences(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """All texts' words end to end, as places in `vocabulary` or −1, and each text's length."""
    tokenized = TokenizedTexts(texts, preprocessing)
    terms = Terms(tokenized, preprocessing, vocabulary)
    words, lengths = zip(*in_threads(terms.sequences, tokenized.blocks), strict=True)
    places = np.full(len(terms.numbers), UNKNOWN, np.int32)
    places[terms.columns] = np.arange(len(vocabulary))
    return np.concatenate([places[some] for some in words]), np.concatenate(lengths)
