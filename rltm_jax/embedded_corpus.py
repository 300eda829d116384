"""A counted corpus with the vectors that its config reads."""

import dataclasses
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rltm_jax.config import ConfigLike, Values, load_config, reads_embeddings
from rltm_jax.corpus import (
    Corpus,
    count_corpus,
    encoder_of,
    encoding_of,
    rows_to_learn_from,
    with_columns,
)
from rltm_jax.disk.spool import Picked, pick_rows
from rltm_jax.embedding.identity import encoder_revision
from rltm_jax.embedding.precision import fast_precision
from rltm_jax.embedding.prediction import (
    Predicted,
    are_whole_documents,
    average_words,
    predict_embeddings,
)
from rltm_jax.embedding.vectors import embed
from rltm_jax.readers.columns import aligned, as_texts, index_of
from rltm_jax.runs.devices import on_cpu
from rltm_jax.text.count_matrix import BagsOfWords, is_matrix
from rltm_jax.text.text_settings import USUAL_TOPICS

Embed = Callable[[Sequence[str]], tuple[np.ndarray, int]]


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


def with_embeddings(corpus: Corpus, config: Values) -> Corpus:
    """If the config reads them. Under `jax.distributed`, every process must call it."""
    if corpus.embeddings is not None or not reads_embeddings(config):
        return corpus
    started = time.perf_counter()
    name = encoder_of(config, corpus.preprocessing.language) if corpus.own_encoder is None else None
    encoding = encoding_of(config)._replace(
        precision=config["encoder_precision"] or fast_precision(),
        revision=name and encoder_revision(name),
    )
    texts = corpus.cleaned or corpus.preprocessing.cleaned(corpus.texts)
    corpus = dataclasses.replace(corpus, encoder=name, encoding=encoding, cleaned=None)

    def embed_some(some: Sequence[str]) -> tuple[np.ndarray, int]:
        return embed(some, name or corpus.own_encoder, encoding, in_shares=True)

    if predicted := _from_words(corpus, texts, config, embed_some):
        corpus = dataclasses.replace(corpus, **predicted._asdict())
    else:
        embeddings, n_cut_short = _in_order(embed_some, texts, corpus.order)
        corpus = dataclasses.replace(corpus, embeddings=embeddings, n_cut_short=n_cut_short)
    return dataclasses.replace(corpus, embed_s=time.perf_counter() - started)


def _in_order(embed_some: Embed, texts: Sequence[str], order: np.ndarray) -> tuple[np.ndarray, int]:
    """The last bits of a vector depend on the texts that share its batch."""
    vectors, n_cut_short = embed_some(Picked(texts, order))
    return pick_rows(vectors, np.argsort(order)), n_cut_short


def _from_words(
    corpus: Corpus, texts: Sequence[str], config: Values, embed_some: Embed
) -> Predicted | None:
    """Where the texts' words serve better than the encoder's reading, or as well and sooner."""
    if config["embed_all"]:
        return None
    rows = rows_to_learn_from(config, corpus.order, corpus.is_held_out)
    candidates = corpus.in_order(corpus.train_rows)

    def embed_any(some: list[str]) -> np.ndarray:
        return _in_order(embed_some, some, corpus.preprocessing.order_of(some))[0]

    if are_whole_documents(texts, candidates):
        rare = set(corpus.preprocessing.rare_terms or ())  # their vectors would give them away
        terms = ["" if term in rare else term for term in corpus.vocabulary]
        if any(terms):
            return average_words(
                texts, corpus.counts, corpus.n_terms, rows=rows, terms=terms, embed=embed_any
            )
    if not on_cpu():
        return None
    return predict_embeddings(
        texts,
        corpus.counts,
        corpus.n_terms,
        rows=rows,
        candidates=candidates,
        n_topics=config["n_topics"] or USUAL_TOPICS,
        embed=embed_any,
    )
