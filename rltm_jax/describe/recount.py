"""A model's sizes, quotes, scores and breakdowns, from texts that it has assigned."""

import dataclasses
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from rltm_jax import metrics
from rltm_jax.clustering.topic_tree import topic_tree
from rltm_jax.describe.breakdowns import Columns, by_group, by_label, by_time
from rltm_jax.describe.document_table import top_topics
from rltm_jax.describe.topic_map import topic_map
from rltm_jax.describe.typical import typical_documents
from rltm_jax.disk.json_files import plain
from rltm_jax.inference.assignment import Assignment, digest_texts, require_texts
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.outliers import EXPECTED
from rltm_jax.inference.overview import Figures
from rltm_jax.inference.topic_table import Topic, parents_of
from rltm_jax.scores.coherence import npmi_of_lists
from rltm_jax.text.passages import Passages

OF_MODEL = ("kind", "seed", "seed_instability", "seed_document_instability")  # of its figures


def describes(model: FittedModel, assignment: Assignment) -> bool:
    """Whether the model's sizes and quotes are those of these texts."""
    if len(assignment.is_blank) != model.overview.documents["read"] or assignment.is_blank.all():
        return False
    if model.overview.digest and assignment.texts is not None:
        return model.overview.digest == digest_texts(assignment)
    # A model of an earlier format, or proportions alone: the figures must be the stored ones.
    cited = [(k, entry) for k, topic in enumerate(model.topics) for entry in topic.typical]
    found = [assignment.proportions[x["row"], k] - x["probability"] for k, x in cited]
    shares = [topic.share for topic in model.topics]
    return np.allclose(found, 0, atol=0.05) and np.allclose(assignment.shares, shares, atol=2e-3)


def recount(model: FittedModel, assignment: Assignment, *, is_same: bool) -> FittedModel:
    """With the sizes, quotes and scores of these texts, and none of any others.

    `is_same` says that they are the texts that it described, whose tallies then still hold.
    """
    require_texts(assignment)
    facts: dict[str, Any] = {"size": assignment.sizes.tolist(), "share": assignment.shares.tolist()}
    facts["typical"] = [[] for _ in model.topics]
    if assignment.documents is not None:
        leading = [np.array(model.word_ids(topic)[:10], int) for topic in model.topics]
        scores = npmi_of_lists(leading, assignment.documents.counts)
        facts["npmi"], facts["npmi_strict"] = (x.tolist() for x in scores)
        facts["typical"] = typical_documents(assignment, model.scorer.vectors, model.keeps_text)
    topics = [
        dataclasses.replace(topic, **{name: values[k] for name, values in facts.items()})
        for k, topic in enumerate(model.topics)
    ]
    if not is_same:
        tally = {"read": len(assignment.is_blank), "blank": int(assignment.is_blank.sum())}
        if isinstance(assignment.texts, Passages):
            tally["cut_from"] = len(assignment.texts.documents)
        model = model.with_overview(documents=tally, removed=None, source=None, update=None)
    final = {name: x for name, x in model.overview.final.items() if name in OF_MODEL}
    unfit, digest, audit = assignment.n_unfit, digest_texts(assignment), model.overview.audit
    return model.replace(
        config=model.config | {"n_topics": len(topics)}, topics=topics
    ).with_overview(
        final=plain(final | _figures(topics)),
        digest=digest,
        audit=audit if audit and audit["digest"] == digest else None,
        removed=model.overview.removed if model.keeps_text else None,
        vocabulary_size=len(model.vocabulary),
        map=topic_map(model.features, assignment.shares),
        tree=topic_tree(model.features),
        fits=None if unfit is None else {"unfit": unfit, "expected": EXPECTED},
        coded=None if assignment.codes is None else assignment.codes.sum(0).tolist(),
        time=None,
        groups=[],
        label=None,
    )


def break_down(model: FittedModel, assignment: Assignment, columns: Columns) -> FittedModel:
    """With the topics broken down by these columns. Of other texts, nothing is left in it."""
    records = assignment.by_record()
    columns.check(len(records.is_blank))
    lacks_quotes = assignment.texts is not None and not any(x.typical for x in model.topics)
    if not (is_same := describes(model, assignment)) or lacks_quotes:
        model = recount(model, assignment, is_same=is_same)
    overview, words = model.overview, model.shown_vocabulary
    final, parents = cast(dict, overview.final), parents_of(model.topics)
    if assignment.codes is not None:  # a model of an earlier format lacks these counts
        model = model.with_overview(coded=assignment.codes.sum(0).tolist())
    if label := by_label(records, columns):
        final = final | metrics.alignment(top_topics(records.proportions), columns.labels)  # type: ignore[arg-type]
    if (ids := columns.ids) is not None:
        cited = ([x | {"id": ids[x["row"]]} for x in topic.typical] for topic in model.topics)
        pairs = zip(model.topics, cited, strict=True)
        model = model.replace(topics=[dataclasses.replace(t, typical=x) for t, x in pairs])
    return model.with_overview(
        final=final,
        time=by_time(assignment, columns, words, parents) or overview.time,
        groups=by_group(assignment, columns, words, parents) or overview.groups,
        label=label or overview.label,
    )


def _figures(topics: Sequence[Topic]) -> Figures:
    words = [topic.words or [f"({k})"] for k, topic in enumerate(topics)]
    npmi, diversity = float(np.mean([topic.npmi for topic in topics])), metrics.diversity(words)
    return {
        "npmi": npmi,
        "npmi_strict": float(np.mean([topic.npmi_strict for topic in topics])),
        "diversity": diversity,
        "quality": npmi * diversity,
        "inverse_rbo": metrics.inverse_rbo(words),
        "weak_topics": [number for number, topic in enumerate(topics) if topic.weak],
    }
