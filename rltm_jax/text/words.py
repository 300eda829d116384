"""Texts to words, and words to a vocabulary and sparse counts."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.disk.spool import BLOCK_ENTRIES, Spool, row_blocks, slices, stack_counts
from rltm_jax.errors import InputError, option
from rltm_jax.text import languages, tokens
from rltm_jax.text.cleaning import Cleaning
from rltm_jax.text.collocations import find_phrases, occurrences, sample_of, spaced_compounds
from rltm_jax.text.inflections import shown_forms
from rltm_jax.text.tokens import CAPITALS, Block, Spacer, token_blocks
from rltm_jax.text.tokens import TOKENS as TOKENS

UNKNOWN = -1
_SYLLABLE = re.compile(f"[{languages.HAN}{languages.HANGUL}\u0900-\u0dff]")
_AMOUNT = re.compile(r"[\d\W]+(?:st|nd|rd|th|am|pm|s|er|e|ème|o|a)?")
_UNACCENTED_GREEK = str.maketrans("άέήίόύώ", "αεηιουω")


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """How a text becomes words. The last three fields are learned from a corpus."""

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

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Preprocessing":
        """From `dataclasses.asdict` by way of JSON. A field that is missing was not in use."""
        values: dict[str, Any] = {
            name: tuple(x) if isinstance(x, list) else x for name, x in stored.items()
        }
        cleaning = values.pop("cleaning", None)
        return cls(**values, cleaning=cleaning and Cleaning(**cleaning))

    def narrowed_to(self, vocabulary: Iterable[str]) -> "Preprocessing":
        """Without the forms of words that are not counted, which a model has no need to store."""
        entries = Numbering(self).stop_entries() if self.forms else []
        used = {*vocabulary, *" ".join(self.phrases).split()}
        used |= {self.forms.get(word, word) for entry in entries for word in entry}
        return dataclasses.replace(self, forms={a: b for a, b in self.forms.items() if b in used})

    def cleaned(self, texts: Sequence[str]) -> Sequence[str]:
        """The texts as they are counted and embedded. A blank one gets no topic."""
        return texts if self.cleaning is None else self.cleaning.apply(texts)

    def fold(self, text: str) -> str:
        return tokens.fold(text, self.strip_accents)

    def spacer(self) -> Spacer:
        """A function from a text to its tokens with spaces between, before any is dropped."""
        if self.tokens == "terms":
            return tokens.term_spacer(self.language, self.strip_accents)
        return tokens.letter_spacer(self.tokens != "letters", self.language, self.strip_accents)

    def cleaner(self) -> Callable[[str], str]:
        """A function from a token to its word, or to "" if it is dropped."""
        stop_words = {self.fold(word) for word in self.stop_words}
        stem = languages.stemmer(self.language) if self.stem else str

        def word_of(token: str) -> str:
            return "" if token in stop_words or self._is_short(token) else stem(token)

        def term_of(token: str) -> str:
            if token.isascii() and token.isalpha():
                return word_of(token)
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
                return next(filter(None, map(term_of, token.split("'"))), "")
            parts = token.translate(_UNACCENTED_GREEK).split("-")
            return "" if stop_words.issuperset(parts) or not token[:1].isalnum() else word_of(token)

        return term_of if self.tokens == "terms" else word_of

    def _is_short(self, token: str) -> bool:
        if token.isascii():
            return len(token) < (self.min_word_length or 2)
        # In these scripts a character is a syllable, and most words have two.
        length = len(token) + len(_SYLLABLE.findall(token))
        return length < (self.min_word_length or (2 if token < "\u0530" else 3))


class Numbering(dict[str, int]):
    """Numbers tokens at first sight, so that each is cleaned only once.

    `spellings` has each number's word, or else the token that was dropped.
    """

    def __init__(self, preprocessing: Preprocessing) -> None:
        self.preprocessing = preprocessing
        self.space, self.clean = preprocessing.spacer(), preprocessing.cleaner()
        self.spellings: list[str] = []
        self.is_word: list[bool] = []

    def __missing__(self, token: str) -> int:
        word = self.clean(token)
        self[token] = number = len(self.spellings)
        self.spellings.append(word or token)
        self.is_word.append(bool(word))
        return number

    def blocks(self, texts: Sequence[str]) -> Iterable[Block]:
        return token_blocks(texts, self.space, self.__getitem__)

    def stop_entries(self) -> list[list[str]]:
        """The user's entries, each as the spellings that it has in a text."""
        entries = list(self.preprocessing.extra_stop_words)
        if self.preprocessing.tokens == "terms":
            entries += [word for word in self.preprocessing.stop_words if " " in word]
        entries += [entry.replace("-", " ") for entry in entries if "-" in entry]
        split = (self.space(entry).split() for entry in entries)
        return [[self.clean(token) or token for token in some] for some in split if some]


