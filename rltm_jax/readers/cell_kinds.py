"""What a cell or a column's name looks like: the evidence for headers and text columns."""

import enum
import re

# What a spreadsheet shows, and saves in CSV, for a formula that failed; also in German and French.
SPREADSHEET_ERRORS = frozenset(
    "#N/A #REF! #VALUE! #DIV/0! #NAME? #NUM! #NULL! #SPILL! #CALC! #ERROR! "  # noqa: SIM905
    "#NV #BEZUG! #WERT! #ZAHL! #N/D #VALEUR! #NOM?".split()
)
MISSING = {"", "n/a", "na", "null", "none", "nan", "nat", "-", "unknown"}
MISSING |= set(map(str.lower, SPREADSHEET_ERRORS))

_TEXT_NAMES = {
    *("text", "content", "body", "comment", "review", "abstract", "message", "feedback", "tweet"),
    *("answer", "response", "description", "summary", "document", "article", "post", "sentence"),
    *("transcript", "narrative", "remark", "note", "selftext", "verbatim", "complaint"),
    *("texto", "texte", "testo", "tekst", "kommentar", "comentario", "commentaire"),
}
_OTHER_NAMES = {
    *("id", "name", "title", "label", "date", "time", "timestamp", "year", "category", "author"),
    *("score", "rating", "question", "subject", "index", "url", "type", "reason", "topic"),
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_FIGURE = re.compile(
    rf"(?=\D*\d)(?:[-+\d\s.,:/%$€£'()]|(?<=\d)[etz]|[ap]m\b|gmt|utc|\b{_MONTH}\b)+", re.IGNORECASE
)
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")


class Kind(enum.Enum):
    BLANK = enum.auto()
    FIGURE = enum.auto()  # a number, a date or a time
    CODE = enum.auto()  # one word with a digit in it
    NAME = enum.auto()  # a word or two
    PROSE = enum.auto()


def n_words(text: str) -> int:
    return len(text.split()) + (0 if text.isascii() else len(_UNSPACED.findall(text)) // 3)


def kind_of(cell: object) -> Kind:
    text = "" if cell is None else str(cell).strip()[:200]
    if text.lower() in MISSING:
        return Kind.BLANK
    if len(text) < 50 and _FIGURE.fullmatch(text):
        return Kind.FIGURE
    if n_words(text) > 2:
        return Kind.PROSE
    return Kind.CODE if re.fullmatch(r"\S*\d\S*", text) else Kind.NAME


def name_words(name: object) -> list[str]:
    """`replyContent`, `reply_content` and "Reply contents" all give reply and content."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)[:200]).casefold()
    return [word.removesuffix("s") for word in re.findall(r"[^\W\d_]+", spaced)]


def names_texts(name: object) -> bool:
    """Whether this is a usual name for a column of texts."""
    words = name_words(name)
    is_short = len(str(name).split()) <= 3
    return is_short and (not _TEXT_NAMES.isdisjoint(words[-1:]) or "text" in words[-2:])


def is_usual_name(cell: object) -> bool:
    """Whether this is a usual name for any column, and hardly something that a person wrote."""
    words = name_words(cell)
    is_known = bool(words) and (words[-1] in _TEXT_NAMES or words[-1] in _OTHER_NAMES)
    return (
        is_known and kind_of(cell) is not Kind.PROSE and not re.search(r"(?i)^no |[.!]$", str(cell))
    )
