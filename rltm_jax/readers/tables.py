"""Records, or rows of cells below a header, to a DataFrame of strings."""

import itertools
import json
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from statistics import multimode
from typing import Any

import pandas as pd

from rltm_jax.errors import InputError, option
from rltm_jax.progress import log
from rltm_jax.readers.cell_kinds import Kind, kind_of
from rltm_jax.readers.columns import NESTED, as_text, column_key
from rltm_jax.readers.headers import SAMPLE_ROWS, Layout, Row, Verdict, find_layout
from rltm_jax.readers.string_columns import StringColumn

Note = tuple[int, str]  # a level of logging, and a message
MAX_NOTES = 8  # on one table; more would bury the first
# Past this width, a column must fill as large a share of the rows, or the blanks fill the memory.
WIDE = 1000
_TOTALS = ("total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale")


def from_records(records: Iterable[Mapping[Any, object]]) -> pd.DataFrame:
    """A record maps columns to values. A list or an object is kept as JSON."""
    columns: dict[Any, StringColumn] = defaultdict(StringColumn)
    nested: dict[Any, int] = {}
    n_rows = 0
    for record in records:
        for name, value in record.items():
            if isinstance(value, list | dict):
                nested.setdefault(name, n_rows)
                value = json.dumps(value, ensure_ascii=False, default=str)
            columns[name].put(n_rows, as_text(value))
        n_rows += 1
    is_wide = len(columns) > WIDE
    kept = [x for x, column in columns.items() if not is_wide or WIDE * len(column.rows) >= n_rows]
    table = pd.DataFrame({x: columns[x].finish(n_rows) for x in kept}, range(n_rows), copy=False)
    table.attrs[NESTED] = nested
    if n_dropped := len(columns) - len(kept):
        message = f"{n_dropped:,} columns that are almost empty are left out."
        add_notes(table, [(logging.WARNING, message)])
    return table


def add_notes(table: pd.DataFrame, notes: Iterable[Note]) -> None:
    """Notes on how a table was read wait with it, since a file's other tables may be chosen."""
    table.attrs.setdefault("notes", []).extend(notes)


def log_notes(table: pd.DataFrame) -> None:
    for level, message in table.attrs.pop("notes", [])[:MAX_NOTES]:
        log.log(level, message)


def numbered_rows(rows: Iterable[tuple[int, Collection[object]]]) -> Iterator[Row]:
    """From each row's line and all its cells."""
    after_gap = False
    for line, cells in rows:
        filled = {
            place: cell
            for place, cell in enumerate(cells)
            if cell is not None and (not isinstance(cell, str) or cell.strip())
        }
        yield Row(line, filled, len(cells), after_gap)
        after_gap = not filled


def from_rows(
    rows: Iterable[Row], source: object, names: Collection[str], header: bool, is_grid: bool = True
) -> pd.DataFrame:
    """`names` are columns that it should have. With `header`, one is looked for.

    Unless the rows are a grid, such as a sheet, a cell beyond the header shows a broken row.
    """
    rest = itertools.dropwhile(lambda row: not row.cells, rows)
    start = list(itertools.islice(rest, SAMPLE_ROWS))
    filled = [row for row in start if row.cells]
    if not filled:
        return pd.DataFrame()
    layout = find_layout(filled, names) if header else Layout(0, 0, {}, Verdict.RECORD)
    notes = list(_notes(source, filled, layout)) if header else []
    heads = filled[layout.top : layout.first_record]
    last_skipped = heads[-1].line if heads else filled[layout.top].line - 1
    width = max(x.width for x in heads) if heads else min(multimode(x.width for x in filled))
    repeated = [row.cells for row in heads if len(row.cells) > 1]  # in files that were joined
    used = {place for row in filled if not row.after_gap for place in row.cells} | {*layout.names}

    def records() -> Iterator[Row]:
        for row in itertools.chain(start, rest):
            if row.line <= last_skipped or row.cells in repeated:
                continue
            if not row.cells:
                # An empty row is no record, except in a lone column, where it is an empty answer.
                if row.width == width == 1:
                    yield row
            elif not is_grid and row.width > width and max(row.cells) >= width:
                raise InputError(
                    f"{source}, line {row.line}: {row.width} cells in a table of {width} columns. "
                    "Put quotation marks around any text that holds the separator."
                )
            elif is_grid and heads and row.after_gap and used.isdisjoint(row.cells):
                notes.append((logging.INFO, f"{source}: the stray line {row.line} is left out."))
            else:
                yield row

    table = from_records(row.cells for row in _without_total(records(), source, notes))
    add_notes(table, notes)
    return _named(table, layout.names)


def _named(by_place: pd.DataFrame, names: dict[int, str]) -> pd.DataFrame:
    columns = {}
    for place in sorted({*by_place.columns, *names}):
        name = as_text(names.get(place, f"column {place + 1}"))
        # A space keeps a repeated name apart, and leaves it ambiguous to whoever asks for it.
        if name in columns:
            name += f" (column {place + 1})" if f"{name} " in columns else " "
        columns[name] = by_place.get(place, "")
    table = pd.DataFrame(columns, by_place.index, copy=False)
    add_notes(table, by_place.attrs["notes"])
    return table


def _without_total(rows: Iterator[Row], source: object, notes: list[Note]) -> Iterator[Row]:
    """A spreadsheet's last row is often no record, but the word Total and some sums."""
    for row, following in itertools.pairwise(itertools.chain(rows, [None])):
        assert row is not None
        if following is None and _is_total(row):
            notes.append((logging.INFO, f"{source}: line {row.line} is a total, and left out."))
        else:
            yield row


def _is_total(row: Row) -> bool:
    cells = [column_key(cell).rstrip(":") for cell in row.cells.values()]
    has_sums = len(cells) > 1 and all(kind_of(cell) is Kind.FIGURE for cell in cells[1:])
    return has_sums and cells[0] in _TOTALS


def _notes(source: object, rows: list[Row], layout: Layout) -> Iterator[Note]:
    """Whatever was left out or guessed."""

    def line(index: int) -> str:
        start = ", ".join(map(str, rows[index].cells.values()))[:60]
        return f"{source}: line {rows[index].line}, {start!r},"

    no_header = option("no_header", True)
    top = rows[layout.top].cells.values()
    may_be_text = len(top) == 1 or Kind.PROSE in map(kind_of, top)
    if layout.top:
        yield logging.INFO, f"{line(layout.top)} starts the table. Those above are titles."
    if not layout.names:
        advice = f"If it is one, name the texts with {option('texts')}; if not, add {no_header}."
        yield logging.WARNING, f"{line(layout.top)} seems to be no header. {advice}"
    elif layout.verdict is Verdict.LIKELY_HEADER and may_be_text:
        advice = f"If it is a record, add {no_header}."
        yield logging.WARNING, f"{line(layout.top)} is taken for the header. {advice}"
    for index in range(layout.top + 1, layout.first_record):
        yield logging.INFO, f"{line(index)} is part of the header."
