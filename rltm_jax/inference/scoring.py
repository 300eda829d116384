"""The one way from texts to their proportions, `fits` and codes. Every command takes it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rltm_jax.corpus import check_given
from rltm_jax.disk.spool import join, slices
from rltm_jax.embedding.scaling import Scaled
from rltm_jax.inference.answers import Code, digest_text
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.codes import choose_codes, second_topics
from rltm_jax.inference.coverage import warn_of_unfit
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.new_texts import read_texts
from rltm_jax.inference.scorer import Scorer
from rltm_jax.text.passages import Passages

WARNING_SAMPLE = 1024  # texts; enough to tell 10% that do not fit from the usual 5%
CODED_AT_ONCE = 1024  # texts, which bounds a table of their words by the topics
LEAD = 1e-3  # of an answer's earlier codes over its later ones, so that the first is the main topic


def score_texts(
    model: FittedModel,
    texts: Sequence[str],
    embeddings: Any = None,
    encoder: Any = None,
    *,
    judge: bool = True,
) -> Assignment:
    """`judge` also finds which texts fit and their further codes, which takes longer."""
    texts = model.units_of(texts)
    cleaned = model.preprocessing.cleaned(texts)
    is_blank = np.array([not text for text in cleaned], bool)
    if is_blank.all():
        nothing = np.full((len(texts), len(model.topics)), np.nan)
        fits = None if model.coverage is None else ~is_blank
        return Assignment(nothing, texts, None, fits, np.zeros(nothing.shape, bool))
    if embeddings is not None and isinstance(texts, Passages):
        embeddings = check_given(embeddings, texts, ~is_blank)
    documents = read_texts(model, cleaned, embeddings, encoder)
    found = _with_answers(model, score_documents(model.scorer, texts, documents, is_blank))
    return with_codes(model, with_fits(model, found)) if judge else found


def rescore(model: FittedModel, before: Assignment) -> Assignment:
    """The texts that an earlier model has read, as this one assigns them."""
    assert before.texts is not None and before.documents is not None
    found = score_documents(model.scorer, before.texts, before.documents, before.is_blank)
    return _with_answers(model, found)


def score_documents(
    scorer: Scorer, texts: Sequence[str], documents: Scaled, is_blank: np.ndarray
) -> Assignment:
    """For texts that are counted and embedded already."""
    proportions = join(scorer.proportions(*block) for block in documents.blocks())
    proportions[is_blank] = np.nan
    return Assignment(proportions, texts, documents)


def _with_answers(model: FittedModel, found: Assignment) -> Assignment:
    """An answered text is divided among the topics of its answer."""
    given, answered, is_blank = model.answers.given, {}, found.is_blank
    for row, text in enumerate(found.texts or () if given else ()):
        if (codes := given.get(digest_text(text))) and not is_blank[row]:
            shares = found.proportions[row]
            answered[row] = topics = list(dict.fromkeys(int(_best_of(x, shares)) for x in codes))
            weights = 1 / (1 + LEAD * np.arange(len(topics)))
            shares[:] = 0
            shares[topics] = weights / weights.sum()
    return found._replace(answered=answered)


def _best_of(code: Code, proportions: np.ndarray) -> np.ndarray:
    return np.array(code)[proportions[..., code].argmax(-1)]


def with_codes(model: FittedModel, found: Assignment) -> Assignment:
    """By the answers, if they show how many codes a text gets. Else by a second subject's signs."""
    main_topics, documents = found.main_topics, found.documents
    codes = main_topics[:, None] == np.arange(found.proportions.shape[1])
    is_open = ~found.is_blank
    is_open[list(found.answered)] = False
    if model.code_weights is None:
        is_open &= bool(model.coverage) and not model.answers.is_codebook
    rows = np.flatnonzero(is_open)
    for some in (rows[part] for part in slices(len(rows), CODED_AT_ONCE) if len(rows)):
        counts, vectors = documents.take(some)  # type: ignore[union-attr]
        assert vectors is not None
        if model.code_weights is not None:
            chosen = choose_codes(model.code_weights, counts, vectors)
            for code, column in zip(model.answers.weighted, chosen.T, strict=True):
                if code:
                    codes[some[column], _best_of(code, found.proportions[some[column]])] = True
        elif model.coverage:
            given = model.word_weights, counts, vectors, main_topics[some]
            seconds = second_topics(model.coverage.groups, *given)
            codes[some[seconds >= 0], seconds[seconds >= 0]] = True
    for row, topics in found.answered.items():
        codes[row, topics] = True
    return found._replace(codes=codes)


def with_fits(model: FittedModel, found: Assignment) -> Assignment:
    if model.coverage is None or found.documents is None:
        return found
    fits = _judge(model, found.documents, np.arange(len(found.proportions)))
    fits[list(found.answered)] = True
    return found._replace(fits=fits & ~found.is_blank)


def warn_if_unfamiliar(model: FittedModel, found: Assignment) -> None:
    """If far more texts than expected fit no topic. Of texts not judged, a sample tells."""
    if model.coverage is None or found.documents is None:
        return
    rows = np.flatnonzero(~found.is_blank)
    if found.fits is None:
        sample = np.sort(np.random.default_rng(0).permutation(rows)[:WARNING_SAMPLE])
        fits = _judge(model, found.documents, sample)
    else:
        fits = found.fits[rows]
    warn_of_unfit(int((~fits).sum()), len(fits), len(rows))


def _judge(model: FittedModel, documents: Scaled, rows: np.ndarray) -> np.ndarray:
    assert model.coverage is not None
    blocks: Any = (documents.vectors(rows[part]) for part in slices(len(rows)))
    fits = np.concatenate(list(map(model.coverage.fits, blocks)))
    if model.predictor:
        fits &= model.predictor.knows_enough(documents.counts, documents.n_terms)[rows]
    return fits
