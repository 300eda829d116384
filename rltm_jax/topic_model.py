"""`TopicModel`: the scikit-learn estimator."""

import dataclasses
import functools
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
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

SHORTCUTS = (
    *("n_topics", "seeds", "seed", "vocab_size"),
    *("language", "stop_words", "extra_stop_words"),
)
LEAST_EMBEDDING_WIDTH = 16  # a narrower `y` is taken for regression targets


def _embeddings_in(y: Any) -> Any:
    """The second argument of `fit` is embeddings for some callers, and targets for a Pipeline."""
    try:
        array = np.asarray(y)
    except ValueError:  # lists of labels, of different lengths
        return None
    if array.ndim != 2 or array.dtype.kind != "f":
        return None
    is_wide = array.shape[1] >= LEAST_EMBEDDING_WIDTH
    outcome = "taken for the embeddings" if is_wide else "taken for targets, and ignored"
    warnings.warn(
        f"`y` has {array.shape[1]} columns of floats, so it is {outcome}: embeddings have "
        f"{LEAST_EMBEDDING_WIDTH} or more. Pass embeddings by name, as `embeddings=`.",
        stacklevel=4,
    )
    return y if is_wide else None


def _taking_x_or_texts(cls: Any) -> Any:
    """scikit-learn calls the first argument X, and wraps some methods in its own, which insist."""

    def either_name(method: Callable) -> Callable:
        @functools.wraps(method)
        def call(self: Any, *given: Any, **named: Any) -> Any:
            first = [named.pop(name) for name in ("X", "texts") if name in named]
            if first and len(first) + len(given) > 1:
                raise InputError("The texts are given twice. Give them as `texts` or as `X`.")
            return method(self, *first, *given, **named)

        return call

    for name in ("fit", "fit_transform", "transform", "policy_theta"):
        setattr(cls, name, either_name(getattr(cls, name)))
    return cls


