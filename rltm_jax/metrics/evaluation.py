"""`evaluate`: every score of some topics against a reference corpus."""

import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rltm_jax.corpus import preprocessing_of
from rltm_jax.errors import InputError, option, suggest
from rltm_jax.inference.manifest import model_folder, read_manifest
from rltm_jax.metrics.terms import match_terms
from rltm_jax.migrate.sweeps import read_sweep_manifest
from rltm_jax.progress import log
from rltm_jax.readers.columns import aligned, as_texts, index_of
from rltm_jax.readers.document_files import read_documents
from rltm_jax.readers.topic_files import TopicSet, read_topic_sets
from rltm_jax.readers.word_vectors import read_word_vectors
from rltm_jax.scores import agreement
from rltm_jax.scores.coherence import (
    Topics,
    c_v_in_reference,
    distinct_words,
    npmi_in_reference,
    vector_coherence,
)
from rltm_jax.scores.overlap import diversity, inverse_rbo, take_top
from rltm_jax.text.languages import language_code
from rltm_jax.text.preprocessing import Preprocessing
from rltm_jax.text.text_settings import TOKENS

PathLike = str | os.PathLike

SPELLING = ("language", "tokens", "strip_accents", "stem")
# No word is dropped, so that a window means the same for every tool's topics.
PLAIN_SETTINGS: dict[str, Any] = {
    "language": "en",
    "tokens": "letters",
    "strip_accents": False,
    "min_word_length": 1,
    "stop_words": "none",
    "stem": False,
}


def alignment(topics: Iterable[Any], labels: Iterable[Any]) -> dict[str, float]:
    """How each document's topic agrees with its label.

    With n(k, c) of the N documents in topic k and with label c,

        purity = Σ_k max_c n(k, c) / N,    inverse purity = Σ_c max_k n(k, c) / N.

    Args:
        topics: Each document's topic, of shape [N]. None, NaN or "" stands for no topic.
        labels: Each document's label, of shape [N], likewise. Two Series are matched by index.

    Returns:
        A dict of the adjusted Rand index `ari`, the normalised mutual information `nmi`, `purity`,
        `inverse_purity` and their harmonic mean `harmonic_purity`; and the numbers of documents
        `compared`, and `left_out` for lack of a topic or a label.

    Examples:
        >>> scores = alignment([0, 0, 1, 1, None], ["tax", "tax", "pets", "pets", "tax"])
        >>> scores["ari"], scores["purity"], scores["left_out"]
        (1.0, 1.0, 1)
    """
    labels = aligned(labels, index_of(topics), "labels")
    return agreement.alignment(as_texts(topics, "topics"), as_texts(labels, "labels"))


