"""A finished model: everything that is stored."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rltm_jax.embedding.prediction import Predictor
from rltm_jax.embedding.scaling import Scaling
from rltm_jax.embedding.vectors import Encoding
from rltm_jax.errors import InputError
from rltm_jax.inference.answers import Answers
from rltm_jax.inference.outliers import OutlierDetector
from rltm_jax.inference.overview import Overview
from rltm_jax.inference.scorer import Scorer
from rltm_jax.inference.topic_table import Topic, rename_topics
from rltm_jax.progress import log
from rltm_jax.text.passages import as_passages
from rltm_jax.text.preprocessing import Preprocessing
from rltm_jax.text.rare_terms import is_placeholder
from rltm_jax.text.words import count_words


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel:
    config: dict[str, Any]
    vocabulary: list[str]
    preprocessing: Preprocessing
    scaling: Scaling
    encoder: str | None  # None where embeddings were given, and no encoder named
    encoder_id: str | None
    encoding: Encoding
    scorer: Scorer
    word_weights: np.ndarray  # [topics, words]: what ranks the top words
    params: dict[str, np.ndarray]  # of the consensus's policy, or else of the best seed
    topics: list[Topic]
    overview: Overview
    predictor: Predictor | None = None  # of long texts' embeddings, if it was trained on such
    detector: OutlierDetector | None = None
    banned: tuple[str, ...] = ()  # still counted, so that no text moves, but no longer shown
    keeps_text: bool = True
    answers: Answers = dataclasses.field(default_factory=Answers)
    code_weights: np.ndarray | None = None  # if it was taught texts with several codes

    def replace(self, **fields: Any) -> "FittedModel":
        return dataclasses.replace(self, **fields)

    def with_overview(self, **fields: Any) -> "FittedModel":
        return self.replace(overview=dataclasses.replace(self.overview, **fields))

    def without_audit(self) -> "FittedModel":
        return self.replace(answers=self.answers.replace(sample=None)).with_overview(audit=None)

    def renamed(self, names: Mapping[Any, str] | Callable) -> "FittedModel":
        return self.replace(topics=rename_topics(self.topics, names))

    def units_of(self, texts: Sequence[str]) -> Sequence[str]:
        """What it gives topics to: the texts, or their passages."""
        return as_passages(texts) if self.config["passages"] else texts

    def make_topic(self, k: int, word_ids: Iterable[int], like: Topic | None = None) -> Topic:
        """`like`, or else a nameless topic, with those of these words that may be shown."""
        shown = [i for i in word_ids if self.shown_vocabulary[i]]
        words = [self.vocabulary[i] for i in shown]
        weights = self.word_weights[k, shown].tolist()
        return dataclasses.replace(like or Topic(), words=words, weights=weights)

    def word_ids(self, topic: Topic) -> list[int]:
        return [self.word_places[word] for word in topic.words if word in self.word_places]

    @functools.cached_property
    def word_places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.vocabulary)}

    @functools.cached_property
    def shown_vocabulary(self) -> list[str]:
        """With "" for a word that is withheld, or that a fit would have dropped for the ban."""
        words = self.vocabulary
        is_hidden = np.array([bool(is_placeholder(word)) for word in words])
        if self.banned:
            before = count_words(words, self.preprocessing, words)[0].diagonal()
            is_hidden |= count_words(words, self._banning, words)[0].diagonal() < before
            # A stem does not always stem to itself, so single words are also looked up as they are.
            singles = [entry for entry in self.banned if entry.isalpha()] or [""]
            is_hidden |= count_words(singles, self.preprocessing, words)[0].sum(0) > 0
        return ["" if hidden else word for word, hidden in zip(words, is_hidden, strict=True)]

    def says_banned(self, text: str) -> bool:
        if not self.banned:
            return False
        terms = count_words([text], self.preprocessing)[1]
        return set(terms) != set(count_words([text], self._banning)[1])

    @property
    def _banning(self) -> Preprocessing:
        entries = (*self.preprocessing.extra_stop_words, *self.banned)
        return dataclasses.replace(self.preprocessing, extra_stop_words=entries)

    @property
    def features(self) -> np.ndarray:
        """What topics are compared by."""
        return self.word_weights if self.scorer.vectors is None else self.scorer.vectors

    @property
    def texts_seen(self) -> np.ndarray:
        """Each topic's texts in all the files that it learned from, as far as they are known."""
        sizes = np.array([topic.size for topic in self.topics])
        if not self.overview.files:
            return sizes
        counts = np.array([file["counts"] for file in self.overview.files], float)
        return np.maximum(np.nansum(counts, 0), sizes)

    def require_embeddings(self, purpose: str) -> None:
        if self.scorer.vectors is None:
            raise InputError(
                f"{purpose} needs embeddings, and this model reads only words. Fit again with the "
                "default config."
            )

    def warn_without_detector(self) -> None:
        if self.detector is None:
            log.warning(f"`fits` is left empty. {self.why_no_detector()}")

    def why_no_detector(self) -> str:
        """A sentence or two, for a model that cannot tell which texts fit."""
        if self.scorer.vectors is None:
            return "The model reads only words. Fit again with the default config."
        return (
            "The model has no summary of its training texts: they were too few, or it is from an "
            "earlier release. `rltm edit DIR --input TRAINING_TEXTS --out DIR2` adds one, as "
            "`model.edit(training_texts)` does."
        )
