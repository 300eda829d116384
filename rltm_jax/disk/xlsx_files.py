"""Workbooks in which text stays text. Rows are streamed, so memory does not grow with them."""

import itertools
import math
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from rltm_jax.disk.atomic import replacing
from rltm_jax.disk.csv_files import Frames, header_and_rows
from rltm_jax.errors import InputError
from rltm_jax.progress import log

MAX_ROWS = 1_048_576  # these three are Excel's limits
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
WIDTH_SAMPLE = 200  # rows that set a column's width
MAX_WIDTH = 60  # characters
FILTER_ARROW = 5  # characters that it covers


class Choices(NamedTuple):
    """A list to pick from in a column's cells, which take any other text too."""

    column: str
    sheet: str  # whose first column holds the list, under its header
    length: int
    hint: str


class Sheet(NamedTuple):
    name: str
    table: Frames
    percents: Collection[str] = ()  # columns that hold shares
    wraps: bool = False  # long cells take several lines
    choices: Choices | None = None


def require_room(n_rows: int, n_columns: int) -> None:
    for n, most, what in ((n_rows, MAX_ROWS - 1, "rows"), (n_columns, MAX_COLUMNS, "columns")):
        if n > most:
            raise InputError(
                f"The table has {n:,} {what}, and an Excel sheet has room for {most:,}. Divide the "
                "input, or write CSV with `rltm transform --details`."
            )


def write_xlsx(path: Path, sheets: Iterable[Sheet]) -> None:
    with replacing(path) as draft, draft.open("wb") as file, tempfile.TemporaryDirectory() as rows:
        options = {"constant_memory": True, "tmpdir": rows, "use_zip64": True}
        with Workbook(file, options) as book:
            n_cut = sum(_fill(book, sheet) for sheet in sheets)
    if n_cut:
        log.warning(f"{n_cut:,} cells were cut to Excel's limit of {MAX_CHARACTERS:,} characters.")


def _fill(book: Workbook, sheet: Sheet) -> int:
    """Returns how many cells were cut short."""
    target = book.add_worksheet(sheet.name)
    header, rows = header_and_rows(sheet.table)
    first_rows = list(itertools.islice(rows, WIDTH_SAMPLE))
    layout = {"text_wrap": True, "valign": "top"} if sheet.wraps else {}
    plain = book.add_format(layout)
    percent = book.add_format(layout | {"num_format": "0.0%"})
    truth = book.add_format(layout | {"num_format": '"TRUE";"TRUE";"FALSE"'})  # for LibreOffice
    heading = book.add_format({"bold": True, "bg_color": "#D9E8F5"})
    styles = [percent if name in sheet.percents else plain for name in header]

    for column, (name, *cells) in enumerate(zip(header, *first_rows, strict=True)):
        longest = max((len(str(x)) for x in cells if isinstance(x, str | list)), default=7)
        if sheet.choices and name == sheet.choices.column:
            longest = MAX_WIDTH * 2 // 3  # its cells are still to be filled
        width = max(longest + 2, len(name) + FILTER_ARROW)
        target.set_column(column, column, min(width, MAX_WIDTH))
        _write_text(target, 0, column, name, heading)

    n_cut = 0
    row = 0
    for row, values in enumerate(itertools.chain(first_rows, rows), 1):
        require_room(row, len(header))
        for column, value in enumerate(values):
            if isinstance(value, bool):
                target.write_boolean(row, column, value, truth)
            elif isinstance(value, int | float):
                if math.isfinite(value):
                    target.write_number(row, column, value, styles[column])
            elif value:
                text = ", ".join(value) if isinstance(value, list) else str(value)
                n_cut += _write_text(target, row, column, text, plain)

    target.freeze_panes(1, 0)
    target.autofilter(0, 0, row, len(header) - 1)
    if choices := sheet.choices:
        offer = {
            "validate": "list",
            "source": f"='{choices.sheet}'!$A$2:$A${choices.length + 1}",
            "input_message": choices.hint,
            "show_error": False,
        }
        column = header.index(choices.column)
        target.data_validation(1, column, row, column, offer)
    return n_cut


def _write_text(target: Worksheet, row: int, column: int, text: str, style: Format) -> bool:
    """Returns whether it was cut short. Excel counts in UTF-16, where an emoji takes two places."""
    units = text.encode("utf-16-le", "replace")
    is_long = len(units) > 2 * MAX_CHARACTERS
    if is_long:
        text = units[: 2 * MAX_CHARACTERS - 2].decode("utf-16-le", "ignore") + "…"
    else:
        text = units.decode("utf-16-le")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its XML
        target.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        target.write_string(row, column, text, style)
    return is_long
