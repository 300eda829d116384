"""`TopicModel`: the scikit-learn estimator."""

import copy
import functools
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rltm_jax.corpus import count_corpus
from rltm_jax.describe import search, tables
from rltm_jax.describe.given_columns import Columns, own_columns
from rltm_jax.describe.privacy import without_text
from rltm_jax.describe.recount import break_down
from rltm_jax.describe.tables import topic_columns
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment, of_proportions
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.manifest import TEXTS_FILE, require_outside_models
from rltm_jax.inference.scoring import score_texts, warn_if_unfamiliar
from rltm_jax.inference.storage import load_model, save_model
from rltm_jax.inference.topic_table import QUOTES, parent_names, rename_topics
from rltm_jax.progress import log, showing
from rltm_jax.readers.answer_files import read_answers
from rltm_jax.readers.records import as_texts
from rltm_jax.readers.theme_files import read_themes
from rltm_jax.revise.audit import audit_model
from rltm_jax.revise.edit import edit_model
from rltm_jax.revise.questions import choose_questions
from rltm_jax.revise.update import update_model
from rltm_jax.text import stop_words as stop_lists
from rltm_jax.text.passages import whole_texts

SHORTCUTS = (
    *("n_topics", "seeds", "seed", "vocab_size"),
    *("language", "stop_words", "extra_stop_words", "passages"),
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


def _index_of(texts: Any) -> Any:
    return texts.index if isinstance(texts, pd.Series) else None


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
        themes: Topics to seed: a list of names, a dict from name to description, or a file.
        parents: Groups the topics under this many wider themes.
        passages: If true, it fits the passages of long documents, and gives a document their mix.

    Examples:
        >>> TopicModel(8, seeds=4).get_params()["n_topics"]
        8
    """

    fitted_: FittedModel
    # The texts of `proportions_`, and what `compare` was told of them. Neither is ever stored.
    _held: Assignment | None = None
    _columns = Columns()
    _index: Any = None  # of those texts, if they were a Series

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
        themes: Mapping[str, Any] | list[str] | str | os.PathLike | None = None,
        parents: int | None = None,
        passages: bool | None = None,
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
        self.themes = themes
        self.parents = parents
        self.passages = passages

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
        from rltm_jax.config import load_config, refuse_grid
        from rltm_jax.fit.pipeline import Options, fit_corpus
        from rltm_jax.runs.compiled import use_compilation_cache
        from rltm_jax.runs.plan import check_switches

        embeddings = _embeddings_in(y) if embeddings is None else embeddings
        settings = {name: x for name in SHORTCUTS if (x := getattr(self, name)) is not None}
        own_encoder = None if isinstance(self._encoder(), str) else self.encoder
        if self.encoder is not None and own_encoder is None:
            settings["encoder"] = self.encoder
        config = load_config(self.config, **dict(self.settings or {}) | settings)
        check_switches(config)
        refuse_grid(config)
        themes = None if self.themes is None else read_themes(self.themes)
        use_compilation_cache()
        with showing(self.verbose):
            corpus = count_corpus(as_texts(texts), config, embeddings)
            options = Options(
                encoder=own_encoder, themes=themes, parents=self.parents, keep_text=self.keep_text
            )
            fit = fit_corpus(config, corpus, options)
        return self._holding(fit.model, fit.assignment, _index_of(texts))

    @classmethod
    def _of(cls, fit: Any, config: Any) -> Self:
        return cls(config["n_topics"], config=config)._holding(fit.model, fit.assignment)

    def _holding(self, fitted: FittedModel, assignment: Assignment, index: Any = None) -> Self:
        self.fitted_, self.proportions_ = fitted, assignment.by_record().proportions
        self._held, self._index, self._columns = assignment, index, Columns()
        return self

    def _assign(self, texts: Iterable[Any] | None, embeddings: Any, judge: bool) -> Assignment:
        """Without texts, those that the model last learned from."""
        check_is_fitted(self)
        if texts is None:
            if self._held is None:
                raise InputError("A loaded model has no documents. Give the `texts`.")
            return self._held
        with showing(self.verbose):
            given = as_texts(texts), embeddings, self._encoder()
            return score_texts(self.fitted_, *given, judge=judge)

    def _judge(self, texts: Iterable[Any] | None, embeddings: Any) -> Assignment:
        found = self._assign(texts, embeddings, judge=True)
        if texts is not None:
            warn_if_unfamiliar(self.fitted_, found)
        return found

    def transform(self, texts: Iterable[Any], embeddings: Any = None) -> np.ndarray:
        """Gives texts their topic proportions. A text's row does not depend on the other texts.

        It logs a warning if far more texts than expected fit no topic; `details` says which.

        Args:
            texts: N strings: a list, array or Series. `X` is another name for it.
            embeddings: [N, width], or a .npy file of that, in place of the encoder.

        Returns:
            [N, topics]. A row sums to 1, and that of a blank text is NaN.

        Examples:
            >>> model.transform(texts[:3], embeddings[:3]).sum(1).round(6).tolist()
            [1.0, 1.0, 1.0]
        """
        found = self._assign(as_texts(texts), embeddings, judge=False)
        warn_if_unfamiliar(self.fitted_, found)
        return found.by_record().proportions

    def details(
        self,
        texts: Iterable[Any] | None = None,
        embeddings: Any = None,
        *,
        keep_index: bool | None = None,
        by_passage: bool = False,
    ) -> pd.DataFrame:
        """Each text's main topic, and whether it fits that or any topic.

        Args:
            texts: N strings. By default, those that the model last learned from.
            embeddings: [N, width], or a .npy file of that, in place of the encoder.
            keep_index: If true, the rows have the index of the Series that the texts came in, so
                that they can be joined to its table. By default they do only if `texts` is given.
            by_passage: For a model of passages: a row for each, with its document's row, its
                number, start and end there, and its text.

        Returns:
            A row a text: topic, probability, name, fits and codes. `codes` has the main topic's
            name and any further ones, with "; " between. All are missing for a blank text.
            If the topics have parents, there is a column for that too.

        Examples:
            >>> list(model.details(texts[:3], embeddings[:3]))
            ['topic', 'probability', 'name', 'fits', 'codes']
        """
        found = self._judge(texts, embeddings)
        self.fitted_.warn_without_detector()
        if by_passage:
            return tables.passages_table(self.fitted_, found)
        index = self._index if texts is None else _index_of(texts)
        if keep_index is None and texts is None:
            if index is not None and not index.equals(pd.RangeIndex(len(index))):
                log.warning(
                    "These rows are numbered from 0, and the texts had another index. To join "
                    "them to their table, call details(keep_index=True)."
                )
            keep_index = False
        index = None if keep_index is False else index
        return tables.details_table(self.fitted_, found.by_record(), index)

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
            `edit`, `update` and `teach` leave it, and so these topics, as they were fitted.

        Examples:
            >>> model.policy_theta(texts[:3], embeddings[:3]).shape
            (3, 4)
        """
        from rltm_jax.inference.policy_theta import policy_theta

        check_is_fitted(self)
        settings = dict(self.config.items()) if hasattr(self.config, "items") else {}
        settings |= self.settings or {}
        return policy_theta(self.fitted_, as_texts(texts), embeddings, self._encoder(), settings)

    def topics(self, n_words: int = 10) -> pd.DataFrame:
        """The table of topics.

        Args:
            n_words: Top words to list, up to 50.

        Returns:
            A row a topic: name, size, share, support, closeness, weak, both NPMIs, words,
            coded (the number of texts that have it among their codes) and parent. Once any topic
            has a parent, the others are their own. In a model of passages, sizes count those.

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
        table = pd.DataFrame(rows).assign(coded=self.fitted_.overview.coded)
        table["parent"] = parent_names(self.fitted_.topics)
        return table.astype({"coded": "Int64"}).rename_axis("topic")

    def typical_documents(self, n: int = 5) -> pd.DataFrame:
        """Each topic's most typical texts, varied in wording and in meaning.

        Args:
            n: How many a topic, up to 10.

        Returns:
            A row a text: topic, row, probability and text; and any id and passage.

        Examples:
            >>> list(model.typical_documents(2))
            ['topic', 'row', 'probability', 'text']
        """
        check_is_fitted(self)
        rows = [
            {"topic": number} | entry
            for number, topic in enumerate(self.fitted_.topics)
            for entry in topic.typical[:QUOTES][:n]
        ]
        more = [name for name in ("id", "passage") if any(name in row for row in rows)]
        return pd.DataFrame(rows, columns=["topic", "row", "probability", "text", *more])

    def rename(
        self, names: Mapping[Any, str] | Callable[[list[str], list[str]], str | None]
    ) -> Self:
        """Names topics.

        Args:
            names: From topics' numbers, or parents' names, to new names. Or a function, such as a
                call to a language model, from a topic's top 10 words and its typical texts to a
                name. If it returns None, the topic keeps its name.

        Returns:
            The model itself.

        Examples:
            >>> model.rename({0: "Billing"}).topics()["name"][0]
            'Billing'
            >>> model.rename(lambda words, texts: words[0].upper()).topics()["name"][0][0]
            'Q'
        """
        check_is_fitted(self)
        self.fitted_ = self.fitted_.replace(topics=rename_topics(self.fitted_.topics, names))
        return self

    def compare(
        self,
        *,
        time: Iterable[Any] | None = None,
        group: Iterable[Any] | None = None,
        label: Iterable[Any] | None = None,
        proportions: Any = None,
        date_order: str | None = None,
        period: str | None = None,
        ids: Iterable[Any] | None = None,
        texts: Iterable[Any] | None = None,
        embeddings: Any = None,
    ) -> Self:
        """Breaks the topics down by these columns, for the report, the plots and `trends`.

        Given other texts than its own, the model describes those: its sizes, quotes and earlier
        breakdowns are replaced. Its topics, and what `transform` gives, stay the same.

        Args:
            time: [N] dates, years or wave numbers, one for each text.
            group: [N] groups; or a DataFrame or dict of such columns, for a breakdown by each.
            label: [N] labels to score the topics against.
            proportions: [N, topics] from `transform`. `texts` also gives quotes and words.
            date_order: "day-first" or "month-first", for dates such as 01/02/2024.
            period: "day", "week", "month", "quarter" or "year". By default, the dates decide.
            ids: [N] ids, for the quotes to cite.
            texts: N strings. By default, those that the model last learned from.
            embeddings: Those of `texts`, in place of the encoder.

        Returns:
            The model itself.

        Examples:
            >>> figure = rltm_jax.plots.by_group(model.compare(group=["a", "b"] * 200))
        """
        check_is_fitted(self)
        columns = Columns.of(time, group, label, ids, period, date_order)
        if texts is None and proportions is None and self._held is None:
            proportions = getattr(self, "proportions_", None)  # as after unpickling
        if texts is None and proportions is not None:
            found = of_proportions(proportions, len(self.fitted_.topics), self._held)
        else:
            found = self._judge(texts, embeddings)
        self.fitted_ = break_down(self.fitted_, found, **columns._asdict())
        if found is self._held:
            self._columns = self._columns.join(columns)
        return self

    def breakdown(self, by: str = "time", *, parents: bool = False) -> pd.DataFrame:
        """Each topic's share and words in each period or group that `compare` was given.

        Args:
            by: "time", "group" for the first column of groups, or the name of one.
            parents: If true, the table is of the topics' parents.

        Returns:
            A row for each topic and period or group: the number of texts there, the topic's mean
            share with its 90% interval, and its words there.

        Examples:
            >>> model.compare(time=[2023, 2024] * 200).breakdown()["period"].tolist()[:2]
            ['2023', '2024']
        """
        check_is_fitted(self)
        return tables.breakdown_table(self.fitted_, by, parents)

    def trends(self, *, parents: bool = False) -> pd.DataFrame:
        """Which topics rose or fell over the times that `compare` was given.

        Args:
            parents: If true, the table is of the topics' parents.

        Returns:
            A row a topic, and one for the texts that fit none. `change` is "rose" or "fell" where
            `p`, which is corrected for the number of topics, is at most 0.05. `before` and `after`
            are the shares of texts on either side of the period `since`.

        Examples:
            >>> model.compare(time=[2023] * 200 + [2024] * 200).trends()["change"].isna().all()
            np.True_
        """
        check_is_fitted(self)
        return tables.trends_table(self.fitted_, parents)

    def update(
        self, texts: Iterable[Any], embeddings: Any = None, *, source: str | None = None
    ) -> Self:
        """Learns from new texts, without the old ones. Topics keep their numbers and names.

        Args:
            texts: N strings.
            embeddings: [N, width], or a .npy file of that, in place of the encoder.
            source: What the report calls these texts, such as "June".

        Returns:
            A new model, which describes these texts. New themes have the next numbers.

        Examples:
            >>> model.update(texts, embeddings).changes()[-1]["new"]
            []
        """
        check_is_fitted(self)
        with showing(self.verbose):
            later = update_model(self.fitted_, as_texts(texts), embeddings, self._encoder(), source)
        return copy.copy(self)._holding(*later, _index_of(texts))

    def edit(
        self,
        texts: Iterable[Any] | None = None,
        embeddings: Any = None,
        *,
        merge: Iterable[Any] | None = None,
        split: Mapping[int, int] | None = None,
        drop: int | Iterable[int] | None = None,
        n_topics: int | None = None,
        extra_stop_words: str | os.PathLike | Iterable[str] | None = None,
        parents: int | None = None,
    ) -> Self:
        """Merges, splits and drops topics, and bans words. Other topics keep their names and texts.

        Args:
            texts: N strings. By default, those that the model last learned from.
            embeddings: [N, width], or a .npy file of that, in place of the encoder.
            merge: Topics to make one of, as in [4, 5]; or a list of such lists.
            split: From a topic to its number of parts.
            drop: Topics whose texts go to their next best.
            n_topics: Merges along the hierarchy until this many are left.
            extra_stop_words: A file or a list of words and phrases that no topic may show.
            parents: Groups the topics anew, under this many wider themes.

        Returns:
            A new model. The `mapping` of its last change has each old topic's new numbers.

        Examples:
            >>> model.edit(merge=[0, 2]).changes()[-1]["mapping"]
            [[0], [1], [0], [2]]
        """
        is_file = isinstance(extra_stop_words, str | os.PathLike)
        ban = stop_lists.extra(str(extra_stop_words) if is_file else extra_stop_words)  # type: ignore[arg-type]
        edits = dict(merge=merge, split=split, drop=drop, n_topics=n_topics, parents=parents)
        found = self._assign(texts, embeddings, judge=False)
        return self._succeeded_by(
            edit_model(self.fitted_, found, ban=ban, **edits), texts, texts is None
        )

    def _succeeded_by(
        self, later: tuple[FittedModel, Assignment], texts: Any, is_held: bool
    ) -> Self:
        """A model of the same texts is broken down by the same columns."""
        index = self._index if texts is None else _index_of(texts)
        model = copy.copy(self)._holding(*later, index)
        if is_held:
            model._columns, model.fitted_ = (
                self._columns,
                break_down(*later, **self._columns._asdict()),
            )
        return model

    def _survey(self, texts: Iterable[Any] | None, embeddings: Any) -> Assignment:
        """Round after round on the model's own texts, they are read and compared only once."""
        given, held = None if texts is None else as_texts(texts), self._held
        if (
            given is not None
            and held
            and held.documents
            and list(given) == list(whole_texts(held.texts))
        ):
            vectors: Any = held.documents.embeddings
            is_held = embeddings is None or np.array_equal(embeddings, vectors)
            given = None if is_held else given
        return self._assign(given, embeddings, judge=False)

    def _match(self, codes: Any, texts: Any, found: Assignment) -> Any:
        assert found.texts is not None
        index = self._index if texts is None else _index_of(texts)
        if isinstance(codes, pd.Series) and index is not None and codes.index.equals(index):
            codes = codes.tolist()  # a column of the texts' own table
        ids = {"id": x} if found is self._held and (x := self._columns.ids) else {}
        return read_answers(codes, found.texts, ids)

    def ask(
        self,
        texts: Iterable[Any] | None = None,
        embeddings: Any = None,
        n: int = 100,
        random: bool = False,
    ) -> pd.DataFrame:
        """The texts whose codes would teach the model most. None has been asked before.

        Args:
            texts: N strings. By default, those that the model last learned from.
            embeddings: [N, width], or a .npy file of that, in place of the encoder.
            n: How many, if so many different texts are left.
            random: If true, a plain random sample of the texts without an answer, for `audit`.

        Returns:
            A row a question: the text's row from 0, the text, the proposed topic's name, and an
            empty code. A model of passages asks about those, and adds the passage's number.

        Examples:
            >>> list(model.ask(texts, embeddings, n=20))
            ['row', 'text', 'proposed', 'code']
        """
        found = self._survey(texts, embeddings)
        rows, _ = choose_questions(self.fitted_, found, n=n, random=random)
        return tables.questions_table(self.fitted_, found, rows, random)

    def teach(
        self,
        texts: Iterable[Any] | None = None,
        codes: Any = None,
        embeddings: Any = None,
        *,
        keep_topics: bool | None = None,
        new_codes: Collection[str] = (),
    ) -> Self:
        """Learns from a person's answers, and from those of earlier rounds.

        Args:
            texts: N strings. By default, those that the model last learned from.
            codes: From a row to a topic's name or number, a new name, or a list of those. Or the
                table of `ask` with its codes filled in, a file of that, or an entry for each text.
            embeddings: [N, width], or a .npy file of that, in place of the encoder.
            keep_topics: Whether the topics that no answer names stay. By default they do, unless
                the answers are a codebook of their own. If false, numbers are names.
            new_codes: New names that only look like misspellings.

        Returns:
            A new model, which describes these texts. Its last change says what moved.

        Examples:
            >>> taught = model.teach(texts, {7: "Fraud"}, embeddings)
            >>> taught.details()["name"][7]
            'Fraud'
        """
        from rltm_jax.revise.teach import teach_model
        from rltm_jax.runs.compiled import use_compilation_cache

        use_compilation_cache()
        found = self._survey(texts, embeddings)
        coded = self._match(codes, texts, found)
        with showing(self.verbose):
            taught = teach_model(
                self.fitted_,
                found,
                coded,
                None,
                self._encoder(),
                keep_topics=keep_topics,
                new_codes=new_codes,
            )
        return self._succeeded_by(taught, texts, found is self._held)

    def audit(
        self,
        texts: Iterable[Any] | None = None,
        codes: Any = None,
        embeddings: Any = None,
        *,
        new_codes: Collection[str] = (),
    ) -> pd.DataFrame:
        """Corrects each code's share by a random sample. The report and workbook then show it.

        Args:
            texts: N strings. By default, those that the model last learned from.
            codes: A person's answers for a random sample of them, in any form that `teach` takes.
            embeddings: [N, width], or a .npy file of that, in place of the encoder.
            new_codes: New names that only look like misspellings.

        Returns:
            A row a code: name, share, the low and high of its 95% interval, precision and recall.
            Its `attrs` hold the accuracy, with its own low and high.

        Examples:
            >>> sample = model.ask(texts, embeddings, n=50, random=True)
            >>> model.audit(texts, sample.assign(code=sample["proposed"]), embeddings).attrs
            {'accuracy': 1.0, 'low': 0.9..., 'high': 1.0}
        """
        found = self._survey(texts, embeddings)
        coded = self._match(codes, texts, found)
        self.fitted_ = audit_model(self.fitted_, found, coded, new_codes=new_codes)
        assert self.fitted_.overview.audit is not None
        return tables.audit_table(self.fitted_)

    def changes(self) -> list[dict[str, Any]]:
        """The edits, updates and teachings since the fit, in order.

        Returns:
            A dict each, with its `kind` and `summary`. An edit has its `mapping`, and an update
            the topics that are `new`, that `grew` and that `faded`. A teaching has its `mapping`,
            the topics that are `new`, and its largest `moves`.

        Examples:
            >>> model.edit(drop=3).changes()[0]["summary"]
            'Edit: dropped 3.'
        """
        check_is_fitted(self)
        return [dict(change) for change in copy.deepcopy(self.fitted_.overview.changes)]

    def search(
        self,
        query: str,
        texts: Iterable[Any] | None = None,
        embeddings: Any = None,
        *,
        topic: int | None = None,
        n: int = 10,
    ) -> pd.DataFrame:
        """The texts that are nearest a query in meaning.

        Args:
            query: What to look for, in any words.
            texts: N strings. By default, those that the model last learned from.
            embeddings: Those of the texts. The query always goes to the encoder.
            topic: Looks only at the texts that have this main topic.
            n: How many to give.

        Returns:
            A row a text, the nearest first: row, similarity, topic, text, and any passage.

        Examples:
            >>> own = TopicModel(config=config, encoder=lambda some: [embeddings[0]] * len(some))
            >>> int(own.fit(texts, embeddings=embeddings).search("a query")["row"][0])
            0
        """
        check_is_fitted(self)
        vector = search.query_vector(self.fitted_, query, topic, n, self._encoder())
        return search.nearest(vector, self._assign(texts, embeddings, judge=False), topic, n)

    def export(
        self,
        path: str | os.PathLike,
        texts: Iterable[Any] | None = None,
        embeddings: Any = None,
        *,
        columns: Any = None,
        with_text: bool = True,
    ) -> None:
        """Writes an Excel workbook, with any breakdowns that `compare` made of the same texts.

        Args:
            path: The file, whose name ends in .xlsx.
            texts: N strings. By default, those that the model last learned from.
            embeddings: [N, width], or a .npy file of that, in place of the encoder.
            columns: A DataFrame or dict of further columns, to show beside each text.
            with_text: If false, the workbook has no text but what `columns` holds.

        Examples:
            >>> model.export("topics.xlsx", columns={"label": labels})
        """
        from rltm_jax.report.workbook import write_workbook

        found = self._judge(texts, embeddings)
        fitted = break_down(
            self.fitted_, found, **(self._columns if texts is None else Columns())._asdict()
        )
        ids = {"id": x} if texts is None and (x := self._columns.ids) else {}
        own = own_columns(found.by_record(), columns, with_text)
        write_workbook(Path(path), fitted if with_text else without_text(fitted), found, ids, own)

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
        require_outside_models(Path(path))
        write_report(Path(path), fitted if with_text else without_text(fitted))

    def save(self, path: str | os.PathLike, *, with_text: bool = False) -> None:
        """Writes a folder, whole or not at all. It replaces a saved model, and nothing else.

        Args:
            path: The folder.
            with_text: Also writes the quotes and answered texts, in a file of their own.

        Examples:
            >>> model.save("model")
        """
        check_is_fitted(self)
        folder = Path(path)
        if folder.is_file() or {x.name for x in folder.glob("[!.]*")} - {
            "model.json",
            "arrays",
            TEXTS_FILE,
        }:
            raise InputError(f"{folder} exists and is not just a saved model. Choose another path.")
        require_outside_models(folder)
        save_model(self.fitted_, folder, with_text)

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
        fitted = load_model(path)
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

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__().items()
        return {
            name: x for name, x in state if name not in ("_held", "_columns", "_index", "_census")
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
