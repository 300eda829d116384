"""Each topic's most typical documents."""

import re
from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.corpus.scaling import unit_rows
from rltm_jax.readout import Readout

PER_TOPIC = 10
MAX_CHARACTERS = 5000
SAME_WORDS = 0.8  # the Jaccard index above which a document repeats one already chosen
CANDIDATES = 300  # distinct texts looked at, so that a topic of near copies ends soon


def typical_documents(
    proportions: np.ndarray,
    readout: Readout,
    counts: sparse.csr_array,
    embeddings: np.ndarray | None,
    texts: list[str],
    keep_text: bool,
) -> list[list[dict[str, Any]]]:
    """Of a topic's own documents, those most purely about it and nearest its centre."""
    topics = np.where(np.isnan(proportions[:, 0]), -1, np.nan_to_num(proportions).argmax(1))
    chosen = []
    for topic in range(proportions.shape[1]):
        rows = np.flatnonzero(topics == topic)
        if readout.vectors is None or embeddings is None:
            nearness = np.log1p(np.diff(counts.indptr)[rows])
        else:
            nearness = 1 + unit_rows(embeddings[rows]) @ readout.vectors[topic]
        ranked = rows[np.argsort(-proportions[rows, topic] * nearness, kind="stable")]
        entries = [
            {
                "row": row,
                "probability": float(proportions[row, topic]),
                "text": texts[row][:MAX_CHARACTERS] if keep_text else None,
            }
            for row in _unlike(ranked.tolist(), texts)
        ]
        chosen.append(entries)
    return chosen


def _unlike(rows: list[int], texts: list[str]) -> list[int]:
    kept: dict[int, set[str]] = {}
    seen: set[str] = set()
    for row in rows:
        if len(kept) == PER_TOPIC or len(seen) == CANDIDATES:
            break
        if texts[row] not in seen:
            seen.add(texts[row])
            words = set(re.findall(r"\w+", texts[row][:MAX_CHARACTERS].casefold()))
            if all(len(words & old) < SAME_WORDS * len(words | old) for old in kept.values()):
                kept[row] = words
    return list(kept)
