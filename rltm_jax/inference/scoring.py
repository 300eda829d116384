"""The one way from texts to their proportions, `fits` and codes. Every command takes it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from rltm_jax.disk.spool import join, slices
from rltm_jax.embedding.given import check_embeddings, check_given
from rltm_jax.embedding.identity import is_same_encoder
from rltm_jax.embedding.scaling import Scaled
from rltm_jax.embedding.vectors import embed
from rltm_jax.errors import InputError, option
from rltm_jax.inference.answers import Code
from rltm_jax.inference.assignment import Assignment, DistinctTexts, require_texts
from rltm_jax.inference.codes import Subjects, choose_codes, second_topics
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.outliers import EXPECTED
from rltm_jax.inference.scorer import Scorer, first_words
from rltm_jax.progress import log
from rltm_jax.text.passages import Passages
from rltm_jax.text.words import count_terms

WARNING_SAMPLE = 1024  # texts; enough to tell 10% that do not fit from the usual 5%
CODED_AT_ONCE = 2048  # texts, which bounds a table of their words by the topics
LEAD = 1e-3  # of an answer's earlier codes over its later ones, so that the first is the main topic

Texts = Sequence[str] | Assignment  # as they were written, or as the same model has scored them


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
        fits = None if model.detector is None else ~is_blank
        return Assignment(nothing, texts, None, fits, np.zeros(nothing.shape, bool))
    if embeddings is not None and isinstance(texts, Passages):
        embeddings = check_given(embeddings, texts, ~is_blank)
    documents = read_texts(model, cleaned, embeddings, encoder)
    found = _with_answers(model, score_documents(model.scorer, texts, documents, is_blank))
    if model.predictor and embeddings is not None:
        counts = first_words(documents.counts, len(model.predictor.rarity))
        vectors = model.predictor.complete(cleaned, counts, lambda _: documents.embeddings)
        found = found._replace(predicted=documents._replace(embeddings=vectors))
    return with_codes(model, with_fits(model, found)) if judge else found


def written(model: FittedModel, texts: Texts) -> Sequence[str]:
    """The texts or passages, for checks that need no scores."""
    if not isinstance(texts, Assignment):
        return model.units_of(texts)
    assert texts.texts is not None
    return texts.texts


def scored(model: FittedModel, texts: Texts, embeddings: Any, encoder: Any) -> Assignment:
    """Texts to learn from, which may be scored already. Some must have words."""
    if not isinstance(texts, Assignment):
        texts = score_texts(model, texts, embeddings, encoder, judge=False)
    require_texts(texts)
    return texts


def rescore(model: FittedModel, before: Assignment) -> Assignment:
    """The texts that an earlier model has read, as this one assigns them."""
    assert before.texts is not None and before.documents is not None
    found = score_documents(model.scorer, before.texts, before.documents, before.is_blank)
    found = found._replace(distinct=before.distinct or found.distinct, predicted=before.predicted)
    return _with_answers(model, found)


def reread(model: FittedModel, before: Assignment, cleaned: Sequence[str]) -> Assignment:
    """The same for a model with other words. The texts are counted again, but not embedded."""
    assert before.documents is not None
    counts, n_terms = count_terms(cleaned, model.preprocessing, model.vocabulary)
    documents = before.documents._replace(counts=counts, n_terms=n_terms)
    return rescore(model, before._replace(documents=documents, distinct=None))


def score_documents(
    scorer: Scorer, texts: Sequence[str], documents: Scaled, is_blank: np.ndarray
) -> Assignment:
    """For texts that are counted and embedded already."""
    proportions = join(scorer.proportions(*block) for block in documents.blocks())
    proportions[is_blank] = np.nan
    return Assignment(proportions, texts, documents, distinct=DistinctTexts(texts, is_blank))


def read_texts(
    model: FittedModel, cleaned: Sequence[str], embeddings: Any = None, encoder: Any = None
) -> Scaled:
    """`encoder` stands in for the model's own, and `embeddings` for any encoder or predictor."""
    counts, n_terms = count_terms(cleaned, model.preprocessing, model.vocabulary)
    if model.predictor is None or embeddings is not None:
        vectors = _embed(model, cleaned, embeddings, encoder)
    else:
        known = first_words(counts, len(model.predictor.rarity))
        vectors = model.predictor.complete(
            cleaned, known, lambda x: _embed(model, x, None, encoder)
        )
    return Scaled(counts, vectors, model.scaling, n_terms)


