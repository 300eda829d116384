"""A corpus ready for training, and how texts or counts become one."""

import dataclasses
import functools
import hashlib
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.config import ConfigLike, Values, load_config, reads_embeddings
from rltm_jax.disk.spool import BLOCK_ENTRIES, slices
from rltm_jax.embedding.given import check_given
from rltm_jax.embedding.identity import encoder_revision, encoder_version, usual_prompt
from rltm_jax.embedding.precision import fast_precision
from rltm_jax.embedding.prediction import Predictor, predict_embeddings
from rltm_jax.embedding.vectors import Encoding, OwnEncoder, embed, report_cut_short
from rltm_jax.errors import InputError, option
from rltm_jax.migrate.text import preprocessing_class
from rltm_jax.progress import log
from rltm_jax.readers.columns import aligned, as_texts, index_of
from rltm_jax.text import languages, stop_words
from rltm_jax.text.blocks import release_memory
from rltm_jax.text.cleaning import Removal, Tally
from rltm_jax.text.copies import spare_copies
from rltm_jax.text.count_matrix import BagsOfWords, is_matrix
from rltm_jax.text.language_check import check_language
from rltm_jax.text.passages import Passages, whole_texts
from rltm_jax.text.preprocessing import Preprocessing
from rltm_jax.text.text_settings import RULES
from rltm_jax.text.vocabulary import (
    TOPICS_UNTIL_CHOSEN,
    Limits,
    count_cleaned,
)

TRAIN_NAMES = ("train", "training")
VALIDATION_NAMES = ("validation", "valid", "val", "dev")
TEST_NAMES = ("test", "testing")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """A row for every input record, or for every passage, in order. `make_corpus` builds one."""

    counts: sparse.csr_array  # [records, words]
    vocabulary: list[str]
    embeddings: np.ndarray | None  # [records, width]
    is_blank: np.ndarray  # also a text that cleaning left without a word
    is_test: np.ndarray
    is_spare_copy: np.ndarray  # has the same words as many earlier rows, and is not trained on
    preprocessing: Preprocessing
    texts: Sequence[str]  # as they were written
    is_validation: np.ndarray  # under the paper's protocol, the test rows
    n_terms: np.ndarray  # each text's distinct terms, with the unknown ones
    encoding: Encoding
    encoder: str | None = None  # None if the embeddings were given, or the encoder is one's own
    own_encoder: OwnEncoder | None = None
    cleaned: Sequence[str] | None = None  # the texts, until they are embedded
    is_vocabulary_given: bool = False
    n_cleaned: Mapping[str, int] = dataclasses.field(default_factory=dict)  # by what went
    removed: Sequence[Removal] = ()  # the commonest first
    n_cut_short: int | None = None  # by the encoder
    embed_s: float = 0.0
    predictor: Predictor | None = None  # of long texts' embeddings
    n_predicted: int = 0
    columns: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Corpus of {len(self.texts):,} texts and {len(self.vocabulary):,} terms>"

    @property
    def has_words(self) -> np.ndarray:
        return np.diff(self.counts.indptr) > 0

    @property
    def is_held_out(self) -> np.ndarray:
        return self.is_validation | self.is_test

    @property
    def train_rows(self) -> np.ndarray:
        return np.flatnonzero(self.has_words & ~self.is_held_out & ~self.is_spare_copy)

    @property
    def validation_rows(self) -> np.ndarray:
        return np.flatnonzero(self.has_words & self.is_validation)

    @property
    def test_rows(self) -> np.ndarray:
        return np.flatnonzero(self.has_words & self.is_test)

    def tally(self) -> dict[str, int | None]:
        tally: dict[str, int | None] = {
            "read": len(self.is_blank),
            "train": len(self.train_rows),
            "validation": int((self.has_words & self.is_validation & ~self.is_test).sum()),
            "test": len(self.test_rows),
            "blank": int(self.is_blank.sum()),
            "without_words": int((~self.has_words & ~self.is_blank).sum()),
            "spare_copies": int(self.is_spare_copy.sum()),
            "cut_short": self.n_cut_short,
            **self.n_cleaned,
        }
        if isinstance(self.texts, Passages):
            tally["cut_from"] = len(self.texts.documents)
        if self.predictor:
            tally["predicted"] = self.n_predicted
        return tally

    def fingerprint(self) -> dict[str, str]:
        """Digests of all that training reads, by the name that a user knows it under."""
        numbers = (
            array[part].astype("<i8")
            for array in (self.counts.indptr, self.counts.data)
            for part in slices(len(array), BLOCK_ENTRIES)
        )
        given = [] if self.embeddings is None or self.encoder else [self.embeddings]
        digests = {
            "number of documents": str(len(self.is_blank)),
            "texts": _digest(text.encode() + b"\0" for text in self.texts),
            "vocabulary": _digest(word.encode() + b"\0" for word in self.vocabulary),
            "word counts": _digest(numbers),
            "split": _digest([self.is_test]),
            "validation rows": _digest([self.is_validation]),
            "embeddings": _digest(given),
        }
        if self.encoder:
            digests["encoder"] = encoder_version(self.encoder, self.encoding.revision)
        return digests | {f"column {name!r}": _digest([x]) for name, x in self.columns.items()}


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]


