"""The one way from texts to their proportions and `fits`. Fits, edits and updates all take it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rltm_jax.disk.spool import join, slices
from rltm_jax.embedding.scaling import Scaled
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.coverage import warn_of_unfit
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.reading import read_texts
from rltm_jax.inference.scorer import Scorer

WARNING_SAMPLE = 1024  # texts; enough to tell 10% that do not fit from the usual 5%


def score_texts(
    model: FittedModel,
    texts: Sequence[str],
    embeddings: Any = None,
    encoder: Any = None,
    *,
    judge: bool = True,
) -> Assignment:
    """`judge` also finds which texts fit, which takes longer than giving them their topics."""
    cleaned = model.preprocessing.cleaned(texts)
    is_blank = np.array([not text for text in cleaned], bool)
    if is_blank.all():
        nothing = np.full((len(texts), len(model.topics)), np.nan)
        return Assignment(nothing, texts, None, None if model.coverage is None else ~is_blank)
    documents = read_texts(model, cleaned, embeddings, encoder)
    found = score_documents(model.scorer, texts, documents, is_blank)
    return with_fits(model, found) if judge else found


def score_documents(
    scorer: Scorer, texts: Sequence[str], documents: Scaled, is_blank: np.ndarray
) -> Assignment:
    """For texts that are counted and embedded already."""
    proportions = join(scorer.proportions(*block) for block in documents.blocks())
    proportions[is_blank] = np.nan
    return Assignment(proportions, texts, documents)


def with_fits(model: FittedModel, found: Assignment) -> Assignment:
    if model.coverage is None or found.documents is None:
        return found
    fits = _judge(model, found.documents, np.arange(len(found.proportions)))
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
