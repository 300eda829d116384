"""The different texts of a file, and the sample of them that questions and teaching draw on."""

import functools
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.clustering.graph import build_graph
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.inference.answers import digest_text
from rltm_jax.inference.assignment import Assignment, require_texts
from rltm_jax.text.weighting import rarity_of, tfidf

SAMPLE = 5120  # texts beside any that must be in, which bounds the time of a round
HOPS = 2  # that make a neighbourhood; tuned on the labelled corpora


class Pool(NamedTuple):
    """Different texts in random order. Each field has a row for each."""

    digests: list[str]
    counts: sparse.csr_array  # these two are scaled as the model reads them
    vectors: np.ndarray
    points: np.ndarray  # centred, and of unit length
    around: np.ndarray  # the mean point of the neighbourhood
    words: sparse.csr_array  # tf-idf

    def places(self, digests: Collection[str]) -> np.ndarray:
        return np.flatnonzero([digest in digests for digest in self.digests])


class Census:
    """It holds nothing that teaching changes, so one serves every round on the same texts."""

    def __init__(self, assignment: Assignment) -> None:
        require_texts(assignment)
        assert assignment.texts is not None and assignment.documents is not None
        self.documents, self.texts = assignment.documents, assignment.texts
        self.rows: dict[str, list[int]] = {}  # of each different text's copies
        for row, (text, is_blank) in enumerate(zip(self.texts, assignment.is_blank, strict=True)):
            if not is_blank:
                self.rows.setdefault(digest_text(text), []).append(row)
        self._last: Pool | None = None

    @functools.cached_property
    def shuffled(self) -> list[str]:
        """A digest is as good as a random number, and does not depend on the order of the file."""
        return sorted(self.rows)

    def pool(self, needed: Collection[str] = (), others: Assignment | None = None) -> Pool:
        """With those `needed` texts that the file has, and all of `others`."""
        digests = sorted({*self.shuffled[:SAMPLE], *(x for x in needed if x in self.rows)})
        if others is None and self._last is not None and self._last.digests == digests:
            return self._last
        counts, vectors = self.documents.take(np.array([self.rows[x][0] for x in digests]))
        assert vectors is not None
        if others is not None and others.documents is not None and others.texts is not None:
            more = others.documents.take(np.arange(len(others.texts)))
            counts = sparse.vstack([counts, more[0]], format="csr")
            vectors = np.vstack([vectors, more[1]])  # type: ignore[list-item]
            digests += map(digest_text, others.texts)
        vectors = np.asarray(vectors, np.float32)
        points = unit_rows(vectors - vectors.mean(0))
        around = build_graph(points, counts).walk(points, HOPS) if len(points) > 1 else points
        self._last = Pool(
            digests, counts, vectors, points, around, tfidf(counts, rarity_of(counts))
        )
        return self._last