@_taking_x_or_texts
class TopicModel(TransformerMixin, BaseEstimator):
    """Finds topics in texts, and gives any text its topic proportions.

    It is a scikit-learn transformer. A parameter left at None takes the config's value. After
    `fit`, `proportions_` holds the training texts' proportions, which are not saved.

    Args:
        n_topics: K, or "auto".
        config: A name, a file or a mapping.
        seeds: The number of runs.
        seed: The meta-seed.
        vocab_size: The number of words to keep.
        language: A code or name, such as "de".
        stop_words: A language, a file or a list, in place of the language's list.
        extra_stop_words: A file or a list of words and phrases to drop as well.
        encoder: A sentence-transformers name or folder, a function from a list of texts to an
            array, or an object with such an `encode`.
        settings: Values for any other keys of the config.
        keep_text: If false, the model quotes no document.
        verbose: Shows progress on standard error.

    Examples:
        >>> TopicModel(8, seeds=4).get_params()["n_topics"]
        8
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
        extra_stop_words: str | list[str] | None = None,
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
        self.extra_stop_words = extra_stop_words
        self.encoder = encoder
        self.settings = settings
        self.keep_text = keep_text
        self.verbose = verbose

    def fit(self, texts: Iterable[Any], y: Any = None, *, embeddings: Any = None) -> Self:
        """Trains the runs, and merges them into one model.

        Args:
            texts: N strings: a list, array or Series. `X` is another name for it.
            y: Ignored, as a Pipeline's targets are. A table of floats with 16 or more columns is
                taken for the embeddings. Any table of floats gets a warning.
            embeddings: [N, width], or a .npy file of that, in place of the encoder.

        Returns:
            The model itself.

        Examples:
            >>> model = TopicModel(config=config).fit(texts, embeddings=embeddings)
            >>> model.proportions_.shape
            (400, 4)
        """
        # Imported here, so that a model which is only loaded and used does not need Flax.
        from rltm_jax.config import load_config
        from rltm_jax.runtime.compiled import use_compilation_cache
        from rltm_jax.runtime.plan import check_switches
        from rltm_jax.topics.fitting import fit_prepared, prepare

        embeddings = _embeddings_in(y) if embeddings is None else embeddings
        settings = {name: x for name in SHORTCUTS if (x := getattr(self, name)) is not None}
        own_encoder = None if isinstance(self._encoder(), str) else self.encoder
        if self.encoder is not None and own_encoder is None:
            settings["encoder"] = self.encoder
        config = load_config(self.config, **dict(self.settings or {}) | settings)
        check_switches(config)
        use_compilation_cache()
        with showing(self.verbose):
            corpus = count_corpus(as_texts(texts), config, embeddings)
            fit = fit_prepared(prepare(config, corpus, own_encoder), keep_text=self.keep_text)
        self.fitted_, self.proportions_ = fit.model, fit.proportions
        return self

    @classmethod
    def _of(cls, fit: Any, config: Any) -> Self:
        model = cls(config["n_topics"], config=config)
        model.fitted_, model.proportions_ = fit.model, fit.proportions
        return model

    def transform(self, texts: Iterable[Any], embeddings: Any = None) -> np.ndarray:
        """Gives texts their topic proportions. A text's row does not depend on the other texts.

        Args:
            texts: N strings: a list, array or Series. `X` is another name for it.
            embeddings: [N, width], or a .npy file of that, in place of the encoder.

        Returns:
            [N, topics]. A row sums to 1, and that of a blank text is NaN.

        Examples:
            >>> model.transform(texts[:3], embeddings[:3]).sum(1).round(6).tolist()
            [1.0, 1.0, 1.0]
        """
        check_is_fitted(self)
        with showing(self.verbose):
            return self.fitted_.proportions(as_texts(texts), embeddings, self._encoder())

    def fit_transform(
        self, texts: Iterable[Any], y: Any = None, *, embeddings: Any = None
    ) -> np.ndarray:
        """Fits, and gives the training texts' proportions.

        Args:
            texts, y, embeddings: As for `fit`.

        Returns:
            [N, topics].

        Examples:
            >>> TopicModel(config=config).fit_transform(texts, embeddings=embeddings).shape
            (400, 4)
        """
        return self.fit(texts, y, embeddings=embeddings).proportions_.copy()

    def policy_theta(self, texts: Iterable[Any], embeddings: Any = None) -> np.ndarray:
        """The expected θ of the stored policy, without dropout or sampling.

        Args:
            texts: N strings: a list, array or Series. `X` is another name for it.
            embeddings: [N, width], or a .npy file of that, in place of the encoder.

        Returns:
            [N, topics]. For the default these are the policy's probabilities. For the paper's
            policy, they are the best run's, in its own order of topics, and need not sum to 1.

        Examples:
            >>> model.policy_theta(texts[:3], embeddings[:3]).shape
            (3, 4)
        """
        from rltm_jax.topics.inspection import expected_theta

        check_is_fitted(self)
        fitted = self.fitted_
        inputs = fitted.inputs(as_texts(texts), embeddings, self._encoder())
        given = dict(self.config.items()) if hasattr(self.config, "items") else {}
        given |= self.settings or {}
        own = {n: given[n] for n in ("network", "policy") if not isinstance(given.get(n, ""), str)}
        return expected_theta(
            fitted.params, fitted.config | own, *inputs.take(np.arange(inputs.counts.shape[0]))
        )

    def topics(self, n_words: int = 10) -> pd.DataFrame:
        """The table of topics.

        Args:
            n_words: Top words to list, up to 50.

        Returns:
            A row a topic: name, size, share, support, closeness, weak, both NPMIs and words.

        Examples:
            >>> int(model.topics()["size"].sum())
            400
        """
        check_is_fitted(self)
        columns = ("name", "size", "share", "support", "closeness", "weak", "npmi", "npmi_strict")
        rows = [
            {name: getattr(topic, name) for name in columns} | {"words": topic.words[:n_words]}
            for topic in self.fitted_.topics
        ]
        return pd.DataFrame(rows).rename_axis("topic")

    def typical_documents(self, n: int = 5) -> pd.DataFrame:
        """Each topic's most typical training texts, none a copy of another.

        Args:
            n: How many a topic, up to 10.

        Returns:
            A row a text: topic, row, probability and text.

        Examples:
            >>> list(model.typical_documents(2))
            ['topic', 'row', 'probability', 'text']
        """
        check_is_fitted(self)
        rows = [
            {"topic": number} | entry
            for number, topic in enumerate(self.fitted_.topics)
            for entry in topic.typical[:n]
        ]
        return pd.DataFrame(rows, columns=["topic", "row", "probability", "text"])

    def rename(self, names: Mapping[int, str]) -> Self:
        """Names topics.

        Args:
            names: From topics' numbers to their names.

        Returns:
            The model itself.

        Examples:
            >>> model.rename({0: "Billing"}).topics()["name"][0]
            'Billing'
        """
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

        Args:
            time: [N] dates, years or wave numbers, one for each training text.
            group: [N] groups.
            label: [N] labels to score the topics against.
            proportions: [N, topics] from `transform`, to use in place of the training texts'.
            date_order: "day-first" or "month-first", for dates such as 01/02/2024.

        Returns:
            The model itself.

        Examples:
            >>> figure = rltm_jax.plots.by_group(model.compare(group=["a", "b"] * 200))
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
        """Writes the report as one HTML file, which needs no network.

        Args:
            path: The file.
            with_text: If false, the page quotes no document.

        Examples:
            >>> model.report("report.html")
        """
        from rltm_jax.report.page import write_report

        check_is_fitted(self)
        fitted = self.fitted_
        write_report(Path(path), fitted.topics, fitted.overview, fitted.config, with_text)

    def save(self, path: str | os.PathLike) -> None:
        """Writes a folder, whole or not at all. It replaces a saved model, and nothing else.

        Args:
            path: The folder.

        Examples:
            >>> model.save("model")
        """
        check_is_fitted(self)
        folder = Path(path)
        if folder.is_file() or {x.name for x in folder.glob("[!.]*")} - {"model.json", "arrays"}:
            raise InputError(f"{folder} exists and is not just a saved model. Choose another path.")
        self.fitted_.save(folder)

    @classmethod
    def load(cls, path: str | os.PathLike, *, encoder: Any = None) -> Self:
        """Opens a saved model.

        Args:
            path: A saved model's folder, or a run's.
            encoder: Your own encoder, if the model had one: it is not saved.

        Returns:
            A fitted model.

        Examples:
            >>> model.save("model")
            >>> len(TopicModel.load("model").topics())
            4
        """
        fitted = Fitted.load(path)
        model = cls(fitted.config["n_topics"], config=fitted.config, encoder=encoder)
        model.fitted_ = fitted
        return model

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of `transform`'s columns.

        Args:
            input_features: Ignored.

        Returns:
            [topics] of strings.

        Examples:
            >>> model.get_feature_names_out()[0]
            'topic_0'
        """
        check_is_fitted(self)
        return np.array(topic_columns(len(self.fitted_.topics)), object)

    def _encoder(self) -> Any:
        return os.fspath(self.encoder) if isinstance(self.encoder, os.PathLike) else self.encoder

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
