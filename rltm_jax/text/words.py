"""Texts to terms, and terms to a vocabulary and sparse counts."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from rltm_jax.disk.spool import BLOCK_ENTRIES, Spool, row_blocks, slices, stack_counts
from rltm_jax.errors import InputError, option
from rltm_jax.text import languages, rules_2, spelling, tokens
from rltm_jax.text.blocks import Result, in_threads, number_distinct, strings, text_blocks
from rltm_jax.text.cleaning import RULES, Cleaning
from rltm_jax.text.collocations import PhraseFinder, find_phrases, sample_of, spaced_compounds
from rltm_jax.text.inflections import shown_forms
from rltm_jax.text.spelling import CAPITALS
from rltm_jax.text.tokens import Block, Splitter

UNKNOWN = -1
BATCH_BLOCKS = 16  # numbered at once, since each time hashes all known tokens again; about 30 MB
_SYLLABLE = re.compile(f"[{languages.HAN}{languages.HANGUL}\u0900-\u0dff]")
_AMOUNT = re.compile(r"[\d\W]+(?:st|nd|rd|th|am|pm|s|er|e|ème|o|a)?")
_UNACCENTED_GREEK = str.maketrans("άέήίόύώ", "αεηιουω")
_ELIDING = {"ca", "fr", "it"}  # these drop a vowel before an apostrophe: quelqu'un, quest'anno


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """How a text becomes terms. `cleaning`, `forms` and `phrases` are learned from a corpus."""

    language: str
    tokens: str
    strip_accents: bool
    min_word_length: int | None
    stop_words: tuple[str, ...]
    stem: bool
    extra_stop_words: tuple[str, ...] = ()
    cleaning: Cleaning | None = None
    forms: Mapping[str, str] = dataclasses.field(default_factory=dict)  # "printers": "printer"
    phrases: Mapping[str, str] = dataclasses.field(default_factory=dict)  # by their words' forms
    rules: int = RULES

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Preprocessing":
        """From `dataclasses.asdict` by way of JSON. A field that is missing was not in use."""
        values: dict[str, Any] = {"rules": 2}
        values |= {name: tuple(x) if isinstance(x, list) else x for name, x in stored.items()}
        cleaning = values.pop("cleaning", None)
        return cls(**values, cleaning=cleaning and Cleaning(**{"rules": 2, **cleaning}))

    def narrowed_to(self, vocabulary: Iterable[str]) -> "Preprocessing":
        """Without the forms of words that are not counted, which a model has no need to store."""
        entries = self.stop_entries() if self.forms else []
        used = {*vocabulary, *" ".join(self.phrases).split()}
        used |= {self.forms.get(word, word) for entry in entries for word in entry}
        return dataclasses.replace(self, forms={a: b for a, b in self.forms.items() if b in used})

    def with_boilerplate_of(self, texts: Sequence[str]) -> "Preprocessing":
        """Also removes the boilerplate that a fit would find in these texts, as they were written.

        A preprocessing that does not clean is returned as it is.
        """
        if self.cleaning is None:
            return self
        cleaning = self.cleaning.with_boilerplate_of(texts, self.stop_words)
        return dataclasses.replace(self, cleaning=cleaning)

    def cleaned(self, texts: Sequence[str]) -> Sequence[str]:
        """The texts as they are counted and embedded. A blank one gets no topic."""
        return texts if self.cleaning is None else self.cleaning.apply(texts)

    def fold(self, text: str) -> str:
        return spelling.fold(text, self.strip_accents)

    @property
    def _has_todays_terms(self) -> bool:
        return self.tokens == "terms" and self.rules > 2

    def tokenizer(self) -> tuple[Callable[[str], str], Splitter]:
        """A function that spells a text for splitting, and one that splits a block of such."""
        how = self.language, self.strip_accents
        if self._has_todays_terms:
            return spelling.term_speller(*how), tokens.split_terms
        if self.tokens == "terms":
            return rules_2.term_spacer(*how), tokens.split_at_spaces
        return spelling.letter_spacer(self.tokens != "letters", *how), tokens.split_at_spaces

    def tokens_of(self, texts: Iterable[str]) -> list[list[str]]:
        """Each of a few texts' tokens, before any is dropped."""
        spell, split = self.tokenizer()
        distinct, block = split([spell(text).encode() for text in texts])
        found = list(map(distinct.to_pylist().__getitem__, block.numbers.tolist()))
        return [found[start:end] for start, end in itertools.pairwise(block.edges.tolist())]

    def spacer(self) -> Callable[[str], str]:
        """A function from one text to its tokens with spaces between. For many, use `tokens_of`."""
        spell, _ = self.tokenizer()

        def space(text: str) -> str:
            spelled = spell(text)
            return spelled.lower() if spelled.isalnum() else " ".join(self.tokens_of([text])[0])

        return space if self._has_todays_terms else spell

    def cleaner(self) -> Callable[[str], str]:
        """A function from a token to its word, or to "" if it is dropped."""
        codes = set(self.language.split(",")) if self._has_todays_terms else set()
        stop_words = {self.fold(word) for word in self.stop_words}
        if "ar" in codes:  # "and" is written as a prefix
            stop_words = {spelling.without_variants(word, "ar") for word in stop_words}
            stop_words |= {f"و{word}" for word in stop_words}
        stem = languages.stemmer(self.language) if self.stem else str
        least = self.min_word_length or 2

        def word_of(token: str) -> str:
            is_short = len(token) < least if token.isascii() else self._is_short(token)
            return "" if is_short or token in stop_words else stem(token)

        def is_elided(part: str) -> bool:
            return part.endswith("qu") or not stop_words.isdisjoint(part + x for x in "aeo")

        def term_of(token: str) -> str:
            if token.isalnum() and token.isascii() and token >= "a":  # nearly all
                return "" if len(token) < least or token in stop_words else stem(token)
            if token.isdigit():
                return ""
            if token.endswith(CAPITALS):
                letters = token[:-1]
                if len(letters) < (self.min_word_length or 1):
                    return ""
                return letters.upper() if len(letters) > 1 and letters in stop_words else letters
            if token in stop_words or token.endswith("n't") or _AMOUNT.fullmatch(token):
                return ""
            if "'" in token:  # the driver's, l'école, İzmir'de
                first, *rest = token.split("'")
                if codes & _ELIDING:  # aujourd'hui stays whole
                    parts = rest if is_elided(first) else [first, *rest]
                    return word_of("'".join(filter(None, map(term_of, parts))))
                return next(filter(None, map(term_of, [first, *rest])), "")
            parts = (token if token.isascii() else token.translate(_UNACCENTED_GREEK)).split("-")
            return "" if stop_words.issuperset(parts) or not token[:1].isalnum() else word_of(token)

        return term_of if self.tokens == "terms" else word_of

    def _is_short(self, token: str) -> bool:
        # In these scripts a character is a syllable, and most words have two.
        length = len(token) + len(_SYLLABLE.findall(token))
        return length < (self.min_word_length or (2 if token < "\u0530" else 3))

    def stop_entries(self) -> list[list[str]]:
        """The user's entries, each as the spellings that it has in a text."""
        entries = list(self.extra_stop_words)
        if self.tokens == "terms":
            entries += [word for word in self.stop_words if " " in word]
        if not entries:
            return []
        entries += [entry.replace("-", " ") for entry in entries if "-" in entry]
        split, clean = self.tokens_of(entries), self.cleaner()
        return [[clean(token) or token for token in some] for some in split if some]


