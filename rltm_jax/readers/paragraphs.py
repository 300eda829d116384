"""Word and HTML files, as paragraphs. One that is mostly a table is read as that table."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rltm_jax.errors import InputError
from rltm_jax.readers.files import import_extra, open_office
from rltm_jax.readers.old_table import Request, Table
from rltm_jax.readers.plain_text import from_lines
from rltm_jax.readers.tables import numbered_rows, to_table
from rltm_jax.readers.text_files import TextFile
from rltm_jax.readers.transcripts import speakers_in

_BLOCKS = re.compile(
    r"p|div|li|d[dt]|h\d|t[dh]|pre|blockquote|section|article|header|footer|(fig)?caption"
)
_UNSEEN = ("head", "script", "style", "template", "noscript", "nav", "svg")
_PARAGRAPH_END, _LINE_END = "\u2029", "\u2028"
_OUTSIDE_FRAMES = "not(ancestor::w:txbxContent or ancestor::w:moveFrom)"


class Page(NamedTuple):
    paragraphs: list[str]  # with those in tables
    tables: list[list[list[str]]]  # by row and cell


def word_page(path: Path) -> Page:
    docx = import_extra("docx", path, "a Word file")

    def paragraphs(element: Any) -> list[str]:
        # By run, since a paragraph's own `text` leaves out tracked insertions and form fields.
        found = element.xpath(f".//w:p[{_OUTSIDE_FRAMES}]")
        runs = (paragraph.xpath(f".//w:r[{_OUTSIDE_FRAMES}]") for paragraph in found)
        return _filled("".join(run.text for run in some) for some in runs)

    try:
        with open_office(path) as file:
            body = docx.Document(file).element.body
        tables = [
            [["\n".join(paragraphs(cell)) for cell in row.tc_lst] for row in table.tr_lst]
            for table in body.tbl_lst
        ]
        return Page(paragraphs(body), tables)
    except InputError:
        raise
    except Exception as error:  # python-docx passes on whatever its parsers raise
        raise InputError(
            f"{path} cannot be read as a Word file ({error}). Save it again as .docx."
        ) from error


def html_page(text: TextFile) -> Page:
    from lxml import etree

    def pieces(root: Any) -> Iterator[str]:
        for event, node in etree.iterwalk(root, ("start", "end")):
            yield _PARAGRAPH_END * bool(_BLOCKS.fullmatch(node.tag))
            if event == "start":
                yield _LINE_END if node.tag == "br" else node.text or ""
            elif node is not root:
                yield node.tail or ""

    def paragraphs(root: Any) -> list[str]:
        parts = (part.split(_LINE_END) for part in "".join(pieces(root)).split(_PARAGRAPH_END))
        return _filled("\n".join(" ".join(line.split()) for line in lines) for lines in parts)

    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    if (root := etree.fromstring(text.whole().encode("utf-8", "replace") or b" ", parser)) is None:
        return Page([], [])
    if fatal := parser.error_log.filter_from_fatals():  # it has stopped, and dropped the rest
        raise InputError(
            f"{text.path}, line {fatal[0].line}: the HTML cannot be read ({fatal[0].message}). "
            "Save it as plain text."
        )
    etree.strip_elements(root, *_UNSEEN, with_tail=False)
    tables = [
        [["\n".join(paragraphs(x)) for x in row.iter("td", "th")] for row in table.iter("tr")]
        for table in root.xpath("//table[not(.//table)]")
    ]
    return Page(paragraphs(root), tables)


def _filled(texts: Iterable[str]) -> list[str]:
    return [text.strip() for text in texts if text.strip()]


def read_word(path: Path, request: Request) -> Table:
    return _as_table(word_page(path), path, request)


def is_html(text: TextFile, request: Request) -> bool:
    """One page, and not a page on each line."""
    start = "".join(text.start[:20]).lstrip().lower()
    is_page = re.match(r"(<\?xml[^>]*>\s*)?<(!doctype html|html|table)\b", start)
    return bool(is_page) and start.count("<html") < 2


def read_html(text: TextFile, request: Request) -> Table:
    return _as_table(html_page(text), text.path, request)


def _as_table(page: Page, path: Path, request: Request) -> Table:
    def size(rows: Iterable[list[str]]) -> int:
        return sum(len(cell) for row in rows for cell in row)

    # A table of one row or column only lays the page out.
    grids = [rows for rows in page.tables if len(rows) > 1 and max(map(len, rows)) > 1]
    rows, total = max(grids, key=size, default=[]), size([page.paragraphs])
    if 2 * size(rows) <= total:
        return from_lines(page.paragraphs, speakers_in(page.paragraphs), path)
    table = to_table(path, numbered_rows(enumerate(rows, 1)), request, is_grid=True)
    if (n_outside := total - size(rows)) > 0:
        table.warn(
            f"{path}: its largest table is read, and not {n_outside:,} characters around it."
        )
    return table
