"""What is surely not a text's own prose: HTML, an e-mail's headers, addresses and broken spelling.

Whatever could be the writer's own stays. Repeats in `re`'s patterns are bounded or possessive, so
that they take linear time.
"""

import html
import html.entities
import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from rltm_jax.text.blocks import strings

# A first byte of UTF-8 and one that follows it, as Windows' or the Mac's old code pages show them.
_MOJIBAKE = re.compile("[Â-ô][\x80-¿ŒœŠšŸŽžƒˆ˜–-›€™]|‚Ä|√[^\x00-\x7f]|вЂ")
_BROKEN_WORD = re.compile(r"-\n(?<=[^\W\d_]{2}-\n)[ \t]*+(?!and |und |oder )(?=([^\W\d_]))")
_ASCII = bytes(range(128))


def repaired(text: str) -> str:
    """Mends text that was encoded twice, and words that were broken at a line's end."""
    if not text.isascii():
        beyond_ascii = text.encode("utf-8", "replace").translate(None, _ASCII).decode()
        if _MOJIBAKE.search(beyond_ascii) and _MOJIBAKE.search(text):  # the first is far quicker
            import ftfy

            text = ftfy.fix_encoding(text)
        if "\u00ad" in text or "\u2010" in text:
            text = re.sub("[\u00ad\u2010]\n", "-\n", text)
    return _BROKEN_WORD.sub(_joined_if_lower, text)


def _joined_if_lower(found: re.Match) -> str:
    return "" if found[1].islower() else found[0]


_INLINE = re.compile(
    "a|abbr|b|big|cite|code|del|em|font|i|inf|ins|kbd|mark|s|small|span|strike|strong|su[bp]|tt|u|wbr"
).fullmatch
_BLOCK = re.compile(
    "blockquote|body|br|center|d[dlt]|div|h[1-6r]|head|html|img|li|link|meta|[ou]l|p|pre|table|t[dhr]"
).fullmatch
_FLAGS = ("", "nowrap", "noshade", "hidden")  # not the words of "a<b and c>d"
_HIDDEN = frozenset(["script", "style", "head"])
_ATTRIBUTES = r"""(?:\s(?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+)?"""
_TAG = re.compile(rf"<(?:(/?)([a-zA-Z][\w:-]*+)({_ATTRIBUTES})/?>|(?![!?][-\[a-zA-Z]))")
_CUT_TAG = re.compile(r"""<\w++ [\w-]++=["'][^<>]*+$""")  # of an excerpt
_QUOTED_VALUE = re.compile("=[\"']")
_SIGN_OF_HTML = re.compile(r"<(?i:/[a-z][\w:-]*+>|br ?/?>|p>|(?:a|img|div|span|font|p) [\w-]++=)")
_LINE_TAG = re.compile(r"(?i)<(?:br ?/|(?<=[^ ]<)br|(?<=[^ ]<)p|(?<=^<)p)>|<br>(?! [a-z])")
_ENTITY = re.compile(r"&(?:amp;)*(?:(\w{2,31};)|#\d{1,7};|#[xX][\da-fA-F]{1,6};|nbsp)")
_BARE_ENTITY = re.compile(r";(?:(?<=#39;)|(?<=#36;)|(?<=#14[5-8];)|(?<=#15[01];)|(?<=\bquot;))")
_FORUM_TAG = re.compile(r"\[(/?)([biu]|url|img|quote|code|color|size|font)(?:=[^\]\n]{0,200})?\]")


def without_html(text: str) -> str:
    is_html = "<" in text and _is_html(text)
    if "&" in text and not is_html:
        text, n_entities = _ENTITY.subn(_unescaped, text)
        is_html = n_entities > 0 and _is_html(text)  # feeds often escape their HTML once more
    if is_html:
        text = _text_of_html(text)
    if ";" in text and _BARE_ENTITY.search(text):  # some feeds lose the ampersand
        text = re.sub(r"#\d{2,3};|\bquot;", lambda entity: html.unescape(f"&{entity[0]}"), text)
    if "[" in text and "[/" in text:
        closed = {name for slash, name in _FORUM_TAG.findall(text) if slash}
        text = _FORUM_TAG.sub(lambda tag: " " if tag[2] in closed else tag[0], text)
    return text


