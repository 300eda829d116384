"""A model and a new file to the next model, with what has changed between them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from rltm_jax.describe import describing, trends
from rltm_jax.errors import InputError
from rltm_jax.fit.ranking import TOP_WORDS, ranked_words
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted import Fitted
from rltm_jax.revise.correction import learn
from rltm_jax.text.words import count_words, keep_words, learn_words

NEW_WORDS = 500  # that one update may add
LEAST_USES, MOST_SHARE = 3, 0.5  # of the texts, and of those that fit, for a new word


def updated(
    model: Fitted, assignment: Assignment, source: str | None = None
) -> tuple[Fitted, Assignment]:
    """The new model describes the new texts, which are also returned as it sees them."""
    describing.require_texts(assignment)
    former, before, texts = model, assignment, assignment.texts
    assert former.coverage is not None and texts is not None and before.documents is not None
    readout, coverage = learn(former.readout, former.coverage, before)
    cleaned = former.preprocessing.cleaned(texts)
    model = dataclasses.replace(
        _with_new_words(former, cleaned, before), readout=readout, coverage=coverage
    )
    counts, _ = count_words(cleaned, model.preprocessing, model.vocabulary)
    assignment = model.assigned(texts, before.documents._replace(counts=counts), before.is_blank)

    files, n_old = _files_of(former), len(former.topics)
    history, new = np.array(files["counts"]), list(range(n_old, len(assignment.sizes)))
    model = describing.named(_reworded(model, assignment, history.sum(1)), assignment, new)
    model = describing.counted(model, assignment, model.keeps_text)

    # The former model counts both files, so that a correction of it is not taken for a change.
    is_old = (assignment.main_topics < n_old) & ~before.is_blank
    shifts = trends.two_samples(
        history[:, -1], np.bincount(before.main_topics[is_old], minlength=n_old)
    )
    name = source or f"update {len(files['names'])}"
    counted = np.c_[np.pad(history, ((0, len(new)), (0, 0))), assignment.sizes]
    overview = model.overview | {
        "update": {"since": files["names"][-1], "new": new, "shifts": shifts},
        "files": {"names": [*files["names"], name], "counts": counted.tolist()},
    }
    moves = {x: [k for k, y in enumerate(shifts) if y["change"] == x] for x in ("rose", "fell")}
    lists = {"new": new, "grew": moves["rose"], "faded": moves["fell"]}
    said = "; ".join(f"{x}: {', '.join(map(str, some)) or 'none'}" for x, some in lists.items())
    summary = (
        f"Update from {source or 'new texts'} ({assignment.sizes.sum():,} texts). Topics {said}."
    )
    change = {"kind": "update", "summary": summary} | lists
    return describing.recorded(dataclasses.replace(model, overview=overview), change), assignment


def require_updatable(model: Fitted) -> None:
    if model.coverage is None:
        raise InputError(f"This model cannot be updated. {model.why_no_coverage()}")


def _files_of(model: Fitted) -> dict[str, Any]:
    """Each topic's texts in each file that the model has learned from."""
    sizes = [[topic.size] for topic in model.topics]
    first = {"names": [model.overview.get("source", "the fit")], "counts": sizes}
    return model.overview.get("files", first)


def _with_new_words(model: Fitted, cleaned: Sequence[str], assignment: Assignment) -> Fitted:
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
    return dataclasses.replace(model, vocabulary=vocabulary, preprocessing=preprocessing)


def _reworded(model: Fitted, assignment: Assignment, n_seen: np.ndarray) -> Fitted:
    """An old topic's words are the mean of its old and new ones, by their numbers of texts."""
    weights, ranked = ranked_words(model, assignment)
    sizes, n_old = assignment.sizes, len(model.topics)
    for k, old in enumerate(model.word_weights):
        part = sizes[k] / max(sizes[k] + n_seen[k], 1)
        scale = max(old.max(), 0) / max(weights[k].max(), 1e-9)  # β has a scale of its own
        weights[k] *= part * scale
        weights[k, : len(old)] += (1 - part) * old
        ids = {model.word_places[x] for x in model.topics[k].words if x in model.word_places}
        ids |= set(ranked[k].tolist()) if sizes[k] >= LEAST_USES else set()
        ranked[k] = np.array(sorted(ids, key=lambda i: (-weights[k, i], i))[:TOP_WORDS], int)
    model = dataclasses.replace(model, word_weights=weights)
    topics = [
        describing.with_words(model, k, ids, model.topics[k] if k < n_old else None)
        for k, ids in enumerate(ranked)
    ]
    return dataclasses.replace(model, topics=topics)
