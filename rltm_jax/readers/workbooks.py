"""Excel workbooks to named columns."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.readers.files import open_zip
from rltm_jax.readers.tables import Columns, column_key, to_columns

Sheets = dict[str, list[list[Any]]]


def read_excel(path: Path, expected: Collection[str]) -> Columns:
    """The first sheet with an expected column, or else the longest."""
    try:
        open_zip(path).close()  # openpyxl itself sets no limit
        cells = _with_results(path, _read_sheets(path, results=False))
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise InputError(
            f"{path} cannot be read as an Excel workbook ({error}). Save it again as .xlsx or CSV."
        ) from error
    sheets = {
        title: to_columns(path, enumerate(rows, 1), expected) for title, rows in cells.items()
    }

    def fit(title: str) -> tuple[bool, int]:
        is_named = any(column_key(name) in expected for name in sheets[title])
        return is_named, 0 if is_named else max(map(len, sheets[title].values()), default=0)

    title = max(sheets, key=fit, default="")
    if len(sheets) > 1:
        log.info(f"{path}: reading the sheet {title!r}.")
    return sheets.get(title, {})


def _read_sheets(path: Path, results: bool) -> Sheets:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    sheets = {}
    with path.open("rb") as file:
        for sheet in load_workbook(file, read_only=True, data_only=results).worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs write them wrongly
                rows = [
                    [unescape(cell) if isinstance(cell, str) else cell for cell in cells]
                    for cells in sheet.iter_rows(values_only=True)
                ]
                width = max(map(len, rows), default=0)
                sheets[sheet.title] = [
                    cells and cells + [None] * (width - len(cells)) for cells in rows
                ]
    return sheets


def _with_results(path: Path, sheets: Sheets) -> Sheets:
    """Formulas give way to their results. One with none is a text that began with a sign."""
    results: Sheets = {}
    for title, rows in sheets.items():
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if (isinstance(cell, str) and cell.startswith("=")) or hasattr(cell, "ref"):
                    results = results or _read_sheets(path, results=True)
                    result = results[title][row][column]
                    # A formula whose result is "" has none stored either, but it spells that out.
                    is_text = isinstance(cell, str) and (
                        result == "#NAME?" or (result is None and '""' not in cell)
                    )
                    cells[column] = cell if is_text else result
    return sheets
