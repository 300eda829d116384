"""Workbooks in which text stays text. Rows are streamed, so memory does not grow with them."""

import itertools
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from rltm_jax.disk.atomic import replacing
from rltm_jax.errors import InputError
from rltm_jax.progress import log

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's limits
WIDTH_SAMPLE, MAX_WIDTH = 200, 60  # rows that set a column's width, and characters; by judgement
LINE, MAX_HEIGHT = 15, 409  # points: Excel's usual row, and its tallest
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")  # Excel would read _x0041_ as A
_WRAPPED = Alignment(wrap_text=True, vertical="top")


class Choices(NamedTuple):
    """A list to pick from in a column's cells, which take any other text too."""

    column: int
    sheet: str  # whose first column holds the list, under its header
    length: int
    hint: str


class Sheet(NamedTuple):
    name: str
    header: Sequence[str]
    rows: Iterable[Sequence[Any]]
    percents: Sequence[int] = ()  # columns that hold shares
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
    with replacing(path) as draft, draft.open("wb") as file:
        book = Workbook(write_only=True)
        try:
            n_cut = sum(_fill(book.create_sheet(sheet.name), sheet) for sheet in sheets)
        finally:
            book.save(file)  # which also deletes the sheets' scratch files
    if n_cut:
        log.warning(f"{n_cut:,} cells were cut to Excel's limit of {MAX_CHARACTERS:,} characters.")


def _fill(target: Any, sheet: Sheet) -> int:
    """Returns how many cells were cut short."""
    rows = iter(sheet.rows)
    first, widths = list(itertools.islice(rows, WIDTH_SAMPLE)), []
    for number, (name, *cells) in enumerate(zip(sheet.header, *first, strict=True), 1):
        longest = max((len(x) if isinstance(x, str) else 7 for x in cells), default=0)
        width = min(max(longest + 2, len(name) + 5), MAX_WIDTH)  # with room for the filter's arrow
        if sheet.choices and number == sheet.choices.column + 1:
            width = MAX_WIDTH * 2 // 3  # its cells are still to be filled
        target.column_dimensions[get_column_letter(number)].width = width
        widths.append(width)
    target.freeze_panes, n_cut, n_rows = "A2", 0, 1

    def cell_of(value: Any, is_share: bool = False) -> Any:
        nonlocal n_cut
        if value == "" or (isinstance(value, float) and not math.isfinite(value)):
            return None
        is_text, is_truth = isinstance(value, str), isinstance(value, bool)
        if is_text:
            value, was_cut = _storable(value)
            n_cut += was_cut
        if not (is_share or is_truth or sheet.wraps or (is_text and value[0] in "=#")):
            return value
        cell = WriteOnlyCell(target, value)
        if is_text:
            cell.data_type = "s"  # and not a formula or an error
        if is_share:
            cell.number_format = "0.0%"
        if is_truth:
            cell.number_format = '"TRUE";"TRUE";"FALSE"'  # or LibreOffice may show 1 and 0
        if sheet.wraps:
            cell.alignment = _WRAPPED
        return cell

    heads = [WriteOnlyCell(target, _storable(name)[0]) for name in sheet.header]
    for head in heads:
        head.data_type, head.font, head.fill = (
            "s",
            Font("Calibri", 11, bold=True),
            PatternFill("solid", "D9E8F5"),
        )
    target.append(heads)
    are_shares = [place in sheet.percents for place in range(len(heads))]
    for row in itertools.chain(first, rows):
        require_room(n_rows, len(row))
        if sheet.wraps:  # not every program fits a row to its text
            cells_of = (
                textwrap.wrap(str(x)[:2000], w - 1) for x, w in zip(row, widths, strict=True)
            )
            target.row_dimensions[n_rows + 1].height = min(
                LINE * max(1, *map(len, cells_of)), MAX_HEIGHT
            )
        target.append(list(map(cell_of, row, are_shares)))
        n_rows += 1
    target.auto_filter.ref = f"A1:{get_column_letter(len(heads))}{n_rows}"
    if sheet.choices:
        _offer(target, sheet.choices, n_rows)
    return n_cut


def _offer(target: Any, choices: Choices, n_rows: int) -> None:
    names, letter = (
        f"'{choices.sheet}'!$A$2:$A${choices.length + 1}",
        get_column_letter(choices.column + 1),
    )
    offer = DataValidation(
        "list",
        names,
        allow_blank=True,
        showErrorMessage=False,
        showInputMessage=True,
        prompt=choices.hint,
    )
    offer.add(f"{letter}2:{letter}{n_rows}")
    target.data_validations.append(offer)


def _storable(text: str) -> tuple[str, bool]:
    """Excel counts a cell's length in UTF-16, where an emoji takes two places."""
    text = _ESCAPE.sub("_x005F_", _NOT_XML.sub("\ufffd", text))
    if (
        len(text) <= MAX_CHARACTERS // 2
        or len(units := text.encode("utf-16-le")) <= 2 * MAX_CHARACTERS
    ):
        return text, False
    return units[: 2 * MAX_CHARACTERS - 2].decode("utf-16-le", "ignore") + "…", True
