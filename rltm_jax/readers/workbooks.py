"""Workbooks: openpyxl reads `.xlsx`, and calamine reads `.xls` and `.ods`.

calamine would fail on a sheet with one far cell, and lose a text such as "=) great".
"""

import itertools
import operator
import re
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from rltm_jax.errors import InputError, option
from rltm_jax.progress import log
from rltm_jax.readers.choices import find_sheet, table_of_records
from rltm_jax.readers.files import import_extra, open_office
from rltm_jax.readers.headers import Row
from rltm_jax.readers.tables import from_rows, numbered_rows

Sheets = dict[str, list[Row]]


def read_workbook(
    path: Path, kind: str, names: Collection[str], header: bool, sheet: str | None
) -> pd.DataFrame:
    """The wanted sheet, or else the one visible sheet that holds records."""
    try:
        sheets = _xlsx_sheets(path, sheet) if kind in ("xlsx", "xlsm") else _sheets(path, sheet)
    except InputError:
        raise
    except Exception as error:  # the libraries pass on whatever their parsers raise
        raise InputError(
            f"{path} cannot be read as an Excel workbook ({error}). If it is one, save it again "
            "without a password. Save a document as .docx."
        ) from error
    tables = {title: from_rows(rows, path, names, header) for title, rows in sheets.items()}
    if not tables:
        return pd.DataFrame()
    title = table_of_records(tables, names, path)
    if others := ", ".join(repr(other) for other in tables if other != title):
        log.info(
            f"{path}: reading the sheet {title!r}, not {others}; {option('sheet')} picks another."
        )
    return tables[title]


def _wanted(is_visible: dict[str, bool], sheet: str | None, path: Path) -> list[str]:
    if sheet is not None:
        return [find_sheet(is_visible, sheet, path)]
    return [title for title in is_visible if is_visible[title]]


def _sheets(path: Path, sheet: str | None) -> Sheets:
    calamine = import_extra("python_calamine", path, "an .xls or .ods workbook")
    with path.open("rb") as file:
        book = calamine.CalamineWorkbook.from_filelike(file)
    visible = calamine.SheetVisibleEnum.Visible
    sheets = {}
    for title in _wanted({x.name: x.visible == visible for x in book.sheets_metadata}, sheet, path):
        rows = book.get_sheet_by_name(title).to_python(skip_empty_area=False)
        sheets[title] = list(numbered_rows(enumerate(rows, 1)))
    return sheets


def _xlsx_sheets(path: Path, sheet: str | None) -> Sheets:
    """Formulas give way to their results. One with none is a text that began with a sign."""
    sheets = _load(path, sheet, results=False)
    results: Sheets = {}
    for title, rows in sheets.items():
        for index, row in enumerate(rows):
            for place, cell in row.cells.items():
                if (isinstance(cell, str) and cell.startswith("=")) or hasattr(cell, "ref"):
                    results = results or _load(path, sheet, results=True)
                    result = results[title][index].cells.get(place, "")
                    row.cells[place] = cell if _is_text(cell, result) else result
    return sheets


def _is_text(formula: object, result: object) -> bool:
    """Programs that compute nothing store no result, or 0. A formula that gives "" spells it."""
    if not isinstance(formula, str):
        return False
    if result == 0:
        return not re.search(r"[A-Z]\$?[\d(]|^=[-\d(]", formula)
    return result == "#NAME?" or (result == "" and '""' not in formula)


def _load(path: Path, sheet: str | None, results: bool) -> Sheets:
    from openpyxl import load_workbook

    with open_office(path) as file, warnings.catch_warnings(action="ignore"):  # of styles it lacks
        book = load_workbook(file, read_only=True, data_only=results)
        is_visible = {x.title: x.sheet_state == "visible" for x in book.worksheets}
        return {title: list(_rows(book[title])) for title in _wanted(is_visible, sheet, path)}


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
