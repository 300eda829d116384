"""Any supported input to texts and their other columns, one entry a record."""

import dataclasses
import os
import re
import shutil
import sys
import tempfile
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rltm_jax.disk.spool import Cells
from rltm_jax.errors import InputError, suggest
from rltm_jax.progress import log
from rltm_jax.readers import files, objects, tables, workbooks
from rltm_jax.readers.tables import Columns, column_key

_FORMATS = ("csv", "tsv", "tab", "json", "jsonl", "ndjson", "txt", "text")


@dataclasses.dataclass(frozen=True)
class Records:
    texts: Sequence[str]  # "" for a blank
    columns: dict[str, Sequence[str]]  # by role: "label", "split" and so on


def as_text(value: Any) -> str:
    """One spelling for a cell, however it was saved. None, NaN and their kin are blank."""
    if isinstance(value, bytes):
        value = value.decode("utf-8", "replace")
    if not isinstance(value, str):
        if value is None or str(value) in ("nan", "NaT", "<NA>"):
            return ""
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if "\r" in value:
        value = re.sub(r"\r\n?", "\n", value)
    if not value.isascii():
        value = re.sub("[\ud800-\udfff]", "\ufffd", value).replace("\xa0", " ")
        value = unicodedata.normalize("NFC", value).strip().strip("\ufeff\u200b")
    return str(value).strip()


def as_texts(values: Iterable[Any], what: str = "texts") -> Sequence[str]:
    """A list, array, Series or iterator of texts as strings, in order."""
    if isinstance(values, str | bytes | os.PathLike):
        raise InputError(f"The {what} are one string. Give a list, with a string a document.")
    if isinstance(values, dict | set) or not isinstance(values, Iterable):
        raise InputError(f"The {what} are a {type(values).__name__}. Give a list of strings.")
    shape = getattr(values, "shape", ())
    if len(shape) > 1:
        if tuple(shape[1:]) != (1,):
            raise InputError(f"The {what} have shape {shape}. Give one column of them.")
        values = values.__array__()[:, 0]  # type: ignore[attr-defined]
    texts: list[str] | Cells = Cells() if isinstance(values, Cells | Iterator) else []
    for row, value in enumerate(values):
        if isinstance(value, list | tuple | dict) or getattr(value, "ndim", 0) > 0:
            raise InputError(
                f"Row {row} of the {what} is a {type(value).__name__}. Give a string a document."
            )
        texts.append(as_text(value))
    return texts.settled() if isinstance(texts, Cells) else texts


def read_records(
    source: str | os.PathLike,
    text_column: str | None = None,
    encoding: str | None = None,
    optional: Collection[str] = (),
    **roles: str | None,
) -> Records:
    """Reads a file, a folder of text files, or standard input ("-").

    `roles` name further columns to keep, as in `label="newsgroup"`. Those in `optional` are kept
    if the input has a column of that very name.
    """
    wanted = {role: name for role, name in roles.items() if name is not None}
    expected = {column_key(name) for name in (text_column or "text", *wanted.values())}
    columns = _read_columns(Path(source), expected, encoding)
    if not any(columns.values()):
        raise InputError(f"{source} holds no documents. Check that it is the right file.")
    wanted = {role: role for role in optional if role in map(column_key, columns)} | wanted
    others = {role: _find(name, columns, source) for role, name in wanted.items()}
    if text_column is None:
        name = _obvious_text_column(columns, set(others.values()), source)
    else:
        name = _find(text_column, columns, source)
    return Records(
        as_texts(columns[name], f"column {name!r} of {source}"),
        {role: as_texts(columns[c], f"column {c!r} of {source}") for role, c in others.items()},
    )


