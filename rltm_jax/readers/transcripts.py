"""What people said in turn: transcripts, subtitles and chats. The speaker is a column."""

import html
import io
import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from rltm_jax.errors import InputError, option
from rltm_jax.readers.files import import_extra
from rltm_jax.readers.old_table import Request, Table
from rltm_jax.readers.text_files import TextFile

_CLOCK = r"[\[(]?\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?[\])]?"
_NAME = r"[^\W\d_][\w.'’-]{0,30}(?:\s[\w.'’()-]{1,30}){0,3}?"
# "Ann Lee: ...", perhaps with a time before or after the name; or a line "Ann Lee  0:03".
_TURN = re.compile(
    rf"\s*(?:{_CLOCK} ?-? ?)?({_NAME})(?:(?: {_CLOCK})? ?(?::(?:\s|$)|：)|\s+{_CLOCK}\s*$)"
)
_CUE_TIMES = re.compile(r"\s*[\d:]+[.,]\d+ *--> *[\d:]+[.,]\d+")
# WhatsApp on Android, "13/03/2024, 20:03 - ", and on iOS, "[13.03.24, 20:03:11] ".
_STAMP = r"\d{1,4}[/.-]\d\d?[/.-]\d{1,4},? \d\d?[:.]\d\d(?:[:.]\d\d)?(?:\s?[apAP]\.?\s?[mM]\.?)?"
_MESSAGE = re.compile(rf"\u200e?(?:\[({_STAMP})\]|({_STAMP}) [-–]) (?:([^:\n\"“]{{1,60}}):\s)?")
# iOS starts what the app itself wrote with a direction mark.
_NOTICE = re.compile(r"\u200e.*|<[^<>]*>|This message was deleted|.*\(file attached\)", re.DOTALL)


def speakers_in(lines: Iterable[str], must_alternate: bool = True) -> set[str]:
    """The names that take turns. It is empty unless a few of them open many of the lines."""
    turns = [turn and turn[1] for turn in (_TURN.match(line) for line in lines if line.strip())]
    names = Counter(name for name in turns if name and not name.islower())
    recurring = [name for name in turns if name and names[name] > 1]
    n_changes = sum(a != b for a, b in itertools.pairwise(recurring))
    # By judgement: a wrapped turn takes up to three lines, a speaker has three turns or more, and
    # one turn in five goes to another speaker, unlike the "From:" that opens each of many e-mails.
    is_named = 3 * len(recurring) >= max(len(turns), 9 * len(set(recurring)), 1)
    if not is_named or (must_alternate and 5 * n_changes < len(recurring)):
        return set()
    return {name for name, n in names.items() if n > 1 or name.istitle() or name.isupper()}


def split_turns(lines: Iterable[str], speakers: set[str]) -> Iterator[tuple[str | None, str]]:
    """Each line's speaker and words. A line without a name goes on with the last one."""
    speaker = None
    for line in lines:
        if speakers and (turn := _TURN.match(line)) and turn[1] in speakers:
            speaker, line = turn[1], line[turn.end() :]
        yield speaker, line


def note_speakers(table: Table, source: object, speakers: set[str]) -> None:
    if speakers:
        table.warn(
            f"{source} seems to be a transcript, so names such as {min(speakers)!r} are moved from "
            f"the texts to the column 'speaker'. To keep them, give {option('texts', 'speaker')} "
            f"and {option('texts', 'text')}."
        )


def is_subtitles(text: TextFile, request: Request) -> bool:
    lines = [line for line in text.start[:20] if line.strip()]
    return text.first_line().startswith("WEBVTT") or any(map(_CUE_TIMES.match, lines[:2]))


def read_subtitles(text: TextFile, request: Request) -> Table:
    """WebVTT or SubRip, with a document for each cue."""
    webvtt = import_extra("webvtt", text.path, "subtitles")
    lines = [line.strip() for line in text]
    kind = "vtt" if text.first_line().startswith("WEBVTT") else "srt"
    try:
        cues = webvtt.from_buffer(io.StringIO("\n".join(lines).lstrip()), format=kind).captions
    except (webvtt.errors.MalformedFileError, webvtt.errors.MalformedCaptionError) as error:
        raise InputError(
            f"{text.path} cannot be read as subtitles ({error}). Save it again as WebVTT or SubRip."
        ) from error
    said = [" ".join(html.unescape(re.sub(r"\{\\[^{}]*\}", "", x.text)).split()) for x in cues]
    turns = split_turns(said, speakers_in(said, must_alternate=False))
    table = Table(
        {"text": words, "speaker": cue.voice or speaker, "start": cue.start, "end": cue.end}.items()
        for cue, (speaker, words) in zip(cues, turns, strict=True)
    )
    if (n_lost := sum("-->" in line for line in lines) - len(cues)) > 0:
        table.warn(f"{text.path}: {n_lost:,} cues are empty or malformed, and are left out.")
    return table


def is_chat(text: TextFile, request: Request) -> bool:
    """Unlike a log, a chat has a sender on most of its dated lines."""
    messages = [match for line in text.start if (match := _MESSAGE.match(line))]
    n_sent = sum(bool(match[3]) for match in messages)
    return bool(_MESSAGE.match(text.first_line())) and 2 * n_sent > len(messages)


def read_chat(text: TextFile, request: Request) -> Table:
    """A WhatsApp export, with a document for each message."""
    n_notices = 0

    def messages() -> Iterator[tuple[re.Match, list[str]]]:
        head, lines = None, list[str]()
        for line in text:
            if match := _MESSAGE.match(line):
                if head:
                    yield head, lines
                head, lines = match, []
            lines.append(line[match.end() :] if match else line)
        if head:
            yield head, lines

    def records() -> Iterator[Iterable[tuple[str, str]]]:
        nonlocal n_notices
        for head, lines in messages():
            words = re.sub(
                r"\u200e?<This message was edited>", "", "\n".join(map(str.rstrip, lines))
            ).strip()
            if head[3] and not _NOTICE.fullmatch(words):
                sender = head[3].strip("~\u200e\u202a\u202c\u202f ")
                yield {"text": words, "speaker": sender, "time": head[1] or head[2]}.items()
            else:
                n_notices += 1

    table = Table(records())
    note = (
        f"{text.path} is read as a chat, with the columns 'speaker' and 'time'. {n_notices:,} "
        "notices and attachments are left out."
    )
    table.notes.append((logging.WARNING if n_notices else logging.INFO, note))
    return table
