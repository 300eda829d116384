"""A corpus ready for training, and how texts become one."""

import dataclasses
import hashlib
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.disk.spool import BLOCK_ENTRIES, row_blocks, slices
from rltm_jax.embedding.identity import usual_prompt
from rltm_jax.embedding.prediction import Predictor, are_predictable, learn_predictor
from rltm_jax.embedding.vectors import Encoding, check_embeddings, embed, encoder_revision
from rltm_jax.errors import InputError, option
from rltm_jax.progress import log
from rltm_jax.readers.records import as_texts
from rltm_jax.text import languages, stop_words, words
from rltm_jax.text.blocks import release_memory
from rltm_jax.text.cleaning import REMOVED, RULES, Removal, learn_cleaning
from rltm_jax.text.copies import spare_copies
from rltm_jax.text.language_check import check_language
from rltm_jax.text.passages import LONGEST, Passages, whole_texts
from rltm_jax.text.words import Preprocessing

Settings = Mapping[str, Any]  # a config, as far as this package needs to know

TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("test", "testing", "valid", "validation", "val", "dev")
TOPICS_UNTIL_CHOSEN = 20
FEW_DOCUMENTS = 1000  # by judgement, as is the length of several passages that makes them long


@dataclasses.dataclass(frozen=True, eq=False)
class Corpus:
    """A row for every input record, or for every passage, in order. `make_corpus` builds one."""

    counts: sparse.csr_array  # [records, words]
    vocabulary: list[str]
    embeddings: np.ndarray | None  # [records, width]
    is_blank: np.ndarray  # also a text that cleaning left without a word
    is_test: np.ndarray
    is_spare_copy: np.ndarray  # has the same words as many earlier rows, and is not trained on
    preprocessing: Preprocessing
    texts: Sequence[str] = dataclasses.field(repr=False)  # as they were written
    encoder: str | None = None  # None when the embeddings were given
    encoder_revision: str | None = None
    n_cut_short: int | None = None  # by the encoder
    embed_s: float = 0.0
    n_cleaned: Mapping[str, int] = dataclasses.field(default_factory=dict)  # by what went
    removed: Sequence[Removal] = dataclasses.field(default=(), repr=False)  # the commonest first
    predictor: Predictor | None = dataclasses.field(default=None, repr=False)  # of long texts
    n_predicted: int = 0
    n_terms: Any = dataclasses.field(default=None, repr=False)  # distinct, with the unknown ones
    cleaned: Sequence[str] | None = dataclasses.field(default=None, repr=False)  # until embedded
    columns: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict, repr=False)

    @property
    def has_words(self) -> np.ndarray:
        return np.diff(self.counts.indptr) > 0

    @property
    def train_rows(self) -> np.ndarray:
        return np.flatnonzero(self.has_words & ~self.is_test & ~self.is_spare_copy)

    @property
    def test_rows(self) -> np.ndarray:
        return np.flatnonzero(self.has_words & self.is_test)

    def tally(self) -> dict[str, int | None]:
        return {
            "read": len(self.is_blank),
            "train": len(self.train_rows),
            "test": len(self.test_rows),
            "blank": int(self.is_blank.sum()),
            "without_words": int((~self.has_words & ~self.is_blank).sum()),
            "spare_copies": int(self.is_spare_copy.sum()),
            "cut_short": self.n_cut_short,
            **self.n_cleaned,
            **({"cut_from": len(self.texts.documents)} if isinstance(self.texts, Passages) else {}),
            **({"predicted": self.n_predicted} if self.predictor else {}),
        }

    def fingerprint(self) -> dict[str, str]:
        """Digests of all that training reads, by the name that a user knows it under."""
        numbers = (self.counts.indptr, self.counts.data)
        given = () if self.embeddings is None or self.encoder else (self.embeddings,)
        return {
            "number of documents": str(len(self.is_blank)),
            "texts": _digest(text.encode() + b"\0" for text in self.texts),
            "vocabulary": _digest(word.encode() + b"\0" for word in self.vocabulary),
            "word counts": _digest(
                x[s].astype("<i8") for x in numbers for s in slices(len(x), BLOCK_ENTRIES)
            ),
            "split": _digest([self.is_test]),
            "embeddings": _digest(given),
        } | {f"column {name!r}": _digest([x]) for name, x in self.columns.items()}


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]