def evaluate(
    topics: Topics | PathLike | Sequence[Path],
    texts: Iterable[Any],
    *,
    top: int = 10,
    window: int = 10,
    word_vectors: PathLike | None = None,
    labels: Iterable[Any] | None = None,
    documents: Sequence[PathLike] = (),
    instability: bool = False,
    **preprocessing: Any,
) -> dict[str, Any]:
    """Scores any tool's topics against reference texts.

    Topics and texts are spelled alike before they are compared: in lower case and, with
    `stem=True`, as stems. Words that are stems already are left so. A phrase, written with spaces,
    hyphens or underscores, is found where its words follow one another. See `metrics.npmi` for
    how phrases and short topics are scored.

    Args:
        topics: A list of words or phrases for each of K topics, best first. Or a file of topics,
            a run's folder or a sweep's folder, or a list of such `Path`s.
        texts: The reference texts, as a list, array or Series of shape [N].
        top: How many words of each topic are scored.
        window: The length of the sliding window of `window_npmi`, in words.
        word_vectors: A word2vec or GloVe file.
        labels: A label for each text, to score `metrics.alignment` with.
        documents: For each set of topics, a file with each text's topic. A run's folder has one.
        instability: Compares the sets as runs of one model; in a sweep, those of each point.
        **preprocessing: A config's `language`, `tokens`, `strip_accents`, `min_word_length`,
            `stop_words` and `stem`. By default no word of the texts is dropped.

    Returns:
        A dict of the means over topics `npmi` and `npmi_strict` (by document), `window_npmi`,
        `window_npmi_strict` and `c_v`; `diversity`, `quality` (NPMI × diversity) and
        `inverse_rbo`; the `missing_words` that no text holds; and `topics`, a list of K dicts with
        each topic's words and coherences. With word vectors, also `vector_coherence` and
        `words_without_vectors`.

        For files and folders, `sets` is a list of such dicts, each with a `name`. Beside it are
        `instability` and `document_instability`, or for a sweep `points`, with each point's means.

    Examples:
        >>> scores = evaluate([["cat", "dog"], ["tax", "yeti"]], ["A cat, a dog.", "Tax."])
        >>> scores["npmi"], scores["npmi_strict"], scores["missing_words"]
        (0.5, 0.0, ['yeti'])
        >>> evaluate([["ice creams", "melting"]], ["Ice cream melts.", "Ice."], stem=True)["npmi"]
        1.0
    """
    if top < 2:
        raise InputError(f"NPMI needs pairs of words, and top is {top}. Give 2 or more.")
    given: list = [Path(topics)] if isinstance(topics, PathLike) else list(topics)
    paths = [path for path in given if isinstance(path, Path)]
    sets = [one for path in paths for one in _read(path)] or [TopicSet("", given)]
    labels = aligned(labels, index_of(texts), "labels")
    texts = as_texts(texts)
    assigned = []
    if labels is not None or instability:
        assigned = [read_documents(path, len(texts)) for path in _documents(sets, documents)]
    if labels is not None and not assigned:
        raise InputError(
            f"Labels are compared with each document's topic. Give {option('documents')} for each "
            "set of topics. A sweep scores the labels that it is given itself."
        )
    between = _compare(sets, [shares for _, shares in assigned]) if instability else {}
    settings = _stored_spelling(paths) | preprocessing
    scores = _score([one.topics for one in sets], texts, top, window, word_vectors, settings)
    if labels is not None:
        labels = as_texts(labels, "labels")
        for one, (main_topics, _) in zip(scores, assigned, strict=True):
            one |= agreement.alignment(main_topics, labels)
    if not paths:
        return scores[0]
    result = {"sets": [{"name": one.name} | x for one, x in zip(sets, scores, strict=True)]}
    means = pd.DataFrame(scores).groupby([one.point for one in sets], sort=False)
    points = [
        {"name": point, **row, **between.get(str(point), {})}
        for point, row in means.mean(numeric_only=True).iterrows()
        if point
    ]
    return result | between.get("", {}) | ({"points": points} if points else {})


def _read(path: Path) -> list[TopicSet]:
    if not path.is_dir():
        return read_topic_sets(path)
    if not (path / "sweep.json").exists():
        topics = [topic.words for topic in read_manifest(model_folder(path)).topics]
        documents = path / "documents.csv"
        return [TopicSet(str(path), topics, documents=documents if documents.exists() else None)]
    if not (path / "topics.csv").exists():
        raise InputError(f"The sweep in {path} is not finished. Run it again to finish it.")
    return read_topic_sets(path / "topics.csv")


def _stored_spelling(paths: list[Path]) -> dict[str, Any]:
    """A run's words are spelled as its own preprocessing made them."""
    stored = []
    for folder in filter(Path.is_dir, paths):
        if (folder / "sweep.json").exists():
            points = read_sweep_manifest(folder)["points"]
            stored += [point["settings"] for point in points if point["number"] is not None]
        else:
            stored.append(read_manifest(model_folder(folder)).fixed["preprocessing"])
    spellings = [{name: settings[name] for name in SPELLING} for settings in stored]
    if any(spelling != spellings[0] for spelling in spellings):
        log.warning(f"The runs spell words differently. The texts are read with {spellings[0]}.")
    return spellings[0] if spellings else {}


def _documents(sets: list[TopicSet], given: Sequence[PathLike]) -> list[Path]:
    """The file of each set's documents, or none."""
    if given and len(given) != len(sets):
        raise InputError(f"Give {option('documents')} for each of the {len(sets)} sets of topics.")
    own = [one.documents for one in sets if one.documents]
    return [Path(path) for path in given] or (own if len(own) == len(sets) else [])


