"""CSV with any usual separator, and Markdown's tables."""

import csv
import itertools
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

import pandas as pd

from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.readers.cell_kinds import Kind, kind_of
from rltm_jax.readers.columns import column_key
from rltm_jax.readers.files import MAX_RECORD
from rltm_jax.readers.headers import SAMPLE_ROWS, TITLE_ROWS, Body, Row, Verdict, find_layout
from rltm_jax.readers.tables import from_rows, numbered_rows
from rltm_jax.readers.text_files import TextFile

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"  # for a file of one column, where a comma is part of the text
# Shares of rows as wide as the header: for a file named as a table, and for any. By judgement.
MOST, NEARLY_ALL = 0.6, 0.9
_HINT = re.compile(r'"?sep=(.)"?\n?')  # Excel's
_RULE = re.compile(r"\|?( *:?-+:? *\|)+( *:?-+:? *)?")  # below a Markdown table's header


class _Fit(NamedTuple):
    """How well a separator makes a table of a file's start. The larger fit wins."""

    is_table: bool
    is_named: bool  # its header has a name that was asked for, or "text"
    is_headed: bool
    agreement: float  # the share of rows that are as wide as the first
    has_structure: bool  # a column of figures or of labels
    width: int


class _JoinedRows(InputError):
    """A stray quotation mark seems to make one cell of several rows."""


def is_delimited(text: TextFile, names: Collection[str], header: bool) -> bool:
    """Whether a file that could hold a document a line is plainly a table."""
    if _HINT.fullmatch(text.first_line()):
        return True
    return any(_is_plainly_table(text, separator, names, header) for separator in SEPARATORS)


def _is_plainly_table(text: TextFile, separator: str, names: Collection[str], header: bool) -> bool:
    fit = _fit(text.start, separator, names)
    is_tight = separator == "\t" or f"{separator} " not in text.first_line()
    if not fit.is_table or fit.agreement <= NEARLY_ALL:
        return fit.is_table and fit.is_named and is_tight
    if fit.is_named or (fit.is_headed and fit.has_structure):
        return True
    is_wide = separator == "\t" and fit.width > 2 and len(text.start) > 1
    return is_tight and (fit.is_headed or fit.has_structure or is_wide or not header)


def read_delimited(
    text: TextFile, names: Collection[str] = (), header: bool = True
) -> pd.DataFrame:
    separator = _choose_separator(text.start, names)
    if separator == NO_SEPARATOR:
        _refuse_deep_table(text, names)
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


def _refuse_deep_table(text: TextFile, names: Collection[str]) -> None:
    """Below too many titles, a table's rows would be read as one column of texts."""
    for separator in SEPARATORS:
        top = next((i for i, line in enumerate(text.start) if separator in line), 0)
        fit = _fit(text.start[top:], separator, names) if top > TITLE_ROWS else None
        if fit and fit.is_headed and fit.has_structure and fit.agreement > NEARLY_ALL:
            raise InputError(
                f"{text.path}: a table seems to start on line {top + 1}, and at most {TITLE_ROWS} "
                "rows of titles are passed over. Delete the lines above it."
            )


def delimited_rows(text: TextFile, names: Collection[str] = ()) -> list[list[str]]:
    """Every row that is not empty, with no header told apart."""
    rows = _rows(text, _choose_separator(text.start, names), is_quoted=True)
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


def _choose_separator(start: list[str], names: Collection[str]) -> str:
    if start and (hint := _HINT.fullmatch(start[0])):
        return hint[1]
    fits = {separator: _fit(start, separator, names) for separator in SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    fit, lone = fits[best], _fit(start, NO_SEPARATOR, names)
    # Below a lone name, commas are the answers' own, unless they set off figures or a header.
    is_lone = (lone.is_named and not fit.is_named) or (
        lone.is_headed and not (fit.is_headed or fit.has_structure)
    )
    return best if fit.is_table and not is_lone else NO_SEPARATOR


def _fit(start: list[str], separator: str, names: Collection[str]) -> _Fit:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    reader = csv.reader(start, delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    if separator == NO_SEPARATOR or any(separator in line for line in start):
        with suppress(csv.Error):  # reading the whole file will name the line
            found = (row for row in numbered_rows(enumerate(reader)) if row.cells)
            rows.extend(itertools.islice(found, SAMPLE_ROWS))
    if not rows:
        return _Fit(False, False, False, 0, False, 0)
    layout = find_layout(rows, names)
    top, records = rows[layout.top], rows[layout.first_record :]
    is_named = any(
        column_key(x) in (*map(column_key, names), "text") for x in layout.names.values()
    )
    is_headed = layout.verdict is Verdict.HEADER
    if separator == NO_SEPARATOR:
        is_name = not any(sign in str(top.cells) for sign in (*SEPARATORS, "\\t"))
        return _Fit(False, is_named, is_headed and is_name, 0, False, 1)
    # Some programs end each record with a separator.
    agreement = fmean(row.width >= top.width > max(row.cells) for row in rows[layout.top :])
    body = Body(records)
    has_structure = len(records) > 1 and any(
        body.kinds.get(place) in (Kind.FIGURE, Kind.CODE)
        or (body.kinds.get(place) is Kind.NAME and 2 * len(set(values)) <= len(values))
        for place, values in body.values.items()
        if place < top.width - 1 or len(values) == len(records)
    )
    # People put a space after a comma, and programs do not.
    signs = Counter(re.findall(f"{re.escape(separator)}( ?)", "".join(start[:SAMPLE_ROWS])))
    is_punctuation = separator in ",;" and not signs[""]
    is_table = top.width > 1 and (is_named or agreement > MOST or (is_headed and not layout.top))
    if is_punctuation and not (is_named or is_headed):
        has_names = layout.names and not layout.top and body.count(top, Kind.PROSE, Kind.NAME)
        is_plain = Kind.PROSE not in map(kind_of, top.cells.values())
        has_figures = Kind.FIGURE in body.kinds.values()
        is_table = is_table and bool((has_names and is_plain) or has_figures)
    # A record that was cut at its text's comma can look like a header, but holds the true sign.
    is_cut = separator == "," and any(sign in str(top.cells) for sign in (";", "\\t"))
    is_headed = is_headed and agreement > MOST and not is_cut
    return _Fit(is_table, is_named, is_headed, agreement, has_structure, top.width)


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
