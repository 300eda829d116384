"""CSV with any usual separator, and Markdown's tables."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Collection, Iterator
from statistics import fmean, mode

import pandas as pd

from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.readers.cell_kinds import Kind, is_usual_name, kind_of
from rltm_jax.readers.files import MAX_RECORD
from rltm_jax.readers.headers import SAMPLE_ROWS, TITLE_ROWS, Body, Row, Verdict, find_layout
from rltm_jax.readers.tables import from_rows, numbered_rows
from rltm_jax.readers.text_files import TextFile

SEPARATORS = "\t;|,"  # the first wins a tie
NO_SEPARATOR = "\x1f"  # for a file of one column, where a comma is part of the text
# Shares of rows that have the separator: for a file named as a table, and for any. By judgement.
MOST, NEARLY_ALL = 0.6, 0.9
_HINT = re.compile(r'"?sep=(.)"?\n?')  # Excel's
_RULE = re.compile(r"\|?( *:?-+:? *\|)+( *:?-+:? *)?")  # below a Markdown table's header


class _JoinedRows(InputError):
    """A stray quotation mark seems to make one cell of several rows."""


def is_delimited(text: TextFile, names: Collection[str]) -> bool:
    """Whether a file that could hold a document a line is plainly a table."""
    return _find_separator(text, names, NEARLY_ALL) != NO_SEPARATOR


def read_delimited(
    text: TextFile, names: Collection[str] = (), header: bool = True
) -> pd.DataFrame:
    separator = _find_separator(text, names, MOST)
    rows = _rows(text, separator, is_quoted=True)
    try:
        try:
            return from_rows(rows, text.path, names, header, is_grid=False)
        except InputError:
            deque(rows, maxlen=0)  # a broken quotation further down would be the true cause
            raise
    except _JoinedRows as error:
        # Only if all lines have as many separators is it plain that nothing is quoted.
        if len({line.count(separator) for line in text if line.strip()}) > 1:
            raise InputError(
                f"{error} Remove its quotation marks. If the lines are one text, save the table "
                "as .xlsx or JSON Lines."
            ) from None
        log.warning(f"{error} Each is read as a row.")
    except InputError as error:
        # Many programs write tabs and never quote.
        if separator != "\t" or not isinstance(error.__cause__, csv.Error):
            raise
    rows = _rows(text, separator, is_quoted=False)
    return from_rows(rows, text.path, names, header, is_grid=False)


def delimited_rows(text: TextFile, names: Collection[str] = ()) -> list[list[str]]:
    """Every row that is not empty, with no header told apart."""
    rows = _rows(text, _find_separator(text, names, MOST), is_quoted=True)
    return [[str(row.cells.get(i, "")) for i in range(row.width)] for row in rows if row.cells]


def _rows(text: TextFile, separator: str, is_quoted: bool) -> Iterator[Row]:
    is_spaced = f"{separator} " in text.first_line()
    quote = '"' if is_quoted else None
    reader = csv.reader(
        text, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
    )

    def cells_by_line() -> Iterator[tuple[int, list[str]]]:
        start = 1
        width = 0  # of the row before
        try:
            for cells in reader:
                if reader.line_num > start and _joins_rows(cells, width, separator, is_spaced):
                    raise _JoinedRows(
                        f"{text.path}, line {start}: a quotation spans lines that look like rows."
                    )
                if not (start == 1 and _HINT.fullmatch(separator.join(cells))):
                    yield start, cells
                start = reader.line_num + 1
                width = len(cells) or width
        except csv.Error as error:
            raise InputError(
                f"{text.path}, line {start}: the row cannot be read ({error}). Look for a "
                'quotation mark that is not closed; one inside a quoted cell is written "".'
            ) from error

    return numbered_rows(cells_by_line())


def _joins_rows(cells: list[str], width: int, separator: str, is_spaced: bool) -> bool:
    """Whether each line of a row would be a row of its own, in a table of this width."""
    lines = [line.split(separator) for line in separator.join(cells).split("\n") if line.strip()]
    if width < 2 or len(lines) < 2 or any(len(line) != width for line in lines):
        return False
    # Inside a text, people put a space after a comma. Few files do so between cells.
    is_tight = [is_spaced or not cell.startswith(" ") for line in lines[1:] for cell in line[1:]]
    has_figures = any(
        all(kind_of(cell) in (Kind.FIGURE, Kind.CODE) for cell in column)
        for column in zip(*lines, strict=True)
    )
    is_plain = len(lines) > 2 and all(is_tight) and not is_spaced
    return separator == "\t" or is_plain or (has_figures and any(is_tight))


def _find_separator(text: TextFile, names: Collection[str], least_share: float) -> str:
    """The sign that parts most rows, and parts them most evenly, if it makes a table."""
    if hint := _HINT.fullmatch(text.first_line()):
        return hint[1]
    samples = {separator: _sample(text, separator) for separator in SEPARATORS}
    separator = max(samples, key=lambda sign: _evenness(samples[sign]))
    sample = samples[separator]
    rows = list(itertools.dropwhile(lambda row: row.width < 2, sample))
    if not rows:
        return NO_SEPARATOR
    layout = find_layout(rows, names)
    top, *records = rows[layout.top :]
    has_header = layout.verdict is Verdict.HEADER and top.width > 1
    share = fmean(row.width >= top.width > 1 for row in records or [top])
    has_figures = Kind.FIGURE in Body(records).kinds.values()
    if len(sample) - len(rows) + layout.top > TITLE_ROWS:
        if has_header and has_figures and share > NEARLY_ALL:
            raise InputError(
                f"{text.path}: a table seems to start on line {top.line}, and at most {TITLE_ROWS} "
                "rows of titles are passed over. Delete the lines above it."
            )
        return NO_SEPARATOR
    # In prose a comma has a space after it, or stands in a number. Programs write it bare.
    bare = re.compile(rf"\t|{re.escape(separator)}(?! |\d{{3}}\b)")
    lines = (re.sub(r"&#?\w+;", "", line) for line in text.start[:SAMPLE_ROWS])  # HTML's entities
    is_bare = 2 * sum(bool(bare.search(line)) for line in lines) > len(sample)
    is_plain = bool(layout.names) and Kind.PROSE not in map(kind_of, top.cells.values())
    if has_header and is_plain and top is sample[0]:
        return separator
    if sample[0].width == 1 and is_usual_name(sample[0].cells[0]) and not has_header:
        return NO_SEPARATOR
    # Unlike a table's rows, lines of prose differ in their number of commas.
    is_even = fmean(row.width == top.width for row in rows[layout.top :]) > MOST
    may_have_header = is_plain or (layout.names and top.width > 2 and top is sample[0])
    has_columns = has_figures or has_header or (may_have_header and least_share == MOST)
    is_table = is_bare or (has_columns and bool(records) and (is_even or is_plain))
    return separator if is_table and share > least_share else NO_SEPARATOR


def _sample(text: TextFile, separator: str) -> list[Row]:
    """The first rows that are not empty, read so loosely that no error is possible."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    reader = csv.reader(text.start, delimiter=separator, skipinitialspace=True)
    rows = (row for row in numbered_rows(enumerate(reader, 1)) if row.cells)
    return list(itertools.islice(rows, SAMPLE_ROWS))


