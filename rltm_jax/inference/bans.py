"""Words that an edit has banned. They are still counted, so that no text changes its topic."""

import dataclasses
from collections.abc import Sequence

from rltm_jax.text.words import Preprocessing, count_words


def _stricter(preprocessing: Preprocessing, banned: Sequence[str]) -> Preprocessing:
    entries = (*preprocessing.extra_stop_words, *banned)
    return dataclasses.replace(preprocessing, extra_stop_words=entries)


def says_any(text: str, preprocessing: Preprocessing, banned: Sequence[str]) -> bool:
    if not banned:
        return False
    both = preprocessing, _stricter(preprocessing, banned)
    before, after = (set(count_words([text], x)[1]) for x in both)
    return before != after


def without_banned(
    vocabulary: Sequence[str], preprocessing: Preprocessing, banned: Sequence[str]
) -> list[str]:
    """The vocabulary with "" for each term that a fit with these stop words would not have had."""
    if not banned:
        return list(vocabulary)
    both = preprocessing, _stricter(preprocessing, banned)
    before, after = (count_words(vocabulary, x, vocabulary)[0].diagonal() for x in both)
    # A stem does not always stem to itself, so single words are also looked up as they are.
    singles = count_words([x for x in banned if x.isalpha()] or [""], preprocessing, vocabulary)[0]
    is_gone = (before > after) | (singles.sum(0) > 0)
    return ["" if gone else term for term, gone in zip(vocabulary, is_gone, strict=True)]
