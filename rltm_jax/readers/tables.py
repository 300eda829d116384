"""Rows of cells to named columns, and CSV with any usual separator."""

import csv
import itertools
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rltm_jax.disk.spool import Cells
from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.readers.files import MAX_RECORD, detect_encoding, read_lines

Columns = dict[str, Sequence[Any]]
Row = tuple[int, list[Any]]  # the line on which it starts, and its cells

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"  # for a file of one column, where a comma is part of the text
SAMPLE_ROWS = 200
TITLE_ROWS = 30  # how far down a header may stand


def column_key(name: Any) -> str:
    """A column's name with case and stray spaces removed."""
    return " ".join(str(name).replace("\u200b", "").split()).casefold()


def read_csv(path: Path, expected: Collection[str], encoding: str | None = None) -> Columns:
    """`expected` holds keys of names that the header is likely to have."""
    return _read_with(lambda rows: to_columns(path, rows, expected), path, expected, encoding)


def csv_rows(path: Path, expected: Collection[str], encoding: str | None = None) -> list[Row]:
    return _read_with(list, path, expected, encoding)


def _read_with(
    gather: Callable[[Iterator[Row]], Any],
    path: Path,
    expected: Collection[str],
    encoding: str | None,
) -> Any:
    encoding = encoding or detect_encoding(path)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    separator = _choose_separator(
        list(itertools.islice(read_lines(path, encoding), 2000)), expected
    )
    rows = _csv_rows(path, read_lines(path, encoding), separator, csv.QUOTE_MINIMAL)
    try:
        try:
            return gather(rows)
        except InputError:
            deque(rows, maxlen=0)  # a broken quotation further down would be the true cause
            raise
    except InputError as error:
        if separator != "\t" or not isinstance(error.__cause__, csv.Error):
            raise
    # Many programs write tabs and never quote.
    return gather(_csv_rows(path, read_lines(path, encoding), separator, csv.QUOTE_NONE))


def _csv_rows(path: Path, lines: Iterable[str], separator: str, quoting: Any) -> Iterator[Row]:
    reader = csv.reader(
        lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
    )
    start = 1
    try:
        for cells in reader:
            if not (start == 1 and re.fullmatch("sep=.", separator.join(cells))):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: the row cannot be read ({error}). Look for a quotation "
            'mark that is not closed; one inside a quoted cell is written "".'
        ) from error


def _choose_separator(sample: list[str], expected: Collection[str]) -> str:
    if sample and (hint := re.fullmatch(r"sep=(.)\n", sample[0])):
        return hint[1]

    def fit(separator: str) -> tuple[bool, float, int]:
        reader = csv.reader(sample, delimiter=separator, skipinitialspace=True)
        rows = [cells for cells in itertools.islice(reader, SAMPLE_ROWS) if _filled(cells)]
        if not rows:
            return False, 0, 0
        named = _named_header(rows, expected)
        width = len(rows[_header_index(rows, expected)])
        agreement = sum(len(cells) == width for cells in rows) / len(rows)
        is_table = width > 1 and (named is not None or agreement > 0.6)
        if separator == NO_SEPARATOR:
            return named is not None, 0.0, 1
        return is_table and named is not None, agreement if is_table else -1, width

    return max(SEPARATORS + NO_SEPARATOR, key=fit)


def _filled(cells: Sequence[Any]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in cells)


def _named_header(rows: list[list[Any]], expected: Collection[str]) -> int | None:
    for index, cells in enumerate(rows[:TITLE_ROWS]):
        if any(column_key(cell) in expected for cell in cells):
            return index
    return None


def _header_index(rows: list[list[Any]], expected: Collection[str]) -> int:
    """The first row with an expected name or, failing that, the first as full as those below."""
    width = Counter(len(cells) for cells in rows).most_common(1)[0][0]
    usual = Counter(map(_filled, rows)).most_common(1)[0][0]
    full = (
        index
        for index, cells in enumerate(rows[:TITLE_ROWS])
        # pandas leaves the index column's name empty.
        if len(cells) >= width and _filled(cells) + (not _filled(cells[:1])) >= min(usual, 3)
    )
    named = _named_header(rows, expected)
    return next(full, 0) if named is None else named


def to_columns(path: Path, rows: Iterator[Row], expected: Collection[str]) -> Columns:
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    filled = [row for row in sample if _filled(row[1])]
    if not filled:
        return {}
    header_line, header = filled[_header_index([cells for _, cells in filled], expected)]
    if header_line != filled[0][0]:
        log.info(f"{path}: the header is on line {header_line}; the lines above are left out.")
    columns = [Cells() for _ in header]
    for line, cells in itertools.chain(sample, rows):
        # An empty row is no record, except in a lone column, where it is an empty answer.
        if line <= header_line or not (_filled(cells) or len(cells) == len(header) == 1):
            continue
        if _filled(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under a header of {len(header)}. "
                "Put quotation marks around any text that holds the separator."
            )
        for column, cell in itertools.zip_longest(columns, cells[: len(header)]):
            column.append(cell)
    named: Columns = {}
    for number, (cell, column) in enumerate(zip(header, columns, strict=True), 1):
        if _filled([cell]) or _filled(column):
            name = str(cell).strip() if _filled([cell]) else f"column {number}"
            # Spaces keep a repeated name apart, and leave it ambiguous to whoever asks for it.
            while name in named:
                name += " "
            named[name] = column
    return named
