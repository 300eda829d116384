"""Word and HTML files, as paragraphs. One that is mostly a table is read as that table."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.readers.files import import_extra, open_office
from rltm_jax.readers.plain_text import from_lines
from rltm_jax.readers.tables import from_rows, numbered_rows
from rltm_jax.readers.text_files import START_LINES, TextFile

Grid = list[list[str]]

MAX_SPAN = 1000  # columns of one cell, as in browsers
_BLOCKS = "p,div,li,dd,dt,h1,h2,h3,h4,h5,h6,td,th,pre,blockquote,section,article,header,footer"
_UNSEEN = ["head", "script", "style", "template", "noscript", "nav", "svg"]
_PARAGRAPH_END, _LINE_END = "\u2029", "\u2028"
_OUTSIDE_FRAMES = "not(ancestor::w:txbxContent or ancestor::w:moveFrom)"


class Page(NamedTuple):
    paragraphs: list[str]  # with those in tables
    tables: list[Grid]


def word_page(path: Path) -> Page:
    docx = import_extra("docx", path, "a Word file")
    try:
        with open_office(path) as file:
            body = docx.Document(file).element.body
        tables = body.xpath(f".//w:tbl[not(ancestor::w:tbl) and {_OUTSIDE_FRAMES}]")
        return Page(_word_paragraphs(body), list(map(_word_grid, tables)))
    except InputError:
        raise
    except Exception as error:  # python-docx passes on whatever its parsers raise
        raise InputError(
            f"{path} cannot be read as a Word file ({error}). Save it again as .docx."
        ) from error


def _word_paragraphs(element: Any) -> list[str]:
    """By run, since a paragraph's own `text` leaves out tracked insertions and form fields."""
    found = element.xpath(f".//w:p[{_OUTSIDE_FRAMES}]")
    runs = (paragraph.xpath(f".//w:r[{_OUTSIDE_FRAMES}]") for paragraph in found)
    return _filled("".join(run.text for run in some) for some in runs)


def _word_grid(table: Any) -> Grid:
    """Rows and cells may lie in content controls. A merged cell counts in each of its rows."""
    grid: Grid = []
    for row in table.xpath(".//w:tr[count(ancestor::w:tbl) = 1 and not(w:trPr/w:del)]"):
        cells = [""] * min(row.grid_before, MAX_SPAN)
        for cell in row.xpath(".//w:tc[count(ancestor::w:tbl) = 1]"):
            if cell.vMerge == "continue" and grid and len(cells) < len(grid[-1]):
                cells.append(grid[-1][len(cells)])
            else:
                cells.append("\n".join(_word_paragraphs(cell)))
            cells += [""] * (min(cell.grid_span, MAX_SPAN) - 1)
        grid.append(cells)
    return grid


def html_page(text: TextFile) -> Page:
    from selectolax.lexbor import LexborHTMLParser

    tree = LexborHTMLParser(text.whole())
    tree.strip_tags(_UNSEEN)
    for node in tree.css(f"{_BLOCKS},caption,figcaption"):
        node.insert_before(_PARAGRAPH_END)
        node.insert_after(_PARAGRAPH_END)
    for node in tree.css("br"):
        node.insert_after(_LINE_END)
    tables = [_html_grid(table) for table in tree.css("table:not(:has(table))")]
    return Page(_html_paragraphs(tree.root), tables)


def _html_paragraphs(node: Any) -> list[str]:
    parts = (part.split(_LINE_END) for part in node.text().split(_PARAGRAPH_END))
    return _filled("\n".join(" ".join(line.split()) for line in lines) for lines in parts)


def _html_grid(table: Any) -> Grid:
    """A merged cell counts in each of its rows."""
    grid: Grid = []
    last_rows: dict[int, int] = {}  # of the cell that each column holds now
    for number, row in enumerate(table.css("tr")):
        cells: list[str] = []
        for cell in [*row.css("td,th"), None]:
            while last_rows.get(len(cells), -1) >= number and len(cells) < len(grid[-1]):
                cells.append(grid[-1][len(cells)])
            if cell is not None:
                texts = ["\n".join(_html_paragraphs(cell)), *[""] * (_span(cell, "colspan") - 1)]
                places = range(len(cells), len(cells) + len(texts))
                last_rows |= dict.fromkeys(places, number + _span(cell, "rowspan") - 1)
                cells += texts
        grid.append(cells)
    return grid


def _span(cell: Any, attribute: str) -> int:
    digits = re.match(r"\s*([1-9]\d{0,5})", cell.attributes.get(attribute) or "")
    return min(int(digits[1]), MAX_SPAN) if digits else 1


def _filled(texts: Iterable[str]) -> list[str]:
    return [text.replace("\xa0", " ").strip() for text in texts if text.strip()]


def is_html(text: TextFile) -> bool:
    """One page, and not a page on each line."""
    start = "".join(text.start[:20]).lstrip().lower()
    is_page = re.match(r"(<\?xml[^>]*>\s*)?<(!doctype html|html|table)\b", start)
    return bool(is_page) and start.count("<html") < 2


def read_page(page: Page, path: Path, names: Collection[str], header: bool) -> pd.DataFrame:
    def size(rows: Grid) -> int:
        return sum(len(cell) for row in rows for cell in row)

    # A table of one row or column only lays the page out.
    grids = [rows for rows in page.tables if len(rows) > 1 and max(map(len, rows)) > 1]
    rows = max(grids, key=size, default=[])
    total = size([page.paragraphs])
    if 2 * size(rows) <= total:
        return from_lines(page.paragraphs, page.paragraphs[:START_LINES], path)
    if (n_outside := total - size(rows)) > 0:
        log.warning(
            f"{path}: its largest table is read, and not {n_outside:,} characters around it."
        )
    return from_rows(numbered_rows(enumerate(rows, 1)), path, names, header)