def _compare(sets: list[TopicSet], proportions: list[np.ndarray | None]) -> dict[str, dict]:
    """The instability of each point. Sets that are of no sweep are the point ""."""
    between = {}
    for point in dict.fromkeys(one.point for one in sets):
        runs = [number for number, one in enumerate(sets) if one.point == point]
        if len(runs) < 2:
            continue
        between[point] = {"instability": agreement.instability([sets[n].topics for n in runs])}
        shares = [x for n, x in enumerate(proportions) if n in runs and x is not None]
        if len(shares) == len(runs):
            between[point]["document_instability"] = agreement.document_instability(shares)
    if not between:
        raise InputError("Instability compares runs of one model. Give two or more sets of topics.")
    return between


def _score(
    sets: list[Topics],
    texts: Sequence[str],
    top: int,
    window: int,
    word_vectors: PathLike | None,
    settings: Mapping[str, Any],
) -> list[dict[str, Any]]:
    """One pass over the texts serves all sets."""
    given = distinct_words([topic for topics in sets for topic in take_top(topics, top)])
    preprocessing = _preprocessing(settings, given)
    sets = [take_top([[preprocessing.fold(str(w)) for w in t] for t in s], top) for s in sets]
    terms = [distinct_words(topics) for topics in sets]
    vectors = None if word_vectors is None else _vectors(word_vectors, distinct_words(terms))
    entries, reference = match_terms(terms, texts, preprocessing)
    pooled = [
        [entry_of[word] for word in topic]
        for topics, entry_of in zip(sets, entries, strict=True)
        for topic in topics
    ]
    by_topic = pd.DataFrame(
        npmi_in_reference(pooled, reference, None).T, columns=["npmi", "npmi_strict"]
    )
    by_topic[["window_npmi", "window_npmi_strict"]] = npmi_in_reference(pooled, reference, window).T
    by_topic["c_v"] = c_v_in_reference(pooled, reference)
    found = set(itertools.compress(reference.vocabulary, np.bincount(reference.words)))

    results = []
    by_set = by_topic.groupby(np.repeat(range(len(sets)), [len(topics) for topics in sets]))
    for topics, words, entry_of, (_, table) in zip(sets, terms, entries, by_set, strict=True):
        scores = table.mean().to_dict()
        scores["diversity"] = diversity(topics, top)
        scores["quality"] = scores["npmi"] * scores["diversity"]
        scores["inverse_rbo"] = inverse_rbo(topics, top)
        if vectors is not None:
            scores["vector_coherence"] = vector_coherence(topics, vectors, top)
            scores["words_without_vectors"] = [word for word in words if word not in vectors]
        scores["missing_words"] = [word for word in words if entry_of[word] not in found]
        scores["topics"] = table.assign(words=topics).to_dict("records")
        results.append(scores)
    return results


def _vectors(source: PathLike, terms: list[str]) -> dict[str, np.ndarray]:
    """These files write a phrase with underscores."""
    keys = {term: term.replace(" ", "_") for term in terms}
    vectors = read_word_vectors(source, keys.values())
    return {term: vectors[key] for term, key in keys.items() if key in vectors}


def _preprocessing(settings: Mapping[str, Any], words: list[str]) -> Preprocessing:
    if unknown := settings.keys() - PLAIN_SETTINGS.keys():
        name = min(unknown)
        raise InputError(f"{name!r} is no preprocessing setting. {suggest(name, PLAIN_SETTINGS)}")
    values = PLAIN_SETTINGS | dict(settings)
    if values["tokens"] not in TOKENS:
        raise InputError(f"tokens cannot be {values['tokens']!r}. Give one of {TOKENS}.")
    if "tokens" not in settings and any(re.search(r"[\d_]", str(word)) for word in words):
        log.info("Some topic words hold digits or underscores, so the texts' tokens keep those.")
        values["tokens"] = "alphanumeric"
    return preprocessing_of(values | {"language": language_code(values["language"])})
