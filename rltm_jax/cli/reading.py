"""The flags that say how an input is read, and which of its columns mean what."""

import dataclasses
import os
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rltm_jax.describe.breakdowns import Columns
from rltm_jax.disk.spool import Cells
from rltm_jax.readers.columns import Request, column_key
from rltm_jax.readers.dates import parse_times
from rltm_jax.readers.formats import read_table
from rltm_jax.readers.records import Records, as_text, read_records

ROLES = ("label", "split", "time", "group", "id")
REMEMBERED = ("text_column", "date_order", "period")  # flags that later commands need not repeat


@dataclasses.dataclass(frozen=True)
class Input:
    records: Records
    source: str  # its name
    names: dict[str, str]  # of its columns, by role
    columns: Columns
    flags: dict[str, Any] = dataclasses.field(default_factory=dict)
    own: dict[str, Sequence[str]] | None = None  # all of its columns, if they were asked for

    @property
    def ids(self) -> dict[str, Sequence[str]]:
        return {} if self.columns.ids is None else {self.names["id"]: self.columns.ids}

    @property
    def overview(self) -> dict[str, Any]:
        return {"source": self.source, "columns": self.names, "flags": self.flags}

    def own_columns(self, with_text: bool = True) -> dict[str, Sequence[str]]:
        """Without text, any column is left out whose cells are all part of their rows' texts."""

        def is_text(cells: Sequence[str]) -> bool:
            pairs = zip(cells, self.records.texts, strict=True)
            return all(cell in text for cell, text in pairs)

        return {name: x for name, x in (self.own or {}).items() if with_text or not is_text(x)}


def read_input(source: str | os.PathLike, arguments: Namespace, **roles: Any) -> Records:
    """`roles` name further columns to keep, as in `label=arguments.label_column`."""
    where: tuple[Any, Any, Any, Any] = source, arguments.text_column, arguments.encoding, ()
    return read_records(*where, header=not arguments.no_header, sheet=arguments.sheet, **roles)


def read_described(arguments: Namespace, overview: dict[str, Any], keep_all: bool) -> Input:
    """What the flags leave unsaid is as in the model's `overview`, if the input has that column."""
    offered = [role for role in ROLES if hasattr(arguments, f"{role}_column")]
    names = {role: name for role in offered if (name := getattr(arguments, f"{role}_column"))}
    flags = {name: x for name in REMEMBERED if (x := getattr(arguments, name, None))}
    former = {role: x for role, x in overview.get("columns", {}).items() if role in offered}
    former_flags, own = dict(overview.get("flags", {})), None
    looks_first = bool(keep_all or former or former_flags)
    with _readable_twice(arguments.input, looks_first) as source:
        if looks_first:
            table = _table(source, arguments, [*names.values(), *flags.get("text_column", ())])
            names = {role: name for role, name in former.items() if table.matching(name)} | names
            if not all(map(table.matching, former_flags.get("text_column", ()))):
                del former_flags["text_column"]
            if "time" not in names:
                former_flags.pop("period", None)
            flags = former_flags | flags
            if keep_all:
                own = {str(x): Cells(map(as_text, table.cells(x))).settled() for x in table.columns}
        given = Namespace(**vars(arguments) | {"text_column": flags.get("text_column")})
        records = read_input(source, given, **names)
    found = records.columns
    times = parse_times(found["time"], flags.get("date_order")) if "time" in names else None
    columns = Columns(times, *map(found.get, ("group", "label", "id")), flags.get("period"))  # type: ignore[call-arg, arg-type]
    columns.check(len(records.texts))
    name = "standard input" if arguments.input == "-" else Path(arguments.input).resolve().name
    return Input(records, name, names, columns, flags, own)


def _table(source: str | Path, arguments: Namespace, names: Collection[str]) -> Any:
    asked = set(map(column_key, names))
    return read_table(
        Path(source), Request(asked, arguments.encoding, not arguments.no_header, arguments.sheet)
    )


@contextmanager
def _readable_twice(source: str, is_needed: bool) -> Iterator[str | Path]:
    path = Path(source)
    if not is_needed or (source != "-" and (path.is_dir() or path.is_file() or not path.exists())):
        yield source
        return
    with tempfile.TemporaryDirectory() as folder:
        with (copy := Path(folder, "standard input")).open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer if source == "-" else path.open("rb"), file)
        yield copy
