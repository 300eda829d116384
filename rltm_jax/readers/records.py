"""Any supported input to texts and their other columns, one entry a record."""

import dataclasses
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rltm_jax.disk.spool import Cells
from rltm_jax.errors import InputError, option
from rltm_jax.progress import log
from rltm_jax.readers import choices
from rltm_jax.readers.cell_kinds import SPREADSHEET_ERRORS
from rltm_jax.readers.columns import as_text, as_texts
from rltm_jax.readers.formats import read_table
from rltm_jax.readers.old_table import Request, Table, column_key

QUESTION = "question"  # the column that `stacked` adds


@dataclasses.dataclass(frozen=True)
class Records:
    texts: Sequence[str]  # "" for a blank
    columns: dict[str, Sequence[str]]  # by role: "label", "split" and so on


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
