"""`evaluate`: every score of some topics against a reference corpus."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rltm_jax.corpus.corpus import preprocessing_of
from rltm_jax.corpus.languages import language_code
from rltm_jax.corpus.tokens import TOKENS
from rltm_jax.corpus.words import Preprocessing, word_sequences
from rltm_jax.errors import InputError, suggest
from rltm_jax.metrics.coherence import Topics, both_npmis, distinct_words, vector_coherence
from rltm_jax.metrics.overlap import diversity, inverse_rbo, top_of
from rltm_jax.metrics.windows import Reference
from rltm_jax.progress import log
from rltm_jax.readers.records import as_texts
from rltm_jax.readers.word_vectors import read_word_vectors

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
    """Scores topics, each a list of words, against reference texts.

    `word_vectors` is a word2vec or GloVe file. `preprocessing` takes a config's `language`,
    `tokens`, `strip_accents`, `min_word_length`, `stop_words` and `stem`.

    >>> scores = evaluate([["cat", "dog"], ["tax", "yeti"]], ["A cat, a dog.", "Tax."])
    >>> scores["npmi"], scores["npmi_strict"], scores["missing_words"]
    (0.5, 0.0, ['yeti'])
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
    given = distinct_words([t for topics in sets for t in top_of(topics, top)])
    preprocessing = _preprocessing(settings, given)
    sets = [top_of([[preprocessing.fold(str(w)) for w in t] for t in s], top) for s in sets]
    pooled = [topic for topics in sets for topic in topics]
    vocabulary = distinct_words(pooled)
    vectors = None if word_vectors is None else read_word_vectors(word_vectors, vocabulary)
    reference = Reference(*word_sequences(texts, preprocessing, vocabulary), vocabulary)
    names = ("npmi", "npmi_strict", "window_npmi", "window_npmi_strict")
    by_topic = np.array(
        [*both_npmis(pooled, reference, None), *both_npmis(pooled, reference, window)]
    )
    occurrences = np.bincount(reference.words + 1, minlength=len(vocabulary) + 1)[1:]
    missing = {word for word, count in zip(vocabulary, occurrences, strict=True) if not count}

    results = []
    edges = np.cumsum([len(topics) for topics in sets])[:-1]
    for topics, values in zip(sets, np.split(by_topic, edges, axis=1), strict=True):
        scores: dict[str, Any] = dict(zip(names, values.mean(1).tolist(), strict=True))
        scores["diversity"] = diversity(topics, top)
        scores["quality"] = scores["npmi"] * scores["diversity"]
        scores["inverse_rbo"] = inverse_rbo(topics, top)
        words = distinct_words(topics)
        if vectors is not None:
            scores["vector_coherence"] = vector_coherence(topics, vectors, top)
            scores["words_without_vectors"] = [word for word in words if word not in vectors]
        scores["missing_words"] = [word for word in words if word in missing]
        scores["topics"] = [
            {"words": topic} | dict(zip(names, column, strict=True))
            for topic, column in zip(topics, values.T.tolist(), strict=True)
        ]
        results.append(scores)
    return results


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
