"""A document's topic proportions from a trained linear policy."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse, special

from rltm_jax.corpus.clustering import sums_by
from rltm_jax.corpus.scaling import unit_rows
from rltm_jax.topics.readout import CLEAR_QUANTILE, MIN_GAP, tempered


@dataclasses.dataclass(frozen=True, eq=False)
class PolicyReadout:
    """Counts and embeddings are scaled as in training."""

    by_embedding: np.ndarray  # [topics, width]
    by_word: np.ndarray  # [words, topics]
    bias: np.ndarray
    vectors: np.ndarray  # [topics, width]: the direction of each topic's documents
    gap: float = 1.0  # how far a clear document's topic leads the next

    @classmethod
    def of(cls, head: Mapping[str, np.ndarray], n_words: int) -> "PolicyReadout":
        """From the parameters of the network `linear`."""
        by_word = head.get("words", np.zeros((n_words, len(head["bias"])), np.float32))
        return cls(head["embeddings"], by_word, head["bias"], unit_rows(head["embeddings"]))

    @property
    def n_words(self) -> int:
        return len(self.by_word)

    def logits(
        self, counts: sparse.csr_array, embeddings: Any, kind: Any = np.float64
    ) -> np.ndarray:
        """In float64, a row's result does not depend on its batch, to any digit that is shown."""
        lengths = np.sqrt(np.maximum(counts.sum(1), 1), dtype=kind)[:, None]
        by_words = counts.astype(kind) @ self.by_word.astype(kind) / lengths
        return (
            np.asarray(embeddings, kind) @ self.by_embedding.T.astype(kind) + by_words + self.bias
        )

    def proportions(self, counts: sparse.csr_array, embeddings: Any) -> np.ndarray:
        """The policy's own softmax is all but one-hot, also for a text about two things."""
        return tempered(self.scores(counts, embeddings))

    def scores(self, counts: sparse.csr_array, embeddings: Any) -> np.ndarray:
        return self.logits(counts, embeddings) / self.gap

    def probabilities(self, counts: sparse.csr_array, embeddings: Any) -> np.ndarray:
        return special.softmax(self.logits(counts, embeddings, np.float32), axis=1)

    def calibrated(self, counts: sparse.csr_array, embeddings: Any) -> "PolicyReadout":
        logits = self.logits(counts, embeddings, np.float32)
        second, first = np.partition(logits, -2, axis=1)[:, -2:].T
        gap = max(float(np.quantile(first - second, CLEAR_QUANTILE)), MIN_GAP)
        vectors = unit_rows(sums_by(logits.argmax(1), embeddings, len(self.bias)))
        return dataclasses.replace(self, gap=gap, vectors=vectors.astype(np.float32))

    def reordered(self, order: np.ndarray) -> "PolicyReadout":
        arrays = self.by_embedding[order], self.by_word[:, order], self.bias[order]
        return PolicyReadout(*map(np.ascontiguousarray, arrays), self.vectors[order], self.gap)  # type: ignore[call-arg, arg-type]
