"""A document's topic proportions: its reward under each topic alone, tempered."""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse, special

from rltm_jax.disk.spool import join
from rltm_jax.embedding.scaling import Scaled, unit_rows

CLEAR_QUANTILE = 0.75  # a document that leads by more than this share of them reads as pure
TAIL = 0.01  # spread by a softmax, so that no two documents tie at 0 or 1
MIN_GAP = 1e-3


def sparsemax(scores: np.ndarray) -> np.ndarray:
    """The nearest point of the simplex to each row (Martins and Astudillo 2016)."""
    descending = -np.sort(-scores, axis=1)
    thresholds = (descending.cumsum(1) - 1) / np.arange(1, scores.shape[1] + 1)
    return np.maximum(scores - thresholds.max(1, keepdims=True), 0)


def tempered(scores: np.ndarray) -> np.ndarray:
    """Proportions, from scores in which a clear document's topic leads by 1."""
    return (1 - TAIL) * sparsemax(scores) + TAIL * special.softmax(scores, axis=1)


def of_corpus(readout: Any, documents: Scaled, is_blank: np.ndarray) -> np.ndarray:
    """A read-out's proportions for any number of documents, with NaN for a blank."""
    proportions = join(readout.proportions(*block) for block in documents.blocks())
    proportions[is_blank] = np.nan
    return proportions


@dataclasses.dataclass(frozen=True, eq=False)
class Readout:
    """Counts and embeddings are scaled as in training."""

    log_probs: np.ndarray  # [topics, words], of each topic alone
    vectors: np.ndarray | None  # [topics, width], of unit length
    embedding_weight: float
    word_gap: float = 1.0  # how far a clear document's topic leads the next, per word
    vector_gap: float = 1.0  # and in cosine

    @property
    def n_words(self) -> int:
        return self.log_probs.shape[1]

    def _parts(
        self, counts: sparse.csr_array, embeddings: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        # In float64, a row's result does not depend on its batch, to any digit that is shown.
        by_words = counts @ self.log_probs.T.astype(np.float64)
        lengths = counts.sum(1)[:, None]
        cosines = np.zeros_like(by_words)
        if self.vectors is not None and embeddings is not None:
            for start in range(0, len(cosines), 4096):
                rows = slice(start, start + 4096)
                cosines[rows] = unit_rows(embeddings[rows].astype(np.float64)) @ self.vectors.T
        # A document without words has only its embedding, also where training gave that no weight.
        return by_words, lengths, cosines, np.where(lengths > 0, self.embedding_weight, 1.0)

    def proportions(self, counts: sparse.csr_array, embeddings: np.ndarray | None) -> np.ndarray:
        """[documents, topics]. A score is linear in the mixture, and so is the sparsemax."""
        return tempered(self.scores(counts, embeddings))

    def scores(self, counts: sparse.csr_array, embeddings: np.ndarray | None) -> np.ndarray:
        by_words, lengths, cosines, weights = self._parts(counts, embeddings)
        scales = lengths * self.word_gap + weights * self.vector_gap
        return (by_words + weights * cosines) / scales

    def reordered(self, order: np.ndarray) -> "Readout":
        vectors = None if self.vectors is None else self.vectors[order]
        return dataclasses.replace(self, log_probs=self.log_probs[order], vectors=vectors)

    def calibrated(self, counts: sparse.csr_array, embeddings: np.ndarray | None) -> "Readout":
        """With the gaps of these documents, all of which have words.

        Without topic vectors, it takes the mean embedding of each topic's documents.
        """
        by_words, lengths, cosines, weights = self._parts(counts, embeddings)
        top_two = np.argsort(-(by_words + weights * cosines), axis=1)[:, :2]
        if self.vectors is None and embeddings is not None:
            members = np.eye(len(self.log_probs), dtype=np.float32)[top_two[:, 0]]
            vectors = unit_rows(members.T @ embeddings)
            return dataclasses.replace(self, vectors=vectors).calibrated(counts, embeddings)

        def gap(scores: np.ndarray) -> float:
            first, second = np.take_along_axis(scores, top_two, axis=1).T
            return max(float(np.quantile(first - second, CLEAR_QUANTILE)), MIN_GAP)

        return dataclasses.replace(self, word_gap=gap(by_words / lengths), vector_gap=gap(cosines))
