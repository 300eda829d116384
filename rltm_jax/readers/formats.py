"""The formats that are read, and how a file's format is known."""

import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from rltm_jax.errors import InputError, option
from rltm_jax.readers import bibliographies, delimited, files, objects, pages, subtitles, workbooks
from rltm_jax.readers.columnar import PARQUET_SUFFIXES, read_parquet, read_statistical
from rltm_jax.readers.folders import read_folder
from rltm_jax.readers.plain_text import has_own_layout, read_lines_as_table
from rltm_jax.readers.tables import log_notes
from rltm_jax.readers.text_files import TextFile

_REFUSED = {
    b"%PDF": "a PDF, which is a binary file. Save its text as CSV or plain text.",
    b"{\\rtf": "in Rich Text Format. Save it as .docx or plain text.",
}
# What a file starts with outweighs its suffix.
_SIGNATURES = {b"PAR1": "parquet", b"$FL2": "sav", b"<stata_dta>": "dta", b"\xd0\xcf\x11": "ole"}
_ZIP_MEMBERS = {"xl": "xlsx", "word": "docx", "content.xml": "ods"}


def read_table(
    source: str | os.PathLike,
    names: Collection[str] = (),
    *,
    encoding: str | None = None,
    header: bool = True,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Reads a file or folder as the commands do, in any of the formats of docs/input.md.

    Args:
        source: A file, a folder, or "-" for standard input.
        names: Columns that it should have. They help to find the header, sheet or records.
        encoding: Of a text, SPSS or Stata file. By default it is detected.
        header: False says that the first row is a record.
        sheet: The sheet of a workbook, or the path of the list of records in JSON.

    Returns:
        A row for each record. Every cell is a string, which is empty for a blank.

    Raises:
        InputError: If the file is broken, empty or ambiguous.

    Examples:
        >>> _ = Path("answers.csv").write_text("id;answer\\n1;It came late\\n2;It was cold\\n")
        >>> read_table("answers.csv")["answer"].tolist()
        ['It came late', 'It was cold']
    """
    path = Path(source)
    names = [names] if isinstance(names, str) else names
    if path.is_dir():
        table = read_folder(path, encoding)
    elif str(path) == "-" or (path.exists() and not path.is_file()):
        # A file is read more than once, and a pipe gives its content only once.
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "standard input")
            with copy.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer if str(path) == "-" else path.open("rb"), file)
            table = _read_file(copy, names, encoding, header, sheet)
    else:
        table = _read_file(path, names, encoding, header, sheet)
    log_notes(table)
    if table.empty:
        raise InputError(f"{source} holds no documents. Check that it is the right file.")
    return table


def _read_file(
    path: Path, names: Collection[str], encoding: str | None, header: bool, sheet: str | None
) -> pd.DataFrame:
    kind = _format_of(path)
    if kind in ("xlsx", "xlsm", "ole", "ods"):
        return workbooks.read_workbook(path, kind, names, header, sheet)
    if kind in PARQUET_SUFFIXES:
        return read_parquet(path)
    if kind in ("sav", "zsav", "dta"):
        return read_statistical(path, kind, encoding)
    if kind == "docx":
        return pages.read_page(pages.word_page(path), path, names, header)
    text = TextFile(path, encoding)
    if kind in ("json", "jsonl", "ndjson") or objects.is_json(text):
        return objects.read_json(text, names, header, sheet)
    if sheet is not None:
        raise InputError(f"{path} has no sheets. Leave out {option('sheet')}.")
    return _read_text(text, kind, names, header)


def _read_text(text: TextFile, suffix: str, names: Collection[str], header: bool) -> pd.DataFrame:
    if suffix in ("html", "htm") or pages.is_html(text):
        return pages.read_page(pages.html_page(text), text.path, names, header)
    if suffix in ("vtt", "srt") or subtitles.is_subtitles(text):
        return subtitles.read_subtitles(text)
    if dialect := bibliographies.tagged_dialect(text):
        return bibliographies.read_tagged(text, dialect)
    if delimited.is_markdown_table(text):
        return delimited.read_markdown_table(text, names, header)
    if suffix in ("csv", "tsv", "tab"):  # its cells may quote any of the formats below
        return delimited.read_delimited(text, names, header)
    if suffix == "bib" or bibliographies.is_bibtex(text):
        return bibliographies.read_bibtex(text)
    if not has_own_layout(text.start) and delimited.is_delimited(text, names):
        return delimited.read_delimited(text, names, header)
    return read_lines_as_table(text)


def _format_of(path: Path) -> str:
    with files.open_bytes(path) as file:
        start = file.read(16)
    for signature, what in _REFUSED.items():
        if start.startswith(signature):
            raise InputError(f"{path} is {what}")
    if start.startswith(b"PK\x03\x04"):
        return _zipped_format(path)
    known = (kind for signature, kind in _SIGNATURES.items() if start.startswith(signature))
    return next(known, files.format_of(path))


def _zipped_format(path: Path) -> str:
    try:
        with files.open_zip(path) as archive:
            members = {name.partition("/")[0] for name in archive.namelist()}
    except zipfile.BadZipFile:  # its reader says so
        return "docx" if files.format_of(path) == "docx" else "xlsx"
    for member, kind in _ZIP_MEMBERS.items():
        if member in members:
            return kind
    raise InputError(f"{path} is a ZIP archive, but no Word file or workbook. Unpack it.")
