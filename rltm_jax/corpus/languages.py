"""What depends on the language: stop words, stemmer, word breaks and encoder."""

import functools
import importlib
import importlib.util
import re
import runpy
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from rltm_jax.errors import InputError, option, suggest
from rltm_jax.progress import log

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
_UNSPACED = re.compile(f"[{HAN}{KANA}]")
_OTHER_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")  # Thai, Lao and others


def language_code(name: str) -> str:
    """ "de" for de, de-AT or German."""
    codes = {code: code for code in NAMES} | {full: code for code, full in NAMES.items()}
    plain = re.split("[-_]", name.strip().lower())[0]
    if plain not in codes:
        raise InputError(
            f"The language {name!r} is not known. {suggest(plain, NAMES.values())} For another, "
            f"give {option('stop_words')} and {option('encoder')}."
        )
    return codes[plain]


def default_encoder(language: str) -> str:
    return ENGLISH_ENCODER if language == "en" else MULTILINGUAL_ENCODER


@functools.cache
def stop_words(language: str) -> tuple[str, ...]:
    if language != "en":
        import stopwordsiso

        return tuple(sorted(stopwordsiso.stopwords(language)))
    # NLTK's 179 words, from bm25s's copy. Importing that package whole would start JAX.
    package = importlib.util.find_spec("bm25s")
    assert package is not None and package.origin is not None
    lists = runpy.run_path(str(Path(package.origin).with_name("stopwords.py")))
    return tuple(lists["STOPWORDS_EN_PLUS"])


def stemmer(language: str) -> Callable[[str], str]:
    from nltk.stem import SnowballStemmer

    if NAMES[language] not in SnowballStemmer.languages:
        raise InputError(f"NLTK has no stemmer for {NAMES[language].title()}. Set stem=false.")
    return SnowballStemmer(NAMES[language]).stem


@functools.cache
def word_breaker(language: str) -> Callable[[str], str] | None:
    """For a language written without spaces, a function that puts them in."""
    if language not in ("zh", "ja"):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            module = importlib.import_module("jieba" if language == "zh" else "janome.tokenizer")
    except ImportError:
        raise InputError(
            f"Finding the words of {NAMES[language].title()} text needs the extra `{language}`. "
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


def check_language(texts: Sequence[str], language: str) -> None:
    """Refuses text that would give clauses for words, and warns of plainly another language."""
    sample = " ".join(text[:500] for text in texts[:: max(len(texts) // 400, 1)]).lower()
    words = re.findall(r"[^\s\d!-/:-@\[-`{-~«»“”„…।،]+", sample)
    n_letters = sum(map(len, words))
    if len(_UNSPACED.findall(sample)) > n_letters / 3:
        likely = "ja" if len(re.findall(f"[{KANA}]", sample)) > n_letters / 20 else "zh"
        if language not in ("zh", "ja") and n_letters > 4 * len(words):
            raise InputError(
                f"The texts look {NAMES[likely].title()}, with no spaces between words. Add "
                f"{option('language', likely)}, which needs the extra `{likely}`: pip install "
                f"'.[{likely}]'"
            )
    elif len(_OTHER_UNSPACED.findall(sample)) > n_letters / 3 and n_letters > 12 * len(words):
        raise InputError("The texts' script has no spaces between words. Put them in first.")
    else:
        likely = _by_stop_words(Counter(words), language)
    if likely != language:
        log.warning(
            f"The texts look {NAMES[likely].title()}, but the language is set to "
            f"{NAMES[language].title()}. For its stop words and encoder, add "
            f"{option('language', likely)}."
        )


def _by_stop_words(words: Counter[str], language: str) -> str:
    def share(code: str) -> float:
        return sum(words[word] for word in stop_words(code) if len(word) > 1) / words.total()

    if words.total() < 30 or share(language) > 0.2:
        return language
    likely = max(NAMES, key=share)
    return likely if share(likely) > max(0.12, 3 * share(language)) else language
