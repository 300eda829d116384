"""One spelling for a text before it is split: its Unicode form, case and word breaks."""

import functools
import re
import unicodedata
from collections.abc import Callable

from rltm_jax.readers.unicode_forms import normalize
from rltm_jax.text import languages

CAPITALS = "^"  # ends a token that is a term only in capitals, such as US or the R of "R is"
UNSPACED = re.compile(f"[{languages.HAN}{languages.KANA}]+")
_INVISIBLE = re.compile("[\u00ad\u200d\ufe00-\ufe0f]")  # soft hyphens, and the glue of emoji
_BEYOND_ASCII = re.compile("[^\x00-\x7f]+")
_VOWEL_MARKS = "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u0652\u0670]"
# What a language's writers put in or leave out at will, as a pattern and its replacement.
_VARIANTS = {
    "ar": (_VOWEL_MARKS, ""),
    "he": (_VOWEL_MARKS, ""),
    "de": (r"(?<=[a-zß])(?:(?:[:*_/·]|/-)in(?:nen)?\b|\(-?in(?:nen)?\)|Innen\b)", ""),
    "fr": (r"[·•](?:e|ne|le|te|se|ère|euse|rice|ice)(?:[·•]?(s))?\b", r"\1"),
    "tr": (r"(?<![AEIOUÖÜİ])I(?!(?<!\w.)[ST]\b)", "ı"),  # ı never follows a vowel, and IT is a term
}


def fold(text: str, strip_accents: bool) -> str:
    return text.lower() if text.isascii() else lower(normal(text, strip_accents))


def normal(text: str, strip_accents: bool) -> str:
    text = _INVISIBLE.sub("", text)
    if strip_accents:
        text = re.sub("[\u0300-\u036f]", "", normalize("NFKD", text))
    return normalize("NFKC", text)


def lower(text: str) -> str:
    return text.lower().replace("i\u0307", "i")


def without_variants(text: str, language: str) -> str:
    for code in language.split(","):
        if code in _VARIANTS:
            text = re.sub(*_VARIANTS[code], text)
    return text


def _gap(character: str) -> str:
    return " " if character in " -_" else "\t"


class TermCharacters(dict[int, str]):
    """A table for `str.translate` that keeps letters, marks and digits."""

    def __missing__(self, code: int) -> str:
        c = chr(code)
        is_kept = c.isalnum() or unicodedata.category(c)[0] == "M" or c == "\u200c"
        self[code] = c if is_kept else _gap(c)
        return self[code]


def term_speller(language: str, strip_accents: bool) -> Callable[[str], str]:
    """Afterwards, whatever is beyond ASCII is part of a word and in lower case."""
    break_words = languages.word_breaker(language)
    table = TermCharacters()
    has_variants = not _VARIANTS.keys().isdisjoint(language.split(","))
    plain = functools.lru_cache(1 << 16)(lambda run: lower(run).translate(table))

    def spell(text: str) -> str:
        if not text.isascii():
            text = text.replace("™", " ").replace("’", "'").replace("\u2011", "-")
            text = normal(text, strip_accents)
        if has_variants:
            text = without_variants(text, language)
        if text.isascii():
            return text
        if break_words:
            text = UNSPACED.sub(lambda run: f"\t{break_words(run[0])}\t", text)
        return _BEYOND_ASCII.sub(lambda run: plain(run[0]), text)

    return spell


@functools.cache
def _tokenizer(letter: str) -> Callable[[str], list[str]]:
    # Not NLTK's tokeniser: it takes a second to import, and its `\w` differs between releases.
    # Hindi and Arabic words are full of combining marks, and Persian ones of non-joiners.
    marks = "".join(c for c in map(chr, range(0x20000)) if unicodedata.category(c)[0] == "M")
    return re.compile(f"{letter}+(?:[{marks}\u200c]+{letter}*)*").findall


def letter_spacer(with_digits: bool, language: str, strip_accents: bool) -> Callable[[str], str]:
    """The paper's runs of letters. One space stands between two that could be a phrase."""
    letter = r"\w" if with_digits else r"[^\W\d_]"
    break_words = languages.word_breaker(language) or str
    # For ASCII, a table gives the tokeniser's result much faster.
    characters = (c.lower() if re.match(letter, c) else _gap(c) for c in map(chr, range(128)))
    table = "".join(characters).encode().ljust(256)

    def space(text: str) -> str:
        if text.isascii():
            return text.encode().translate(table).decode()
        clauses = re.split(r"[\n,.:;!?()]", break_words(fold(text, strip_accents)))
        return "\t".join(" ".join(_tokenizer(letter)(clause)) for clause in clauses)

    return space
