"""From a text's scaled counts and embedding to its score for each topic.

The host multiplies the sparse counts out, and the device does the rest.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy import sparse

from rltm_jax.clustering.blocks import map_blocks
from rltm_jax.clustering.membership import sum_by
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.inference.kernels import Revision, score_block, to_proportions

CLEAR_QUANTILE = 0.75  # a text that leads by more than this share of them reads as pure
LEAST_LEAD = 1e-3  # so that a model without structure still gives finite scores


def clear_lead(scores: np.ndarray, ranked_by: np.ndarray | None = None) -> float:
    """How far a clear text's best topic leads its second. Scores are divided by it."""
    top_two = np.argpartition(-(scores if ranked_by is None else ranked_by), 1, axis=1)[:, :2]
    first, second = np.take_along_axis(scores, top_two, axis=1).T
    return max(float(np.quantile(first - second, CLEAR_QUANTILE)), LEAST_LEAD)


class Terms(NamedTuple):
    """Scores that are factors × (embedding · directions) + offsets."""

    directions: np.ndarray | None  # [topics, width]
    factors: np.ndarray  # [texts, 1]
    offsets: np.ndarray  # [texts, topics]
    by_cosine: bool = False  # the embedding is first scaled to unit length

    @classmethod
    def given(cls, scores: np.ndarray) -> "Terms":
        return cls(None, np.ones((len(scores), 1)), scores)

    def evaluate(
        self, vectors: Any, revisions: tuple[Revision, ...] = (), *, as_proportions: bool = False
    ) -> np.ndarray:
        """In the offsets' precision on a CPU, so that a stored model gives every digit it gave."""
        vectors = np.zeros((len(self.offsets), 0), "f") if vectors is None else vectors
        kind, shape = self.offsets.dtype, (self.offsets.shape[1], vectors.shape[1])
        directions = np.zeros(shape) if self.directions is None else self.directions
        with jax.enable_x64(kind == np.float64 and jax.default_backend() == "cpu"):
            fixed = jax.device_put((directions.astype(kind), revisions))
            score = functools.partial(score_block, *fixed, by_cosine=self.by_cosine)
            function: Any = (lambda *x: to_proportions(score(*x))) if as_proportions else score
            found = map_blocks(function, vectors, self.factors.astype(kind), self.offsets)
        return found.astype(kind, copy=False)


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

    def terms(self, counts: sparse.csr_array, kind: Any = np.float64) -> Terms:
        offsets = (self._by_words(counts, kind) + self.bias) / self.gap
        return Terms(self.by_embedding, np.full((len(offsets), 1), 1 / self.gap), offsets)

    def logits(self, counts: sparse.csr_array, embeddings: Any) -> np.ndarray:
        return self.gap * self.terms(counts, np.float32).evaluate(embeddings)

    def calibrate(self, counts: sparse.csr_array, embeddings: Any) -> "PolicyScorer":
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

    def terms(self, counts: sparse.csr_array) -> Terms:
        by_words, lengths = counts @ self.log_probs.T.astype(np.float64), counts.sum(1)[:, None]
        # A text without words has only its embedding, also where training gave that no weight.
        weights = np.where(lengths > 0, self.embedding_weight, 1.0)
        scales = lengths * self.word_gap + weights * self.vector_gap
        by_words -= by_words.max(1, keepdims=True)  # or float32 would lose their differences
        return Terms(self.vectors, weights / scales, by_words / scales, by_cosine=True)

    def calibrate(self, counts: sparse.csr_array, embeddings: Any) -> "RewardScorer":
        """All of these texts have words. Without topic vectors, it takes their mean embeddings."""
        by_words = counts @ self.log_probs.T.astype(np.float64)
        vectors = self.vectors
        if vectors is None and embeddings is not None:
            vectors = unit_rows(sum_by(by_words.argmax(1), embeddings, len(self.log_probs)))
        cosines = Terms(vectors, np.ones((len(by_words), 1)), 0 * by_words, True)
        rewards = by_words + self.embedding_weight * (found := cosines.evaluate(embeddings))
        gaps = (clear_lead(x, rewards) for x in (by_words / counts.sum(1)[:, None], found))
        return RewardScorer(self.log_probs, vectors, self.embedding_weight, *gaps)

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

    def _terms(self, counts: sparse.csr_array) -> Terms:
        return self.fitted.terms(first_words(counts, self.fitted.n_words))

    def scores(self, counts: sparse.csr_array, embeddings: Any) -> np.ndarray:
        return self._terms(counts).evaluate(embeddings, self.revisions)

    def proportions(self, counts: sparse.csr_array, embeddings: Any) -> np.ndarray:
        return self._terms(counts).evaluate(embeddings, self.revisions, as_proportions=True)

    def revise(self, revision: Revision, vectors: np.ndarray | None) -> "Scorer":
        """An update that adds no topic is folded into the one before, so the model stays small."""
        earlier = self.revisions
        keeps_topics = np.array_equal(revision.parents, np.eye(len(revision.parents)))
        if keeps_topics and earlier and not (earlier[-1].siblings.any() or revision.siblings.any()):
            earlier, last = earlier[:-1], earlier[-1]
            revision = last._replace(rules=last.rules + revision.rules)
        return Scorer(self.fitted, (*earlier, revision), vectors)


def first_words(counts: sparse.csr_array, n_words: int) -> sparse.csr_array:
    """An update adds words at the end of the vocabulary, which the fit's own parts cannot read."""
    return counts if counts.shape[1] == n_words else counts[:, :n_words]
