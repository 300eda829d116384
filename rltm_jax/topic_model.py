"""`TopicModel`: the scikit-learn estimator."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rltm_jax import metrics
from rltm_jax.corpus.corpus import count_corpus
from rltm_jax.errors import InputError
from rltm_jax.progress import showing
from rltm_jax.readers.dates import parse_times
from rltm_jax.readers.records import as_texts
from rltm_jax.topics.breakdowns import breakdowns
from rltm_jax.topics.document_table import top_topics, topic_columns
from rltm_jax.topics.fitted import Fitted
from rltm_jax.topics.topic_table import renamed

SHORTCUTS = ("n_topics", "seeds", "seed", "vocab_size", "language", "stop_words")


class TopicModel(TransformerMixin, BaseEstimator):
    """Finds topics in texts, and gives any text its topic proportions.

    A parameter left at None takes the value of `config`, which is a name, a file or a mapping.
    `n_topics` may be "auto". `settings` changes any other key of the config. `encoder` is a
    sentence-transformers name or folder, a function from a list of texts to an array, or an
    object with such an `encode`. With `keep_text=False`, no document's text is kept in the model.

    After `fit`, `proportions_` holds the training texts' proportions. It is not saved.
    """

    fitted_: Fitted

    def __init__(
        self,
        n_topics: int | str | None = None,
        *,
        config: Any = "default",
        seeds: int | None = None,
        seed: int | None = None,
        vocab_size: int | None = None,
        language: str | None = None,
        stop_words: str | list[str] | None = None,
        encoder: Any = None,
        settings: Mapping[str, Any] | None = None,
        keep_text: bool = True,
        verbose: bool = False,
    ) -> None:
        self.n_topics = n_topics
        self.config = config
        self.seeds = seeds
        self.seed = seed
        self.vocab_size = vocab_size
        self.language = language
        self.stop_words = stop_words
        self.encoder = encoder
        self.settings = settings
        self.keep_text = keep_text
        self.verbose = verbose

    def fit(self, texts: Iterable[Any], y: Any = None, *, embeddings: Any = None) -> Self:
        """`embeddings` has a row a text, and replaces the encoder. Labels in `y` are ignored."""
        # Imported here, so that a model which is only loaded and used does not need Flax.
        from rltm_jax.config import load_config
        from rltm_jax.runtime.compiled import use_compilation_cache
        from rltm_jax.runtime.plan import check_switches
        from rltm_jax.topics.fitting import embed_corpus, fit_corpus

        if embeddings is None and np.ndim(y) == 2 and np.asarray(y).dtype.kind == "f":
            embeddings = y  # given by position
        settings = {name: x for name in SHORTCUTS if (x := getattr(self, name)) is not None}
        own_encoder = None if isinstance(self._encoder(), str) else self.encoder
        if self.encoder is not None and own_encoder is None:
            settings["encoder"] = self.encoder
        config = load_config(self.config, **dict(self.settings or {}) | settings)
        check_switches(config)
        use_compilation_cache()
        texts = as_texts(texts)
        with showing(self.verbose):
            corpus = count_corpus(texts, config, embeddings)
            corpus = embed_corpus(config, corpus, own_encoder)
            fit = fit_corpus(config, corpus, keep_text=self.keep_text)
        self.fitted_, self.proportions_ = fit.model, fit.proportions
        return self

    def transform(self, texts: Iterable[Any], embeddings: Any = None) -> np.ndarray:
        """[texts, topics]. A row sums to 1; that of a blank text is NaN."""
        check_is_fitted(self)
        with showing(self.verbose):
            return self.fitted_.proportions(as_texts(texts), embeddings, self._encoder())

    def fit_transform(
        self, texts: Iterable[Any], y: Any = None, *, embeddings: Any = None
    ) -> np.ndarray:
        return self.fit(texts, y, embeddings=embeddings).proportions_.copy()

    def policy_theta(self, texts: Iterable[Any], embeddings: Any = None) -> np.ndarray:
        """The best seed's expected θ, in that seed's order of topics. It need not sum to 1."""
        from rltm_jax.topics.inspection import expected_theta

        check_is_fitted(self)
        fitted = self.fitted_
        inputs = fitted.inputs(as_texts(texts), embeddings, self._encoder())
        return expected_theta(
            fitted.params, fitted.config, *inputs.take(np.arange(inputs.counts.shape[0]))
        )

    def topics(self, n_words: int = 10) -> pd.DataFrame:
        """A row a topic: name, size, share, support, closeness, weak, both NPMIs and top words."""
        check_is_fitted(self)
        columns = ("name", "size", "share", "support", "closeness", "weak", "npmi", "npmi_strict")
        rows = [
            {name: getattr(topic, name) for name in columns} | {"words": topic.words[:n_words]}
            for topic in self.fitted_.topics
        ]
        return pd.DataFrame(rows).rename_axis("topic")

    def typical_documents(self, n: int = 5) -> pd.DataFrame:
        """Up to `n` (at most 10) training texts a topic, none a copy of another."""
        check_is_fitted(self)
        rows = [
            {"topic": number} | entry
            for number, topic in enumerate(self.fitted_.topics)
            for entry in topic.typical[:n]
        ]
        return pd.DataFrame(rows, columns=["topic", "row", "probability", "text"])

    def rename(self, names: Mapping[int, str]) -> Self:
        """Names topics by their numbers, as in `rename({0: "Billing"})`."""
        check_is_fitted(self)
        self.fitted_ = dataclasses.replace(self.fitted_, topics=renamed(self.fitted_.topics, names))
        return self

    def compare(
        self,
        *,
        time: Iterable[Any] | None = None,
        group: Iterable[Any] | None = None,
        label: Iterable[Any] | None = None,
        proportions: Any = None,
        date_order: str | None = None,
    ) -> Self:
        """Breaks the topics down by these columns, for the report and the plots.

        Each has a value for every training text or, if given, for every row of `proportions`.
        """
        check_is_fitted(self)
        if proportions is None and not hasattr(self, "proportions_"):
            raise InputError(
                "A loaded model has no documents. Give proportions=model.transform(…)."
            )
        shares = np.asarray(self.proportions_ if proportions is None else proportions)
        times = None if time is None else parse_times(time, date_order)
        groups, labels = (None if x is None else as_texts(x, "column") for x in (group, label))
        overview = self.fitted_.overview | breakdowns(shares, times, groups, labels)
        if labels is not None:
            overview["final"] = overview["final"] | metrics.alignment(top_topics(shares), labels)
        self.fitted_ = dataclasses.replace(self.fitted_, overview=overview)
        return self

    def report(self, path: str | os.PathLike, *, with_text: bool = True) -> None:
        """Writes the report as one HTML file."""
        from rltm_jax.report.page import write_report

        check_is_fitted(self)
        fitted = self.fitted_
        write_report(Path(path), fitted.topics, fitted.overview, fitted.config, with_text)

    def save(self, path: str | os.PathLike) -> None:
        """Writes a folder, whole or not at all. It replaces a saved model, and nothing else."""
        check_is_fitted(self)
        folder = Path(path)
        if folder.is_file() or {x.name for x in folder.glob("[!.]*")} - {"model.json", "arrays"}:
            raise InputError(f"{folder} exists and is not just a saved model. Choose another path.")
        self.fitted_.save(folder)

    @classmethod
    def load(cls, path: str | os.PathLike, *, encoder: Any = None) -> Self:
        """Opens a saved model or a run's folder. An encoder of your own is not saved: pass it."""
        fitted = Fitted.load(path)
        model = cls(fitted.config["n_topics"], config=fitted.config, encoder=encoder)
        model.fitted_ = fitted
        return model

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(topic_columns(len(self.fitted_.topics)), object)

    def _encoder(self) -> Any:
        return os.fspath(self.encoder) if isinstance(self.encoder, os.PathLike) else self.encoder

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