def _embed(
    model: FittedModel, texts: Sequence[str], embeddings: Any, encoder: Any
) -> np.ndarray | None:
    if model.scorer.vectors is None:
        return None
    width = model.scorer.vectors.shape[1]
    fitted_with = f"the encoder {model.encoder}" if model.encoder else "embeddings that were given"
    if encoder is None and embeddings is None:
        encoder = model.encoder
    stored_id = model.encoder_id
    if isinstance(encoder, str) and stored_id and not is_same_encoder(encoder, stored_id):
        fault = "missing or has changed since" if encoder == model.encoder else "another encoder"
        raise InputError(
            f"The model was fitted with {fitted_with}, and {encoder} is {fault}. Use the model's "
            "own, or fit again."
        )
    if embeddings is not None:
        vectors = check_embeddings(embeddings, np.array([bool(text) for text in texts], bool))
    elif encoder is None:
        raise InputError(
            f"The model was fitted with {fitted_with} ({width} wide), so it does not know "
            f"their encoder. Name it with {option('encoder')}, or give {option('embeddings')} "
            "of the same kind."
        )
    else:
        vectors, _ = embed(texts, encoder, model.encoding)
    if vectors.shape[1] != width:
        raise InputError(
            f"The embeddings are {vectors.shape[1]} wide, but the model was fitted with "
            f"{fitted_with}, {width} wide. Use the same encoder."
        )
    return vectors


def _with_answers(model: FittedModel, found: Assignment) -> Assignment:
    """An answered text is divided among the topics of its answer."""
    answered = {}
    for digest, codes in model.answers.given.items():
        for row in found.copies.get(digest, ()):
            shares = found.proportions[row]
            topics = list(dict.fromkeys(int(_best_of(code, shares)) for code in codes))
            weights = 1 / (1 + LEAD * np.arange(len(topics)))
            shares[:] = 0
            shares[topics] = weights / weights.sum()
            answered[row] = topics
    return found._replace(answered=dict(sorted(answered.items())))


def _best_of(code: Code, proportions: np.ndarray) -> np.ndarray:
    return np.array(code)[proportions[..., code].argmax(-1)]


def with_codes(model: FittedModel, found: Assignment) -> Assignment:
    """By the answers, if they show how many codes a text gets. Else by a second subject's signs."""
    main_topics = found.main_topics
    codes = main_topics[:, None] == np.arange(found.proportions.shape[1])
    is_open = ~found.is_blank
    for row, topics in found.answered.items():
        codes[row, topics] = True
        is_open[row] = False
    rows = np.flatnonzero(is_open)
    subjects = None
    if model.code_weights is None and model.detector and not model.answers.is_codebook:
        subjects = Subjects.of(model.detector.centroids)
    for start in range(0, len(rows), CODED_AT_ONCE):
        some = rows[start : start + CODED_AT_ONCE]
        if model.code_weights is not None:
            chosen = choose_codes(model.code_weights, *found.take(some))
            for code, column in zip(model.answers.weighted, chosen.T, strict=True):
                if code:
                    codes[some[column], _best_of(code, found.proportions[some[column]])] = True
        elif subjects:
            seconds = second_topics(
                subjects, model.word_weights, *found.take(some), main_topics[some]
            )
            codes[some[seconds >= 0], seconds[seconds >= 0]] = True
    return found._replace(codes=codes)


def with_fits(model: FittedModel, found: Assignment) -> Assignment:
    if model.detector is None or found.documents is None:
        return found
    fits = _judge(model, found, np.arange(len(found.proportions)))
    fits[list(found.answered)] = True
    return found._replace(fits=fits & ~found.is_blank)


def warn_if_unfamiliar(model: FittedModel, found: Assignment) -> None:
    """If far more texts than expected fit no topic. Of texts not judged, a sample tells."""
    if model.detector is None or found.documents is None:
        return
    rows = np.flatnonzero(~found.is_blank)
    if found.fits is None:
        sample = np.sort(np.random.default_rng(0).permutation(rows)[:WARNING_SAMPLE])
        fits = _judge(model, found, sample)
    else:
        fits = found.fits[rows]
    n_unfit = int((~fits).sum())
    is_many = n_unfit >= 1.5 * EXPECTED * len(fits)
    if is_many and special.bdtrc(n_unfit - 1, len(fits), 1.25 * EXPECTED) < 0.001:
        texts = "sampled texts" if len(fits) < len(rows) else "texts"
        log.warning(
            f"{n_unfit:,} of {len(fits):,} {texts} ({n_unfit / len(fits):.0%}) fit no topic, where "
            f"about {EXPECTED:.0%} would be usual. Each still gets its nearest topic. If they hold "
            "a new theme, `update` gives it a topic of its own."
        )


def _judge(model: FittedModel, found: Assignment, rows: np.ndarray) -> np.ndarray:
    """A threshold that was set on predicted embeddings holds only for such."""
    found = found._replace(documents=found.predicted or found.documents)
    assert model.detector is not None and found.documents is not None
    fits = np.concatenate([model.detector.fits(found.take(rows[x])[1]) for x in slices(len(rows))])
    if model.predictor:
        fits &= model.predictor.knows_enough(found.documents.counts, found.documents.n_terms)[rows]
    return fits
