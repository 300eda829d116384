"""Chats: WhatsApp's text, and the JSON of Slack, Discord and Telegram. A notice is no message."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

# "13/03/2024, 20:03 - " on Android and "[13.03.24, 20:03:11] " on iOS. Other languages put a word
# before or after the time, as in "13.6.2018 klo 21.10" and "2024. 3. 13. 오후 8:03".
_MESSAGE = re.compile(
    r"(?P<bracket>\[)?(?P<date>\d{1,4}(?:[/.年-] ?\d{1,4}){2})(?P<before>[^\d\[\]]{1,12})"
    r"(?P<clock>\d\d?[:.]\d\d(?:[:.]\d\d)?)(?P<after>[^\d\[\]:–-]{0,16}?)(?(bracket)\]| [-–]) "
    r'(?:(?P<sender>[^:\n"“]{1,60}?) ?:\s)?'
)
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e]")
_AFTERNOON = re.compile(r"(?i)\bp\.? ?m\b|tarde|noite|abends|nachm|오후|下午|晚上|午後|م")
# Notices are known by their form, in any language. Only those of no form are listed.
_ATTACHMENT = re.compile(
    r"(?m)\A.*\.(jpe?g|png|gif|webp|mp[34]|m4a|opus|pdf|vcf|zip|(doc|xls|ppt)x?) \([^()\n]+\)$"
    r"|<[^<>\n\d][^<>\n]*>\Z"
)
_NOTICE = re.compile(
    r"(?i)(null|[\w ]+: https://maps\.google\.com/\S*|missed (voice|video) call"
    r"|this message was deleted|you deleted this message|waiting for this message"
    r"|diese nachricht wurde gelöscht|du hast diese nachricht gelöscht"
    r"|se eliminó este mensaje|eliminaste este mensaje|este mensaje fue eliminado"
    r"|ce message a été supprimé|vous avez supprimé ce message"
    r"|questo messaggio è stato eliminato|hai eliminato questo messaggio"
    r"|(esta |essa )?mensagem (foi )?apagada|você apagou (esta|essa) mensagem"
    r"|dit bericht is verwijderd|(je|u) heb?e?f?t dit bericht verwijderd)?\.?"
)
_SLACK_MESSAGES = (None, "thread_broadcast", "file_share", "me_message", "bot_message")
_DISCORD_MESSAGES = ("Default", "Reply", "0", "19")
_MENTION = re.compile(r"<[@!#][^<>\s]+>|<!subteam[^<>]*>")
_LINK = re.compile(r"<([^<>|\s]+)(?:\|([^<>]*))?>")


def _opening(line: str) -> re.Match | None:
    return _MESSAGE.match(_DIRECTION_MARKS.sub("", line[:200]).replace("\u202f", " "))


def is_whatsapp(start: Sequence[str]) -> bool:
    """Unlike a log, a chat has a sender on most of its dated lines."""
    if not _opening(next(filter(str.strip, start), "")):
        return False
    has_sender = [bool(match["sender"]) for match in map(_opening, start) if match]
    return 2 * sum(has_sender) > len(has_sender)


def whatsapp_messages(lines: Iterable[str]) -> Iterator[dict[str, str] | None]:
    """Each message's `text`, `speaker` and `time`, or None for a notice."""
    opening: re.Match | None = None
    message: list[str] = []
    for line in lines:
        if match := _opening(line):
            if opening:
                yield _whatsapp_message(opening, message)
            opening, message = match, []
        message.append(line.rstrip())
    if opening:
        yield _whatsapp_message(opening, message)


def _whatsapp_message(opening: re.Match, lines: list[str]) -> dict[str, str] | None:
    written = "\n".join(lines)
    words = _DIRECTION_MARKS.sub("", written)[opening.end() :]
    # iOS starts what the app itself wrote with a direction mark.
    is_marked = re.search(":\\s\u200e", written[: opening.end() + 8])
    words = _ATTACHMENT.sub("", words).strip()
    if not opening["sender"] or is_marked or _NOTICE.fullmatch(words):
        return None
    around = opening["before"] + opening["after"]
    clock = opening["clock"].replace(".", ":")
    if _AFTERNOON.search(around) and 0 < int(clock.partition(":")[0]) <= 12:
        clock += " PM"
    elif re.search(r"(?i)\ba\.? ?m\b|오전", around):
        clock += " AM"
    time = f"{opening['date']} {clock}"
    return {"text": words, "speaker": opening["sender"].strip("~ \u202f"), "time": time}


def without_markup(record: dict[str, Any]) -> dict[str, Any] | None:
    """A chat's JSON record with plain words, or None for a notice. Any other record stays."""
    kind = record.get("type")
    if kind == "message" and "ts" in record:  # Slack
        if record.get("subtype") not in _SLACK_MESSAGES:
            return None
        words = _MENTION.sub("", str(record.get("text") or ""))
        return record | {"text": html.unescape(_LINK.sub(lambda x: x[2] or x[1], words))}
    if kind in ("message", "service") and "text_entities" in record:  # Telegram
        words = "".join(part["text"] for part in record["text_entities"])
        return record | {"text": words} if kind == "message" else None
    if {"type", "author", "content", "mentions"} <= record.keys():  # Discord
        words = _MENTION.sub("", str(record["content"] or ""))
        return record | {"content": words} if str(kind) in _DISCORD_MESSAGES else None
    return record
