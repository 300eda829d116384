"""Any supported input to texts and their other columns, one entry a record."""

import dataclasses
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rltm_jax.disk.spool import Cells
from rltm_jax.errors import InputError, option
from rltm_jax.progress import log
from rltm_jax.readers import choices
from rltm_jax.readers.cell_kinds import SPREADSHEET_ERRORS
from rltm_jax.readers.columns import Request, Table, column_key
from rltm_jax.readers.formats import read_table
from rltm_jax.readers.unicode_forms import normalize

# Unicode's stream-safe format allows 30 marks in a row. To `re`, a mark is no part of a word.
_JOINER = "\u034f"
_NON_WORD_RUN = re.compile(r"[^\x00-\u02ff\w\u034f]{30}(?=[^\x00-\u02ff\w\u034f])")
QUESTION = "question"  # the column that `stacked` adds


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
        value = _NON_WORD_RUN.sub(_broken_up, value)
        value = normalize("NFC", value).strip().strip("\ufeff\u200b")
    return str(value).strip()


def _broken_up(run: re.Match) -> str:
    """Normalising sorts a run of combining marks in quadratic time. A joiner ends the run."""
    is_marks = all(unicodedata.category(x)[0] == "M" for x in run[0])
    return run[0] + _JOINER * is_marks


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
    text_column: str | Sequence[str] | None = None,
    encoding: str | None = None,
    optional: Collection[str] = (),
    *,
    header: bool = True,
    sheet: str | None = None,
    **roles: str | None,
) -> Records:
    """Reads a file, a folder, or standard input ("-").

    Several text columns are joined, as paragraphs. `roles` name further columns to keep, as in
    `label="newsgroup"`. Those in `optional` are kept if the input has a column of that very name.
    """
    given = [text_column] if isinstance(text_column, str) else list(text_column or ())
    wanted = {role: name for role, name in roles.items() if name is not None}
    asked = {column_key(name) for name in (*given, *wanted.values())}
    table = read_table(Path(source), Request(asked, encoding, header, sheet))
    present = {role: role for role in optional if role in map(column_key, table.columns)}
    return records_of(table, source, given, present | wanted)


def records_of(table: Table, source: Any, given: Sequence[str], roles: dict[str, str]) -> Records:
    """`given` are the columns of the texts, if they are known."""
    for level, note in table.notes:
        log.log(level, note)
    if not table.n_rows or not table.columns:
        raise InputError(f"{source} holds no documents. Check that it is the right file.")
    others = {role: choices.find_column(table, name, source) for role, name in roles.items()}
    names = list(dict.fromkeys(choices.find_column(table, name, source) for name in given))
    names = names or [choices.text_column(table, set(others.values()), source)]

    def read(name: str) -> Sequence[str]:
        what = f"column {name!r} of {source}"
        return as_texts(_without_errors(table.cells(name), what), what)

    texts = read(names[0])
    if len(names) > 1:
        parts = zip(texts, *map(read, names[1:]), strict=True)
        texts = Cells("\n\n".join(filter(None, row)) for row in parts).settled()
    if not given and list(table.columns) != ["text"]:
        first = " ".join(next(filter(None, texts), "")[:200].split())
        log.info(
            f"Reading texts from the column {names[0]!r}, which starts "
            f"{first[:60] + '…' * (len(first) > 60)!r}; {option('texts')} picks another."
        )
    return Records(texts, {role: read(name) for role, name in others.items()})


def _is_error(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip() in SPREADSHEET_ERRORS


def _without_errors(cells: Iterable[Any], what: str) -> Iterator[Any]:
    errors = []
    for cell in cells:
        if _is_error(cell):
            errors.append(cell)
        yield None if _is_error(cell) else cell
    if errors:
        log.warning(
            f"The {what} has {len(errors):,} cells with a spreadsheet's error, such as "
            f"{errors[0]}. They are read as blank."
        )


def stacked(table: Table, questions: Sequence[str], source: Any) -> Table:
    """A row for each answer in those columns, as `text`, with its column's name as `question`."""
    asked = list(dict.fromkeys(choices.find_column(table, name, source) for name in questions))
    # The input's own columns of those two names give way.
    others = {
        name: f"input_{name}" if column_key(name) in ("text", QUESTION) else name
        for name in table.columns
        if name not in asked
    }
    rows = zip(*map(table.cells, (*asked, *others)), strict=True)
    long = Table(
        [*zip(others.values(), row[len(asked) :], strict=True), (QUESTION, name), ("text", answer)]
        for row in rows
        for name, answer in zip(asked, row, strict=False)
        if as_text(answer) and not _is_error(answer)
    )
    long.notes = table.notes
    return long
