"""A model and a new file to the next model, with what has changed between them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from rltm_jax.describe import history
from rltm_jax.describe.naming import name_topics
from rltm_jax.describe.recount import recount
from rltm_jax.errors import InputError
from rltm_jax.fit.ranking import TOP_WORDS, rank_words
from rltm_jax.inference.assignment import Assignment, require_texts
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.scoring import rescore, score_texts, with_codes, with_fits
from rltm_jax.revise.correction import correct_scorer
from rltm_jax.text.words import count_terms, count_words, keep_words, learn_words

NEW_WORDS = 500  # that one update may add
LEAST_USES, MOST_SHARE = 3, 0.5  # of the texts, and of those that fit, for a new word


def update_model(
    former: FittedModel,
    texts: Sequence[str],
    embeddings: Any = None,
    encoder: Any = None,
    source: str | None = None,
) -> tuple[FittedModel, Assignment]:
    """The new model describes the new texts, which are also returned as it sees them."""
    require_updatable(former)
    texts, known = former.units_of(texts), former.preprocessing
    former = former.replace(preprocessing=known.with_boilerplate_of(texts))
    before = with_fits(former, score_texts(former, texts, embeddings, encoder, judge=False))
    require_texts(before)
    assert former.coverage is not None and before.documents is not None
    scorer, coverage = correct_scorer(former.scorer, former.coverage, before)
    cleaned, files = former.preprocessing.cleaned(texts), history.files_of(former, before)
    model = _with_new_words(former, cleaned, before).replace(scorer=scorer, coverage=coverage)
    counts, n_terms = count_terms(cleaned, model.preprocessing, model.vocabulary)
    documents = before.documents._replace(counts=counts, n_terms=n_terms)
    after = with_fits(model, rescore(model, before._replace(documents=documents)))
    model = _reword(model, after, history.texts_seen(former, files))
    model = name_topics(model, after, range(len(former.topics), len(model.topics)))
    after = with_codes(model, after)
    model = recount(model, after, is_same=False)
    if (cleaning := model.preprocessing.cleaning) and model.keeps_text:
        model = model.with_overview(
            removed=[x._asdict() for x in cleaning.tally(texts).commonest()]
        )
    return history.record_update(model, former, files, before, after, source), after


def require_updatable(model: FittedModel) -> None:
    if model.coverage is None:
        raise InputError(f"This model cannot be updated. {model.why_no_coverage()}")


def _with_new_words(
    model: FittedModel, cleaned: Sequence[str], assignment: Assignment
) -> FittedModel:
    """Old words must be counted as before, so new ones join no phrase and no old word."""
    former = model.preprocessing
    has_forms = bool(model.config.get("merge_inflections")) and not former.stem
    learned = (
        learn_words(cleaned, former, inflections=True, phrases=False)[0] if has_forms else former
    )
    known = {
        *model.vocabulary,
        *former.forms,
        *former.forms.values(),
        *" ".join(former.phrases).split(),
    }
    forms = {a: b for a, b in learned.forms.items() if a not in known and b not in known}
    preprocessing = dataclasses.replace(former, forms={**former.forms, **forms})
    counts, words = count_words(cleaned, preprocessing)
    fitting = counts[np.flatnonzero(assignment.fits)].sign()  # type: ignore[arg-type]
    is_new = np.array([word not in model.word_places for word in words], bool)
    is_new &= (counts.sign().sum(0) >= LEAST_USES) & (
        fitting.sum(0) <= MOST_SHARE * max(fitting.shape[0], 2 * LEAST_USES)
    )
    if not is_new.any():
        return model
    vocabulary = model.vocabulary + keep_words(counts, words, is_new, NEW_WORDS)[1]
    kept = {a: b for a, b in forms.items() if b in vocabulary[len(model.vocabulary) :]}
    preprocessing = dataclasses.replace(former, forms={**former.forms, **kept})
    return model.replace(vocabulary=vocabulary, preprocessing=preprocessing)


def _reword(model: FittedModel, assignment: Assignment, n_seen: np.ndarray) -> FittedModel:
    """An old topic's words are the mean of its old and new ones, by their numbers of texts."""
    sizes, n_old = assignment.fitting_sizes, len(model.topics)
    rows = np.flatnonzero(assignment.fits) if sizes.any() else None  # type: ignore[arg-type]
    weights, ranked = rank_words(model, assignment, rows)
    for k, old in enumerate(model.word_weights):
        part = sizes[k] / max(sizes[k] + n_seen[k], 1)
        scale = max(old.max(), 0) / max(weights[k].max(), 1e-9)  # β has a scale of its own
        weights[k] *= part * scale
        weights[k, : len(old)] += (1 - part) * old
        ids = set(model.word_ids(model.topics[k]))
        ids |= set(ranked[k].tolist()) if sizes[k] >= LEAST_USES else set()
        ranked[k] = np.array(sorted(ids, key=lambda i: (-weights[k, i], i))[:TOP_WORDS], int)
    model = model.replace(word_weights=weights)
    topics = [
        model.make_topic(k, ids, model.topics[k] if k < n_old else None)
        for k, ids in enumerate(ranked)
    ]
    return model.replace(topics=topics)
