"""A finished model: everything that is stored."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from rltm_jax.embedding.prediction import Predictor
from rltm_jax.embedding.scaling import Scaling
from rltm_jax.errors import InputError
from rltm_jax.inference.answers import Answers
from rltm_jax.inference.bans import says_any, without_banned
from rltm_jax.inference.coverage import Coverage
from rltm_jax.inference.overview import Overview
from rltm_jax.inference.scorer import Scorer
from rltm_jax.inference.topic_table import Topic
from rltm_jax.progress import log
from rltm_jax.text.passages import as_passages
from rltm_jax.text.words import Preprocessing


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel:
    config: dict[str, Any]
    vocabulary: list[str]
    preprocessing: Preprocessing
    scaling: Scaling
    encoder: str | None  # None where embeddings were given, and no encoder named
    encoder_id: str | None
    encoder_revision: str | None  # on the hub
    scorer: Scorer
    word_weights: np.ndarray  # [topics, words]: what ranks the top words
    params: dict[str, np.ndarray]  # of the consensus's policy, or else of the best seed
    topics: list[Topic]
    overview: Overview
    predictor: Predictor | None = None  # of long texts' embeddings, if it was trained on such
    coverage: Coverage | None = None
    banned: tuple[str, ...] = ()  # words and phrases that are counted, but no longer shown
    keeps_text: bool = True
    answers: Answers = dataclasses.field(default_factory=Answers)
    code_weights: np.ndarray | None = None  # if it was taught texts with several codes
    keeps_default_prompt: bool = False  # the encoder's, before the config's; so until format 3

    def replace(self, **fields: Any) -> "FittedModel":
        return dataclasses.replace(self, **fields)

    def with_overview(self, **fields: Any) -> "FittedModel":
        return self.replace(overview=dataclasses.replace(self.overview, **fields))

    def units_of(self, texts: Sequence[str]) -> Sequence[str]:
        """What it gives topics to: the texts, or their passages."""
        return as_passages(texts) if self.config.get("passages") else texts

    def make_topic(self, k: int, word_ids: Any, like: Topic | None = None) -> Topic:
        """`like`, or else a nameless topic, with those of these words that may be shown."""
        shown = [i for i in word_ids if self.shown_vocabulary[i]]
        words, weights = [self.vocabulary[i] for i in shown], self.word_weights[k, shown].tolist()
        return dataclasses.replace(like or Topic(), words=words, weights=weights)

    def word_ids(self, topic: Topic) -> list[int]:
        return [self.word_places[word] for word in topic.words if word in self.word_places]

    @functools.cached_property
    def shown_vocabulary(self) -> list[str]:
        """With "" for a banned word."""
        return without_banned(self.vocabulary, self.preprocessing, self.banned)

    @functools.cached_property
    def word_places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.vocabulary)}

    def says_banned(self, text: str) -> bool:
        return says_any(text, self.preprocessing, self.banned)

    @property
    def features(self) -> np.ndarray:
        """What topics are compared by."""
        return self.word_weights if self.scorer.vectors is None else self.scorer.vectors

    def require_embeddings(self, purpose: str) -> None:
        if self.scorer.vectors is None:
            raise InputError(
                f"{purpose} needs embeddings, and this model reads only words. Fit again with the "
                "default config."
            )

    def warn_without_coverage(self) -> None:
        if self.coverage is None:
            log.warning(f"`fits` is left empty. {self.why_no_coverage()}")

    def why_no_coverage(self) -> str:
        """A sentence or two, for a model that cannot tell which texts fit."""
        if self.scorer.vectors is None:
            return "The model reads only words. Fit again with the default config."
        return (
            "The model has no summary of its training texts: they were too few, or it is from an "
            "earlier release. `rltm edit DIR --input TRAINING_TEXTS --out DIR2` adds one, as "
            "`model.edit(training_texts)` does."
        )