def _numbered(numbers: dict[str, int], items: Sequence[str]) -> np.ndarray:
    """Gives those that have no number yet the next ones."""
    counter = map(len, itertools.repeat(numbers))
    return np.fromiter(map(numbers.setdefault, items, counter), np.int32, len(items))


class Tokenizer:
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
        self, tokenizer: Tokenizer, preprocessing: Preprocessing, vocabulary: Sequence[str] = ()
    ) -> None:
        self.tokenizer, self.forms = tokenizer, preprocessing.forms
        self.numbers: dict[str, int] = {}  # of forms and phrases, and of dropped tokens
        self.columns = _numbered(self.numbers, vocabulary)
        self.of_token = np.zeros(0, np.int32)
        self.is_kept = self.is_free = np.zeros(0, bool)  # for each token
        entries = [[self.forms.get(word, word) for word in x] for x in preprocessing.stop_entries()]
        self.stop_words = {words[0].lower() for words in entries if len(words) == 1}
        self.find_stop_phrases = PhraseFinder(
            [_numbered(self.numbers, x) for x in entries if len(x) > 1]
        )
        self.use_phrases(preprocessing.phrases)

    def use_phrases(self, phrases: Mapping[str, str]) -> None:
        self.find_phrases = PhraseFinder([_numbered(self.numbers, x.split()) for x in phrases])
        self.of_phrase = _numbered(self.numbers, list(phrases.values()))

    def catch_up(self) -> None:
        """With the tokeniser. The tables only grow, so other threads may go on reading them."""
        if new := self.tokenizer.spellings[len(self.of_token) :]:
            forms = list(map(self.forms.get, new, new))
            is_free = np.ones(len(new), bool)
            if self.stop_words:
                is_free[:] = [form.lower() not in self.stop_words for form in forms]
            is_word = np.array(self.tokenizer.is_word[len(self.of_token) :])
            self.is_kept = np.append(self.is_kept, is_word & is_free)
            self.is_free = np.append(self.is_free, is_free)
            self.of_token = np.append(self.of_token, _numbered(self.numbers, forms))

    def words(self, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each token's number, whether it is kept, and whether it is free of the user's entries."""
        places = block.numbers.astype(np.intp)
        numbers, is_kept = self.of_token.take(places), self.is_kept.take(places)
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
            places, which = places[fits], which[fits]
            apart = np.diff(places, prepend=-length) >= length  # of two that overlap, the first
            places, which = places[apart], which[apart]
            spans = places[:, None] + np.arange(length)
            is_free[spans] = is_kept[spans] = False
            numbers[places], is_kept[places] = self.of_phrase[which], True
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
        counts, cells = np.diff(starts, append=len(cells)).astype(np.int32), cells.take(starts)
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
        self.preprocessing, self.tokenizer = preprocessing, Tokenizer(preprocessing)
        numbers, is_joined, edges = Spool(), Spool(), []
        for block in self.tokenizer.blocks(texts):
            numbers.append(block.numbers)
            is_joined.append(block.is_joined)
            edges.append(block.edges)
        ends = np.cumsum([some[-1] for some in edges])[:-1]
        arrays = np.split(numbers.finish(), ends), np.split(is_joined.finish(), ends)
        self.blocks = list(map(Block, *arrays, edges))

    def learn(
        self, *, inflections: bool, phrases: bool
    ) -> tuple[Preprocessing, sparse.csr_array, list[str]]:
        """Finds the texts' inflections and phrases, if asked, and counts all terms."""
        learned, spellings = self.preprocessing, self.tokenizer.spellings
        if inflections:
            language = learned.language
            learned = dataclasses.replace(
                learned, forms=shown_forms(self._totals(), language, learned.rules)
            )
        terms = Terms(self.tokenizer, learned)
        if phrases:
            terms.catch_up()
            sample = sample_of(self.blocks)
            numbers, is_kept, _ = terms.words(sample)
            found = find_phrases(sample, numbers, is_kept, spellings, learned.forms)
            found |= spaced_compounds(sample, numbers, is_kept, terms.numbers, learned.forms)
            learned = dataclasses.replace(learned, phrases=found)
            terms.use_phrases(found)
        return learned, *_count_all(self.blocks, terms)

    def count(
        self, learned: Preprocessing, vocabulary: Sequence[str]
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """What `count_terms` gives for these texts."""
        return _count_known(self.blocks, Terms(self.tokenizer, learned, vocabulary))

    def _totals(self) -> dict[str, int]:
        spellings = self.tokenizer.spellings
        totals = dict.fromkeys((w for x in self.preprocessing.stop_entries() for w in x), 1)
        n_tokens = sum(np.bincount(b.numbers, minlength=len(spellings)) for b in self.blocks)
        counted = zip(spellings, np.asarray(n_tokens).tolist(), strict=True)
        for word, total in itertools.compress(counted, self.tokenizer.is_word):
            totals[word] = totals.get(word, 0) + total
        return totals


def learn_words(
    texts: Sequence[str], preprocessing: Preprocessing, *, inflections: bool, phrases: bool
) -> tuple[Preprocessing, sparse.csr_array, list[str]]:
    """Finds the cleaned texts' inflections and phrases, if asked, and counts all terms."""
    return TokenizedTexts(texts, preprocessing).learn(inflections=inflections, phrases=phrases)


def count_terms(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str]
) -> tuple[sparse.csr_array, np.ndarray]:
    """Counts of the vocabulary in cleaned texts, and each text's number of distinct terms.

    That number includes the terms that the vocabulary lacks.
    """
    tokenizer = Tokenizer(preprocessing)
    return _count_known(tokenizer.blocks(texts), Terms(tokenizer, preprocessing, vocabulary))


def count_words(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str] | None = None
) -> tuple[sparse.csr_array, list[str]]:
    """Counts of the given words, or else of all words, in texts that are already cleaned."""
    if vocabulary is not None:
        return count_terms(texts, preprocessing, vocabulary)[0], list(vocabulary)
    tokenizer = Tokenizer(preprocessing)
    return _count_all(tokenizer.blocks(texts), Terms(tokenizer, preprocessing))


