"""The settings that decide what a corpus holds."""

from typing import Annotated, Any

from rltm_jax.corpus.languages import language_code
from rltm_jax.corpus.words import TOKENS
from rltm_jax.settings import (
    COUNT_OR_AUTO,
    NAME,
    SHARE,
    SWITCH,
    Rule,
    list_of,
    one_of,
    or_auto,
    whole,
)

_LANGUAGE = Rule(lambda value: isinstance(value, str), "a language", language_code)
_STOP_WORDS = Rule(
    lambda value: value is None or NAME.accepts(value) or list_of(NAME, "").accepts(value),
    "auto, none, a language's name, a file or a list of words",
    lambda value: tuple(value) if isinstance(value, list | tuple) else str(value or "none"),
)


class CorpusSettings:
    language: Annotated[
        str, _LANGUAGE, "It picks the stop words, stemmer, word segmenter and encoder."
    ] = "en"
    tokens: Annotated[
        str, one_of(*TOKENS), "`letters`, or `alphanumeric` to keep digits and underscores."
    ] = "letters"
    strip_accents: Annotated[bool, SWITCH, "Removes accents from words."] = True
    min_word_length: Annotated[
        int, whole(1), "Drops shorter words. A Chinese, Korean or Indic character counts as two."
    ] = 3
    stop_words: Annotated[
        Any, _STOP_WORDS, "The language's list, `none`, a language's name, a file or a list."
    ] = "auto"
    stem: Annotated[bool, SWITCH, "Applies NLTK's Snowball stemmer. Topics then show stems."] = (
        False
    )
    vocab_size: Annotated[
        int | None, or_auto(whole(2)), "Keeps this many of the most frequent words."
    ] = 2000
    min_documents: Annotated[int | None, COUNT_OR_AUTO, "Drops words in fewer documents."] = 1
    max_document_share: Annotated[
        float, SHARE, "Drops words in a larger share of the documents, if that is above 2 / K."
    ] = 1.0
    limit_copies: Annotated[
        bool, SWITCH, "Trains on a bounded number of documents that have the same words."
    ] = False
    encoder: Annotated[
        str | None,
        or_auto(NAME),
        "A sentence-transformers name or folder. With embeddings given, it records their source.",
    ] = None
    embed_in_pieces: Annotated[bool, SWITCH, "Gives a long text the mean vector of its pieces."] = (
        False
    )
