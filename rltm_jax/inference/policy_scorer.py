"""A document's topic proportions from a trained linear policy."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse, special

from rltm_jax.clustering.kmeans import sums_by
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.inference.reward_scorer import CLEAR_QUANTILE, MIN_GAP, tempered


@dataclasses.dataclass(frozen=True, eq=False)
class PolicyReadout:
    """Counts and embeddings are scaled as in training."""

    by_embedding: np.ndarray  # [topics, width]
    by_word: np.ndarray  # [words, topics]
    bias: np.ndarray
    vectors: np.ndarray  # [topics, width]: the direction of each topic's documents
    usual_words: np.ndarray  # [topics]: what words add on average, for a text that has none
    gap: float = 1.0  # how far a clear document's topic leads the next

    @classmethod
    def of(cls, head: Mapping[str, np.ndarray], n_words: int) -> "PolicyReadout":
        """From the parameters of the network `linear`."""
        by_word = head.get("words", np.zeros((n_words, len(head["bias"])), np.float32))
        weights, bias = head["embeddings"], head["bias"]
        return cls(weights, by_word, bias, unit_rows(weights), np.zeros_like(bias))

    @property
    def n_words(self) -> int:
        return len(self.by_word)

    def _by_words(self, counts: sparse.csr_array, kind: Any) -> np.ndarray:
        """Common words share the work of the bias, so leaving them out would tilt the topics."""
        totals = counts.sum(1)[:, None]
        found = counts.astype(kind) @ self.by_word.astype(kind)
        lengths = np.sqrt(np.maximum(totals, 1), dtype=kind)
        return np.where(totals > 0, found / lengths, self.usual_words)

    def logits(
        self, counts: sparse.csr_array, embeddings: Any, kind: Any = np.float64
    ) -> np.ndarray:
        """In float64, a row's result does not depend on its batch, to any digit that is shown."""
        by_embedding = np.asarray(embeddings, kind) @ self.by_embedding.T.astype(kind)
        return by_embedding + self._by_words(counts, kind) + self.bias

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
        usual = self._by_words(counts, np.float32).mean(0)
        return dataclasses.replace(
            self, gap=gap, vectors=vectors.astype(np.float32), usual_words=usual
        )

    def reordered(self, order: np.ndarray) -> "PolicyReadout":
        return PolicyReadout(
            self.by_embedding[order],
            np.ascontiguousarray(self.by_word[:, order]),
            self.bias[order],
            self.vectors[order],
            self.usual_words[order],
            self.gap,
        )
