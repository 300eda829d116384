"""Which terms a corpus counts: the commonest of its own, or those that the user gives."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.disk.spool import Picked, pick_counts
from rltm_jax.errors import InputError, option
from rltm_jax.progress import log
from rltm_jax.readers.columns import as_texts
from rltm_jax.text.preprocessing import Preprocessing
from rltm_jax.text.rare_terms import noting_rare
from rltm_jax.text.text_settings import USUAL_TOPICS
from rltm_jax.text.words import TokenizedTexts, Usage, count_terms


class Counted(NamedTuple):
    preprocessing: Preprocessing  # as a model stores it
    vocabulary: list[str]
    counts: sparse.csr_array
    n_terms: np.ndarray  # each text's distinct terms, with those that the vocabulary lacks


class Limits(NamedTuple):
    size: int
    least_documents: int | None
    largest_share: float  # of the documents

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Limits":
        """A word may always be in two topics' worth of the documents."""
        n_topics = config["n_topics"] or USUAL_TOPICS
        return cls(
            size=config["vocab_size"] or max(2000, 100 * n_topics),
            least_documents=config["min_documents"],
            largest_share=max(config["max_document_share"], min(2 / n_topics, 1)),
        )


def count_cleaned(
    cleaned: Sequence[str],
    rows: np.ndarray,
    preprocessing: Preprocessing,
    config: Mapping[str, Any],
    given: Iterable[str] | None = None,
) -> Counted:
    """Learns the terms from these rows, or takes the given ones, and counts them in all texts."""
    inflections = config["merge_inflections"] and not config["stem"]
    seen = Picked(cleaned, rows)
    if given is None:
        tokenized = TokenizedTexts(seen, preprocessing)
        learned = tokenized.learn(inflections=inflections, phrases=config["phrases"])
        usage = tokenized.usage(learned)
        if not usage.terms:
            raise _no_words_error(tokenized)
        vocabulary = _choose_vocabulary(usage, Limits.of(config))
        learned = learned.narrowed_to(vocabulary)
    else:
        vocabulary = check_vocabulary(given)
        tokenized = TokenizedTexts(seen, admitting(preprocessing, vocabulary))
        learned = spelled_as(tokenized.learn(inflections=inflections, phrases=False), vocabulary)
        usage = tokenized.usage(learned)
        if absent := sorted(set(vocabulary).difference(usage.terms)):
            log.warning(f"No training text has {len(absent):,} given terms, such as {absent[:3]}.")
    learned = noting_rare(learned, vocabulary, tokenized, usage)
    # Counted again by what the model stores, so that a fit and a later transform cannot differ.
    if len(rows) < len(cleaned):
        return Counted(learned, vocabulary, *count_terms(cleaned, learned, vocabulary))
    counts, n_terms = tokenized.count(learned, vocabulary)
    back = np.argsort(rows)
    return Counted(learned, vocabulary, pick_counts(counts, back), n_terms[back])


def _choose_vocabulary(usage: Usage, limits: Limits) -> list[str]:
    are_most_shared = 2 * usage.totals[usage.n_texts > 1].sum() >= usage.totals.sum()
    least = limits.least_documents or (2 if are_most_shared else 1)
    is_too_rare = usage.n_texts < least
    is_too_common = ~is_too_rare & (usage.n_texts > limits.largest_share * usage.n_with_any)
    keep = ~is_too_rare & ~is_too_common
    if keep.sum() < 2:
        raise InputError(
            f"The vocabulary is all but empty: of {len(keep)} words, {is_too_rare.sum()} are in "
            f"fewer than min_documents={least} documents, and "
            f"{is_too_common.sum()} are in more than max_document_share={limits.largest_share:g} "
            "of them. Give more varied texts, or relax that filter."
        )
    return commonest_words(usage.totals, usage.terms, keep, limits.size)


def commonest_words(totals: np.ndarray, words: list[str], keep: np.ndarray, size: int) -> list[str]:
    """The `size` most frequent words in the mask `keep`. Ties go by the alphabet."""
    if keep.sum() > size:
        keep = keep & (totals >= np.sort(totals[keep])[-size])
    ranked = sorted(zip((-totals[keep]).tolist(), compress(words, keep), strict=True))
    return [word for _, word in ranked[:size]]


def _no_words_error(tokenized: TokenizedTexts) -> InputError:
    """Names the filter that removed the last words."""
    found = [token for token in tokenized.spellings if not token.isdigit()]
    least = tokenized.preprocessing.min_word_length or 2
    if not found:
        cause = "the texts hold only digits and signs, which the tokeniser drops"
        remedy = f"Check {option('texts')}, or keep digits with {option('tokens', 'alphanumeric')}"
    elif max(map(len, found)) < least:
        cause = f"every word is shorter than min_word_length={least}"
        remedy = f"Lower it with {option('min_word_length', 1)}"
    else:
        cause = "every word that is long enough is a stop word"
        remedy = f"Give fewer with {option('stop_words')}, or {option('stop_words', 'none')}"
    return InputError(f"The vocabulary is empty: {cause}. {remedy}.")


def check_vocabulary(given: Iterable[str]) -> list[str]:
    vocabulary = list(as_texts(given, "terms of the vocabulary"))
    if len(vocabulary) < 2 or "" in vocabulary:
        raise InputError("The vocabulary needs two terms or more, and none may be blank.")
    term, n_copies = Counter(vocabulary).most_common(1)[0]
    if n_copies > 1:
        raise InputError(f"The vocabulary has {term!r} {n_copies} times. Give each term once.")
    return vocabulary


def admitting(preprocessing: Preprocessing, vocabulary: Sequence[str]) -> Preprocessing:
    """It drops no term of the vocabulary for being short, or for being on the stop list."""
    terms = set(vocabulary)
    stop_words = tuple(word for word in preprocessing.stop_words if word not in terms)
    shortest = min(map(len, vocabulary))
    if shortest < (preprocessing.min_word_length or 2):
        preprocessing = dataclasses.replace(preprocessing, min_word_length=shortest)
    return dataclasses.replace(preprocessing, stop_words=stop_words)


def spelled_as(learned: Preprocessing, vocabulary: Sequence[str]) -> Preprocessing:
    """It counts a word's forms as the given term, and a term such as new_york as a phrase."""
    word_terms: dict[str, str] = {}
    phrase_terms: dict[tuple[str, ...], str] = {}
    for term, tokens in zip(vocabulary, learned.tokens_of(vocabulary), strict=True):
        if _signless("".join(tokens)) != _signless(learned.fold(term)):
            continue  # without its digits, mp3 is not the word mp
        if len(tokens) > 1:
            phrase_terms[tuple(tokens)] = term
        elif tokens and (tokens[0] == term or tokens[0] not in word_terms):
            word_terms[tokens[0]] = term
    renamed = {learned.forms.get(word, word): term for word, term in reversed(word_terms.items())}
    forms = {word: renamed.get(form, form) for word, form in learned.forms.items()}
    forms = {word: form for word, form in (forms | renamed | word_terms).items() if word != form}
    clean = learned.cleaner()
    phrases = {}
    for parts, term in phrase_terms.items():
        words = [clean(token) or token for token in parts]
        phrases[" ".join(forms.get(word, word) for word in words)] = term
    return dataclasses.replace(learned, forms=forms, phrases=phrases).narrowed_to(vocabulary)


def _signless(text: str) -> str:
    return re.sub(r"[\W_]", "", text)
