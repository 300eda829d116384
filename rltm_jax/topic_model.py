"""All that a `TopicModel` does. Every command calls it."""

import copy
import dataclasses
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from rltm_jax.describe import search, tables
from rltm_jax.describe.privacy import without_text
from rltm_jax.describe.recount import describes
from rltm_jax.disk.atomic import require_closed
from rltm_jax.disk.folder import claim
from rltm_jax.errors import InputError, option
from rltm_jax.inference.assignment import Assignment, of_proportions
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.manifest import require_outside_models
from rltm_jax.inference.scoring import score_texts, warn_if_unfamiliar, written
from rltm_jax.inference.storage import load_model
from rltm_jax.metadata import Metadata
from rltm_jax.progress import log, showing
from rltm_jax.readers.answer_files import read_answers
from rltm_jax.readers.columns import aligned, as_texts, index_of
from rltm_jax.readers.theme_files import read_themes
from rltm_jax.report import page, workbook
from rltm_jax.revise.audit import audit_model
from rltm_jax.revise.edit import edit_model
from rltm_jax.revise.questions import choose_questions
from rltm_jax.revise.update import update_model
from rltm_jax.revise.withholding import withhold_text
from rltm_jax.run_folder import results
from rltm_jax.run_folder.in_place import home_of, rewrite, save_alone
from rltm_jax.runs.compiled import use_compilation_cache
from rltm_jax.runs.processes import is_first
from rltm_jax.text import stop_words as stop_lists
from rltm_jax.text.passages import are_few_and_long, whole_texts

if TYPE_CHECKING:  # training is imported only by the methods that train
    from ml_collections import ConfigDict

    from rltm_jax.fit.pipeline import Fit
    from rltm_jax.run_folder.fitting import FitFolder

Texts = Iterable[Any]
PathLike = str | os.PathLike

WAIT_SECONDS = 60  # for another command that is changing the same folder


def _refuse_embeddings(y: Any) -> None:
    is_table = len(getattr(y, "shape", ())) == 2 or isinstance(y, list)
    if is_table and np.ndim(first := np.asarray(y[:1])) == 2 and first.dtype.kind == "f":
        raise InputError("`y` is a table of floats. Give embeddings by name, as `embeddings=`.")


def _are_held(texts: Sequence[str], embeddings: Any, held: Assignment) -> bool:
    own = whole_texts(held.texts or [])
    if len(own) != len(texts) or any(a != b for a, b in zip(own, texts, strict=True)):
        return False
    if embeddings is None:
        return True
    vectors = None if held.documents is None else held.documents.embeddings
    return vectors is not None and np.array_equal(embeddings, vectors)


def _output(path: PathLike) -> Path:
    require_outside_models(Path(path))
    require_closed([Path(path)])
    return Path(path)


