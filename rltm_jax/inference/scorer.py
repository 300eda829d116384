"""From a text's scaled counts and embedding to its score for each topic.

The host multiplies the sparse counts out, and a kernel does the rest.
"""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from rltm_jax.clustering.blocks import map_blocks
from rltm_jax.clustering.membership import sum_by
from rltm_jax.inference.kernels import Revision, Scoring, proportions_block, score_block
from rltm_jax.text.weighting import unit_rows

CLEAR_QUANTILE = 0.75  # a text that leads by more than this share of them reads as pure
LEAST_LEAD = 1e-3  # so that a model without structure still gives finite scores


def clear_lead(scores: np.ndarray, ranked_by: np.ndarray | None = None) -> float:
    """How far a clear text's best topic leads its second. Scores are divided by it."""
    top_two = np.argpartition(-(scores if ranked_by is None else ranked_by), 1, axis=1)[:, :2]
    first, second = np.take_along_axis(scores, top_two, axis=1).T
    return max(float(np.quantile(first - second, CLEAR_QUANTILE)), LEAST_LEAD)


class LinearScores(NamedTuple):
    """Scores that are factors × (embedding · directions) + offsets."""

    directions: np.ndarray | None  # [topics, width]
    factors: np.ndarray  # [texts, 1]
    offsets: np.ndarray  # [texts, topics]
    by_cosine: bool = False  # the embedding is first scaled to unit length

    @classmethod
    def given(cls, scores: np.ndarray) -> "LinearScores":
        return cls(None, np.ones((len(scores), 1)), scores)

    def evaluate(
        self,
        vectors: np.ndarray | None,
        revisions: tuple[Revision, ...] = (),
        *,
        as_proportions: bool = False,
    ) -> np.ndarray:
        """In the offsets' precision on a CPU, so that a stored model gives every digit it gave."""
        n_texts, n_topics = self.offsets.shape
        dtype = self.offsets.dtype
        if vectors is None:
            vectors = np.zeros((n_texts, 0), np.float32)
        directions = self.directions
        if directions is None:
            directions = np.zeros((n_topics, vectors.shape[1]))
        held = Scoring(directions.astype(dtype), self.by_cosine, revisions)
        kernel = proportions_block if as_proportions else score_block
        found = map_blocks(kernel, held, vectors, self.factors.astype(dtype), self.offsets)
        return found.astype(dtype, copy=False)


@dataclasses.dataclass(frozen=True, eq=False)
class PolicyScorer:
    """The logits of a trained linear policy."""

    by_embedding: np.ndarray  # [topics, width]
    by_word: np.ndarray  # [words, topics]
    bias: np.ndarray
    vectors: np.ndarray  # [topics, width]: the direction of each topic's texts
    usual_words: np.ndarray  # [topics]: what words add on average, for a text that has none
    gap: float = 1.0  # the `clear_lead` of the logits

    @classmethod
    def from_head(cls, head: Mapping[str, np.ndarray], n_words: int) -> "PolicyScorer":
        """From the parameters of the network `linear`."""
        by_word = head.get("words", np.zeros((n_words, len(head["bias"])), np.float32))
        weights = head["embeddings"]
        bias = head["bias"]
        return cls(weights, by_word, bias, unit_rows(weights), np.zeros_like(bias))

    @property
    def n_words(self) -> int:
        return len(self.by_word)

    def _by_words(self, counts: sparse.csr_array, dtype: DTypeLike) -> np.ndarray:
        """Common words share the work of the bias, so leaving them out would tilt the topics."""
        totals = counts.sum(1)[:, None]
        found = counts.astype(dtype) @ self.by_word.astype(dtype)
        lengths = np.sqrt(np.maximum(totals, 1), dtype=dtype)
        return np.where(totals > 0, found / lengths, self.usual_words)

    def terms(self, counts: sparse.csr_array, dtype: DTypeLike = np.float64) -> LinearScores:
        offsets = (self._by_words(counts, dtype) + self.bias) / self.gap
        return LinearScores(self.by_embedding, np.full((len(offsets), 1), 1 / self.gap), offsets)

    def logits(self, counts: sparse.csr_array, embeddings: np.ndarray | None) -> np.ndarray:
        return self.gap * self.terms(counts, np.float32).evaluate(embeddings)

    def calibrate(self, counts: sparse.csr_array, embeddings: np.ndarray | None) -> "PolicyScorer":
        logits = self.logits(counts, embeddings)
        vectors = unit_rows(sum_by(logits.argmax(1), embeddings, len(self.bias)))
        usual = self._by_words(counts, np.float32).mean(0)
        return dataclasses.replace(
            self, gap=clear_lead(logits), vectors=vectors.astype(np.float32), usual_words=usual
        )

    def reorder(self, order: np.ndarray) -> "PolicyScorer":
        by_topic = ("by_embedding", "bias", "vectors", "usual_words")
        arrays = {name: getattr(self, name)[order] for name in by_topic}
        by_word = np.ascontiguousarray(self.by_word[:, order])
        return dataclasses.replace(self, by_word=by_word, **arrays)


