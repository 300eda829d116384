"""A corpus, and how texts or counts become one, but for its embeddings."""

import dataclasses
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.config import Values, reads_embeddings
from rltm_jax.disk.spool import BLOCK_ENTRIES, slices
from rltm_jax.embedding.given import check_given
from rltm_jax.embedding.identity import encoder_version, usual_prompt
from rltm_jax.embedding.prediction import Predictor
from rltm_jax.embedding.vectors import Encoding, OwnEncoder
from rltm_jax.errors import InputError, option
from rltm_jax.migrate.text import preprocessing_class
from rltm_jax.progress import log
from rltm_jax.readers.columns import as_texts
from rltm_jax.text import languages, stop_words
from rltm_jax.text.blocks import release_memory
from rltm_jax.text.cleaning import Removal, Tally
from rltm_jax.text.copies import spare_copies
from rltm_jax.text.count_matrix import BagsOfWords
from rltm_jax.text.language_check import SAMPLE, choose_language
from rltm_jax.text.passages import Passages, whole_texts
from rltm_jax.text.preprocessing import Preprocessing
from rltm_jax.text.text_settings import RULES, USUAL_TOPICS
from rltm_jax.text.vocabulary import Limits, count_cleaned

MOST_PIECES = 8  # of a long text, so that a few huge ones do not take most of the encoder's time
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
    order: np.ndarray  # of the rows, in which they are learned from; their wording decides it
    needs_words: bool  # or a text without a vocabulary word is trained on as well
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
    def is_trainable(self) -> np.ndarray:
        return (self.has_words if self.needs_words else ~self.is_blank) & ~self.is_held_out

    @property
    def train_rows(self) -> np.ndarray:
        return np.flatnonzero(self.is_trainable & ~self.is_spare_copy)

    @property
    def sources(self) -> np.ndarray:
        """Each row's document: its own number, unless it is a passage."""
        return self.texts.rows if isinstance(self.texts, Passages) else np.arange(len(self.texts))

    def in_order(self, rows: np.ndarray) -> np.ndarray:
        return self.order[np.isin(self.order, rows)]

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


def encoder_of(config: Values, language: str | None = None) -> str:
    """`language` is the texts' own, where the config leaves it to them."""
    return config["encoder"] or languages.default_encoder(config["language"] or language or "en")


def encoding_of(config: Values) -> Encoding:
    prompt = config["encoder_prompt"]
    if prompt is None:
        prompt = usual_prompt(encoder_of(config))
    return Encoding(
        in_pieces=config["embed_in_pieces"],
        precision=config["encoder_precision"],
        prompt=prompt,
        lowers_capitals=config["clean"],
        most_pieces=None if config["embed_all"] else MOST_PIECES,
    )


def preprocessing_of(config: Values, language: str | None = None) -> Preprocessing:
    """Before anything is learned from a corpus. It needs only the settings of a word's spelling."""
    lists = config.get("stop_lists", "iso")
    language = config["language"] or language or "en"
    return preprocessing_class(config.get("text_rules", RULES))(
        language=language,
        tokens=config["tokens"],
        strip_accents=config["strip_accents"],
        min_word_length=config["min_word_length"],
        stop_words=stop_words.chosen(config["stop_words"], language, lists),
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
    preprocessing = preprocessing_of(config)
    order = preprocessing.order_of(texts)
    rows = rows_to_learn_from(config, order, is_validation | is_test)
    what = "documents" if len(rows) == len(texts) else "training documents"
    n_texts = int((~is_blank[rows]).sum())
    check_enough(n_texts, config["n_topics"] or 2, f"{what} that are not blank")
    if embeddings is not None:
        embeddings = check_given(embeddings, texts, ~is_blank)

    cleaned = texts
    tally = Tally()
    if isinstance(texts, BagsOfWords):
        counted = texts.counted(preprocessing)
    else:
        sample = [texts[row] for row in rows[~is_blank[rows]][:SAMPLE].tolist()]
        if config["clean"]:
            sample = preprocessing.cleaning_class().markup_stages(sample).plain()
        preprocessing = preprocessing_of(config, choose_language(sample, config["language"]))
        if config["clean"]:
            cleaning = preprocessing.cleaning_class()
            cleaning, cleaned, tally = cleaning.learn(
                texts, preprocessing.stop_words, rows.tolist()
            )
            preprocessing = dataclasses.replace(preprocessing, cleaning=cleaning)
            is_blank = np.array([not text for text in cleaned], bool)
            tally.report()
            if tally.n_texts["non_answers"]:
                n_answers = int((~is_blank[rows]).sum())
                check_enough(n_answers, config["n_topics"] or 2, f"{what} besides the non-answers")
            order = preprocessing.order_of(cleaned)
            rows = rows_to_learn_from(config, order, is_validation | is_test)
        counted = count_cleaned(cleaned, rows, preprocessing, config, vocabulary)
        release_memory()

    name = encoder_of(config, preprocessing.language)
    corpus = Corpus(
        **counted._asdict(),
        embeddings=embeddings,
        is_blank=is_blank,
        is_validation=is_validation,
        is_test=is_test,
        is_spare_copy=np.zeros_like(is_blank),
        texts=texts,
        encoding=encoding_of(config),
        order=order,
        needs_words=not (preprocessing.trains_without_words and "neighbours" in config["rewards"]),
        encoder=name if will_embed and encoder is None else None,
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


def rows_to_learn_from(config: Values, order: np.ndarray, is_held_out: np.ndarray) -> np.ndarray:
    """Those that shape the cleaning, the terms and the predictor of embeddings."""
    return order[~is_held_out[order] | config["paper_protocol"]]


def _with_spare_copies(corpus: Corpus, config: Values) -> Corpus:
    if config["limit_copies"]:
        n_topics = config["n_topics"] or USUAL_TOPICS
        rows = corpus.in_order(np.flatnonzero(corpus.is_trainable))
        spare = spare_copies(corpus.counts, corpus.texts, rows, n_topics, near=config["clean"])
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
        preprocessing = preprocessing_of(config, corpus.preprocessing.language)
        preprocessing = dataclasses.replace(preprocessing, cleaning=corpus.preprocessing.cleaning)
        rows = rows_to_learn_from(config, corpus.order, corpus.is_held_out)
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