def _evenness(rows: list[Row]) -> float:
    """The share of rows that have several cells, plus the share that have the usual number."""
    widths = [row.width for row in rows if row.width > 1]
    return (len(widths) + widths.count(mode(widths))) / len(rows) if widths else 0


def is_markdown_table(text: TextFile) -> bool:
    lines = [line.strip() for line in text.start if line.strip()][:8]
    return any("|" in a and _RULE.fullmatch(b) for a, b in itertools.pairwise(lines))


def read_markdown_table(text: TextFile, names: Collection[str], header: bool) -> pd.DataFrame:
    def cells_by_line() -> Iterator[tuple[int, list[str]]]:
        for number, line in enumerate(map(str.strip, text), 1):
            if "|" in line and not _RULE.fullmatch(line):
                cells = re.split(r"(?<!\\)\|", re.sub(r"^\||(?<!\\)\|$", "", line))
                yield number, [cell.strip().replace("\\|", "|") for cell in cells]
            elif line and "|" not in line:
                outside.append(number)

    outside: list[int] = []
    table = from_rows(numbered_rows(cells_by_line()), text.path, names, header, is_grid=False)
    if outside:
        note = f"{len(outside):,} lines outside the table are left out, first line {outside[0]}."
        log.warning(f"{text.path}: {note}")
    return table