def _read_columns(path: Path, expected: set[str], encoding: str | None) -> Columns:
    if path.is_dir():
        return _read_folder(path, encoding)
    if str(path) == "-" or (path.exists() and not path.is_file()):
        # Detecting an encoding takes a pass of its own, and a pipe gives only one.
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "standard input")
            with copy.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer if str(path) == "-" else path.open("rb"), file)
            return _read_columns(copy, expected, encoding)
    with files.open_bytes(path) as file:
        signature, suffix = file.read(4), files.format_of(path)
    if signature == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path} is an old or locked Office file. Save it as .xlsx or CSV.")
    if signature == b"PAR1" or suffix in ("parquet", "pq"):
        return objects.read_parquet(path)
    if signature == b"PK\x03\x04" or suffix in ("xlsx", "xlsm"):
        return workbooks.read_excel(path, expected)
    encoding = encoding or files.detect_encoding(path)
    kind = _kind(path, expected, encoding)
    if kind in ("json", "jsonl", "ndjson"):
        return objects.read_json(path, encoding)
    if kind in ("csv", "tsv", "tab"):
        return tables.read_csv(path, expected, encoding)
    lines = Cells(files.read_lines(path, encoding))
    while lines and not lines[-1].strip():
        lines.pop()
    return {"text": lines}


def _kind(path: Path, expected: set[str], encoding: str) -> str:
    """A text file's format: by its suffix, or else by its first line."""
    suffix = files.format_of(path)
    if suffix in _FORMATS and suffix not in ("txt", "text"):
        return suffix
    first = next((line.strip() for line in files.read_lines(path, encoding) if line.strip()), "")
    cells = {column_key(cell.strip(' "')) for cell in re.split("[,;\t|]", first)}
    # Excel calls its tab-separated files .txt.
    if cells & expected and ("\t" in first or suffix not in _FORMATS):
        return "csv"
    return "json" if suffix not in _FORMATS and re.match(r'\{\s*("|$)|\[\s*([{"]|$)', first) else ""


def _read_folder(folder: Path, encoding: str | None) -> Columns:
    """A document for each text file at any depth, in the order of their paths."""
    names = sorted(
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.is_file() and files.format_of(path) in ("txt", "text", "md")
    )
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    if not names:
        raise InputError(f"The folder {folder} holds no .txt or .md files. Give a file instead.")
    return {
        "text": Cells("".join(files.read_lines(folder / name, encoding)) for name in names),
        "file": [name.as_posix() for name in names],
        "folder": [name.parent.as_posix() for name in names],
    }


def _find(name: str, columns: Columns, source: Any) -> str:
    matches = [column for column in columns if column_key(column) == column_key(name)]
    if not matches:
        listed = ", ".join(repr(column[:60]) for column in list(columns)[:30])
        hint = suggest(name, columns)
        raise InputError(
            f"{source} has no column {name!r}. Its columns are {listed}. "
            + (hint if hint.endswith("?") else "Name one of those.")
        )
    exact = [column for column in matches if column.strip() == name.strip()]
    if len(matches) > 1 and len(exact) != 1:
        raise InputError(f"{source} has {len(matches)} columns called {name!r}. Rename one.")
    return (exact or matches)[0]


def _obvious_text_column(columns: Columns, taken: set[str], source: Any) -> str:
    """The column called "text", or else the one with by far the most distinct writing."""
    if any(column_key(name) == "text" for name in columns):
        name = _find("text", columns, source)
    else:

        def letters(name: str) -> int:
            cells = {cell for cell in columns[name][:2000] if isinstance(cell, str)}
            prose = (cell for cell in cells if " " in cell.strip() or not cell.isascii())
            return sum(len(re.findall(r"[^\W\d_]", cell)) for cell in prose)

        amounts = {name: letters(name) for name in columns if name not in taken}
        ranked = sorted(amounts, key=amounts.__getitem__, reverse=True)
        first, second, *_ = *(amounts[name] for name in ranked), 0, 0
        if not ranked or (len(columns) > 1 and first <= 2 * second):
            listed = ", ".join(map(repr, (ranked or list(columns))[:8]))
            raise InputError(
                f"It is not obvious which column of {source} holds the texts ({listed}). "
                "Name it with --text-column."
            )
        name = ranked[0]
    if column_key(name) != "text":
        log.info(f"Reading texts from the column {name!r}; --text-column picks another.")
    return name
