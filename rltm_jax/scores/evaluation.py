"""`evaluate`: every score of some topics against a reference corpus."""

import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rltm_jax.corpus import preprocessing_of
from rltm_jax.errors import InputError, suggest
from rltm_jax.progress import log
from rltm_jax.readers.records import as_texts
from rltm_jax.readers.word_vectors import read_word_vectors
from rltm_jax.scores.coherence import (
    Topics,
    both_npmis,
    distinct_words,
    top_terms,
    vector_coherence,
)
from rltm_jax.scores.overlap import diversity, inverse_rbo
from rltm_jax.scores.terms import match_terms
from rltm_jax.text.languages import language_code
from rltm_jax.text.tokens import TOKENS
from rltm_jax.text.words import Preprocessing

# No word is dropped, so that a window means the same for every tool's topics.
PLAIN_SETTINGS: dict[str, Any] = {
    "language": "en",
    "tokens": "letters",
    "strip_accents": False,
    "min_word_length": 1,
    "stop_words": "none",
    "stem": False,
}


def evaluate(
    topics: Topics,
    texts: Iterable[Any],
    *,
    top: int = 10,
    window: int = 10,
    word_vectors: str | os.PathLike | None = None,
    **preprocessing: Any,
) -> dict[str, Any]:
    """Scores any tool's topics against reference texts.

    Topics and texts are spelled alike before they are compared: in lower case and, with
    `stem=True`, as stems. Words that are stems already are left so. A phrase, written with spaces,
    hyphens or underscores, is found where its words follow one another. See `metrics.npmi` for
    how phrases and short topics are scored.

    Args:
        topics: A list of words or phrases for each of K topics, best first.
        texts: The reference texts, as a list, array or Series of shape [N].
        top: How many words of each topic are scored.
        window: The length of the sliding window, in words.
        word_vectors: A word2vec or GloVe file.
        **preprocessing: A config's `language`, `tokens`, `strip_accents`, `min_word_length`,
            `stop_words` and `stem`. By default no word of the texts is dropped.

    Returns:
        A dict of the means over topics `npmi` and `npmi_strict` (by document), `window_npmi` and
        `window_npmi_strict`; `diversity`, `quality` (NPMI × diversity) and `inverse_rbo`; the
        `missing_words` that no text holds; and `topics`, a list of K dicts with each topic's words
        and four NPMIs. With word vectors, also `vector_coherence` and `words_without_vectors`.

    Examples:
        >>> scores = evaluate([["cat", "dog"], ["tax", "yeti"]], ["A cat, a dog.", "Tax."])
        >>> scores["npmi"], scores["npmi_strict"], scores["missing_words"]
        (0.5, 0.0, ['yeti'])
        >>> evaluate([["ice creams", "melting"]], ["Ice cream melts.", "Ice."], stem=True)["npmi"]
        1.0
    """
    return evaluate_sets([topics], as_texts(texts), top, window, word_vectors, preprocessing)[0]


def evaluate_sets(
    sets: list[Topics],
    texts: Sequence[str],
    top: int,
    window: int,
    word_vectors: str | os.PathLike | None,
    settings: Mapping[str, Any],
) -> list[dict[str, Any]]:
    """One pass over the texts serves all sets."""
    if top < 2:
        raise InputError(f"NPMI needs pairs of words, and top is {top}. Give 2 or more.")
    given = distinct_words([t for topics in sets for t in top_terms(topics, top)])
    preprocessing = _preprocessing(settings, given)
    sets = [top_terms([[preprocessing.fold(str(w)) for w in t] for t in s], top) for s in sets]
    terms = [distinct_words(topics) for topics in sets]
    vectors = None if word_vectors is None else _vectors(word_vectors, distinct_words(terms))
    entries, reference = match_terms(terms, texts, preprocessing)
    pooled = [
        [entry_of[word] for word in topic]
        for topics, entry_of in zip(sets, entries, strict=True)
        for topic in topics
    ]
    names = ("npmi", "npmi_strict", "window_npmi", "window_npmi_strict")
    by_topic = np.array(
        [*both_npmis(pooled, reference, None), *both_npmis(pooled, reference, window)]
    )
    found = set(itertools.compress(reference.vocabulary, np.bincount(reference.words)))

    results = []
    edges = np.cumsum([len(topics) for topics in sets])[:-1]
    for topics, entry_of, values in zip(sets, entries, np.split(by_topic, edges, 1), strict=True):
        with_words = list(filter(None, topics))
        scores: dict[str, Any] = dict(zip(names, values.mean(1).tolist(), strict=True))
        scores["diversity"] = diversity(with_words, top)
        scores["quality"] = scores["npmi"] * scores["diversity"]
        scores["inverse_rbo"] = inverse_rbo(with_words, top)
        words = distinct_words(topics)
        if vectors is not None:
            scores["vector_coherence"] = vector_coherence(topics, vectors, top)
            scores["words_without_vectors"] = [word for word in words if word not in vectors]
        scores["missing_words"] = [word for word in words if entry_of[word] not in found]
        scores["topics"] = [
            {"words": topic} | dict(zip(names, column, strict=True))
            for topic, column in zip(topics, values.T.tolist(), strict=True)
        ]
        results.append(scores)
    return results


def _vectors(source: str | os.PathLike, terms: list[str]) -> dict[str, np.ndarray]:
    """These files write a phrase with underscores."""
    keys = {term: term.replace(" ", "_") for term in terms}
    vectors = read_word_vectors(source, keys.values())
    return {term: vectors[key] for term, key in keys.items() if key in vectors}


def _preprocessing(settings: Mapping[str, Any], words: list[str]) -> Preprocessing:
    for name in settings.keys() - PLAIN_SETTINGS.keys():
        raise InputError(f"{name!r} is no preprocessing setting. {suggest(name, PLAIN_SETTINGS)}")
    values = PLAIN_SETTINGS | dict(settings)
    if values["tokens"] not in TOKENS:
        raise InputError(f"tokens cannot be {values['tokens']!r}. Give one of {TOKENS}.")
    if "tokens" not in settings and any(re.search(r"[\d_]", str(word)) for word in words):
        log.info("Some topic words hold digits or underscores, so the texts' tokens keep those.")
        values["tokens"] = "alphanumeric"
    return preprocessing_of(values | {"language": language_code(values["language"])})