def word_sequences(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """All texts' words end to end, as places in `vocabulary` or −1, and each text's length."""
    tokenizer = Tokenizer(preprocessing)
    terms = Terms(tokenizer, preprocessing, vocabulary)
    words, lengths = zip(*terms.each(terms.sequences, tokenizer.blocks(texts)), strict=True)
    places = np.full(len(terms.numbers), UNKNOWN, np.int32)
    places[terms.columns] = np.arange(len(vocabulary))
    return np.concatenate([places[some] for some in words]), np.concatenate(lengths)


def commonest_words(
    counts: sparse.csr_array, words: list[str], keep: np.ndarray, size: int | None
) -> list[int]:
    """The places of the `size` most frequent words in the mask `keep`; ties go by the alphabet."""
    totals = np.asarray(sum(block.sum(0) for _, block in row_blocks(counts)))
    places = np.flatnonzero(keep)
    if size and size < len(places):
        places = places[totals[places] >= np.partition(totals[places], -size)[-size]]
    return sorted(places.tolist(), key=lambda i: (-totals[i], words[i]))[:size]


def keep_words(
    counts: sparse.csr_array, words: list[str], keep: np.ndarray, size: int | None
) -> tuple[sparse.csr_array, list[str]]:
    """The counts and spellings of the `commonest_words`."""
    chosen = commonest_words(counts, words, keep, size)
    kept = stack_counts(block[:, chosen].sorted_indices() for _, block in row_blocks(counts))
    return kept, [words[i] for i in chosen]


def no_words_error(texts: Sequence[str], preprocessing: Preprocessing) -> InputError:
    """Names the filter that removed the last words."""
    seen = TokenizedTexts(texts, preprocessing).tokenizer.seen.to_pylist()
    found = [token for token in seen if not token.isdigit()]
    if not found:
        cause = "the texts hold only digits and signs, which the tokeniser drops"
        remedy = f"Check {option('texts')}, or keep digits with {option('tokens', 'alphanumeric')}"
    elif max(map(len, found)) < (least := preprocessing.min_word_length or 2):
        cause = f"every word is shorter than min_word_length={least}"
        remedy = f"Lower it with {option('min_word_length', 1)}"
    else:
        cause = "every word that is long enough is a stop word"
        remedy = (
            f"Give a shorter list with {option('stop_words')}, or {option('stop_words', 'none')}"
        )
    return InputError(f"The vocabulary is empty: {cause}. {remedy}.")
