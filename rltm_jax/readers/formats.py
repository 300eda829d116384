"""The formats that are read, and how a file's format is known."""

import itertools
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rltm_jax.errors import InputError, option
from rltm_jax.readers import bibliographies, delimited, files, objects
from rltm_jax.readers.columns import Request, Table
from rltm_jax.readers.parquet import read_parquet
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


REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old or locked Office file. Save it as .xlsx or CSV.",
    b"%PDF": "a PDF, which is a binary file. Save its text as CSV or plain text.",
}
BINARY_FORMATS = (
    BinaryFormat(b"PAR1", ("parquet", "pq"), read_parquet),
    BinaryFormat(b"PK\x03\x04", ("xlsx", "xlsm"), read_workbook),
)
# The first that has the file's suffix or recognises its start.
TEXT_FORMATS = (
    TextFormat(objects.is_json, ("json", "jsonl", "ndjson"), objects.read_json),
    TextFormat(bibliographies.is_bibliography, (), bibliographies.read_bibliography),
    TextFormat(delimited.is_markdown_table, (), delimited.read_markdown_table),
    TextFormat(delimited.is_delimited, ("csv", "tsv", "tab"), delimited.read_delimited),
)


def read_table(path: Path, request: Request) -> Table:
    """Reads a file, a folder of text files, or standard input ("-")."""
    if path.is_dir():
        return _read_folder(path, request)
    if str(path) == "-" or (path.exists() and not path.is_file()):
        # Detecting an encoding takes a pass of its own, and a pipe gives only one.
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "standard input")
            with copy.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer if str(path) == "-" else path.open("rb"), file)
            return read_table(copy, request)
    with files.open_bytes(path) as file:
        signature, suffix = file.read(4), files.format_of(path)
    if signature in REFUSED:
        raise InputError(f"{path} is {REFUSED[signature]}")
    for binary in BINARY_FORMATS:
        if signature == binary.signature or suffix in binary.suffixes:
            return binary.read(path, request)
    text = TextFile(path, request.encoding)
    known = (x.read for x in TEXT_FORMATS if suffix in x.suffixes or x.recognises(text, request))
    read = next(known, _read_plain)
    if request.sheet is not None and read is not objects.read_json:
        raise InputError(f"{path} has no sheets. Leave out {option('sheet')}.")
    return read(text, request)


def _read_plain(text: TextFile, request: Request) -> Table:
    """A document a line. Empty lines at the end are none."""
    lines = itertools.islice(text, text.first, None)
    table = Table([("text", line if line.strip() else None)] for line in lines)
    table.n_rows = max((x.rows[-1] + 1 for x in table.columns.values() if x.rows), default=0)
    return table


def _read_folder(folder: Path, request: Request) -> Table:
    """A document for each text file at any depth, in the order of their paths."""
    names = sorted(
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.is_file() and files.format_of(path) in ("txt", "text", "md")
    )
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    if not names:
        raise InputError(f"The folder {folder} holds no .txt or .md files. Give a file instead.")
    return Table(
        {
            "text": "".join(files.read_lines(folder / name, request.encoding)),
            "file": name.as_posix(),
            "folder": name.parent.as_posix(),
        }.items()
        for name in names
    )