def reads_embeddings(config: Settings) -> bool:
    by_policy = config["inputs"] != "bow" or config["skip_path"]
    by_reward = any(
        getattr(reward, "reads_embeddings", reward in ("embedding", "neighbours"))
        for reward in config["rewards"]
    )
    return by_policy or by_reward or config["start"] != "random"


def encoder_of(config: Settings) -> str:
    return config["encoder"] or languages.default_encoder(config["language"])


def prompt_of(config: Settings) -> str:
    prompt = config["encoder_prompt"]
    return usual_prompt(encoder_of(config)) if prompt is None else prompt


def preprocessing_of(config: Settings) -> Preprocessing:
    """Before anything is learned from a corpus. It needs only the settings of a word's spelling."""
    language, lists = config["language"], config.get("stop_lists", "iso")
    return Preprocessing(
        language,
        config["tokens"],
        config["strip_accents"],
        config["min_word_length"],
        stop_words.chosen(config["stop_words"], language, lists),
        config["stem"],
        stop_words.extra(config.get("extra_stop_words")),
        rules=config.get("text_rules", RULES),
    )


def count_corpus(
    texts: Sequence[str],
    config: Settings,
    embeddings: Any = None,
    split: Iterable[Any] | None = None,
) -> Corpus:
    """All of a corpus that is quick to make and to check: everything but running the encoder."""
    is_blank = np.array([not text for text in texts], bool)
    is_test = np.zeros_like(is_blank) if split is None else _test_mask(split, is_blank)
    if config["passages"] and not isinstance(texts, Passages):
        texts = Passages(texts)
        is_blank, is_test = is_blank[texts.rows], is_test[texts.rows]
        log.info(f"Cut {len(texts.documents):,} documents into {len(texts):,} passages")
    least = config["n_topics"] or 2
    check_enough(int((~is_blank).sum()), least, "documents that are not blank")
    config = dict(config.items()) | {"n_topics": config["n_topics"] or TOPICS_UNTIL_CHOSEN}
    if embeddings is not None:
        embeddings = check_given(embeddings, texts, ~is_blank)
    preprocessing = preprocessing_of(config)
    cleaned, n_cleaned, removed = texts, dict[str, int](), list[Removal]()
    if config["clean"]:
        cleaning, cleaned, tally = learn_cleaning(
            texts, preprocessing.stop_words, preprocessing.rules
        )
        n_cleaned, removed = tally.n_texts, tally.commonest()
        preprocessing = dataclasses.replace(preprocessing, cleaning=cleaning)
        was_blank, is_blank = is_blank, np.array([not text for text in cleaned], bool)
        n_cleaned["emptied"] = int((is_blank & ~was_blank).sum())
        _report_cleaning(n_cleaned)
    check_language(cleaned, config["language"])
    tokenized = words.TokenizedTexts(cleaned, preprocessing)
    preprocessing, counts, found = tokenized.learn(
        inflections=config["merge_inflections"] and not config["stem"],
        phrases=config["phrases"],
    )
    if not found:
        raise words.no_words_error(cleaned, preprocessing)
    vocabulary = _choose_vocabulary(counts, found, config)
    # Counted again by what the model stores, so that a fit and a later transform cannot differ.
    preprocessing = preprocessing.narrowed_to(vocabulary)
    del counts
    counts, n_terms = tokenized.count(preprocessing, vocabulary)
    del tokenized
    release_memory()
    corpus = Corpus(
        counts=counts,
        vocabulary=vocabulary,
        embeddings=embeddings,
        is_blank=is_blank,
        is_test=is_test,
        is_spare_copy=_spare_copies(counts, is_test, config),
        preprocessing=preprocessing,
        texts=texts,
        n_cleaned=n_cleaned,
        removed=removed,
        n_terms=n_terms,
    )
    check_enough(len(corpus.train_rows), least, "training documents with any word")
    will_embed = embeddings is None and reads_embeddings(config)
    return dataclasses.replace(corpus, cleaned=cleaned) if will_embed else corpus


