"""The flags that say how an input is read, and which of its columns mean what."""

import dataclasses
import os
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rltm_jax.describe.given_columns import Columns
from rltm_jax.disk.spool import Cells
from rltm_jax.errors import InputError
from rltm_jax.inference.overview import Overview
from rltm_jax.progress import log
from rltm_jax.readers.columns import Request, Table, column_key
from rltm_jax.readers.dates import parse_times
from rltm_jax.readers.formats import read_table
from rltm_jax.readers.records import QUESTION, Records, as_text, records_of, stacked

ROLES = ("label", "split", "time", "id", "code")
# Flags that later commands need not repeat.
REMEMBERED = ("text_column", "stack", "group_column", "date_order", "period")


@dataclasses.dataclass(frozen=True)
class Input:
    records: Records
    source: str  # its name
    names: dict[str, str]  # of its columns by role, and of remembered ones that it lacks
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


def read_input(source: str | os.PathLike, arguments: Namespace, **roles: str | None) -> Records:
    """`roles` name further columns to keep, as in `label=arguments.label_column`."""
    names, texts = {role: x for role, x in roles.items() if x}, arguments.text_column or []
    table = _read_table(source, arguments, [*texts, *names.values()])
    if arguments.stack:
        table, texts = _stacked(table, texts, source), ["text"]
    return records_of(table, source, texts, names)


def read_described(arguments: Namespace, overview: Overview | None, keep_all: bool) -> Input:
    """What the flags leave unsaid is as in the model's `overview`, if the input has that column."""
    source, offered = arguments.input, vars(arguments)
    given = {role: x for role in ROLES if (x := offered.get(f"{role}_column"))}
    given_flags = {name: x for name in REMEMBERED if (x := offered.get(name))}
    names, flags = _remembered(overview, arguments)
    names, flags = names | given, flags | given_flags
    explicit, wanted = _columns_named(given, given_flags), _columns_named(names, flags)
    table = _read_table(source, arguments, wanted)
    is_file = source != "-" and Path(source).is_file()  # a pipe gives its content only once
    if is_file and wanted and not explicit and not any(map(table.matching, wanted)):
        table = _read_table(source, arguments, ())  # they misled the search for the records
    absent = []

    def is_used(name: str) -> bool:
        if name not in explicit and not table.matching(name):
            absent.append(name)
        return name not in absent

    texts = list(filter(is_used, flags.get("text_column", ())))
    groups = flags.get("group_column", [])
    if arguments.stack or (flags.get("stack") and texts):
        table, texts, groups = _stacked(table, texts, source), ["text"], [QUESTION, *groups]
    elif absent:
        texts = []  # a title without its body would be a poor guess
    groups = list(filter(is_used, groups)) if "group_column" in offered else []
    roles = {role: x for role, x in names.items() if f"{role}_column" in offered and is_used(x)}
    if absent:
        log.warning(
            f"{source} lacks the remembered column {' and '.join(map(repr, absent))}, so it is "
            "read without. If a column was renamed, name it with its flag, such as --time-column."
        )
    records = records_of(table, source, texts, roles | {f"group {x}": x for x in groups})

    found = records.columns
    times = parse_times(found["time"], flags.get("date_order")) if "time" in roles else None
    period = flags.get("period") if "time" in roles else given_flags.get("period")
    by_group = {name: found[f"group {name}"] for name in groups}
    columns = Columns(times, by_group or None, found.get("label"), found.get("id"), period)
    columns.check(len(records.texts))
    own = None
    if keep_all:
        own = {str(x): Cells(map(as_text, table.cells(x))).settled() for x in table.columns}
    name = "standard input" if source == "-" else Path(source).resolve().name
    names |= {"group": groups[0]} if groups else {}
    return Input(records, name, names, columns, flags, own)


def _remembered(
    overview: Overview | None, arguments: Namespace
) -> tuple[dict[str, str], dict[str, Any]]:
    """The columns by role, and the flags, of the command that wrote the model."""
    if overview is None:
        return {}, {}
    names, flags = dict(overview.columns), dict(overview.flags)
    names = {role: x for role, x in names.items() if role not in ("split", "code")}  # only a fit's
    if (group := names.pop("group", None)) and not flags.get("stack"):
        flags.setdefault("group_column", [group])  # all that models before format 3 have
    if arguments.text_column:
        flags.pop("stack", None)
    return names, flags


def _read_table(source: str | os.PathLike, arguments: Namespace, names: Iterable[str]) -> Table:
    asked = set(map(column_key, names))
    request = Request(asked, arguments.encoding, not arguments.no_header, arguments.sheet)
    return read_table(Path(source), request)


def _columns_named(names: dict[str, str], flags: dict[str, Any]) -> set[str]:
    return {*names.values(), *flags.get("group_column", ()), *flags.get("text_column", ())}


def _stacked(table: Table, questions: Sequence[str], source: Any) -> Table:
    if not questions:
        raise InputError("--stack needs the columns of the answers. Give --text-column for each.")
    return stacked(table, questions, source)
