"""Cleaned texts to sparse counts of their terms."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from rltm_jax.disk.spool import BLOCK_ENTRIES, Spool, slices, stack_counts
from rltm_jax.text.blocks import Result, in_threads, number_distinct, strings, text_blocks
from rltm_jax.text.collocations import SequenceFinder, find_phrases, sample_of, spaced_compounds
from rltm_jax.text.preprocessing import Preprocessing
from rltm_jax.text.tokens import Block

UNKNOWN = -1
BATCH_BLOCKS = 16  # numbered at once, since each time hashes all known tokens again; about 30 MB


def _numbered(numbers: dict[str, int], items: Sequence[str]) -> np.ndarray:
    """Gives those that have no number yet the next ones."""
    counter = map(len, itertools.repeat(numbers))
    return np.fromiter(map(numbers.setdefault, items, counter), np.int32, len(items))


class TokenTable:
    """Numbers tokens at first sight, so that each is cleaned only once.

    `spellings` has each number's word, or else the token that was dropped.
    """

    def __init__(self, preprocessing: Preprocessing) -> None:
        self.spell, self.split = preprocessing.tokenizer()
        self.clean = preprocessing.cleaner()
        self.seen = strings(b"", np.zeros(1))
        self.spellings: list[str] = []
        self.is_word: list[bool] = []

    def blocks(self, texts: Sequence[str]) -> Iterator[Block]:
        spelled = ([self.spell(text).encode() for text in some] for some in text_blocks(texts))
        split = in_threads(self.split, spelled)
        while batch := list(itertools.islice(split, BATCH_BLOCKS)):
            parts = [self.seen, *(distinct for distinct, _ in batch)]
            numbers, self.seen = number_distinct(pa.concat_arrays(parts))
            new = self.seen[len(self.spellings) :].to_pylist()
            words = list(map(self.clean, new))
            self.spellings += [word or token for word, token in zip(words, new, strict=True)]
            self.is_word += map(bool, words)
            by_block = np.split(numbers, np.cumsum(list(map(len, parts))))[1:-1]
            for (_, block), of_distinct in zip(batch, by_block, strict=True):
                yield block._replace(numbers=of_distinct.take(block.numbers))


class Terms:
    """Turns tokens into terms: a form for each word, no stop entries, and phrases as one.

    The terms of `vocabulary` get the first numbers.
    """

    def __init__(
        self, table: TokenTable, preprocessing: Preprocessing, vocabulary: Sequence[str] = ()
    ) -> None:
        self.table = table
        self.forms = preprocessing.forms
        self.numbers: dict[str, int] = {}  # of forms and phrases, and of dropped tokens
        self.columns = _numbered(self.numbers, vocabulary)
        self.of_token = np.zeros(0, np.int32)
        self.is_kept = self.is_free = np.zeros(0, bool)  # for each token
        entries = [[self.forms.get(word, word) for word in x] for x in preprocessing.stop_entries()]
        self.stop_words = {words[0].lower() for words in entries if len(words) == 1}
        self.find_stop_phrases = SequenceFinder(
            [_numbered(self.numbers, x) for x in entries if len(x) > 1]
        )
        phrases = preprocessing.phrases
        self.find_phrases = SequenceFinder([_numbered(self.numbers, x.split()) for x in phrases])
        self.of_phrase = _numbered(self.numbers, list(phrases.values()))

    def catch_up(self) -> None:
        """With the table of tokens. The arrays only grow, so other threads may still read them."""
        if new := self.table.spellings[len(self.of_token) :]:
            forms = list(map(self.forms.get, new, new))
            is_free = np.ones(len(new), bool)
            if self.stop_words:
                is_free[:] = [form.lower() not in self.stop_words for form in forms]
            is_word = np.array(self.table.is_word[len(self.of_token) :])
            self.is_kept = np.append(self.is_kept, is_word & is_free)
            self.is_free = np.append(self.is_free, is_free)
            self.of_token = np.append(self.of_token, _numbered(self.numbers, forms))

    def words(self, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each token's number, whether it is kept, and whether it is free of the user's entries."""
        places = block.numbers.astype(np.intp)
        numbers = self.of_token.take(places)
        is_kept = self.is_kept.take(places)
        is_free = self.is_free.take(places) if self.stop_words else np.ones_like(is_kept)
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

    def each(
        self, function: Callable[[Block], Result], blocks: Iterable[Block]
    ) -> Iterator[Result]:
        def numbered() -> Iterator[Block]:
            for block in blocks:
                self.catch_up()
                yield block

        return in_threads(function, numbered())


def _count_all(blocks: Iterable[Block], terms: Terms) -> tuple[sparse.csr_array, list[str]]:
    counts = stack_counts(terms.each(terms.counts, blocks))
    is_used = np.zeros(counts.shape[1], bool)
    for part in slices(counts.nnz, BLOCK_ENTRIES):
        is_used[counts.indices[part]] = True
    places = np.cumsum(is_used, dtype=np.int32) - np.int32(1)
    for part in slices(counts.nnz, BLOCK_ENTRIES):
        counts.indices[part] = places[counts.indices[part]]
    shape = (counts.shape[0], int(is_used.sum()))
    words = list(itertools.compress(terms.numbers, is_used.tolist()))
    return sparse.csr_array((counts.data, counts.indices, counts.indptr), shape), words