def check_given(embeddings: Any, texts: Sequence[str], is_used: np.ndarray) -> np.ndarray:
    try:
        return check_embeddings(embeddings, is_used)
    except InputError as error:
        if not isinstance(texts, Passages):
            raise
        raise InputError(
            f"{error} The documents are cut into {len(texts):,} passages, and each needs its own "
            f"embedding. Leave {option('embeddings')} out to have them embedded."
        ) from error


def advise_passages(texts: Sequence[str]) -> str | None:
    """For few, long documents. It is also logged as a warning."""
    if isinstance(texts, Passages) or len(texts) >= FEW_DOCUMENTS:
        return None
    if (usual := np.median([len(text) for text in texts if text])) < 4 * LONGEST:
        return None
    advice = (
        f"These are only {len(texts):,} documents, of about {usual:,.0f} characters each. Each is "
        "given one subject, mostly by its opening. To find the subjects within them, fit with "
        f"{option('passages', True)}."
    )
    log.warning(advice)
    return advice


def with_columns(corpus: Corpus, columns: Mapping[str, Any] | None) -> Corpus:
    """A user's own arrays, in the 32 bits that a device holds. A passage gets its document's."""
    texts = corpus.texts
    rows = texts.rows if isinstance(texts, Passages) else slice(None)
    n_texts = len(whole_texts(texts))

    def check(name: str, given: Any) -> np.ndarray:
        values = np.asarray(given)
        if values.dtype.kind not in "biuf":
            raise InputError(
                f"The column {name!r} does not hold numbers. Number its labels first, as "
                "pandas.factorize does."
            )
        if values.shape[:1] != (n_texts,):
            raise InputError(
                f"The column {name!r} has shape {values.shape}, and there are "
                f"{n_texts} texts. Give it a row for each."
            )
        kind = {"b": bool, "f": np.float32}.get(values.dtype.kind, np.int32)
        narrow = np.ascontiguousarray(values, kind)
        if kind is np.int32 and not np.array_equal(narrow, values):
            raise InputError(
                f"The column {name!r} has whole numbers beyond 32 bits. Renumber them."
            )
        return narrow[rows]

    if columns is None:
        return corpus
    if not hasattr(columns, "items"):
        raise InputError("`columns` must be a dict from names to arrays, or a DataFrame.")
    return dataclasses.replace(corpus, columns={str(n): check(n, x) for n, x in columns.items()})


def with_topic_count(corpus: Corpus, config: Settings) -> Corpus:
    """For a corpus that was counted before the config's number of topics was chosen."""
    assumed = dict(config.items()) | {"n_topics": TOPICS_UNTIL_CHOSEN}
    # A predictor reads the vocabulary that it learned from.
    if _vocabulary_limits(assumed) != _vocabulary_limits(config) and corpus.predictor is None:
        fresh = count_corpus(corpus.texts, config, split=np.where(corpus.is_test, "test", "train"))
        names = "counts", "vocabulary", "preprocessing", "n_terms"
        corpus = dataclasses.replace(corpus, **{name: getattr(fresh, name) for name in names})
    spare = _spare_copies(corpus.counts, corpus.is_test, config)
    is_same = np.array_equal(spare, corpus.is_spare_copy)  # and then it keeps its graph
    return corpus if is_same else dataclasses.replace(corpus, is_spare_copy=spare)


def _spare_copies(counts: sparse.csr_array, is_test: np.ndarray, config: Settings) -> np.ndarray:
    if not config["limit_copies"]:
        return np.zeros_like(is_test)
    return spare_copies(counts, is_test, config["n_topics"], near=config["clean"])


def _report_cleaning(n_texts: Mapping[str, int]) -> None:
    removed = [
        f"{what} from {n_texts[name]:,} texts" for name, what in REMOVED.items() if n_texts[name]
    ]
    if removed:
        log.info(
            f"Cleaning removed {', '.join(removed)}. Quotes stay as they were "
            f"written, and {option('clean', False)} turns cleaning off."
        )
    if n_texts["emptied"]:
        log.info(f"{n_texts['emptied']:,} texts have no word of their own, and get no topic.")


