"""Excel workbooks to named columns."""

import itertools
import logging
import operator
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rltm_jax.errors import InputError, option
from rltm_jax.readers.choices import likeliest_tables
from rltm_jax.readers.files import open_office
from rltm_jax.readers.headers import Row
from rltm_jax.readers.old_table import Request, Table, column_key
from rltm_jax.readers.tables import to_table

Sheets = dict[str, list[Row]]


def read_workbook(path: Path, request: Request) -> Table:
    try:
        sheets = _read_sheets(path, request.sheet, results=False)
        _put_in_results(path, request.sheet, sheets)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise InputError(
            f"{path} cannot be read as an Excel workbook ({error}). Save it again as .xlsx or CSV."
        ) from error
    tables = {x: to_table(path, iter(rows), request, is_grid=True) for x, rows in sheets.items()}
    title, *rivals = likeliest_tables(tables, request, path) or [""]
    table = tables.get(title, Table())
    if len(tables) > 1 and request.sheet is None:
        others = ", ".join(map(repr, rivals or [other for other in tables if other != title]))
        note = (
            f"{path}: reading the sheet {title!r}, not {others}; {option('sheet')} picks another."
        )
        table.notes.insert(0, (logging.WARNING if rivals else logging.INFO, note))
    return table


def _read_sheets(path: Path, wanted: str | None, results: bool) -> Sheets:
    """The rows of the wanted sheet, or else of every visible one."""
    from openpyxl import load_workbook

    sheets: Sheets = {}
    with open_office(path) as file, warnings.catch_warnings(action="ignore"):  # of styles it lacks
        for sheet in load_workbook(file, read_only=True, data_only=results).worksheets:
            if wanted is not None:
                is_wanted = column_key(sheet.title) == column_key(wanted)
                sheets[sheet.title] = list(_rows(sheet)) if is_wanted else []
            elif sheet.sheet_state == "visible":
                sheets[sheet.title] = list(_rows(sheet))
    return sheets


def _rows(sheet: Any) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some programs write them wrongly
    after_gap = False
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = {}
        # A far cell makes a row 16,384 wide, so the empty ones are passed over in C.
        is_filled = map(operator.is_not, values, itertools.repeat(None))
        for place in itertools.compress(itertools.count(), is_filled):
            if not isinstance(value := values[place], str):
                cells[place] = value
            elif value.strip():
                cells[place] = unescape(value)
        if values:
            yield Row(line, cells, len(values), after_gap)
        after_gap = not cells


def _put_in_results(path: Path, wanted: str | None, sheets: Sheets) -> None:
    """Formulas give way to their results. One with none is a text that began with a sign."""
    results: Sheets = {}
    for title, rows in sheets.items():
        for index, row in enumerate(rows):
            for place, cell in list(row.cells.items()):
                if (isinstance(cell, str) and cell.startswith("=")) or hasattr(cell, "ref"):
                    results = results or _read_sheets(path, wanted, results=True)
                    result = results[title][index].cells.get(place)
                    # A formula whose result is "" has none stored either, but it spells that out.
                    is_text = isinstance(cell, str) and (
                        result == "#NAME?" or (result is None and '""' not in cell)
                    )
                    row.cells[place] = cell if is_text else "" if result is None else result
