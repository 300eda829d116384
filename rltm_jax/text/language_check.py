"""The language that texts are plainly in.

It goes by scripts and stop words, and abstains where it is unsure. py3langid takes half a second to
load, and calls up to a fifth of short English titles foreign.
"""

import re
from collections import Counter
from collections.abc import Sequence

from rltm_jax.errors import InputError, option
from rltm_jax.progress import log
from rltm_jax.text.languages import HAN, HANGUL, KANA, NAMES, language_code, title
from rltm_jax.text.stop_words import of_language, one_list

SAMPLE, CHARACTERS = 400, 500  # texts, and the start of each; these four are by judgement
PLAIN_SHARE, PLAIN_TEXTS = 0.08, 5  # a language with fewer of the texts goes unmentioned
_WORD = re.compile(r"[^\s\d!-/:-@\[-`{-~«»“”„’¿¡…।،]+")
_UNSPACED = re.compile(f"[{HAN}{KANA}]")
_OTHER_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")  # Thai, Lao and others
_SCRIPTS = {"ja": f"[{KANA}]", "ko": f"[{HANGUL}]", "zh": f"[{HAN}]", "el": "[α-ω]", "he": "[א-ת]"}


def choose_language(sample: Sequence[str], given: str | None) -> str:
    """The given language, with a warning if the texts are in another. Else theirs, or English.

    It refuses text that would give clauses for words.
    """
    words = [_WORD.findall(text[:CHARACTERS].lower()) for text in sample]
    language = given or "en"
    if found := _other_language(words, language):
        finding = f"The texts look {'like a mix of ' if ',' in found else ''}{title(found)}"
        if given:
            log.warning(
                f"{finding}, but the language is set to {title(given)}. For the right stop words "
                f"and encoder, give {option('language', found)}."
            )
        else:
            log.info(f"{finding}, and are read so. {option('language')} sets another.")
            language = found
    _refuse_unspaced([word for some in words for word in some], language)
    return language


def _other_language(sample: list[list[str]], language: str) -> str | None:
    found = _languages_of(sample, language)
    least = max(PLAIN_SHARE * sum(map(bool, sample)), PLAIN_TEXTS)
    others = [code for code, n in found.items() if code != language and n >= least]
    if not others:
        return None
    if found[language] >= max(PLAIN_SHARE * found.total(), 1):
        others.append(language)
    wanted = language_code(",".join(others))
    is_covered = found[language] and set(of_language(wanted)) <= set(of_language(language))
    return None if is_covered else wanted


def _refuse_unspaced(words: list[str], language: str) -> None:
    letters = "".join(words)
    if len(_UNSPACED.findall(letters)) > len(letters) / 3:
        likely = "ja" if len(re.findall(f"[{KANA}]", letters)) > len(letters) / 20 else "zh"
        if not {"zh", "ja"} & set(language.split(",")) and len(letters) > 4 * len(words):
            raise InputError(
                f"The texts look {title(likely)}, with no spaces between words. Add "
                f"{option('language', likely)}, which needs the extra `{likely}`: pip install "
                f"'.[{likely}]'"
            )
    elif len(_OTHER_UNSPACED.findall(letters)) > len(letters) / 3 > 4 * len(words):
        raise InputError("The texts' script has no spaces between words. Put them in first.")


def _languages_of(sample: list[list[str]], language: str) -> Counter[str]:
    """How many texts are clearly in each language. Those that were set count as one."""
    own = language.split(",")
    lists = {code: set(one_list(code)) for code in NAMES if code not in own}
    lists = {language: {word for code in own for word in one_list(code)}} | lists
    votes = [_candidates(words, lists, language) for words in sample]
    # Related languages share stop words, so a text goes to the one that most texts could be in.
    support = Counter(code for codes in votes for code in codes)
    return Counter(max(codes, key=support.__getitem__) for codes in votes if codes)


def _candidates(words: list[str], lists: dict[str, set[str]], language: str) -> list[str]:
    letters = "".join(words)
    for code, script in _SCRIPTS.items():
        if len(re.findall(script, letters)) > len(letters) / 5:
            return [code if code in lists and (code, language) != ("zh", "ja") else language]
    distinct = {word for word in words if len(word) > 1}
    hits = {code: len(distinct & stop_words) for code, stop_words in lists.items()}
    most = max(hits.values())
    if most < max(2, len(distinct) / 7):
        return []
    if 2 * hits[language] > most:
        return [language]
    return [code for code, n in hits.items() if n >= max(0.7 * most, 2)]
