"""How a text becomes terms: what a model stores, so that it counts new texts as its own."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar, Self

import numpy as np

from rltm_jax.text import languages, spelling, tokens
from rltm_jax.text.cleaning import Cleaning
from rltm_jax.text.inflections import shown_forms
from rltm_jax.text.order import order_by_wording
from rltm_jax.text.spelling import CAPITALS
from rltm_jax.text.text_settings import RULES
from rltm_jax.text.tokens import Splitter

_SYLLABLE = re.compile(f"[{languages.HAN}{languages.HANGUL}\u0900-\u0dff]")
_AMOUNT = re.compile(r"[\d\W]+(?:st|nd|rd|th|am|pm|s|er|e|ème|o|a)?")
_UNACCENTED_GREEK = str.maketrans("άέήίόύώ", "αεηιουω")
_ELIDING = {"ca", "fr", "it"}  # these drop a vowel before an apostrophe: quelqu'un, quest'anno


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """The fields from `cleaning` to `rare_terms` are learned from a corpus."""

    cleaning_class: ClassVar[type[Cleaning]] = Cleaning
    trains_without_words: ClassVar[bool] = True  # if a reward can judge such a text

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
    rare_terms: tuple[str, ...] | None = None  # see the module of that name; None if not known
    rules: int = RULES

    def narrowed_to(self, vocabulary: Iterable[str]) -> Self:
        """Without the forms of words that are not counted, which a model has no need to store."""
        entries = self.stop_entries() if self.forms else []
        used = {*vocabulary, *" ".join(self.phrases).split()}
        used |= {self.forms.get(word, word) for entry in entries for word in entry}
        return dataclasses.replace(self, forms={a: b for a, b in self.forms.items() if b in used})

    def with_boilerplate_of(self, texts: Sequence[str]) -> Self:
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

    def order_of(self, texts: Sequence[str]) -> np.ndarray:
        """The order in which they are learned from."""
        return order_by_wording(texts)

    def fold(self, text: str) -> str:
        return spelling.fold(text, self.strip_accents)

    def tokenizer(self) -> tuple[Callable[[str], str], Splitter]:
        """A function that spells a text for splitting, and one that splits a block of such."""
        if self.tokens == "terms":
            return spelling.term_speller(self.language, self.strip_accents), tokens.split_terms
        with_digits = self.tokens == "alphanumeric"
        spell = spelling.letter_spacer(with_digits, self.language, self.strip_accents)
        return spell, tokens.split_at_spaces

    def forms_among(self, totals: Mapping[str, int]) -> dict[str, str]:
        """The `forms` of a corpus that has each word so often."""
        return shown_forms(totals, self.language)

    def affix_languages(self) -> set[str]:
        """Those whose prefixes and elisions are looked for."""
        return set(self.language.split(",")) if self.tokens == "terms" else set()

    def tokens_of(self, texts: Iterable[str]) -> list[list[str]]:
        """Each of a few texts' tokens, before any is dropped."""
        spell, split = self.tokenizer()
        distinct, block = split([spell(text).encode() for text in texts])
        found = list(map(distinct.to_pylist().__getitem__, block.numbers.tolist()))
        return [found[start:end] for start, end in itertools.pairwise(block.edges.tolist())]

    def spacer(self) -> Callable[[str], str]:
        """A function from one text to its tokens with spaces between. For many, use `tokens_of`."""
        spell, split = self.tokenizer()

        def space(text: str) -> str:
            spelled = spell(text)
            return spelled.lower() if spelled.isalnum() else " ".join(self.tokens_of([text])[0])

        return spell if split is tokens.split_at_spaces else space

    def cleaner(self) -> Callable[[str], str]:
        """A function from a token to its word, or to "" if it is dropped."""
        codes = self.affix_languages()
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
        split = self.tokens_of(entries)
        clean = self.cleaner()
        return [[clean(token) or token for token in some] for some in split if some]
