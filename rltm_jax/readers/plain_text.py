"""A document a line, and the signs that a file's lines are no documents."""

import itertools
import re
from collections.abc import Iterable, Sequence

from rltm_jax.readers.cell_kinds import Kind, kind_of
from rltm_jax.readers.old_table import Request, Table
from rltm_jax.readers.text_files import TextFile
from rltm_jax.readers.transcripts import note_speakers, speakers_in, split_turns

MIN_LINES = 10  # fewer show no pattern; by judgement
WIDEST_MARGIN = 132  # characters: a wide printer's line
# A tag, a brace, a rule, a field of a form, or a cue's times.
_MARKUP = re.compile(r"<[^<>]+>(.*>)?|.*[{}],?|\W+|[\w-]+ ?= ?.*|[A-Z][A-Za-z-]+: .{,60}|.*-->.*")


def read_plain(text: TextFile, request: Request) -> Table:
    """An empty line is a blank document, except at the end."""
    speakers = speakers_in(text) if speakers_in(text.start) else set()
    table = from_lines(itertools.islice(text, text.first, None), speakers, text.path)
    lines = [line.strip()[:500] for line in text.start if line.strip()]
    if len(lines) >= MIN_LINES and (cause := _why_no_documents(lines, bool(speakers))):
        table.warn(
            f"{text.path} is read as a document a line, but {cause}. If the documents are longer, "
            "save each as a file in one folder, or as a row of a CSV file."
        )
    return table


def from_lines(lines: Iterable[str], speakers: set[str], source: object) -> Table:
    """A row for each line, so that a user's embeddings still match."""
    table = Table(
        [("text", words if words.strip() else None), *[("speaker", speaker)] * bool(speakers)]
        for speaker, words in split_turns(lines, speakers)
    )
    filled = table.columns["text"].rows if table.n_rows else ()
    table.n_rows = filled[-1] + 1 if filled else 0
    note_speakers(table, source, speakers)
    return table


def _why_no_documents(lines: Sequence[str], is_transcript: bool) -> str | None:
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
    if not is_transcript and 3 * len(odd) > len(lines):
        return f"many lines are markup, fields or figures, such as {odd[0][:40]!r}"
    return None
