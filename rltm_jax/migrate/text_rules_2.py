"""How markup was removed and terms were split under the rules of version 2. Never change this.

Models of format 2, and runs that were begun then, must go on getting exactly these results.
"""

import html
import re
import string
from collections.abc import Callable

from rltm_jax.text import languages, spelling

_BLOCKS = (
    "address|article|aside|blockquote|body|br|caption|center|dd|div|dl|dt|fieldset|figcaption|"
    "figure|footer|form|h[1-6]|head|header|hr|html|li|main|nav|ol|option|p|pre|section|table|"
    "tbody|td|tfoot|th|thead|title|tr|ul"
)
_INLINE = (
    "a|abbr|b|big|button|cite|code|col|colgroup|del|em|font|i|iframe|img|input|ins|kbd|label|link|"
    "mark|meta|path|picture|s|script|select|small|source|span|strike|strong|style|sub|sup|svg|"
    r"textarea|time|tt|u|video|wbr|[a-z]\w{0,9}:[\w-]{1,30}"
)
_KNOWN = re.compile(f"{_BLOCKS}|{_INLINE}")
_ATTRIBUTES = r"""(?:[^<>"']++|"[^"<]*+"|'[^'<]*+'|["'])*+"""
_TAG = re.compile(
    rf"<(?:/?(?P<name>[a-z][\w:-]{{0,40}}+)(?:(?P<set>\s[^<>=]{{1,99}}={_ATTRIBUTES}(?:>|$))"
    r"|(?:\s(?:nowrap|noshade|hidden|controls|disabled))?\s{0,9}/?>)|[!?][a-z\[][^<>]*+>)",
    re.IGNORECASE,
)
_CLOSING = re.compile(r"</([\w:-]{1,41})")
_HIDDEN = re.compile(r"<(?:(script|style|head)(?=[\s>])|!--)", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:[a-zA-Z]\w{1,30}|#\d{1,7}|#[xX][\da-fA-F]{1,6});|&nbsp")
_WITHOUT_AMPERSAND = (re.compile(r"#(?:39|36|14[5-8]|15[01]);"), re.compile(r"quot;"))
_FORUM_TAG = re.compile(r"\[/?(?:[biu]|url|img|quote|code|color|size|font)(?:=[^\]\n]{0,200})?\]")

# These start at a literal, which `re` finds fast. What comes before it is matched backwards.
_REST = r"[!#-&(*-;=?-Z^-z|~]*+"
_URL = re.compile(rf"://{_REST}")
_WWW = re.compile(rf"www\.(?<!\wwww\.)(?=\w){_REST}")
_HOST = re.compile(
    r"\.(?<=\w\.)(?:(?:com|org|net|edu|gov|io|co|ly|be|me|gl|uk|de|fr|info)/"
    rf"{_REST}|[a-z][\w-]{{0,40}}+\.(?:com|org|net|edu|gov|mil|uk)\b(?:/{_REST})?)"
)
_ADDRESS = re.compile(r"@[A-Za-z0-9_][A-Za-z0-9_-]*+(?:\.[A-Za-z0-9_-]++)*+")
_BEFORE = string.ascii_letters + string.digits + "_.+%!$-"
_ENCODED = re.compile(r"\n(?=[!-~]{60})(?=[^\n]{0,60}[\d<>])[!-~]++(?=\r?\n|$)")

_FIELD = re.compile(r"[> ]{0,9}([A-Z][\w.-]{0,40}+):([^\n]*+(?:\n[ \t]++[^\n]++){0,9}+)(?:\n|$)")
_SUBJECTS = {"subject", "summary", "keywords"}
_SURE_FIELDS = {"from", "to", "cc", "sent", "date", "subject", "message-id"}
_ENVELOPE = _SURE_FIELDS | {"bcc", "lines", "organization", "distribution", "sender", "importance"}
_ENVELOPE |= {"attachments", "received", "references", "newsgroups", "expires", "originator"}
_REPLY_MARKS = re.compile(r"(?i)\s*(?:(?:re|fwd?|aw):\s*)*")
_FORWARDED = re.compile(r"\n(?=[> ]{0,9}From:)")
_WROTE = re.compile(r":(?:(?<= wrote:)|(?<= writes:))[ \t]*+(?=\n)")

# While all other punctuation is dropped, a control character stands in for a sign inside a term.
_SIGNS = "-+#&.'" + spelling.CAPITALS
_STAND_IN = {sign: chr(number) for number, sign in enumerate(_SIGNS, 1)}
# Each pattern starts with its sign, since `re` finds a literal far faster than a class.
_INSIDE_A_TERM = {
    "-": re.compile(r"-(?<=\w-)(?=\w)(?:(?<!\w{4}-)|(?=\d|\w\w?\b))"),  # e-mail, covid-19, top-up
    "+": re.compile(r"\+(?:(?<=[a-z]\+)(?=\+(?!\+)|\W|$)|(?<=[a-z]\+\+))"),  # c++, lgbtq+
    "#": re.compile(r"#(?<=\b[a-z]#)"),
    "&": re.compile(r"&(?<=[a-z]&)(?<!\w{3}&)(?=[a-z]{1,2}\b)"),  # r&d, at&t
    ".": re.compile(r"\.(?<=\w\.)(?=(?:js|net|com|org|io)\b)"),
    "'": re.compile(r"'(?<=\w')(?=\w)"),
}
_DOTTED = re.compile(r"\.(?<=\b[A-Za-z]\.)(?=[A-Za-z](?:\.|(?<=[A-Z])\b))")  # U.S., e.g.
# Acronyms that are spelled like stop words, and letters that can be names.
_CAPITALS = re.compile(
    r"[A-Z](?![a-z])(?<![^\s(\"].)(?:(?<=[AU])[INS]|(?<=I)T|(?<=E)U|(?<=W)HO|(?<![AI]))(?![^\s,.;?!)\"])"
)
_BESIDE_LOWER_CASE = re.compile(r"(?<=[a-z] )\w+(?![.\w] ?[A-Z]|\w)|\w+ [a-z]|\w\w+\.? [A-Z]?[a-z]")


def without_html(text: str) -> str:
    for _ in range(3):  # feeds and exports often escape their HTML once more
        if "<" in text:
            text = _without_tags(_without_hidden(text))
        text, n_entities = _ENTITY.subn(lambda x: html.unescape(x[0]).replace("\xa0", " "), text)
        if not n_entities:
            break
    for pattern in _WITHOUT_AMPERSAND:
        text = pattern.sub(lambda entity: html.unescape("&" + entity[0]), text)
    return _FORUM_TAG.sub(" ", text) if "[/" in text else text


def _without_tags(text: str) -> str:
    closed = set(_CLOSING.findall(text))

    def gap(tag: re.Match) -> str:
        name = (tag["name"] or "html").lower()
        if not (tag["set"] or tag["name"] in closed or _KNOWN.fullmatch(name)):
            return tag[0]  # as in vector<int>
        return "\n" if re.fullmatch(_BLOCKS, name) else "" if name in ("sub", "sup") else " "

    return _TAG.sub(gap, text)


def _without_hidden(text: str) -> str:
    """Drops scripts, styles and comments with their content."""
    parts = []
    done = 0
    unclosed = set()
    for opening in _HIDDEN.finditer(text):
        closing = f"</{opening[1].lower()}>" if opening[1] else "-->"
        if opening.start() >= done and closing not in unclosed:
            if found := re.compile(closing, re.IGNORECASE).search(text, opening.end()):
                parts.append(text[done : opening.start()])
                done = found.end()
            else:
                unclosed.add(closing)
    return " ".join([*parts, text[done:]])


def without_addresses(text: str) -> str:
    """Drops URLs, e-mail addresses, @names and lines of encoded data."""
    text = _ENCODED.sub("", text)
    for pattern in (_URL, _ADDRESS, _WWW, _HOST):
        text = _cut(text, pattern, lambda before: len(before) - len(before.rstrip(_BEFORE)))
    return text


def without_headers(text: str) -> str:
    """Of an e-mail's headers only the subject stays, and "Someone wrote:" goes."""
    if "\n" not in text:
        return text
    text = text.replace("\r\n", "\n")
    messages = _FORWARDED.split(text) if text.find("From:", 1) > 0 else [text]
    text = "\n".join(map(_without_envelope, messages))
    return _cut(text, _WROTE, lambda before: _attribution(before.rpartition("\n")[2]))


def _attribution(line: str) -> int:
    """How much of the line names the writer: all, unless a sentence ends in it."""
    return len(re.split(r"(?<=[a-z]{3}[.!?]) (?=On |In )", line)[-1])


def _without_envelope(text: str) -> str:
    fields = []
    end = 0
    while field := _FIELD.match(text, end):
        fields.append((field[1].lower(), field))
        end = field.end()
    if len(_SURE_FIELDS.intersection(name for name, _ in fields)) < 2:
        return text
    kept = [
        _REPLY_MARKS.sub("", field[2], count=1) + "\n" if name in _SUBJECTS else field[0]
        for name, field in fields
        if name in _SUBJECTS or not (name in _ENVELOPE or "-" in name)
    ]
    return "".join([*kept, text[end:]])


def _cut(text: str, pattern: re.Pattern, reach: Callable[[str], int]) -> str:
    """Drops each match, and as many characters before it as `reach` says."""
    parts = []
    done = 0
    for found in pattern.finditer(text):
        start = found.start()
        parts.append(text[done : start - reach(text[max(done, start - 200) : start])])
        done = found.start() + len(found[0].rstrip(".,;!?"))
    return " ".join([*parts, text[done:]]) if parts else text


def term_spacer(language: str, strip_accents: bool) -> Callable[[str], str]:
    break_words = languages.word_breaker(language)
    is_turkish = "tr" in language.split(",")
    table = spelling.TermCharacters({ord(stand_in): sign for sign, stand_in in _STAND_IN.items()})

    def space(text: str) -> str:
        if not text.isascii():
            text = text.replace("™", " ").replace("’", "'").replace("\u2011", "-")
            text = spelling.normal(text, strip_accents)
        text = _CAPITALS.sub(_mark_capitals, _DOTTED.sub("", text))
        if is_turkish:  # where I is the capital of ı, a letter that never follows a vowel
            text = re.sub("(?<![AEIOUÖÜİ])I(?![ST]\x07)", "ı", text)
        text = spelling.lower(text)
        for sign, pattern in _INSIDE_A_TERM.items():
            text = pattern.sub(_STAND_IN[sign], text)
        if break_words:
            text = spelling.UNSPACED.sub(lambda run: f"\t{break_words(run[0])}\t", text)
        return text.translate(table)

    return space


def _mark_capitals(found: re.Match) -> str:
    """Not in a text that shouts, and not a person's initial."""
    is_term = _BESIDE_LOWER_CASE.match(found.string, found.start())
    return found[0] + _STAND_IN[spelling.CAPITALS] if is_term else found[0]