@dataclasses.dataclass(frozen=True, eq=False)
class RewardScorer:
    """A text's reward under each topic alone, for policies whose own θ says little."""

    log_probs: np.ndarray  # [topics, words], of each topic alone
    vectors: np.ndarray | None  # [topics, width], of unit length
    embedding_weight: float
    word_gap: float = 1.0  # the `clear_lead` of the reward for a word
    vector_gap: float = 1.0  # and of the cosine

    @property
    def n_words(self) -> int:
        return self.log_probs.shape[1]

    def terms(self, counts: sparse.csr_array) -> LinearScores:
        by_words = counts @ self.log_probs.T.astype(np.float64)
        lengths = counts.sum(1)[:, None]
        # A text without words has only its embedding, also where training gave that no weight.
        weights = np.where(lengths > 0, self.embedding_weight, 1.0)
        scales = lengths * self.word_gap + weights * self.vector_gap
        by_words -= by_words.max(1, keepdims=True)  # or float32 would lose their differences
        return LinearScores(self.vectors, weights / scales, by_words / scales, by_cosine=True)

    def calibrate(self, counts: sparse.csr_array, embeddings: np.ndarray | None) -> "RewardScorer":
        """Without topic vectors, it takes their mean embeddings."""
        by_words = counts @ self.log_probs.T.astype(np.float64)
        vectors = self.vectors
        if vectors is None and embeddings is not None:
            vectors = unit_rows(sum_by(by_words.argmax(1), embeddings, len(self.log_probs)))
        ones = np.ones((len(by_words), 1))
        cosines = LinearScores(vectors, ones, np.zeros_like(by_words), True).evaluate(embeddings)
        rewards = by_words + self.embedding_weight * cosines
        return dataclasses.replace(
            self,
            vectors=vectors,
            word_gap=clear_lead(by_words / np.maximum(counts.sum(1), 1)[:, None], rewards),
            vector_gap=clear_lead(cosines, rewards),
        )

    def reorder(self, order: np.ndarray) -> "RewardScorer":
        vectors = None if self.vectors is None else self.vectors[order]
        return dataclasses.replace(self, log_probs=self.log_probs[order], vectors=vectors)


class Scorer(NamedTuple):
    """The fit's own scorer, and what edits and updates have done since."""

    fitted: PolicyScorer | RewardScorer
    revisions: tuple[Revision, ...] = ()
    revised_vectors: np.ndarray | None = None

    @property
    def vectors(self) -> np.ndarray | None:
        """[topics, width]: the direction of each topic's texts. None if it reads only words."""
        return self.revised_vectors if self.revisions else self.fitted.vectors

    def _terms(self, counts: sparse.csr_array) -> LinearScores:
        return self.fitted.terms(first_words(counts, self.fitted.n_words))

    def scores(self, counts: sparse.csr_array, embeddings: np.ndarray | None) -> np.ndarray:
        return self._terms(counts).evaluate(embeddings, self.revisions)

    def proportions(self, counts: sparse.csr_array, embeddings: np.ndarray | None) -> np.ndarray:
        return self._terms(counts).evaluate(embeddings, self.revisions, as_proportions=True)

    def revise(self, revision: Revision, vectors: np.ndarray | None) -> "Scorer":
        """An update that adds no topic is folded into the one before, so the model stays small."""
        earlier = self.revisions
        keeps_topics = np.array_equal(revision.parents, np.eye(len(revision.parents)))
        if keeps_topics and earlier and not (earlier[-1].siblings.any() or revision.siblings.any()):
            revision = earlier[-1]._replace(rules=earlier[-1].rules + revision.rules)
            earlier = earlier[:-1]
        return Scorer(self.fitted, (*earlier, revision), vectors)


def first_words(counts: sparse.csr_array, n_words: int) -> sparse.csr_array:
    """An update adds words at the end of the vocabulary, which the fit's own parts cannot read."""
    return counts if counts.shape[1] == n_words else counts[:, :n_words]