def make_corpus(
    texts: Any,
    config: ConfigLike = "default",
    *,
    embeddings: Any = None,
    split: Iterable[str] | None = None,
    columns: Mapping[str, Any] | None = None,
    vocabulary: Iterable[str] | None = None,
) -> Corpus:
    """Counts and embeds texts as a config asks, or takes their counts.

    If `texts` has a pandas index, a Series or DataFrame among the other arguments is matched to it.

    Args:
        texts: N strings: a list, array, Series or iterator. Or their counts, as a sparse or dense
            matrix [N, V] of whole numbers, which needs `vocabulary`.
        config: A name, a file or a mapping.
        embeddings: [N, width], or a .npy file of that, in place of the encoder.
        split: "train", "validation" or "test" for each text. Only the training rows shape the
            vocabulary and the cleaning, unless the config has `paper_protocol`.
        columns: Your own arrays of numbers by name, each [N, ...]. A reward or a network finds
            its documents' rows in `batch.columns`.
        vocabulary: The V terms to count, in this order, in place of the commonest ones.

    Returns:
        A corpus with sparse `counts` [N, V], `vocabulary`, `embeddings` [N, width] or None, and
        the numbers of its `train_rows`, `validation_rows` and `test_rows`.

    Examples:
        >>> corpus = make_corpus(texts, "paper", embeddings=embeddings)
        >>> corpus.counts.shape
        (400, 80)
        >>> counts, words = corpus.counts[:, :50], corpus.vocabulary[:50]
        >>> make_corpus(counts, "paper", vocabulary=words, embeddings=embeddings)
        <Corpus of 400 texts and 50 terms>
    """
    settings = load_config(config)
    index = index_of(texts)
    embeddings = aligned(embeddings, index, "embeddings")
    split = aligned(split, index, "split")
    texts = BagsOfWords(texts, vocabulary) if is_matrix(texts) else as_texts(texts)
    corpus = count_corpus(texts, settings, embeddings, split, vocabulary=vocabulary)
    corpus = with_columns(corpus, aligned(columns, index, "columns"))
    return with_embeddings(corpus, settings)


def encoder_of(config: Values) -> str:
    return config["encoder"] or languages.default_encoder(config["language"])


def encoding_of(config: Values) -> Encoding:
    prompt = config["encoder_prompt"]
    if prompt is None:
        prompt = usual_prompt(encoder_of(config))
    return Encoding(config["embed_in_pieces"], config["encoder_precision"], prompt)


def preprocessing_of(config: Values) -> Preprocessing:
    """Before anything is learned from a corpus. It needs only the settings of a word's spelling."""
    lists = config.get("stop_lists", "iso")
    return preprocessing_class(config.get("text_rules", RULES))(
        language=config["language"],
        tokens=config["tokens"],
        strip_accents=config["strip_accents"],
        min_word_length=config["min_word_length"],
        stop_words=stop_words.chosen(config["stop_words"], config["language"], lists),
        stem=config["stem"],
        extra_stop_words=stop_words.extra(config.get("extra_stop_words")),
    )


