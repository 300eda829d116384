"""Finding texts by their meaning."""

from typing import Any

import numpy as np
import pandas as pd

from rltm_jax.disk.spool import slices
from rltm_jax.errors import InputError, option
from rltm_jax.inference.assignment import Assignment, require_texts
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.scoring import read_texts
from rltm_jax.text.passages import Passages, locate
from rltm_jax.text.weighting import unit_rows


def query_vector(
    model: FittedModel, query: str, topic: int | None, n: int, encoder: Any
) -> np.ndarray:
    """It checks the whole request, before any long work on the texts."""
    model.require_embeddings("A search by meaning")
    if topic not in (None, *range(len(model.topics))):
        raise InputError(f"There is no topic {topic!r}. They are 0 to {len(model.topics) - 1}.")
    if n < 1:
        raise InputError(f"A search cannot give {n} texts. Ask for 1 or more.")
    if not isinstance(query, str) or not query.strip():
        raise InputError(f"The query {query!r} has no words. Say what to look for.")
    if encoder is None and model.encoder is None:
        raise InputError(
            "The query must be embedded, and the model does not know the encoder of its "
            f"embeddings. Name it with {option('encoder')}."
        )
    cleaned = model.preprocessing.cleaned([query.strip()])[0] or query.strip()
    return unit_rows(read_texts(model, [cleaned], None, encoder).vectors(np.array([0])))  # type: ignore[arg-type]


def nearest(vector: np.ndarray, assignment: Assignment, topic: int | None, n: int) -> pd.DataFrame:
    """By the cosine of the embeddings, as the model scales them."""
    require_texts(assignment)
    texts = assignment.texts
    documents = assignment.documents
    assert texts is not None and documents is not None
    topics = assignment.main_topics
    rows = np.flatnonzero(topics >= 0 if topic is None else topics == topic)
    blocks = (documents.vectors(rows[part]) for part in slices(len(rows)))
    cosines = np.concatenate([unit_rows(x) @ vector[0] for x in blocks])  # type: ignore[arg-type]
    best = np.argsort(-cosines, kind="stable")[:n]
    hits = [
        {"similarity": cosine, "topic": topics[row], "text": texts[row], **locate(texts, row)}
        for row, cosine in zip(rows[best].tolist(), cosines[best].tolist(), strict=True)
    ]
    columns = ["row", "similarity", "topic", "text"]
    if isinstance(texts, Passages):
        columns.append("passage")
    return pd.DataFrame(hits, columns=columns)
