"""Terms and spellings that so few texts have that they could give a writer away.

A model's vocabulary, forms and phrases are words of its corpus. A fit notes the rare ones, so that
they can be removed later, when the texts are no longer at hand.
"""

import dataclasses
import re
from collections.abc import Sequence
from itertools import compress

from rltm_jax.errors import InputError
from rltm_jax.text.preprocessing import Preprocessing
from rltm_jax.text.words import TokenizedTexts, Usage

LEAST_TEXTS = 5  # different ones: an answer that was pasted five times is still one person's

is_placeholder = re.compile(r"<\d+>").fullmatch  # no token has such signs


def noting_rare(
    learned: Preprocessing, vocabulary: Sequence[str], tokenized: TokenizedTexts, usage: Usage
) -> Preprocessing:
    """With its `rare_terms`."""
    common = _common(usage)
    if learned.forms:
        spellings = _common(tokenized.usage(dataclasses.replace(learned, forms={}, phrases={})))
        # Without its rare spellings, a word must still have one that is not.
        common &= {*(learned.forms.get(x, x) for x in spellings), *learned.phrases.values()}
        common |= spellings.intersection(learned.forms)
    stored = {*vocabulary, *learned.forms, *learned.phrases.values()}
    return dataclasses.replace(learned, rare_terms=tuple(sorted(stored - common)))


def _common(usage: Usage) -> set[str]:
    return set(compress(usage.terms, usage.n_distinct_texts >= LEAST_TEXTS))


def with_rare_terms(
    preprocessing: Preprocessing, vocabulary: Sequence[str], cleaned: Sequence[str]
) -> Preprocessing:
    """Judges the vocabulary, and all that the preprocessing stores, by these texts."""
    tokenized = TokenizedTexts(cleaned, preprocessing)
    return noting_rare(preprocessing, vocabulary, tokenized, tokenized.usage(preprocessing))


def with_new_terms(
    preprocessing: Preprocessing, new_terms: Sequence[str], cleaned: Sequence[str]
) -> Preprocessing:
    """Judges only these terms and their spellings, by the texts that brought them."""
    if preprocessing.rare_terms is None:
        return preprocessing
    new = set(new_terms)
    new |= {word for word, form in preprocessing.forms.items() if form in new}
    rare = new.intersection(with_rare_terms(preprocessing, new_terms, cleaned).rare_terms or ())
    rare.update(preprocessing.rare_terms)
    return dataclasses.replace(preprocessing, rare_terms=tuple(sorted(rare)))


def without_rare_terms(
    preprocessing: Preprocessing, vocabulary: Sequence[str]
) -> tuple[Preprocessing, list[str]]:
    """A rare term's place in the vocabulary is kept by a placeholder, which is never counted."""
    if preprocessing.rare_terms is None:
        raise InputError(
            f"The model does not know which of its words fewer than {LEAST_TEXTS} texts have, so "
            "it cannot leave them out. Give it its texts, or fit it again without text."
        )
    rare = set(preprocessing.rare_terms)
    forms = {a: b for a, b in preprocessing.forms.items() if a not in rare and b not in rare}
    phrases = {words: term for words, term in preprocessing.phrases.items() if term not in rare}
    left = [f"<{place}>" if term in rare else term for place, term in enumerate(vocabulary)]
    preprocessing = dataclasses.replace(preprocessing, forms=forms, phrases=phrases, rare_terms=())
    return preprocessing.narrowed_to(left), left
