"""Lines or paragraphs: a document each, unless they are a chat or news articles."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from rltm_jax.errors import InputError, option
from rltm_jax.progress import log
from rltm_jax.readers import chats, news_archives, transcripts
from rltm_jax.readers.cell_kinds import Kind, kind_of
from rltm_jax.readers.tables import from_records
from rltm_jax.readers.text_files import TextFile

MIN_LINES = 10  # fewer show no pattern; by judgement
WIDEST_MARGIN = 132  # characters: a wide printer's line
# A tag, a brace, a rule, a field of a form, or a cue's times.
_MARKUP = re.compile(r"<[^<>]+>(.*>)?|.*[{}],?|\W+|[\w-]+ ?= ?.*|[A-Z][A-Za-z-]+: .{,60}|.*-->.*")


def has_own_layout(start: Sequence[str]) -> bool:
    return chats.is_whatsapp(start) or news_archives.is_nexis(start)


def read_lines_as_table(text: TextFile) -> pd.DataFrame:
    table = from_lines(text, text.start, text.path)
    lines = [line.strip()[:500] for line in text.start if line.strip()]
    is_plain = len(lines) >= MIN_LINES and list(table) == ["text"]
    if is_plain and (cause := _why_no_documents(lines)):
        log.warning(
            f"{text.path} is read as a document a line, but {cause}. If the documents are longer, "
            "save each as a file in one folder, or as a row of a CSV file."
        )
    if has_own_layout(text.start):
        return table
    return table.iloc[text.first :].reset_index(drop=True)  # without the lines above a fence


def from_lines(lines: Iterable[str], start: Sequence[str], source: object) -> pd.DataFrame:
    """`lines` may be read twice. Unless they have a layout, each is a row, as embeddings expect."""
    if chats.is_whatsapp(start):
        return from_records(_messages(lines, source))
    if news_archives.is_nexis(start):
        return from_records(news_archives.articles(lines))
    if not transcripts.speakers_in(start) or not (speakers := transcripts.speakers_in(lines)):
        _refuse_unknown_talk(start, source)
        return from_records({"text": line} for line in _without_last_blanks(lines))
    log.warning(
        f"{source} seems to be a transcript, so names such as {min(speakers)!r} are moved from "
        f"the texts to the column 'speaker'. To keep them, give {option('texts', 'speaker')} "
        f"and {option('texts', 'text')}."
    )
    return from_records(transcripts.split_turns(_without_last_blanks(lines), speakers))


def _messages(lines: Iterable[str], source: object) -> Iterator[dict[str, str]]:
    log.info(f"{source} is read as a chat, with the columns 'speaker' and 'time'.")
    n_notices = 0
    for message in chats.whatsapp_messages(lines):
        if message:
            yield message
        else:
            n_notices += 1
    if n_notices:
        log.warning(f"{source}: {n_notices:,} notices and attachments are left out.")


def _refuse_unknown_talk(start: Sequence[str], source: object) -> None:
    lines = [line.strip()[:200] for part in start for line in part.split("\n") if line.strip()]
    if sign := transcripts.sign_of_talk(lines):
        raise InputError(
            f"{source} seems to be a chat or a transcript in a layout that is not known, with "
            f"lines such as {sign[:60]!r}. Its names and times would become topics. Save it as "
            "CSV, with a row for each document and its words in a column of their own."
        )


def _without_last_blanks(lines: Iterable[str]) -> Iterator[str]:
    n_blanks = 0
    for line in lines:
        if line.strip():
            yield from itertools.repeat("", n_blanks)
            yield line
            n_blanks = 0
        else:
            n_blanks += 1


def _why_no_documents(lines: Sequence[str]) -> str | None:
    """A third of the lines is enough, by judgement: titles and paragraphs' ends show no sign."""
    margin = sorted(map(len, lines))[len(lines) * 9 // 10]
    n_wrapped = sum(
        len(line) + len(following.split()[0]) >= margin and following[0].islower()
        for line, following in itertools.pairwise(lines)
        if line[-1] not in ".!?"
    )
    has_sentences = 10 * sum(line[-1] in ".!?" or ". " in line for line in lines) > len(lines)
    if margin <= WIDEST_MARGIN and has_sentences and 3 * n_wrapped > len(lines):
        return "its sentences run on from line to line"
    odd = [line for line in lines if kind_of(line) is Kind.FIGURE or _MARKUP.fullmatch(line)]
    if 3 * len(odd) > len(lines):
        return f"many lines are markup, fields or figures, such as {odd[0][:40]!r}"
    return None
