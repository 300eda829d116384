"""A model's table of topics and its overview, from texts that it has assigned."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from rltm_jax import metrics
from rltm_jax.clustering.topic_tree import topic_tree
from rltm_jax.describe.breakdowns import Columns, breakdowns
from rltm_jax.describe.document_table import top_topics
from rltm_jax.describe.naming import SAMPLE_TEXTS, Namer
from rltm_jax.describe.topic_map import topic_map
from rltm_jax.describe.typical import typical_documents
from rltm_jax.disk.json_files import plain
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.coverage import EXPECTED
from rltm_jax.inference.fitted import Fitted
from rltm_jax.inference.topic_table import Topic
from rltm_jax.metrics.coherence import npmi_of_lists

# Parts of the overview that hold only for the texts that they were counted in.
OF_TEXTS = ("time", "group", "label", "fits", "source", "columns", "update")
OF_MODEL = ("kind", "seed", "seed_instability", "seed_document_instability")  # of its `final`


def require_texts(assignment: Assignment) -> None:
    if assignment.is_blank.all():
        raise InputError("All of the texts are blank. Check that they are the right ones.")


def with_words(model: Fitted, k: int, ids: Iterable[int], topic: Topic | None = None) -> Topic:
    """The topic, or else a new and nameless one, with those of these words that may be shown."""
    shown = [i for i in ids if model.shown_vocabulary[i]]
    words, weights = [model.vocabulary[i] for i in shown], model.word_weights[k, shown].tolist()
    return dataclasses.replace(topic or Topic(), words=words, weights=weights)


def named(model: Fitted, assignment: Assignment, which: Collection[int]) -> Fitted:
    """These topics get a new default name, and take it unless a user has named them."""
    assert assignment.texts is not None
    topics, main_topics = list(model.topics), assignment.main_topics
    taken = [topic.name for k, topic in enumerate(topics) if k not in which]
    namer = Namer(model.preprocessing, filter(None, model.shown_vocabulary), model.banned, taken)
    for k in sorted(which):
        rows, topic = np.flatnonzero(main_topics == k), topics[k]
        sample = [assignment.texts[row] for row in rows[:: 1 + len(rows) // SAMPLE_TEXTS].tolist()]
        default = namer.name(topic.words, topic.weights, sample)
        name = topic.name if topic.is_renamed else default
        topics[k] = dataclasses.replace(topic, name=name, default_name=default)
    return dataclasses.replace(model, topics=topics)


def counted(model: Fitted, assignment: Assignment, keep_text: bool) -> Fitted:
    """With the sizes, quotes and scores of these texts, and none of any others."""
    require_texts(assignment)
    facts: dict[str, Any] = {"size": assignment.sizes.tolist(), "share": assignment.shares.tolist()}
    facts["typical"] = [[] for _ in model.topics]
    if assignment.documents is not None:
        places = model.word_places
        leading = [
            np.array([places[x] for x in t.words[:10] if x in places], int) for t in model.topics
        ]
        scores = npmi_of_lists(leading, assignment.documents.counts)
        facts["npmi"], facts["npmi_strict"] = (x.tolist() for x in scores)
        facts["typical"] = typical_documents(assignment, model.readout.vectors, keep_text)
    topics = [
        dataclasses.replace(topic, **{name: values[k] for name, values in facts.items()})
        for k, topic in enumerate(model.topics)
    ]
    overview = {name: x for name, x in model.overview.items() if name not in OF_TEXTS}
    final = {name: x for name, x in overview["final"].items() if name in OF_MODEL}
    tally = {"read": len(assignment.is_blank), "blank": int(assignment.is_blank.sum())}
    overview |= {
        "final": final | _figures(topics),
        "documents": overview["documents"]
        if tally.items() <= overview["documents"].items()
        else tally,
        "vocabulary_size": len(model.vocabulary),
        "map": topic_map(model.features, assignment.shares),
        "tree": topic_tree(model.features),
    }
    if assignment.fits is not None:
        overview["fits"] = {"unfit": assignment.n_unfit, "expected": EXPECTED}
    config = model.config | {"n_topics": len(topics)}
    return dataclasses.replace(model, config=config, topics=topics, overview=plain(overview))


def _figures(topics: Sequence[Topic]) -> dict[str, Any]:
    words = [topic.words or [""] for topic in topics]
    npmi, diversity = float(np.mean([topic.npmi for topic in topics])), metrics.diversity(words)
    return {
        "npmi": npmi,
        "npmi_strict": float(np.mean([topic.npmi_strict for topic in topics])),
        "diversity": diversity,
        "quality": npmi * diversity,
        "inverse_rbo": metrics.inverse_rbo(words),
        "weak_topics": [number for number, topic in enumerate(topics) if topic.weak],
    }


def describes(model: Fitted, assignment: Assignment) -> bool:
    """Whether the model's sizes and quotes are those of these texts."""
    if len(assignment.is_blank) != model.overview["documents"]["read"] or assignment.is_blank.all():
        return False
    cited = [(k, entry) for k, topic in enumerate(model.topics) for entry in topic.typical]
    found = [assignment.proportions[x["row"], k] - x["probability"] for k, x in cited]
    shares = [topic.share for topic in model.topics]
    return np.allclose(found, 0, atol=0.05) and np.allclose(assignment.shares, shares, atol=2e-3)


def compared(model: Fitted, assignment: Assignment, columns: Columns) -> Fitted:
    """With the topics broken down by these columns. Of other texts, nothing is left in it."""
    columns.check(len(assignment.is_blank))
    lacks_quotes = assignment.texts is not None and not any(x.typical for x in model.topics)
    if lacks_quotes or not describes(model, assignment):
        model = counted(model, assignment, model.keeps_text)
    overview = model.overview | breakdowns(assignment, columns, model.shown_vocabulary)
    topics, main_topics = model.topics, top_topics(assignment.proportions)
    if columns.labels is not None and any(np.array(columns.labels, object)[~assignment.is_blank]):
        overview["final"] = overview["final"] | metrics.alignment(main_topics, columns.labels)
    if (ids := columns.ids) is not None:
        cited = ([x | {"id": ids[x["row"]]} for x in topic.typical] for topic in topics)
        topics = [dataclasses.replace(t, typical=x) for t, x in zip(topics, cited, strict=True)]
    return dataclasses.replace(model, topics=topics, overview=overview)


def recorded(model: Fitted, change: dict[str, Any]) -> Fitted:
    changes = [*model.overview.get("changes", []), plain(change)]
    return dataclasses.replace(model, overview=model.overview | {"changes": changes})
