"""The formats that are read, and how a file's format is known."""

import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rltm_jax.errors import InputError, option
from rltm_jax.readers import bibliographies, delimited, files, objects, paragraphs, transcripts
from rltm_jax.readers.folders import read_folder
from rltm_jax.readers.news_archives import is_nexis, read_nexis
from rltm_jax.readers.old_table import Request, Table
from rltm_jax.readers.parquet import PARQUET_SUFFIXES, read_parquet
from rltm_jax.readers.plain_text import read_plain
from rltm_jax.readers.statistical import read_spss, read_stata
from rltm_jax.readers.text_files import TextFile
from rltm_jax.readers.workbooks import read_workbook


class BinaryFormat(NamedTuple):
    signature: bytes
    suffixes: tuple[str, ...]
    read: Callable[[Path, Request], Table]


class TextFormat(NamedTuple):
    recognises: Callable[[TextFile, Request], bool]
    suffixes: tuple[str, ...]
    read: Callable[[TextFile, Request], Table]


def _read_office(path: Path, request: Request) -> Table:
    """Word and Excel files are both ZIP archives."""
    try:
        with files.open_zip(path) as archive:
            folders = {name.partition("/")[0] for name in archive.namelist()}
    except zipfile.BadZipFile:  # its reader says so
        folders = {"word" if files.format_of(path) == "docx" else "xl"}
    if folders.isdisjoint(("word", "xl")):
        raise InputError(
            f"{path} is a ZIP archive, but no Word or Excel file. Unpack it, or if it is an "
            "OpenDocument file, save it as .docx or .xlsx."
        )
    return (read_workbook if "xl" in folders else paragraphs.read_word)(path, request)


REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old or locked Office file. Save it as .xlsx, .docx or CSV.",
    b"%PDF": "a PDF, which is a binary file. Save its text as CSV or plain text.",
    b"{\\rtf": "in Rich Text Format. Save it as .docx or plain text.",
}
BINARY_FORMATS = (
    BinaryFormat(b"PAR1", PARQUET_SUFFIXES, read_parquet),
    BinaryFormat(b"PK\x03\x04", ("xlsx", "xlsm", "docx"), _read_office),
    BinaryFormat(b"$FL2", ("sav", "zsav"), read_spss),
    BinaryFormat(b"<stata_dta>", ("dta",), read_stata),
)
# The first that has the file's suffix or recognises its start.
TEXT_FORMATS = (
    TextFormat(objects.is_json, ("json", "jsonl", "ndjson"), objects.read_json),
    TextFormat(paragraphs.is_html, ("html", "htm"), paragraphs.read_html),
    TextFormat(transcripts.is_subtitles, ("vtt", "srt"), transcripts.read_subtitles),
    TextFormat(bibliographies.is_bibliography, (), bibliographies.read_bibliography),
    TextFormat(delimited.is_markdown_table, (), delimited.read_markdown_table),
    # A table's cells may quote any of the formats below.
    TextFormat(lambda *_: False, ("csv", "tsv", "tab"), delimited.read_delimited),
    TextFormat(bibliographies.is_bibtex, ("bib",), bibliographies.read_bibtex),
    TextFormat(transcripts.is_chat, (), transcripts.read_chat),
    TextFormat(is_nexis, (), read_nexis),
    TextFormat(delimited.is_delimited, (), delimited.read_delimited),
)


def read_table(path: Path, request: Request) -> Table:
    """Reads a file, a folder, or standard input ("-")."""
    if path.is_dir():
        return read_folder(path, request)
    if str(path) == "-" or (path.exists() and not path.is_file()):
        # Detecting an encoding takes a pass of its own, and a pipe gives only one.
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "standard input")
            with copy.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer if str(path) == "-" else path.open("rb"), file)
            return read_table(copy, request)
    with files.open_bytes(path) as file:
        start, suffix = file.read(16), files.format_of(path)
    for signature, what in REFUSED.items():
        if start.startswith(signature):
            raise InputError(f"{path} is {what}")
    for binary in BINARY_FORMATS:
        if start.startswith(binary.signature) or suffix in binary.suffixes:
            return binary.read(path, request)
    text = TextFile(path, request.encoding)
    known = (x.read for x in TEXT_FORMATS if suffix in x.suffixes or x.recognises(text, request))
    read = next(known, read_plain)
    if request.sheet is not None and read is not objects.read_json:
        raise InputError(f"{path} has no sheets. Leave out {option('sheet')}.")
    return read(text, request)