def _count_known(blocks: Iterable[Block], terms: Terms) -> tuple[sparse.csr_array, np.ndarray]:
    def count(block: Block) -> tuple[sparse.csr_array, np.ndarray]:
        every = terms.counts(block)
        return every[:, terms.columns], np.diff(every.indptr)

    n_terms = []

    def parts() -> Iterator[sparse.csr_array]:
        for known, n_distinct in terms.each(count, blocks):
            n_terms.append(n_distinct)
            yield known

    return stack_counts(parts()), np.concatenate(n_terms)


class TokenizedTexts:
    """Cleaned texts that are split once, and then learned from and counted."""

    def __init__(self, texts: Sequence[str], preprocessing: Preprocessing) -> None:
        self.texts = texts
        self.preprocessing = preprocessing
        self.table = TokenTable(preprocessing)
        numbers = Spool()
        is_joined = Spool()
        edges = []
        for block in self.table.blocks(texts):
            numbers.append(block.numbers)
            is_joined.append(block.is_joined)
            edges.append(block.edges)
        ends = np.cumsum([some[-1] for some in edges])[:-1]
        parts = zip(
            np.split(numbers.finish(), ends), np.split(is_joined.finish(), ends), edges, strict=True
        )
        self.blocks = [Block(*part) for part in parts]

    def learn(self, *, inflections: bool, phrases: bool) -> Preprocessing:
        """With the texts' inflections and phrases, if asked."""
        learned = self.preprocessing
        if inflections:
            learned = dataclasses.replace(learned, forms=learned.forms_among(self._totals()))
        if phrases:
            terms = Terms(self.table, learned)
            terms.catch_up()
            sample = sample_of(self.blocks)
            numbers, is_kept, _ = terms.words(sample)
            found = find_phrases(sample, numbers, is_kept, self.table.spellings, learned.forms)
            found |= spaced_compounds(sample, numbers, is_kept, terms.numbers, learned.forms)
            learned = dataclasses.replace(learned, phrases=found)
        return learned

    def count_all(self, learned: Preprocessing) -> tuple[sparse.csr_array, list[str]]:
        """What `count_words` gives for these texts."""
        return _count_all(self.blocks, Terms(self.table, learned))

    def count(
        self, learned: Preprocessing, vocabulary: Sequence[str]
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """What `count_terms` gives for these texts."""
        return _count_known(self.blocks, Terms(self.table, learned, vocabulary))

    def _totals(self) -> dict[str, int]:
        spellings = self.table.spellings
        totals = dict.fromkeys((w for x in self.preprocessing.stop_entries() for w in x), 1)
        n_tokens = sum(np.bincount(b.numbers, minlength=len(spellings)) for b in self.blocks)
        counted = zip(spellings, np.asarray(n_tokens).tolist(), strict=True)
        for word, total in itertools.compress(counted, self.table.is_word):
            totals[word] = totals.get(word, 0) + total
        return totals


def learn_words(
    texts: Sequence[str], preprocessing: Preprocessing, *, inflections: bool, phrases: bool
) -> tuple[Preprocessing, sparse.csr_array, list[str]]:
    """Finds the cleaned texts' inflections and phrases, if asked, and counts all terms."""
    tokenized = TokenizedTexts(texts, preprocessing)
    learned = tokenized.learn(inflections=inflections, phrases=phrases)
    return learned, *tokenized.count_all(learned)


def count_terms(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str]
) -> tuple[sparse.csr_array, np.ndarray]:
    """Counts of the vocabulary in cleaned texts, and each text's number of distinct terms.

    That number includes the terms that the vocabulary lacks.
    """
    table = TokenTable(preprocessing)
    return _count_known(table.blocks(texts), Terms(table, preprocessing, vocabulary))


def count_words(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str] | None = None
) -> tuple[sparse.csr_array, list[str]]:
    """Counts of the given words, or else of all words, in texts that are already cleaned."""
    if vocabulary is not None:
        return count_terms(texts, preprocessing, vocabulary)[0], list(vocabulary)
    table = TokenTable(preprocessing)
    return _count_all(table.blocks(texts), Terms(table, preprocessing))


def word_sequences(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """All texts' words end to end, as places in `vocabulary` or −1, and each text's length."""
    table = TokenTable(preprocessing)
    terms = Terms(table, preprocessing, vocabulary)
    words, lengths = zip(*terms.each(terms.sequences, table.blocks(texts)), strict=True)
    places = np.full(len(terms.numbers), UNKNOWN, np.int32)
    places[terms.columns] = np.arange(len(vocabulary))
    return np.concatenate([places[some] for some in words]), np.concatenate(lengths)