def count_corpus(
    texts: Sequence[str],
    config: Values,
    embeddings: Any = None,
    split: Iterable[str] | None = None,
    *,
    vocabulary: Iterable[str] | None = None,
    encoder: OwnEncoder | None = None,
) -> Corpus:
    """All of a corpus that is quick to make and to check: everything but running the encoder."""
    will_embed = embeddings is None and reads_embeddings(config)
    if isinstance(texts, BagsOfWords) and (will_embed or config["passages"]):
        raise InputError(
            "Counts can be neither embedded nor cut into passages. If the config reads "
            f"embeddings, give {option('embeddings')}."
        )
    if isinstance(texts, BagsOfWords):
        is_blank = np.diff(texts.counts.indptr) == 0
    else:
        is_blank = np.array([not text for text in texts], bool)
    is_validation, is_test = _read_split(split, is_blank, config["paper_protocol"])
    if config["passages"] and not isinstance(texts, Passages):
        texts = Passages(texts)
        is_blank = is_blank[texts.rows]
        is_validation = is_validation[texts.rows]
        is_test = is_test[texts.rows]
        log.info(f"Cut {len(texts.documents):,} documents into {len(texts):,} passages")
    rows = _rows_to_learn_from(config, is_validation | is_test)
    what = "documents" if len(rows) == len(texts) else "training documents"
    n_texts = int((~is_blank[rows]).sum())
    check_enough(n_texts, config["n_topics"] or 2, f"{what} that are not blank")
    if embeddings is not None:
        embeddings = check_given(embeddings, texts, ~is_blank)

    preprocessing = preprocessing_of(config)
    cleaned = texts
    tally = Tally()
    if isinstance(texts, BagsOfWords):
        counted = texts.counted(preprocessing)
    else:
        if config["clean"]:
            cleaning = preprocessing.cleaning_class()
            cleaning, cleaned, tally = cleaning.learn(
                texts, preprocessing.stop_words, rows.tolist()
            )
            preprocessing = dataclasses.replace(preprocessing, cleaning=cleaning)
            is_blank = np.array([not text for text in cleaned], bool)
            tally.report()
        check_language(cleaned, config["language"])
        counted = count_cleaned(cleaned, rows, preprocessing, config, vocabulary)
        release_memory()

    corpus = Corpus(
        **counted._asdict(),
        embeddings=embeddings,
        is_blank=is_blank,
        is_validation=is_validation,
        is_test=is_test,
        is_spare_copy=np.zeros_like(is_blank),
        texts=texts,
        encoding=encoding_of(config),
        encoder=encoder_of(config) if will_embed and encoder is None else None,
        own_encoder=encoder,
        cleaned=cleaned if will_embed else None,
        is_vocabulary_given=vocabulary is not None,
        n_cleaned=tally.n_texts if config["clean"] else {},
        removed=tally.commonest(),
    )
    return _with_spare_copies(corpus, config)