class Terms:
    """Turns tokens into terms: a form for each word, no stop entries, and phrases as one."""

    def __init__(self, numbering: Numbering, preprocessing: Preprocessing) -> None:
        self.numbering, self.forms = numbering, preprocessing.forms
        self.numbers: dict[str, int] = {}  # of forms and phrases, and of dropped tokens
        self.of_token = np.zeros(0, np.int32)
        self.is_word = self.is_free = np.zeros(0, bool)  # for each token
        entries = [[self.forms.get(word, word) for word in x] for x in numbering.stop_entries()]
        self.stop_words = {words[0].lower() for words in entries if len(words) == 1}
        self.stop_phrases = [self.numbered(words) for words in entries if len(words) > 1]
        self.use_phrases(preprocessing.phrases)

    def use_phrases(self, phrases: Mapping[str, str]) -> None:
        self.phrases = [self.numbered(phrase.split()) for phrase in phrases]
        self.of_phrase = np.array(self.numbered(phrases.values()), np.int32)

    def numbered(self, terms: Iterable[str]) -> list[int]:
        return [self.numbers.setdefault(term, len(self.numbers)) for term in terms]

    def words(self, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each token's number, whether it is kept, and whether it is free of the user's entries."""
        if forms := self.numbering.spellings[len(self.of_token) :]:
            forms = list(map(self.forms.get, forms, forms))
            is_free = [form.lower() not in self.stop_words for form in forms]
            self.is_word = np.append(self.is_word, self.numbering.is_word[len(self.of_token) :])
            self.is_free = np.append(self.is_free, is_free)
            self.of_token = np.append(self.of_token, np.array(self.numbered(forms), np.int32))
        numbers, is_free = self.of_token[block.numbers], self.is_free[block.numbers]
        in_one_text = np.ones(len(numbers) + 1, bool)
        in_one_text[block.edges] = False
        for places, _, length in occurrences(numbers, in_one_text[:-1], self.stop_phrases):
            is_free[places[:, None] + np.arange(length)] = False
        return numbers, self.is_word[block.numbers] & is_free, is_free

    def __call__(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the terms end to end, and how many each text has."""
        numbers, is_kept, is_free = self.words(block)
        for places, which, length in occurrences(numbers, block.is_joined, self.phrases):
            fits = is_free[places[:, None] + np.arange(length)].all(1)
            places, which = places[fits], which[fits]
            apart = np.diff(places, prepend=-length) >= length  # of two that overlap, the first
            places, which = places[apart], which[apart]
            spans = places[:, None] + np.arange(length)
            is_free[spans] = is_kept[spans] = False
            numbers[places], is_kept[places] = self.of_phrase[which], True
        kept = np.flatnonzero(is_kept)
        return numbers[kept], np.diff(np.searchsorted(kept, block.edges))


def learn_words(
    texts: Sequence[str], preprocessing: Preprocessing, *, inflections: bool, phrases: bool
) -> tuple[Preprocessing, sparse.csr_array, list[str]]:
    """Finds the texts' inflections and phrases, if asked, and counts all terms."""
    numbering = Numbering(preprocessing)
    blocks = _spooled(numbering.blocks(texts))
    if inflections:
        totals = dict.fromkeys((w for entry in numbering.stop_entries() for w in entry), 1)
        n_tokens = sum(np.bincount(b.numbers, minlength=len(numbering)) for b in blocks)
        counted = zip(numbering.spellings, np.asarray(n_tokens).tolist(), strict=True)
        for word, total in itertools.compress(counted, numbering.is_word):
            totals[word] = totals.get(word, 0) + total
        forms = shown_forms(totals, preprocessing.language)
        preprocessing = dataclasses.replace(preprocessing, forms=forms)
    terms = Terms(numbering, preprocessing)
    if phrases:
        sample = sample_of(blocks)
        numbers, is_kept, _ = terms.words(sample)
        found = find_phrases(sample, numbers, is_kept, numbering.spellings, preprocessing.forms)
        found |= spaced_compounds(sample, numbers, is_kept, terms.numbers, preprocessing.forms)
        preprocessing = dataclasses.replace(preprocessing, phrases=found)
        terms.use_phrases(found)
    return preprocessing, *_count(blocks, terms, None)


def _spooled(blocks: Iterable[Block]) -> list[Block]:
    numbers, is_joined, edges = Spool(), Spool(), []
    for block in blocks:
        numbers.append(block.numbers)
        is_joined.append(block.is_joined)
        edges.append(block.edges)
    ends = np.cumsum([some[-1] for some in edges])[:-1]
    return list(
        map(Block, np.split(numbers.finish(), ends), np.split(is_joined.finish(), ends), edges)
    )


def _block_counts(block: Block, terms: Terms) -> sparse.csc_array:
    found, lengths = terms(block)
    entries = (np.ones_like(found), found, np.cumsum([0, *lengths], dtype=np.int32))
    # By way of columns, the entries come sorted in linear time.
    part = sparse.csr_array(entries, (len(lengths), len(terms.numbers))).tocsc()
    part.sum_duplicates()
    return part


def _count(
    blocks: Iterable[Block], terms: Terms, vocabulary: Sequence[str] | None
) -> tuple[sparse.csr_array, list[str]]:
    columns = terms.numbered(vocabulary or ())

    def count(block: Block) -> sparse.csr_array:
        part = _block_counts(block, terms)
        return (part if vocabulary is None else part[:, columns]).tocsr()

    counts = stack_counts(map(count, blocks))
    if vocabulary is not None:
        return counts, list(vocabulary)
    is_used = np.zeros(counts.shape[1], bool)
    for part in slices(counts.nnz, BLOCK_ENTRIES):
        is_used[counts.indices[part]] = True
    places = np.cumsum(is_used, dtype=np.int32) - np.int32(1)
    for part in slices(counts.nnz, BLOCK_ENTRIES):
        counts.indices[part] = places[counts.indices[part]]
    shape = (counts.shape[0], int(is_used.sum()))
    words = list(itertools.compress(terms.numbers, is_used))
    return sparse.csr_array((counts.data, counts.indices, counts.indptr), shape), words


def count_words(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str] | None = None
) -> tuple[sparse.csr_array, list[str]]:
    """Counts of the given words, or else of all words, in texts that are already cleaned."""
    numbering = Numbering(preprocessing)
    return _count(numbering.blocks(texts), Terms(numbering, preprocessing), vocabulary)


def count_terms(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str]
) -> tuple[sparse.csr_array, np.ndarray]:
    """Counts of the vocabulary in cleaned texts, and each text's number of distinct terms.

    That number includes the terms that the vocabulary lacks.
    """
    numbering = Numbering(preprocessing)
    terms = Terms(numbering, preprocessing)
    columns, n_terms = terms.numbered(vocabulary), []

    def count(block: Block) -> sparse.csr_array:
        every = _block_counts(block, terms)
        n_terms.append(np.bincount(every.indices, minlength=every.shape[0]))
        return every[:, columns].tocsr()

    return stack_counts(map(count, numbering.blocks(texts))), np.concatenate(n_terms)


def word_sequences(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """All texts' words end to end, as places in `vocabulary` or −1, and each text's length."""
    numbering = Numbering(preprocessing)
    terms = Terms(numbering, preprocessing)
    known = terms.numbered(vocabulary)
    words, lengths = zip(*map(terms, numbering.blocks(texts)), strict=True)
    places = np.full(len(terms.numbers), UNKNOWN, np.int32)
    places[known] = np.arange(len(known))
    return np.concatenate([places[some] for some in words]), np.concatenate(lengths)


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
    found = {token for text in texts for token in space(text).split() if not token.isdigit()}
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
