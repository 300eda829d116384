"""A model's sizes, quotes, scores and breakdowns, from texts that it has assigned."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rltm_jax.clustering.merge_tree import topic_tree
from rltm_jax.describe import history
from rltm_jax.describe.breakdowns import by_label, by_time_and_group
from rltm_jax.describe.shares import CodedTexts
from rltm_jax.describe.topic_map import topic_map
from rltm_jax.describe.typical import typical_documents
from rltm_jax.disk.json_files import plain
from rltm_jax.inference.answers import audited_codes
from rltm_jax.inference.assignment import Assignment, digest_texts, require_texts
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.outliers import EXPECTED
from rltm_jax.inference.overview import Figures
from rltm_jax.inference.topic_table import Topic
from rltm_jax.progress import log
from rltm_jax.scores.agreement import alignment
from rltm_jax.scores.coherence import npmi_from_counts
from rltm_jax.scores.overlap import diversity, inverse_rbo
from rltm_jax.text.passages import Passages

OF_MODEL = ("kind", "seed", "seed_instability", "seed_document_instability")  # of its figures


def describes(model: FittedModel, assignment: Assignment) -> bool:
    """Whether the model's sizes and quotes are those of these texts."""
    if len(assignment.is_blank) != model.overview.documents["read"] or assignment.is_blank.all():
        return False
    if model.overview.digest and assignment.texts is not None:
        return model.overview.digest == digest_texts(assignment)
    # Without a digest on either side, the figures must be the stored ones.
    errors = [
        assignment.proportions[quote["row"], k] - quote["probability"]
        for k, topic in enumerate(model.topics)
        for quote in topic.typical
    ]
    moved = np.abs(assignment.sizes - [topic.size for topic in model.topics]).sum()
    return np.allclose(errors, 0, atol=0.05) and moved <= 0.01 * len(assignment.is_blank)


def recount(model: FittedModel, assignment: Assignment, *, is_same: bool) -> FittedModel:
    """With the sizes, quotes and scores of these texts, and none of any others.

    `is_same` says that they are the texts that it described, whose tallies then still hold.
    """
    require_texts(assignment)
    tally = CodedTexts.of(assignment).tally()
    quotes: list = [[] for _ in model.topics]
    if assignment.documents is not None:
        leading = [np.array(model.word_ids(topic)[:10], int) for topic in model.topics]
        npmi, strict = npmi_from_counts(leading, assignment.documents.counts)
        model = _with_topics(model, npmi=npmi.tolist(), npmi_strict=strict.tolist())
        if model.keeps_text:
            quotes = typical_documents(assignment, model.scorer.vectors)
    model = _with_topics(
        model, size=assignment.sizes.tolist(), share=tally.shares[:, 0].tolist(), typical=quotes
    )
    if not is_same:
        documents = {"read": len(assignment.is_blank), "blank": int(assignment.is_blank.sum())}
        if isinstance(assignment.texts, Passages):
            documents["cut_from"] = len(assignment.texts.documents)
        model = model.with_overview(documents=documents, removed=None, source=None, update=None)
    final = {name: x for name, x in model.overview.final.items() if name in OF_MODEL}
    n_unfit = assignment.n_unfit
    model = model.replace(config=model.config | {"n_topics": len(model.topics)})
    return model.with_overview(
        final=plain(final | _figures(model.topics)),
        digest=digest_texts(assignment),
        vocabulary_size=len(model.vocabulary),
        map=topic_map(model.features, tally.shares[:, 0]),
        tree=topic_tree(model.features),
        is_weighted=False,
        topic_texts=tally.counts[:, 0].tolist(),
        fits=None if n_unfit is None else {"unfit": n_unfit, "expected": EXPECTED},
        coded=None if assignment.codes is None else assignment.codes.sum(0).tolist(),
        time=None,
        groups=[],
        label=None,
    )


def break_down(
    model: FittedModel,
    assignment: Assignment,
    *,
    times: np.ndarray | None = None,
    period: str | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    labels: Sequence[str] | None = None,
    ids: Sequence[str] | None = None,
    weights: np.ndarray | None = None,
) -> FittedModel:
    """With the topics broken down by these columns. Of other texts, nothing is left in it.

    A column has a row for each record. Times, groups and weights replace all earlier ones together,
    as each is adjusted for the others.
    """
    records = assignment.by_record()
    if not describes(model, assignment):
        model = recount(model, assignment, is_same=False)
    elif model.keeps_text and assignment.documents and not any(x.typical for x in model.topics):
        model = _with_topics(model, typical=typical_documents(assignment, model.scorer.vectors))
    if assignment.codes is not None:
        model = model.with_overview(coded=assignment.codes.sum(0).tolist())
    if ids is not None:
        cited = [[x | {"id": ids[x["row"]]} for x in topic.typical] for topic in model.topics]
        model = _with_topics(model, typical=cited)
    if labels is not None and (label := by_label(records, labels)):
        topics = np.where(records.is_blank, np.nan, records.main_topics)
        final = {**model.overview.final, **alignment(topics, labels)}
        model = model.with_overview(label=label, final=final)
    if times is None and not groups and weights is None:
        return model

    if weights is not None and (n_missing := np.isnan(weights[~records.is_blank]).sum()):
        log.warning(f"{n_missing:,} texts have no weight, and are left out of every share.")
    texts = CodedTexts.of(assignment, weights).with_audit(audited_codes(model.answers, assignment))
    shares = texts.tally().shares[:, 0]
    if weights is not None or model.overview.is_weighted:
        model = model.with_overview(map=topic_map(model.features, shares))
    model = _with_topics(model, share=shares.tolist())
    time, by_group = by_time_and_group(model, assignment, texts, times, period, groups or {})
    return model.with_overview(
        time=time,
        groups=by_group,
        is_weighted=weights is not None,
        files=history.recount_files(model.overview.files, assignment, weights),
    )


def _with_topics(model: FittedModel, **fields: list[Any]) -> FittedModel:
    """Each field has a value for each topic."""
    topics = [
        dataclasses.replace(topic, **{name: values[k] for name, values in fields.items()})
        for k, topic in enumerate(model.topics)
    ]
    return model.replace(topics=topics)


def _figures(topics: Sequence[Topic]) -> Figures:
    words = [topic.words or [f"({k})"] for k, topic in enumerate(topics)]
    npmi = float(np.mean([topic.npmi for topic in topics]))
    return {
        "npmi": npmi,
        "npmi_strict": float(np.mean([topic.npmi_strict for topic in topics])),
        "diversity": diversity(words),
        "quality": npmi * diversity(words),
        "inverse_rbo": inverse_rbo(words),
        "weak_topics": [number for number, topic in enumerate(topics) if topic.weak],
    }
