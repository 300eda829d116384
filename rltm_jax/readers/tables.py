"""Rows of cells to named columns."""

import itertools
import logging
from collections.abc import Iterable, Iterator
from statistics import multimode
from typing import Any

from rltm_jax.errors import InputError, option
from rltm_jax.readers.cell_kinds import Kind, kind_of
from rltm_jax.readers.headers import SAMPLE_ROWS, Layout, Row, Verdict, find_layout
from rltm_jax.readers.old_table import Column, Note, Request, Table, column_key

MAX_NOTES = 8  # on one table; more would bury the first
_TOTALS = ("total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale")


def numbered_rows(rows: Iterable[tuple[int, Iterable[Any]]]) -> Iterator[Row]:
    """From each row's line and all its cells."""
    after_gap = False
    for line, cells in rows:
        listed = list(cells)
        filled = {
            place: cell
            for place, cell in enumerate(listed)
            if (cell and not cell.isspace() if isinstance(cell, str) else cell is not None)
        }
        yield Row(line, filled, len(listed), after_gap)
        after_gap = not filled


def to_table(source: Any, rows: Iterator[Row], request: Request, is_grid: bool = False) -> Table:
    """In a grid, such as a sheet, a cell beyond the header is no sign of a broken row."""
    start = _start(rows)
    filled = [row for row in start if row.cells]
    if not filled:
        return Table()
    layout = Layout(0, 0, {}, Verdict.RECORD)
    if request.header:
        layout = find_layout(filled, request.names)
    notes = list(_notes(source, filled, layout)) if request.header else []
    heads = filled[layout.top : layout.first_record]
    last_skipped = heads[-1].line if heads else filled[layout.top].line - 1
    width = max(x.width for x in heads) if heads else min(multimode(x.width for x in filled))
    repeated = [row.cells for row in heads if len(row.cells) > 1]  # in files that were joined

    used = {place for row in filled if not row.after_gap for place in row.cells} | {*layout.names}

    def records() -> Iterator[Row]:
        for row in itertools.chain(start, rows):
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

    table = Table(row.cells.items() for row in _without_total(records(), source, notes))
    by_place, table.columns = table.columns, {}
    for place in sorted(by_place.keys() | layout.names.keys()):
        name = layout.names.get(place, f"column {place + 1}")
        # A space keeps a repeated name apart, and leaves it ambiguous to whoever asks for it.
        if name in table.columns:
            name += f" (column {place + 1})" if f"{name} " in table.columns else " "
        table.columns[name] = by_place.get(place) or Column()
    table.notes = notes[:MAX_NOTES]
    return table


def _without_total(rows: Iterator[Row], source: Any, notes: list[Note]) -> Iterator[Row]:
    """A spreadsheet's last row is often no record, but the word Total and some sums."""
    last = next(rows, None)
    for row in rows:
        yield last  # type: ignore[misc]
        last = row
    if last is not None:
        label, *sums = [column_key(cell).rstrip(":") for cell in last.cells.values()] or [""]
        if label in _TOTALS and sums and all(kind_of(cell) is Kind.FIGURE for cell in sums):
            notes.append((logging.INFO, f"{source}: line {last.line} is a total, and left out."))
        else:
            yield last


def _start(rows: Iterator[Row]) -> list[Row]:
    """Enough rows to find the header in, however many empty ones stand above it."""
    rest = itertools.dropwhile(lambda row: not row.cells, rows)
    return list(itertools.islice(rest, SAMPLE_ROWS))


def _notes(source: Any, rows: list[Row], layout: Layout) -> Iterator[Note]:
    """Whatever was left out or guessed."""

    def quoted(index: int) -> str:
        return repr(", ".join(map(str, rows[index].cells.values()))[:60])

    top, no_header = rows[layout.top], option("no_header", True)
    if layout.top:
        yield logging.INFO, f"{source}: the table starts on line {top.line}, below {quoted(0)}."
    if not layout.names:
        yield (
            logging.WARNING,
            f"{source} seems to have no header, so line {top.line}, {quoted(layout.top)}, is read "
            f"as a record. If it is the header, give the texts' name with {option('texts')}; if "
            f"not, {no_header} confirms it.",
        )
    elif layout.verdict is Verdict.LIKELY_HEADER and (
        len(top.cells) == 1 or Kind.PROSE in map(kind_of, top.cells.values())
    ):
        yield (
            logging.WARNING,
            f"{source}: line {top.line}, {quoted(layout.top)}, is taken for the header. "
            f"If it is a record, add {no_header}.",
        )
    for index in range(layout.top + 1, layout.first_record):
        line = rows[index].line
        yield logging.INFO, f"{source}: line {line}, {quoted(index)}, is part of the header."
    if (doubtful := layout.doubtful_row) is not None:
        yield (
            logging.WARNING,
            f"{source}: line {rows[doubtful].line}, {quoted(doubtful)}, is read as a record. "
            "If it is part of the header, delete it.",
        )
