"""Each topic's most typical documents, varied in wording and in meaning, and a sample of more."""

from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.disk.spool import slices
from rltm_jax.embedding.scaling import Scaled
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.topic_table import QUOTES
from rltm_jax.text.passages import locate
from rltm_jax.text.weighting import unit_rows

# These were chosen by reading the quotes that they gave.
MAX_CHARACTERS = 5000
SAMPLE, ALL_SAMPLES, SAMPLE_CHARACTERS = 100, 4000, 600  # these bound the report's size
SAME_WORDS = 0.8  # the Jaccard index above which a document repeats one already chosen
CANDIDATES = 300  # distinct texts looked at, so that a topic of near copies ends soon
CORE = 0.6  # quotes come from this share of a topic's documents, the most typical
VARIETY = 1.5  # the price of being like an earlier quote, against that of being less typical


def typical_documents(
    assignment: Assignment, vectors: np.ndarray | None
) -> list[list[dict[str, Any]]]:
    """`vectors` are the topics' directions."""
    proportions = assignment.proportions
    texts = assignment.texts
    documents = assignment.documents
    assert texts is not None and documents is not None
    topics = assignment.main_topics
    fitting = assignment.fitting_topics
    lengths = np.diff(documents.counts.indptr)

    def nearness(rows: np.ndarray, topic: int) -> np.ndarray:
        if vectors is None or (found := documents.vectors(rows)) is None:
            return np.log1p(lengths[rows])
        return 1 + unit_rows(found) @ vectors[topic]

    def of_topic(topic: int) -> list[dict[str, Any]]:
        rows = np.flatnonzero(topic == (fitting if topic in fitting else topics))
        near = np.concatenate([nearness(rows[part], topic) for part in slices(len(rows))])
        merits = proportions[rows, topic] * near
        order = np.argsort(-merits, kind="stable")
        core = order[: max(int(CORE * len(rows)), 3 * QUOTES)]
        quoted = _varied(rows[core], merits[core], documents)
        limits = dict.fromkeys(quoted, MAX_CHARACTERS)
        if len(quoted) == QUOTES:
            # Evenly from the most to the least typical, so that a reader sees the edges too.
            room = min(SAMPLE, ALL_SAMPLES // proportions.shape[1])
            places = np.linspace(0, len(rows) - 1, room).round().astype(int)
            some = np.r_[quoted, rows[order[places]]]
            some = some[_distinct(some, documents.counts)[QUOTES:]]
            limits |= dict.fromkeys(some.tolist(), SAMPLE_CHARACTERS)
        return [
            locate(texts, row)
            | {"probability": float(proportions[row, topic]), "text": texts[row][:limit]}
            for row, limit in limits.items()
        ]

    return list(map(of_topic, range(proportions.shape[1])))


def _varied(rows: np.ndarray, merits: np.ndarray, documents: Scaled) -> list[int]:
    """Maximal marginal relevance. Near copies are told by their counted words, since texts as
    written may share a long disclaimer, or differ in a URL."""
    stride = max(len(rows) // (2 * CANDIDATES), 1)
    places = _distinct(rows[::stride], documents.counts)
    rows = rows[::stride][places]
    merits = merits[::stride][places].astype(np.float64)
    words = documents.counts[rows].sign()
    vectors = documents.vectors(rows)
    lengths = np.diff(words.indptr)
    vectors = np.zeros((len(rows), 1)) if vectors is None else unit_rows(vectors)
    chosen: list[int] = []
    likeness = np.zeros(len(rows))
    while len(chosen) < QUOTES and np.isfinite(merits).any():
        best = int(np.argmax(merits - VARIETY * likeness))
        shared = words @ words[[best]].toarray()[0]
        overlaps = shared / np.maximum(lengths + lengths[best] - shared, 1)
        likeness = np.maximum(likeness, (vectors @ vectors[best] + overlaps) / 2)
        merits[overlaps >= SAME_WORDS] = merits[best] = -np.inf
        chosen.append(int(rows[best]))
    return chosen


def _distinct(rows: np.ndarray, counts: sparse.csr_array) -> list[int]:
    """The places of the first rows that have different words."""
    places: dict[bytes, int] = {}
    for place, row in enumerate(rows.tolist()):
        words = counts.indices[counts.indptr[row] : counts.indptr[row + 1]]
        places.setdefault(np.sort(words).tobytes(), place)
        if len(places) == CANDIDATES:
            break
    return list(places.values())
