"""The flags that say how an input is read, and which of its columns mean what."""

import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rltm_jax.errors import InputError
from rltm_jax.inference.overview import Overview
from rltm_jax.progress import log
from rltm_jax.readers.choices import text_column
from rltm_jax.readers.columns import (
    QUESTION,
    matching_columns,
    read_column,
    read_texts,
    stack_columns,
)
from rltm_jax.readers.folders import ID_COLUMN
from rltm_jax.readers.formats import read_table

# The keyword of `TopicModel` for each flag that names one column.
KEYWORDS = {
    "time_column": "time",
    "label_column": "label",
    "id_column": "ids",
    "weight_column": "weights",
    "cluster_column": "clusters",
    "code_column": "codes",
    "split_column": "split",
}
_FLAGS = ("text_column", "stack", "group_column", "date_order", "period", *KEYWORDS)
_NOT_REMEMBERED = ("cluster_column", "code_column", "split_column")


def input_flags(arguments: Namespace, overview: Overview | None = None) -> dict[str, Any]:
    """The flags that were given, and for the rest those of the command that wrote the model."""
    stored = {} if overview is None else overview.flags
    flags = {name: value for name, value in stored.items() if name not in _NOT_REMEMBERED}
    if arguments.text_column:
        flags.pop("stack", None)
    if getattr(arguments, "weight_column", None) == "":
        flags.pop("weight_column", None)
    return flags | {name: value for name in _FLAGS if (value := getattr(arguments, name, None))}


def source_name(source: str | os.PathLike) -> str:
    return "standard input" if source == "-" else Path(source).resolve().name


def read_input(
    source: str | os.PathLike, arguments: Namespace, flags: dict[str, Any]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The input's table, and its columns as the keywords of a `TopicModel` method."""
    text_names = flags.get("text_column", [])
    group_names = flags.get("group_column", [])
    names = {flag: flags[flag] for flag in KEYWORDS if flag in flags}
    table = read_table(
        source,
        [*text_names, *group_names, *names.values()],
        encoding=arguments.encoding,
        header=not arguments.no_header,
        sheet=arguments.sheet,
    )
    if ID_COLUMN in table.attrs:
        names.setdefault("id_column", table.attrs[ID_COLUMN])
    if not arguments.text_column:
        text_names = _remembered_texts(table, text_names, source)
    if arguments.stack and not text_names:
        raise InputError("--stack needs the columns of the answers. Give --text-column for each.")
    if flags.get("stack") and text_names:
        table = stack_columns(table, text_names, source)
        text_names = ["text"]
        group_names = [QUESTION, *group_names]

    def read(flag: str, name: str) -> pd.Series | None:
        if flag not in arguments:
            return None
        if getattr(arguments, flag) or matching_columns(table, name):
            return read_column(table, name, source)
        if flag == "weight_column":
            raise InputError(
                f"{source} lacks the column {name!r}, by which this model's shares are weighted. "
                'Name another with --weight-column, or give --weight-column "" for no weights.'
            )
        log.warning(
            f"{source} lacks the remembered column {name!r}, so it is read without. If it was "
            f"renamed, name it with --{flag.replace('_', '-')}."
        )
        return None

    found = {KEYWORDS[flag]: read(flag, name) for flag, name in names.items()}
    columns: dict[str, Any] = {key: x for key, x in found.items() if x is not None}
    groups = [x for name in group_names if (x := read("group_column", name)) is not None]
    taken = [column.name for column in (*columns.values(), *groups)]
    if groups:
        columns["group"] = pd.DataFrame({column.name: column for column in groups}, copy=False)
    for flag in ("date_order", "period"):
        if flag in flags and ("time" in columns or getattr(arguments, flag, None)):
            columns[flag] = flags[flag]
    columns["texts"] = read_texts(table, text_names or [text_column(table, taken, source)], source)
    return table, columns


def _remembered_texts(table: pd.DataFrame, names: Sequence[str], source: object) -> Sequence[str]:
    """Plain lines and a folder's documents have no columns of their own to confuse."""
    missing = [name for name in names if not matching_columns(table, name)]
    if missing and list(table) != ["text"] and ID_COLUMN not in table.attrs:
        raise InputError(
            f"{source} lacks the column {missing[0]!r}, from which this model's texts were read. "
            f"Name another with --text-column: {', '.join(map(repr, table.columns[:12]))}."
        )
    return [] if missing else names
