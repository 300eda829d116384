"""Languages by name, and their stemmers, word breaks and encoders. "en,es" names two."""

import functools
import importlib
import re
import warnings
from collections.abc import Callable

from rltm_jax.errors import InputError, option, suggest

ENGLISH_ENCODER = "all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "paraphrase-multilingual-MiniLM-L12-v2"

NAMES = dict(
    re.findall(
        r"(\w+):(\w+)",
        "ar:arabic bg:bulgarian bn:bengali ca:catalan cs:czech da:danish de:german el:greek "
        "en:english es:spanish et:estonian fa:persian fi:finnish fr:french he:hebrew hi:hindi "
        "hr:croatian hu:hungarian id:indonesian it:italian ja:japanese ko:korean lt:lithuanian "
        "lv:latvian nl:dutch no:norwegian pl:polish pt:portuguese ro:romanian ru:russian "
        "sk:slovak sl:slovenian sv:swedish tr:turkish uk:ukrainian ur:urdu vi:vietnamese "
        "zh:chinese",
    )
)
HAN, KANA, HANGUL = "\u3400-\u9fff", "\u3040-\u30ff", "\uac00-\ud7af"
OTHER_SCRIPTS = {"ar", "bg", "bn", "el", "fa", "he", "hi", "ja", "ko", "ru", "uk", "ur", "zh"}
_CODES = {code: code for code in NAMES} | {full: code for code, full in NAMES.items()}


def language_code(names: str) -> str:
    """ "de" for de, de-AT or German, and "en,es" for "Spanish, English"."""
    plain = [re.split("[-_]", name.strip().lower())[0] for name in names.split(",")]
    for name, written in zip(plain, names.split(","), strict=True):
        if name not in _CODES:
            raise InputError(
                f"The language {written!r} is not known. {suggest(name, NAMES.values())} For "
                f"another, give {option('stop_words')} and {option('encoder')}."
            )
    return ",".join(sorted({_CODES[name] for name in plain}))


def names_languages(text: str) -> bool:
    """True of "German", "de" and "de-AT", and not of a file such as de_words.txt."""
    names = (re.sub("[-_][A-Z]{2}$", "", name.strip()).lower() for name in text.split(","))
    return all(name in _CODES for name in names)


def title(language: str) -> str:
    return " and ".join(NAMES[code].title() for code in language.split(","))


def default_encoder(language: str) -> str:
    return ENGLISH_ENCODER if language == "en" else MULTILINGUAL_ENCODER


def stemmer(language: str) -> Callable[[str], str]:
    """NLTK's, since stored models need its stems, and PyStemmer's differ for a few words."""
    from nltk.stem import SnowballStemmer

    if NAMES.get(language) not in SnowballStemmer.languages:
        raise InputError(f"NLTK has no stemmer for {title(language)}. Set stem=false.")
    return SnowballStemmer(NAMES[language]).stem


@functools.cache
def word_breaker(language: str) -> Callable[[str], str] | None:
    """For a language written without spaces, a function that puts them in."""
    language = min({"ja", "zh"} & set(language.split(",")), default="")
    if not language:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            module = importlib.import_module("jieba" if language == "zh" else "janome.tokenizer")
    except ImportError:
        raise InputError(
            f"Finding the words of {title(language)} text needs the extra `{language}`. "
            f"In the project's folder, run: pip install '.[{language}]'"
        ) from None
    if language == "ja":
        tokenizer = module.Tokenizer(wakati=True)
        return lambda text: " ".join(tokenizer.tokenize(text))
    # Built afresh: jieba's own cache is a marshal file in the shared temporary folder.
    cutter = module.Tokenizer()
    cutter.FREQ, cutter.total = cutter.gen_pfdict(cutter.get_dict_file())
    cutter.initialized = True
    return lambda text: " ".join(cutter.cut(text))
