"""Each topic's most typical documents."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.corpus.scaling import Scaled, unit_rows
from rltm_jax.disk.spool import slices
from rltm_jax.topics.policy_readout import PolicyReadout
from rltm_jax.topics.readout import Readout

PER_TOPIC = 10
MAX_CHARACTERS = 5000
SAME_WORDS = 0.8  # the Jaccard index above which a document repeats one already chosen
CANDIDATES = 300  # distinct texts looked at, so that a topic of near copies ends soon


def typical_documents(
    proportions: np.ndarray,
    main_topics: np.ndarray,
    readout: Readout | PolicyReadout,
    documents: Scaled,
    texts: Sequence[str],
    keep_text: bool,
) -> list[list[dict[str, Any]]]:
    """Of a topic's own documents, those most purely about it and nearest its centre."""
    lengths = np.diff(documents.counts.indptr)

    def nearness(rows: np.ndarray, topic: int) -> np.ndarray:
        if readout.vectors is None or (vectors := documents.vectors(rows)) is None:
            return np.log1p(lengths[rows])
        return 1 + unit_rows(vectors) @ readout.vectors[topic]

    chosen = []
    for topic in range(proportions.shape[1]):
        rows = np.flatnonzero(main_topics == topic)
        near = np.concatenate([nearness(rows[part], topic) for part in slices(len(rows))])
        ranked = rows[np.argsort(-proportions[rows, topic] * near, kind="stable")]
        entries = [
            {
                "row": row,
                "probability": float(proportions[row, topic]),
                "text": texts[row][:MAX_CHARACTERS] if keep_text else None,
            }
            for row in _unlike(ranked.tolist(), documents.counts)
        ]
        chosen.append(entries)
    return chosen


def _unlike(rows: list[int], counts: sparse.csr_array) -> list[int]:
    """By their counted words: texts as written may share a long disclaimer, or differ in a URL."""
    kept: dict[int, frozenset[int]] = {}
    seen: set[frozenset[int]] = set()
    for row in rows:
        if len(kept) == PER_TOPIC or len(seen) == CANDIDATES:
            break
        words = frozenset(counts.indices[counts.indptr[row] : counts.indptr[row + 1]].tolist())
        if words not in seen:
            seen.add(words)
            if all(len(words & old) < SAME_WORDS * len(words | old) for old in kept.values()):
                kept[row] = words
    return list(kept)