class BaseTopicModel:
    """Finds topics in texts, and gives any text its topic proportions.

    It is a scikit-learn transformer. A parameter left at None takes the config's value. After
    `fit`, `proportions_` holds the training texts' proportions, which are not saved.

    Texts are a list, array or column of N strings. If a method is given none, it uses those that
    the model last learned from. `embeddings` are [N, width], or a .npy file of that, in place of
    the encoder. `**metadata` is what else is known of each text, as `compare` takes it. A Series
    or DataFrame is matched with a Series of texts by its index.

    Args:
        n_topics: K, or "auto", which the default config has.
        config: A name, a file or a mapping.
        seeds: The number of runs.
        seed: The meta-seed.
        vocab_size: The number of words to keep.
        language: A code or name, such as "de". By default, the texts' own.
        stop_words: A language, a file or a list, in place of the language's list.
        extra_stop_words: A file or a list of words and phrases to drop as well.
        encoder: A sentence-transformers name or folder, a function from a list of texts to an
            array, or an object with such an `encode`.
        settings: Values for any other keys of the config.
        keep_text: If false, nothing that the model shows or writes has a text, or a word, topic
            or group that rests on under five texts. A stored model remembers it.
        verbose: Shows progress on standard error.
        themes: Topics to seed: a list of names, a dict from name to description, or a file.
        parents: Groups the topics under this many wider themes.
        passages: If true, it fits the passages of long documents, and gives a document their mix.
            By default it does so for a few long documents.

    Examples:
        >>> TopicModel(8, seeds=4).get_params()["n_topics"]
        8
    """

    fitted_: FittedModel
    # The texts of `proportions_`, and what is known of them. Neither is ever stored.
    _held: Assignment | None = None
    _metadata: Metadata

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
        themes: Mapping[str, Any] | list[str] | PathLike | None = None,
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

    def fit(
        self,
        texts: Texts,
        y: Any = None,
        *,
        embeddings: Any = None,
        split: Any = None,
        codes: Any = None,
        keep_topics: bool | None = None,
        new_codes: Collection[str] = (),
        out: PathLike | None = None,
        resume: bool = False,
        overwrite: bool = False,
        **metadata: Any,
    ) -> Self:
        """Trains the runs, and merges them into one model. It returns the model itself.

        Args:
            y: Ignored, as a Pipeline's targets are. A table of floats is refused.
            split: [N] of "train", "validation" or "test". Only the first are trained on.
            codes: [N] codes that some texts have already, to learn from. The others are blank.
            keep_topics, new_codes: How to read those codes, as for `teach`.
            out: A folder for checkpoints, and then for the model, its report and its tables.
            resume: Goes on from the checkpoints in `out`.
            overwrite: Replaces a run that `out` holds.

        Examples:
            >>> model = TopicModel(config=config).fit(texts, embeddings=embeddings)
            >>> model.proportions_.shape
            (400, 4)
        """
        from rltm_jax.config import reads_embeddings
        from rltm_jax.corpus import count_corpus
        from rltm_jax.embedded_corpus import with_embeddings
        from rltm_jax.fit.pipeline import fit_corpus
        from rltm_jax.revise.teach import check_codes, teach_model
        from rltm_jax.run_folder.fitting import FitFolder

        _refuse_embeddings(y)
        if codes is None and (new_codes or keep_topics is not None):
            raise InputError(
                f"{option('new_codes')} and {option('keep_topics')} need {option('codes')}."
            )
        if out is None and resume:
            raise InputError(f"Resuming needs the run's folder. Give it as {option('out')}.")
        folder = None if out is None else FitFolder(Path(out), resume, overwrite)
        resumed = folder.resumed_run() if folder else {}
        self.keep_text = self.keep_text and resumed.get("keep_text", True)
        config = self._load_config(resumed.get("settings"))
        themes = {} if self.themes is None else read_themes(self.themes)
        encoder = None if self._encoder_name() else self.encoder
        strings, embeddings, known = self._read(texts, embeddings, metadata)

        with showing(self.verbose):
            split = aligned(split, known.index, "split")
            may_cut = config.passages is None and embeddings is None and codes is None
            if may_cut and are_few_and_long(strings):
                keeping = option("passages", False)
                log.info(f"The documents are few and long, and are cut up. {keeping} stops that.")
                config.passages = True
            corpus = count_corpus(strings, config, embeddings, split, encoder=encoder)
            answers = None
            if codes is not None:
                if not reads_embeddings(config):
                    raise InputError(f"{option('codes')} needs embeddings. Use the default config.")
                answers = read_answers(codes, corpus.texts, known.ids, known.index)
                check_codes(answers, corpus.texts, themes, new_codes)
            if folder and encoder is not None:  # only its vectors tell one function from another
                corpus = with_embeddings(corpus, config)
            teaching = answers and [answers, list(new_codes), keep_topics]
            if folder and folder.is_finished(config, corpus, themes, teaching):
                return self._take_finished(folder, strings, embeddings, known)
            with folder.training(self.keep_text) if folder else nullcontext() as checkpoints:
                fit = fit_corpus(
                    config, corpus, themes=themes, parents=self.parents, checkpoints=checkpoints
                )
                model = fit.model
                found = fit.assignment
                if answers is not None:
                    model, found = teach_model(
                        model,
                        found,
                        answers,
                        encoder=encoder,
                        keep_topics=keep_topics,
                        new_codes=new_codes,
                        unseen_topics=True,
                    )
                    log.info(model.overview.changes[-1]["summary"])
                self._hold(model, found, known)
                if folder:
                    folder.finish(fit, self.fitted_, *self._score(None, None, {}))
        return self

    def transform(self, texts: Texts, embeddings: Any = None) -> np.ndarray:
        """Gives texts their topic proportions. A text's row does not depend on the other texts.

        It logs a warning if far more texts than expected fit no topic; `details` says which.

        Returns:
            [N, topics]. A row sums to 1, and that of a blank text is NaN.

        Examples:
            >>> model.transform(texts[:3], embeddings[:3]).sum(1).round(6).tolist()
            [1.0, 1.0, 1.0]
        """
        strings, embeddings, _ = self._read(texts, embeddings, {})
        return self._assign(strings, embeddings, judge=False).by_record().proportions

    def details(
        self, texts: Texts | None = None, embeddings: Any = None, *, by_passage: bool = False
    ) -> pd.DataFrame:
        """Each text's main topic, and whether it fits that or any topic.

        Args:
            by_passage: For a model of passages: a row for each, with its document's row, its
                number, start and end there, and its text.

        Returns:
            A row a text, under the index of the texts' Series: topic, probability, name, fits and
            codes. `codes` has the main topic's name and any further ones, with "; " between. All
            are missing for a blank text. If the topics have parents, there is a column for that.

        Examples:
            >>> list(model.details(texts[:3], embeddings[:3]))
            ['topic', 'probability', 'name', 'fits', 'codes']
        """
        found, known = self._score(texts, embeddings, {})
        self.fitted_.warn_without_detector()
        if by_passage:
            return tables.passages_table(self._shown(), found)
        return tables.details_table(self._shown(), found, known.index)

    def fit_transform(self, texts: Texts, y: Any = None, **options: Any) -> np.ndarray:
        """Fits, and gives the texts' proportions, [N, topics].

        Args:
            y, **options: As for `fit`.

        Examples:
            >>> TopicModel(config=config).fit_transform(texts, embeddings=embeddings).shape
            (400, 4)
        """
        return self.fit(texts, y, **options).proportions_.copy()

    def policy_theta(self, texts: Texts, embeddings: Any = None) -> np.ndarray:
        """The expected θ of the stored policy, without dropout or sampling.

        Returns:
            [N, topics]. For the default these are the policy's probabilities. For the paper's
            policy, they are the best run's, in its own order of topics, and need not sum to 1.
            `edit`, `update` and `teach` leave it, and so these topics, as they were fitted.

        Examples:
            >>> model.policy_theta(texts[:3], embeddings[:3]).shape
            (3, 4)
        """
        from rltm_jax.inference.policy_theta import policy_theta

        strings, embeddings, _ = self._read(texts, embeddings, {})
        given = dict(self.config.items()) if hasattr(self.config, "items") else {}
        given |= self.settings or {}
        return policy_theta(self._model(), strings, embeddings, self._encoder(), given)

    def topics(self, n_words: int = 10) -> pd.DataFrame:
        """The table of topics.

        Args:
            n_words: Top words to list, up to 50.

        Returns:
            A row a topic: name, size, share, support, closeness, weak, both NPMIs, words,
            coded (the number of texts that have it among their codes) and parent. Once any topic
            has a parent, the others are their own. In a model of passages, sizes count those. A
            share is the part of the texts, by any weights, whose main topic it is.

        Examples:
            >>> int(model.topics()["size"].sum())
            400
        """
        return tables.topics_table(self._shown(), n_words)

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
        return tables.typical_table(self._shown(), n)

    def rename(
        self, names: Mapping[Any, str] | Callable[[list[str], list[str]], str | None]
    ) -> Self:
        """Names topics, and returns the model itself.

        Args:
            names: From topics' numbers, or parents' names, to new names. Or a function, such as a
                call to a language model, from a topic's top 10 words and its typical texts to a
                name. If it returns None, the topic keeps its name.

        Examples:
            >>> model.rename({0: "Billing"}).topics()["name"][0]
            'Billing'
            >>> model.rename(lambda words, texts: words[0].upper()).topics()["name"][0][0]
            'Q'
        """
        self.fitted_ = self._model().renamed(names)
        return self

    def compare(
        self,
        *,
        texts: Texts | None = None,
        embeddings: Any = None,
        proportions: Any = None,
        **metadata: Any,
    ) -> Self:
        """Breaks the topics down by some columns, for the report, the plots and `trends`.

        It returns the model itself. Given other texts than its own, the model describes those: its
        sizes, quotes and earlier breakdowns are replaced. Its topics stay the same.

        Args:
            proportions: [N, topics] from `transform`. `texts` also gives quotes and words.
            **metadata: Any of the following, which the model keeps for its own texts.
            time: [N] dates, years or wave numbers.
            date_order: "day-first" or "month-first", for dates such as 01/02/2024.
            period: "day", "week", "month", "quarter" or "year". By default, the dates decide.
            group: [N] groups; or a DataFrame or dict of such columns, for a breakdown by each.
            weights: [N] survey weights, for every share and finding.
            label: [N] labels to score the topics against.
            ids: [N] ids, for the quotes to cite and the tables to carry.
            columns: A DataFrame or dict of further columns, for the tables to show.
            source: What the report calls these texts, such as "June".
            flags: The command's flags that chose these columns, for later commands to repeat.

        Examples:
            >>> figure = rltm_jax.plots.by_group(model.compare(group=["a", "b"] * 200))
        """
        if texts is None and proportions is not None:
            found = of_proportions(proportions, len(self._model().topics), self._held)
            known = Metadata(len(proportions), index_of(proportions))
            known = (self._metadata if found is self._held else known).adding(**metadata)
        else:
            found, known = self._score(texts, embeddings, metadata)
        self.fitted_ = self._as_shown(known.describe(self.fitted_, found))
        if found is self._held:
            self._metadata = known
        return self

    def effects(
        self,
        formula: str,
        data: Any,
        weights: Any = None,
        clusters: Any = None,
        *,
        texts: Texts | None = None,
        embeddings: Any = None,
        date_order: str | None = None,
    ) -> pd.DataFrame:
        """Regresses each topic's share on a formula. An audit corrects it for the model's errors.

        Args:
            formula: Terms of the columns of `data`, as in "treatment * C(site) + bs(age, df=4)".
                It is run as code, so take it from no one whom you do not trust.
            data: A DataFrame or dict, with a row for each text.
            weights: Survey weights, or the name of their column. By default, the texts' own.
            clusters: What ties rows together, such as the respondent, or the name of its column.
            date_order: For dates such as 01/02/2024, as in `compare`. Dates count in years.

        Returns:
            A row for each topic and term: topic, name, term, estimate, the low and high of its 95%
            interval, p corrected for the number of topics, and n. `attrs["note"]` says what the
            effects are about, and which rows were left out.

        Examples:
            >>> table = model.effects("wave", {"wave": ["first", "second"] * 200})
            >>> list(table)
            ['topic', 'name', 'term', 'estimate', 'low', 'high', 'p', 'n']
        """
        from rltm_jax.describe.regression import effects_table

        given, embeddings, known = self._read_or_recall(texts, embeddings, {})
        table = known.frame(data, "data")
        known = known.adding(weights=known.column(weights, table, "weights"))
        clusters = known.column(clusters, table, "clusters")
        found = self._assign(given, embeddings)
        with showing(self.verbose):
            return effects_table(
                self._shown(), found, formula, table, known.weights, clusters, date_order
            )

    def breakdown(self, by: str = "time", *, parents: bool = False) -> pd.DataFrame:
        """Each topic's share and words in each period or group that `compare` was given.

        Args:
            by: "time", "group" for the first column of groups, or the name of one.
            parents: If true, the table is of the topics' parents.

        Returns:
            A row for each topic and period or group: the number of texts there, the topic's
            share of them with its 95% interval, its count, and its words there.

        Examples:
            >>> model.compare(time=[2023, 2024] * 200).breakdown()["period"].tolist()[:2]
            ['2023', '2024']
        """
        return tables.breakdown_table(self._shown(), by, parents)

    def trends(self, *, parents: bool = False, within: str | None = None) -> pd.DataFrame:
        """Which topics rose or fell over the times that `compare` was given.

        Args:
            parents: If true, the table is of the topics' parents.
            within: A column of groups, for the trends within each of its larger groups.

        Returns:
            A row a topic, and one for the texts that fit none. `before` and `after` are its shares
            on either side of the period `since`, and `difference` has the 95% interval `low` to
            `high`. `change` is "rose" or "fell" where one may be claimed, and "mix" where the mix
            of groups explains it. `p` is corrected for the number of topics.

        Examples:
            >>> model.compare(time=[2023] * 200 + [2024] * 200).trends()["change"].isna().all()
            np.True_
        """
        return tables.trends_table(self._shown(), parents, within)

    def update(self, texts: Texts, embeddings: Any = None, **metadata: Any) -> Self:
        """Learns from new texts, without the old ones. Topics keep their numbers and names.

        Returns:
            A new model, which describes these texts. New themes have the next numbers.

        Examples:
            >>> model.update(texts, embeddings).changes()[-1]["new"]
            []
        """
        strings, embeddings, known = self._read(texts, embeddings, metadata)
        with showing(self.verbose):
            later, found = update_model(
                self._model(),
                strings,
                embeddings,
                self._encoder(),
                known.source,
                groups=known.groups,
                weights=known.weights,
            )
        return copy.copy(self)._hold(later, found, known)

    def edit(
        self,
        texts: Texts | None = None,
        embeddings: Any = None,
        *,
        merge: Iterable[Any] | None = None,
        split: Mapping[int, int] | None = None,
        drop: int | Iterable[int] | None = None,
        n_topics: int | None = None,
        extra_stop_words: PathLike | Iterable[str] | None = None,
        parents: int | None = None,
        **metadata: Any,
    ) -> Self:
        """Merges, splits and drops topics, and bans words. Other topics keep their names and texts.

        Args:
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
        given, embeddings, known = self._read_or_recall(texts, embeddings, metadata)
        if isinstance(extra_stop_words, str | os.PathLike):
            ban = stop_lists.extra(os.fspath(extra_stop_words))
        else:
            ban = stop_lists.extra(list(extra_stop_words or ()))
        with showing(self.verbose):
            edited, found = edit_model(
                self._model(),
                given,
                embeddings,
                self._encoder(),
                merge=merge,
                split=split,
                drop=drop,
                n_topics=n_topics,
                ban=ban,
                parents=parents,
            )
        return copy.copy(self)._hold(edited, found, known)

    def ask(
        self,
        texts: Texts | None = None,
        embeddings: Any = None,
        n: int = 100,
        random: bool = False,
        *,
        out: PathLike | None = None,
        **metadata: Any,
    ) -> pd.DataFrame:
        """The texts whose codes would teach the model most. None has been asked before.

        Args:
            n: How many, if so many different texts are left.
            random: If true, a plain random sample of the texts without an answer, for `audit`.
                It does not show what the model proposes.
            out: A .xlsx or .csv file to write the questions to as well.

        Returns:
            A row a question: the text's row from 0, the text, the proposed topic's name, and an
            empty code. A model of passages asks about those, and adds the passage's number.

        Examples:
            >>> list(model.ask(texts, embeddings, n=20))[:4]
            ['row', 'text', 'proposed', 'code']
        """
        if out is not None and Path(out).suffix.lower() not in (".xlsx", ".csv"):
            raise InputError(f"{out} is no name for questions. End it with .xlsx or .csv.")
        given, embeddings, known = self._read_or_recall(texts, embeddings, metadata)
        with showing(self.verbose):
            rows, found = choose_questions(
                self._model(), given, embeddings, self._encoder(), n=n, random=random
            )
        questions = tables.questions_table(self._shown(), found, rows, random, known.ids)
        if out is not None:
            if not len(questions):
                raise InputError("Every text has been asked, so no question is left.")
            workbook.write_questions(_output(out), self._shown(), questions, random)
        return questions

    def teach(
        self,
        texts: Texts | None = None,
        codes: Any = None,
        embeddings: Any = None,
        *,
        keep_topics: bool | None = None,
        new_codes: Collection[str] = (),
        **metadata: Any,
    ) -> Self:
        """Learns from a person's answers, and from those of earlier rounds.

        Args:
            codes: From a row to a topic's name or number, a new name, or a list of those. Or the
                table of `ask` with its codes filled in, a file of that, or an entry for each text.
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

        given, embeddings, known = self._read_or_recall(texts, embeddings, metadata)
        answers = read_answers(codes, written(self.fitted_, given), known.ids, known.index)
        with showing(self.verbose):
            taught, found = teach_model(
                self._model(),
                given,
                answers,
                embeddings,
                self._encoder(),
                keep_topics=keep_topics,
                new_codes=new_codes,
            )
        return copy.copy(self)._hold(taught, found, known)

    def audit(
        self,
        texts: Texts | None = None,
        codes: Any = None,
        embeddings: Any = None,
        *,
        new_codes: Collection[str] = (),
        **metadata: Any,
    ) -> pd.DataFrame:
        """Corrects each code's share by a random sample. The report and workbook then show it.

        Args:
            codes: A person's answers for a random sample of them, in any form that `teach` takes.
            new_codes: New names that only look like misspellings.

        Returns:
            A row a code: name, share, the low and high of its 95% interval, precision and recall.
            Its `attrs` hold the accuracy, with its own low and high.

        Examples:
            >>> sample = model.ask(texts, embeddings, n=50, random=True)
            >>> codes = model.details()["name"][sample["row"]].tolist()
            >>> model.audit(texts, sample.assign(code=codes), embeddings).attrs
            {'accuracy': 1.0, 'low': 0.9..., 'high': 1.0}
        """
        given, embeddings, known = self._read_or_recall(texts, embeddings, metadata)
        answers = read_answers(codes, written(self.fitted_, given), known.ids, known.index)
        found = self._assign(given, embeddings)
        audited = audit_model(
            self._model(),
            found,
            answers,
            new_codes=new_codes,
            source=known.source,
            weights=known.weights,
        )
        if describes(audited, found):  # the audit corrects its findings
            audited = known.describe(audited, found)
        self.fitted_ = self._as_shown(audited)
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
        return [dict(change) for change in copy.deepcopy(self._shown().overview.changes)]

    def search(
        self,
        query: str,
        texts: Texts | None = None,
        embeddings: Any = None,
        *,
        topic: int | None = None,
        n: int = 10,
    ) -> pd.DataFrame:
        """The texts that are nearest a query in meaning.

        Args:
            query: What to look for, in any words. It always goes to the encoder.
            topic: Looks only at the texts that have this main topic.
            n: How many to give.

        Returns:
            A row a text, the nearest first: row, similarity, topic, text, and any passage.

        Examples:
            >>> own = TopicModel(config=config, encoder=lambda some: [embeddings[0]] * len(some))
            >>> int(own.fit(texts, embeddings=embeddings).search("a query")["row"][0])
            0
        """
        vector = search.query_vector(self._model(), query, topic, n, self._encoder())
        given, embeddings, _ = self._read_or_recall(texts, embeddings, {})
        return search.nearest(vector, self._assign(given, embeddings, judge=False), topic, n)

    def export(
        self,
        path: PathLike,
        texts: Texts | None = None,
        embeddings: Any = None,
        *,
        with_text: bool = True,
        effects: pd.DataFrame | None = None,
        **metadata: Any,
    ) -> None:
        """Writes an Excel workbook of the findings, the topics, the texts and the breakdowns.

        Args:
            path: The file, whose name ends in .xlsx.
            with_text: If false, the workbook is as under `keep_text=False`.
            effects: A table from `effects`, for a sheet of its own.

        Examples:
            >>> model.export("topics.xlsx", columns={"label": labels})
        """
        given, embeddings, known = self._read_or_recall(texts, embeddings, metadata)
        n_columns = 0 if known.columns is None else len(known.columns.columns)
        workbook.check_workbook(_output(path), known.n_rows, n_columns)
        found = self._assign(given, embeddings)
        model = self._as_shown(known.describe(self.fitted_, found), with_text)
        ids, columns = known.with_texts(found).shown(model, found)
        workbook.write_workbook(Path(path), model, found, ids, columns, effects)

    def write_documents(
        self, path: PathLike, texts: Texts | None = None, embeddings: Any = None, **metadata: Any
    ) -> dict[str, int | None]:
        """Writes a table like a run's documents.csv, with a row for each text.

        Args:
            path: A CSV file, or a workbook if its name ends in .xlsx.

        Returns:
            The numbers of `rows`, of those that are `blank`, and of those that are `unfit`.

        Examples:
            >>> model.write_documents("documents.csv")["rows"]
            400
        """
        given, embeddings, known = self._read_or_recall(texts, embeddings, metadata)
        if _output(path).suffix.lower() == ".xlsx":
            workbook.check_workbook(Path(path), known.n_rows, len(self._model().topics))
        found = self._assign(given, embeddings)
        model = self._shown()
        workbook.write_documents(Path(path), model, found, *known.shown(model, found))
        records = found.by_record()
        return {
            "rows": known.n_rows,
            "blank": int(records.is_blank.sum()),
            "unfit": records.n_unfit,
        }

    def report(self, path: PathLike, *, with_text: bool = True) -> None:
        """Writes the report as one HTML file, which needs no network.

        Args:
            path: The file.
            with_text: If false, the page is as under `keep_text=False`.

        Examples:
            >>> model.report("report.html")
        """
        page.write_report(_output(path), self._shown(with_text))

    def write(self, out: PathLike, *, overwrite: bool = False) -> None:
        """Writes a run's folder, whole or not at all: the model, its report and its tables.

        Args:
            out: The folder.
            overwrite: Replaces a run that it holds. Its names, answers and audit are kept as CSV.

        Examples:
            >>> model.edit(merge=[0, 2]).write("merged")
        """
        found, known = self._score(None, None, {})
        if not describes(self._model(), found):  # it has been compared with other texts since
            self.compare()
        results.write_new(Path(out), self._shown(), found, known, overwrite)

    def save(self, path: PathLike, *, with_text: bool = False) -> None:
        """Writes the model, whole or not at all. It replaces a saved model, and nothing else.

        Args:
            path: The folder.
            with_text: Adds quoted_texts.json, with the quotes and the texts that were answered.

        Examples:
            >>> model.save("model")
        """
        model = self._shown()
        if with_text and not model.keeps_text:
            raise InputError("The model keeps no text. Save it without `with_text`.")
        save_alone(Path(path), model, with_text)

    @classmethod
    def load(cls, path: PathLike, *, encoder: Any = None) -> Self:
        """Opens a saved model.

        Args:
            path: A saved model's folder, or a run's.
            encoder: Your own encoder, if the model had one: it is not saved.

        Examples:
            >>> model.save("model")
            >>> len(TopicModel.load("model").topics())
            4
        """
        fitted = load_model(home_of(Path(path)))
        config = fitted.config
        model = cls(config["n_topics"], config=config, encoder=encoder, keep_text=fitted.keeps_text)
        model.fitted_ = fitted
        return model

    @classmethod
    @contextmanager
    def in_place(cls, path: PathLike, *, encoder: Any = None) -> Iterator[Self]:
        """Opens a stored model to rename its topics, audit it, or set `keep_text` to false.

        It is `load` as a context manager, which locks the folder. Afterwards the model, the report
        and the tables are replaced together, unless an error was raised.

        Args:
            path, encoder: As for `load`.

        Examples:
            >>> model.write("named")
            >>> with TopicModel.in_place("named") as stored:
            ...     _ = stored.rename({0: "Billing"})
            >>> "Billing" in open("named/documents.csv").read()
            True
        """
        home = home_of(Path(path))
        with claim(home, WAIT_SECONDS):
            model = cls.load(home, encoder=encoder)
            former = model.fitted_
            yield model
            if model._held is not None:
                raise InputError("A model that is fitted anew needs a new folder.")
            rewrite(home, former, model._shown())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of `transform`'s columns, as an array.

        Args:
            input_features: Ignored.

        Examples:
            >>> model.get_feature_names_out()[0]
            'topic_0'
        """
        return np.array(tables.topic_columns(len(self._model().topics)), object)

    @classmethod
    def _of(cls, fit: "Fit", config: Mapping[str, Any]) -> Self:
        known = Metadata(len(fit.assignment.by_record().proportions))
        return cls(config["n_topics"], config=config)._hold(fit.model, fit.assignment, known)

    def _load_config(self, resumed_settings: Mapping[str, Any] | None) -> "ConfigDict":
        from rltm_jax.config import SETTINGS, load_config, refuse_grid
        from rltm_jax.migrate.configs import resumed_config

        given = vars(self) | {"encoder": self._encoder_name()}
        settings = dict(self.settings or {})
        settings |= {name: x for name, x in given.items() if name in SETTINGS and x is not None}
        base = resumed_config(self.config, resumed_settings) if resumed_settings else self.config
        config = load_config(base, **settings)
        refuse_grid(config)
        return config

    def _encoder(self) -> Any:
        return os.fspath(self.encoder) if isinstance(self.encoder, os.PathLike) else self.encoder

    def _encoder_name(self) -> str | None:
        return self._encoder() if isinstance(self._encoder(), str) else None

    def _model(self) -> FittedModel:
        return self.fitted_

    def _shown(self, with_text: bool = True) -> FittedModel:
        """What tables, pages and files are made from."""
        return self._as_shown(self._model(), with_text)

    def _as_shown(self, model: FittedModel, with_text: bool = True) -> FittedModel:
        return model if with_text and self.keep_text and model.keeps_text else without_text(model)

    def _hold(self, model: FittedModel, found: Assignment, known: Metadata) -> Self:
        """Becomes the model that has just learned from these texts."""
        if not (self.keep_text and model.keeps_text):
            model, found = withhold_text(model, found)
        self.fitted_ = self._as_shown(known.describe(model, found))
        self.proportions_ = found.by_record().proportions
        self._held = found
        self._metadata = known
        return self

    def _take_finished(
        self, folder: "FitFolder", texts: Sequence[str], embeddings: Any, known: Metadata
    ) -> Self:
        """For a run that has nothing left to resume."""
        if not is_first():  # only that process need have the folder
            return self
        self.fitted_ = folder.finished_model(self.parents)
        if self.fitted_.keeps_text and not self.keep_text:
            with self.in_place(folder.out) as stored:
                stored.keep_text = False
            self.fitted_ = self._shown()
        self._held = self._assign(texts, embeddings)
        self.proportions_ = self._held.by_record().proportions
        self._metadata = known
        return self

    def _read(
        self, texts: Texts, embeddings: Any, metadata: dict[str, Any]
    ) -> tuple[Sequence[str], Any, Metadata]:
        """The texts as strings, and in their order the embeddings and the metadata."""
        use_compilation_cache()
        index = index_of(texts)
        strings = as_texts(texts)
        known = Metadata(len(strings), index).adding(**metadata)
        return strings, aligned(embeddings, index, "embeddings"), known

    def _read_or_recall(
        self, texts: Texts | None, embeddings: Any, metadata: dict[str, Any]
    ) -> tuple[Sequence[str] | Assignment, Any, Metadata]:
        """As `_read`. The model's own texts come as it has assigned them, with what it knows."""
        self._model()
        if texts is None:
            if self._held is None:
                raise InputError("A loaded model has no documents. Give the `texts`.")
            return self._held, None, self._metadata.adding(**metadata)
        strings, embeddings, known = self._read(texts, embeddings, {})
        if self._held is None or not _are_held(strings, embeddings, self._held):
            return strings, embeddings, known.adding(**metadata)
        known = dataclasses.replace(self._metadata, index=known.index)
        return self._held, None, known.adding(**metadata)

    def _assign(
        self, given: Sequence[str] | Assignment, embeddings: Any, judge: bool = True
    ) -> Assignment:
        if isinstance(given, Assignment):
            return given
        model = self._model()
        with showing(self.verbose):
            found = score_texts(model, given, embeddings, self._encoder(), judge=judge)
        warn_if_unfamiliar(model, found)
        return found

    def _score(
        self, texts: Texts | None, embeddings: Any, metadata: dict[str, Any]
    ) -> tuple[Assignment, Metadata]:
        given, embeddings, known = self._read_or_recall(texts, embeddings, metadata)
        return self._assign(given, embeddings), known