def with_embeddings(corpus: Corpus, config: Settings, own_encoder: Any = None) -> Corpus:
    if corpus.embeddings is not None:
        return corpus
    started, encoder = time.perf_counter(), encoder_of(config) if own_encoder is None else None
    texts = corpus.cleaned or corpus.preprocessing.cleaned(corpus.texts)
    revision = encoder and encoder_revision(encoder)
    how = Encoding.of(config)._replace(prompt=prompt_of(config), revision=revision)
    n_cut = list[int]()

    def embed_some(some: Sequence[str]) -> np.ndarray:
        vectors, cut = embed(some, encoder or own_encoder, how)
        n_cut.append(cut)
        return vectors

    if config["embed_all"] or not (changes := _predicted(corpus, config, texts, embed_some)):
        changes = {"embeddings": embed_some(texts), "n_cut_short": n_cut[-1]}
    changes |= {"encoder": encoder, "encoder_revision": revision, "cleaned": None}
    return dataclasses.replace(corpus, embed_s=time.perf_counter() - started, **changes)


def report_cut_short(n_cut: int | None) -> None:
    if n_cut:
        log.warning(
            f"{n_cut:,} documents are longer than the encoder reads, and were cut short for it. "
            "All their words are counted. Fitting with embed_in_pieces=true embeds them whole."
        )


def _predicted(
    corpus: Corpus, config: Settings, texts: Sequence[str], embed_some: Callable
) -> dict[str, Any]:
    """The corpus's fields if its long texts' vectors are worth predicting, or else nothing."""
    predictable = are_predictable(texts, corpus.counts)
    learned = learn_predictor(
        texts,
        corpus.counts,
        corpus.train_rows,
        predictable,
        config["n_topics"] or TOPICS_UNTIL_CHOSEN,
        embed_some,
    )
    if learned is None:
        return {}
    log.info(
        f"The embeddings of {predictable.sum():,} long texts are predicted from their words, by a "
        f"sample of {learned.n_sampled:,} (a cosine of {learned.cosine:.2f} on held-out texts). "
        f"{option('embed_all', True)} embeds every text."
    )
    vectors = learned.predictor.complete(texts, corpus.counts, embed_some)
    return {
        "embeddings": vectors,
        "predictor": learned.predictor.calibrate(corpus.counts, corpus.n_terms),
        "n_predicted": int(predictable.sum()),
    }


def check_enough(n_documents: int, n_topics: int, what: str) -> None:
    if n_documents < n_topics:
        raise InputError(
            f"Too few documents: there are {n_documents} {what}, and {n_topics} topics. "
            f"Give more documents, or ask for fewer topics with {option('n_topics')}."
        )


def _test_mask(split: Iterable[Any], is_blank: np.ndarray) -> np.ndarray:
    names = np.array([name.lower() for name in as_texts(split, "split")])
    if len(names) != len(is_blank):
        raise InputError(f"The split has {len(names)} rows, and the texts {len(is_blank)}.")
    unknown = np.flatnonzero(~np.isin(names, TRAIN_NAMES + TEST_NAMES) & ~is_blank)
    if len(unknown):
        raise InputError(
            f"The split of row {unknown[0]} is {str(names[unknown[0]])!r}. "
            "Mark each document train or test."
        )
    return np.isin(names, TEST_NAMES)


def _vocabulary_limits(config: Settings) -> tuple[int, float]:
    """Its size, and the share of documents that a word may be in: two topics' worth at least."""
    size = config["vocab_size"] or max(2000, 100 * config["n_topics"])
    return size, max(config["max_document_share"], min(2 / config["n_topics"], 1))


def _choose_vocabulary(counts: sparse.csr_array, found: list[str], config: Settings) -> list[str]:
    n_documents = int((np.diff(counts.indptr) > 0).sum())
    documents_with = np.zeros(len(found), np.int64)
    for _, block in row_blocks(counts):
        documents_with += np.bincount(block.indices, minlength=len(found))
    size, share = _vocabulary_limits(config)
    least = config["min_documents"] or (1 if config["vocab_size"] else 2)
    is_common = documents_with >= least
    keep = is_common & (documents_with <= share * n_documents)
    if keep.sum() < 2:
        raise InputError(
            f"The vocabulary is all but empty: of {len(found)} words, {(~is_common).sum()} are in "
            f"fewer than min_documents={least} documents, and {(is_common & ~keep).sum()} are in "
            f"more than max_document_share={config['max_document_share']} of them. Give more "
            "varied texts, or relax that filter."
        )
    return [found[i] for i in words.commonest_words(counts, found, keep, size)]