def _read_split(
    split: Iterable[str] | None, is_blank: np.ndarray, paper_protocol: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are for validation, and which for the test. The paper has one set for both."""
    if split is None:
        return np.zeros_like(is_blank), np.zeros_like(is_blank)
    names = np.array([name.lower() for name in as_texts(split, "split")])
    if len(names) != len(is_blank):
        raise InputError(f"The split has {len(names)} rows, and the texts {len(is_blank)}.")
    is_validation, is_test = np.isin(names, VALIDATION_NAMES), np.isin(names, TEST_NAMES)
    is_held_out = is_validation | is_test
    unknown = np.flatnonzero(~np.isin(names, TRAIN_NAMES) & ~is_held_out & ~is_blank)
    if len(unknown):
        raise InputError(
            f"The split of row {unknown[0]} is {str(names[unknown[0]])!r}. "
            "Mark each document train, validation or test."
        )
    return (is_held_out, is_held_out) if paper_protocol else (is_validation, is_test)


def _rows_to_learn_from(config: Values, is_held_out: np.ndarray) -> np.ndarray:
    """Those that shape the cleaning, the terms and the predictor of embeddings."""
    return np.flatnonzero(~is_held_out | config["paper_protocol"])


def _with_spare_copies(corpus: Corpus, config: Values) -> Corpus:
    if config["limit_copies"]:
        n_topics = config["n_topics"] or TOPICS_UNTIL_CHOSEN
        spare = spare_copies(corpus.counts, corpus.is_held_out, n_topics, near=config["clean"])
        if not np.array_equal(spare, corpus.is_spare_copy):  # the same corpus keeps its graph
            corpus = dataclasses.replace(corpus, is_spare_copy=spare)
    least = config["n_topics"] or 2
    check_enough(len(corpus.train_rows), least, "training documents with any word")
    return corpus


def check_enough(n_documents: int, n_topics: int, what: str) -> None:
    if n_documents < n_topics:
        raise InputError(
            f"Too few documents: there are {n_documents} {what}, and {n_topics} topics. "
            f"Give more documents, or ask for fewer topics with {option('n_topics')}."
        )


def with_topic_count(corpus: Corpus, config: Values) -> Corpus:
    """For a corpus that was counted before the config's number of topics was chosen."""
    is_same = Limits.of(config) == Limits.of(dict(config.items()) | {"n_topics": None})
    # A predictor reads the vocabulary that it learned from.
    if not (is_same or corpus.is_vocabulary_given or corpus.predictor):
        cleaning = corpus.preprocessing.cleaning
        preprocessing = dataclasses.replace(preprocessing_of(config), cleaning=cleaning)
        rows = _rows_to_learn_from(config, corpus.is_held_out)
        counted = count_cleaned(preprocessing.cleaned(corpus.texts), rows, preprocessing, config)
        corpus = dataclasses.replace(corpus, **counted._asdict())
    return _with_spare_copies(corpus, config)


def with_columns(corpus: Corpus, columns: Mapping[str, Any] | None) -> Corpus:
    """A user's own arrays, in the 32 bits that a device holds. A passage gets its document's."""
    if columns is None:
        return corpus
    if not hasattr(columns, "items"):
        raise InputError("`columns` must be a dict from names to arrays, or a DataFrame.")
    rows = corpus.texts.rows if isinstance(corpus.texts, Passages) else slice(None)
    n_texts = len(whole_texts(corpus.texts))
    checked = {str(name): _check_column(name, x, n_texts)[rows] for name, x in columns.items()}
    return dataclasses.replace(corpus, columns=checked)


def _check_column(name: str, given: Any, n_texts: int) -> np.ndarray:
    values = np.asarray(given)
    if values.dtype.kind not in "biuf":
        raise InputError(
            f"The column {name!r} does not hold numbers. Number its labels first, as "
            "pandas.factorize does."
        )
    if values.shape[:1] != (n_texts,):
        raise InputError(
            f"The column {name!r} has shape {values.shape}, and there are {n_texts} texts. Give "
            "it a row for each."
        )
    kind = {"b": bool, "f": np.float32}.get(values.dtype.kind, np.int32)
    narrow = np.ascontiguousarray(values, kind)
    if kind is np.int32 and not np.array_equal(narrow, values):
        raise InputError(f"The column {name!r} has whole numbers beyond 32 bits. Renumber them.")
    return narrow


def with_embeddings(corpus: Corpus, config: Values) -> Corpus:
    """If the config reads them. Under `jax.distributed`, every process must call it."""
    if corpus.embeddings is not None or not reads_embeddings(config):
        return corpus
    started = time.perf_counter()
    name = encoder_of(config) if corpus.own_encoder is None else None
    encoding = encoding_of(config)._replace(
        precision=config["encoder_precision"] or fast_precision(),
        revision=name and encoder_revision(name),
    )
    texts = corpus.cleaned or corpus.preprocessing.cleaned(corpus.texts)
    corpus = dataclasses.replace(corpus, encoder=name, encoding=encoding, cleaned=None)

    embed_some = functools.partial(
        embed, encoder=name or corpus.own_encoder, how=encoding, in_shares=True
    )
    predicted = None
    if not config["embed_all"]:
        predicted = predict_embeddings(
            texts,
            corpus.counts,
            corpus.n_terms,
            rows=_rows_to_learn_from(config, corpus.is_held_out),
            candidates=corpus.train_rows,
            n_topics=config["n_topics"] or TOPICS_UNTIL_CHOSEN,
            embed=lambda some: embed_some(some)[0],
        )
    if predicted:
        corpus = dataclasses.replace(corpus, **predicted._asdict())
    else:
        embeddings, n_cut_short = embed_some(texts)
        report_cut_short(n_cut_short)
        corpus = dataclasses.replace(corpus, embeddings=embeddings, n_cut_short=n_cut_short)
    return dataclasses.replace(corpus, embed_s=time.perf_counter() - started)
