"""Which words say nothing of a topic: a language's list, and the user's own entries."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from rltm_jax.readers.files import read_lines
from rltm_jax.text import languages

_FOLDER = Path(__file__).with_name("stop_lists")


@functools.cache
def of_language(language: str, lists: str = "curated") -> tuple[str, ...]:
    """`language` may name several, as in "en,es"."""
    codes = language.split(",")
    if lists == "curated" and languages.OTHER_SCRIPTS.issuperset(codes):
        codes.append("en")  # which turns up in any corpus, and here clashes with no word
    return tuple(dict.fromkeys(word for code in codes for word in one_list(code, lists)))


@functools.cache
def one_list(code: str, lists: str = "curated") -> list[str]:
    if lists == "iso" and code != "en":
        import stopwordsiso

        return sorted(stopwordsiso.stopwords(code))
    name = "nltk-en" if lists == "iso" else code
    return (_FOLDER / f"{name}.txt").read_text("utf-8").split()


def chosen(setting: str | Sequence[str], language: str, lists: str) -> tuple[str, ...]:
    """The words that the setting `stop_words` stands for."""
    if not isinstance(setting, str):
        return tuple(setting)
    if setting in ("auto", "none"):
        return of_language(language, lists) if setting == "auto" else ()
    if languages.names_languages(setting):
        return of_language(languages.language_code(setting), lists)
    lines = (line.partition("#")[0] for line in read_lines(Path(setting)))
    return tuple(word for line in lines for word in re.findall(r'[^\s,;"]+', line))


def extra(setting: str | Sequence[str] | None) -> tuple[str, ...]:
    """The entries of `extra_stop_words`. Here a space joins a phrase, and C# is no comment."""
    if not isinstance(setting, str):
        return tuple(setting or ())
    lines = (re.split(r"(?<!\S)#(?!\w)", line)[0] for line in read_lines(Path(setting)))
    entries = (entry.strip().strip('"') for line in lines for entry in re.split("[,;\t]", line))
    return tuple(filter(None, entries))
