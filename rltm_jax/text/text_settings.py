"""The settings that decide how texts are cleaned and counted."""

from typing import Annotated, Any

from rltm_jax.core.settings import (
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
from rltm_jax.text.languages import language_code

RULES = 4  # the version of what this package does to a text. Any change of a result raises it.
USUAL_TOPICS = 20  # until their number is chosen, and where it cannot be
TOKENS = ("letters", "alphanumeric", "terms")

_LANGUAGE = Rule(
    lambda value: isinstance(value, str) or list_of(NAME, "").accepts(value),
    "a language, or several as in en,es",
    lambda value: language_code(value if isinstance(value, str) else ",".join(value)),
)
_STOP_WORDS = Rule(
    lambda value: value is None or NAME.accepts(value) or list_of(NAME, "").accepts(value),
    "auto, none, a language's name, a file or a list of words",
    lambda value: tuple(value) if isinstance(value, list | tuple) else str(value or "none"),
)
_EXTRA_STOP_WORDS = Rule(
    lambda value: value is None or NAME.accepts(value) or _are_words(value),
    "a file, or a list of words and phrases",
    lambda value: tuple(sorted(value)) if _are_words(value) else value and str(value),
)


def _are_words(value: Any) -> bool:
    is_collection = isinstance(value, list | tuple | set | frozenset)
    return is_collection and all(isinstance(word, str) for word in value)


class TextSettings:
    language: Annotated[
        str | None,
        or_auto(_LANGUAGE),
        "It picks the stop words, stemmer, word segmenter and encoder. `en,es` names two, and "
        "`auto` takes what the texts plainly are, or else English.",
    ] = "en"
    passages: Annotated[
        bool | None,
        or_auto(SWITCH),
        "Cuts documents at paragraphs and sentences, and fits the passages. Under `auto`, `fit` "
        "and `TopicModel` do so for a few long documents.",
    ] = False
    clean: Annotated[
        bool, SWITCH, "Removes HTML, addresses, boilerplate and non-answers before anything else."
    ] = False
    text_rules: Annotated[
        int,
        whole(2, RULES),
        "The version of the rules for cleaning and terms. A run that is resumed keeps its own.",
    ] = RULES
    tokens: Annotated[
        str,
        one_of(*TOKENS),
        "`letters`, `alphanumeric` to keep digits, or `terms` to keep C++ and covid-19 whole.",
    ] = "letters"
    strip_accents: Annotated[bool, SWITCH, "Removes accents from words."] = True
    min_word_length: Annotated[
        int | None,
        COUNT_OR_AUTO,
        "Drops shorter words; `auto` keeps AI and UK. "
        "A Chinese, Korean or Indic character counts as two.",
    ] = 3
    stop_words: Annotated[
        Any, _STOP_WORDS, "The language's list, `none`, a language's name, a file or a list."
    ] = "auto"
    stop_lists: Annotated[
        str,
        one_of("iso", "curated"),
        "`iso`: NLTK's English list and Stopwords ISO. `curated`: lists without nouns.",
    ] = "iso"
    extra_stop_words: Annotated[
        Any, _EXTRA_STOP_WORDS, "A file or a list of words and phrases to drop as well."
    ] = None
    merge_inflections: Annotated[
        bool, SWITCH, "Counts a word's inflections as one, shown in its commonest form."
    ] = False
    phrases: Annotated[bool, SWITCH, 'Counts a phrase such as "new york" as one term.'] = False
    stem: Annotated[bool, SWITCH, "Applies NLTK's Snowball stemmer. Topics then show stems."] = (
        False
    )
    vocab_size: Annotated[
        int | None, or_auto(whole(2)), "Keeps this many of the most frequent words."
    ] = 2000
    min_documents: Annotated[
        int | None,
        COUNT_OR_AUTO,
        "Drops words in fewer documents. `auto` is 2, or 1 where most words are in one text.",
    ] = 1
    max_document_share: Annotated[
        float, SHARE, "Drops words in a larger share of the documents, if that is above 2 / K."
    ] = 1.0
    limit_copies: Annotated[
        bool, SWITCH, "Trains on a bounded number of documents that have the same words."
    ] = False
    paper_protocol: Annotated[
        bool,
        SWITCH,
        "As in the paper, test rows shape the vocabulary and choose the best epoch, and validation "
        "rows count as test rows.",
    ] = True