def _unescaped(entity: re.Match) -> str:
    if entity[1] and entity[1] not in html.entities.html5:
        return entity[0]
    return html.unescape(re.sub("&(?:amp;)+(?=.)", "&", entity[0])).replace("\xa0", " ")


def _is_html(text: str) -> bool:
    """An element is opened and closed, or lines are broken by tags, or a tag has attributes."""
    if not _SIGN_OF_HTML.search(text):
        return False
    tags = [(slash, name.lower(), attributes) for slash, name, attributes in _TAG.findall(text)]
    opened = [name for slash, name, _ in tags if not slash]
    if not {name for slash, name, _ in tags if slash}.isdisjoint(opened):
        return True
    if any(_QUOTED_VALUE.search(attributes) for _, name, attributes in tags if _is_known(name)):
        return True
    return bool(_LINE_TAG.search(text))


def _is_known(name: str) -> bool:
    return bool(_INLINE(name) or _BLOCK(name))


class _TextOfHtml:
    """Takes the parser's events, since a tree would drop whatever is nested too deeply."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.hidden = 0

    def start(self, name: str, _: object) -> None:
        self.hidden += name in _HIDDEN
        self.parts.append("" if _INLINE(name) else "\n")

    def end(self, name: str) -> None:
        self.hidden -= name in _HIDDEN
        self.parts.append("" if _INLINE(name) or name == "br" else "\n")

    def data(self, text: str) -> None:
        self.parts.append("" if self.hidden else text)

    def close(self) -> str:
        return "".join(self.parts).replace("\xa0", " ")


def _text_of_html(text: str) -> str:
    from lxml import etree

    closed = {name.lower() for slash, name, _ in _TAG.findall(text) if slash}

    def escaped_unless_tag(tag: re.Match) -> str:
        """A parser would take "<max" or "<int>" for a tag, and drop it with what follows."""
        name = (tag[2] or "").lower()
        attributes = tag[3] or ""
        is_known = _is_known(name) and (attributes.strip(" /") in _FLAGS or "=" in attributes)
        is_tag = name in closed or is_known or _QUOTED_VALUE.search(attributes)
        return tag[0] if is_tag else f"&lt;{tag[0][1:]}"

    if text.rfind("<!--") > text.rfind("-->"):
        text = text.replace("<!--", "&lt;!--")
    parser = etree.HTMLParser(target=_TextOfHtml(), encoding="utf-8", huge_tree=True)
    page = _TAG.sub(escaped_unless_tag, _CUT_TAG.sub("", text)).encode("utf-8", "replace")
    return etree.fromstring(page, parser)


_FIELDS = re.compile(r"(?:[> ]{0,9}[A-Z][\w.-]{0,40}+:[^\n]*+(?:\n[ \t]++[^\n]++){0,9}+(?:\n|$))++")
_FORWARDED = re.compile(r"\n(?=[> ]{0,9}From:)")
_ENVELOPE = (
    "From|Lines|Organization|To|C[cC]|B[cC]{2}|Sent|Date|Distribution|Sender|Importance|Attachments|"
    r"Received|References|Newsgroups|Expires|Originator|Path|Supersedes|Approved|X-[\w-]++|"
    r"(?i:(?:nntp|content|mime|return|dkim|list|thread|news|article|in-reply|reply|followup|"
    r"delivered|message)-[\w.-]++)"
)
# A field of the envelope goes whole, and the subject loses its name and its "Re:".
_NOT_CONTENT = re.compile(
    rf"\n[> ]*+(?:(?:{_ENVELOPE}):[^\n]*+(?:\n[ \t]++[^\n]++)*+"
    r"|(?:Subject|Summary|Keywords): *+(?i:(?:re|fwd?|aw): *+)*+())"
)


def without_headers(text: str) -> str:
    """Of the headers of an e-mail, and of those that it forwards, the subject stays."""
    if (last := text.rfind("From:")) < 0:
        return text
    parts = []
    done = 0
    start = 0
    while start >= 0:
        if header := _FIELDS.match(text, start):
            parts += [text[done:start], _without_envelope(header[0])]
            done = start = header.end()
        forwarded = _FORWARDED.search(text, start) if start <= last else None
        start = forwarded.end() if forwarded else -1
    return "".join([*parts, text[done:]])


def _without_envelope(fields: str) -> str:
    """Not `email.parser`, which is five times as slow and reads no quoted header."""
    is_sent = "@" in fields or "Sent:" in fields or "Date:" in fields or "Lines:" in fields
    if not (is_sent and "From:" in fields and "Subject:" in fields):
        return fields
    pieces = _NOT_CONTENT.split(f"\n{fields}")
    return "\n".join(filter(None, pieces)).lstrip("\n")


# These are for RE2, whose automaton reads a text once for all of them. `\w` is ASCII there. A long
# counted repeat would multiply its states, and make it ten times as slow.
_DOMAIN = r"(?:[\w-]+\.)+(?:[a-z]{2,}|[A-Z]{2,}|Com|Edu|Org|Gov)\b"  # not "example.com.The"
_PATH = r"(?:[!#-&(*-;=?-Z^-z|~]*[\w/=#&%~-])?"
_AFTER_HOST = rf"(?::\d+)?(?:[/?#]{_PATH})?"
_MAILBOX = rf"(?:<[^\s<>@]+@[^\s<>@]+>|[\w.+%!$-]+@{_DOMAIN})"
_DATE_AND_NAME = r"(?:(?:[^\sa-z<][^\s<]*|at|[ap]m,?) +){1,12}"
_BASE64 = r"[A-Za-z\d+/]*"
_PATTERNS = (
    rf"\bOn {_DATE_AND_NAME}(?:<[^\s<>]+>\s*wrote:|wrote:\s*\n>)",
    r"\bIn (?:article |message )?<[^\s<>]+@[^\s<>]+>,?",
    rf"{_MAILBOX}(?:(?:[\s>]*\([^()@\n]*\))?[\s>]*(?:wrote|writes) ?(?::|\.\.\.))?",
    rf"^[>|: ]*(?:[A-Z][^\s@]* )+\(?{_MAILBOX}\)? (?:wrote|writes):",
    r"\bwrites:\s*\n>",
    rf"\b[A-Za-z]+://(?:{_DOMAIN}|[\w.-]*\w)?{_AFTER_HOST}",
    rf"\b(?:www|WWW)\.{_DOMAIN}{_AFTER_HOST}",
    rf"\b(?:[a-z][a-z\d-]*\.){{2,}}(?:com|org|net|edu|gov|mil|uk)\b{_AFTER_HOST}",
    rf"\b(?:(?:bit|ow|buff)\.ly|t\.co|goo\.gl|youtu\.be|tinyurl\.com)/{_PATH}",
    rf"\b[a-z][a-z\d-]*\.(?:com|org|edu|gov)/[\w.-]*[\d/?=]{_PATH}",
    r"\bRT @\w+:?",
    r"^(?:M[!-`]*[!-&*:-@][!-`]*[a-z]?\n){2,}",  # uuencode
    rf"^(?:{_BASE64}\d{_BASE64}[a-z][A-Z]{_BASE64}\n){{2,}}(?:{_BASE64}=+$)?",
)
_ADDRESS = "|".join(_PATTERNS)
_MASK = r"\b(?:[Xx]{2}[/-](?:[Xx]{2}|\d\d)[/-](?:[Xx]{2,}|\d+)|[Xx]{4,}\d*)\b|\[(?i:redacted)\]"


def without_addresses(texts: Sequence[str], *, masks: bool = True) -> list[str]:
    """Drops URLs, e-mail addresses, "On Monday, Jo wrote:", encoded data and masks such as XXXX."""
    pattern = f"(?m){_ADDRESS}|{_MASK}" if masks else f"(?m){_ADDRESS}"
    encoded = [text.encode("utf-8", "replace") for text in texts]
    block = strings(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))
    return pc.replace_substring_regex(block, pattern, " ").to_pylist()


def may_have_mask(text: str) -> bool:
    lower = text.lower()
    return "xx" in lower or "[redacted]" in lower
