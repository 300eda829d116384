"""JSON and JSON Lines."""

import itertools
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from rltm_jax.errors import InputError
from rltm_jax.readers.columns import matching_columns
from rltm_jax.readers.nested import find_records
from rltm_jax.readers.text_files import TextFile

# Numbers stay as they were written, and NaN is a blank.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)
_FILLED = re.compile(r"\S")


def _values_in(text: str, path: Path, line: int) -> Iterator[Any]:
    """One value after another, as a program writes them that prints each record or page."""
    following = _FILLED.search(text)
    try:
        while following:
            value, end = _DECODER.raw_decode(text, following.start())
            following = _FILLED.search(text, end)
            if following and not isinstance(value, dict | list):
                raise json.JSONDecodeError("Extra data", text, following.start())
            yield value
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {line + error.lineno - 1}, column {error.colno}: not valid JSON "
            f"({error.msg}). Mend or remove that line."
        ) from error
    except RecursionError:
        raise InputError(
            f"{path}, line {line}: the JSON is nested past the limit of about 900 levels. "
            "Save flat records."
        ) from None


def parse_json(text: str, path: Path, line: int = 1) -> Any:
    values = list(itertools.islice(_values_in(text, path, line), 2))
    if len(values) != 1:
        raise InputError(f"{path}, line {line}: expected one JSON value. Mend or remove the rest.")
    return values[0]


def load_json(text: TextFile) -> Any:
    """The file's value, or a list of them if it has several."""
    values = list(_values_in(text.whole(), text.path, 1))
    return values[0] if len(values) == 1 else values


def is_json(text: TextFile) -> bool:
    return bool(
        re.match(r'\{\s*("[^"]*"\s*:|$)|\[\s*(\{\s*("|$)|\[|"[^"]*"\s*[,\]]|$)', text.first_line())
    )


def read_json(
    text: TextFile, names: Collection[str], header: bool, sheet: str | None
) -> pd.DataFrame:
    table = find_records(_values(text), text.path, names, header, sheet)
    if names and not any(matching_columns(table, name) for name in names):
        return find_records(_values(text), text.path, (), header, sheet)  # the names misled it
    return table


def _values(text: TextFile) -> Iterator[Any]:
    """A value a line, or values of many lines: the content decides, not the suffix."""
    first = text.first_line()
    if first.startswith(("{", "[")) and not _is_whole(first, text.path):
        yield from _values_in(text.whole(), text.path, 1)
    else:
        for number, line in enumerate(text, 1):
            yield from _values_in(line.strip(), text.path, number)


def _is_whole(line: str, path: Path) -> bool:
    try:
        return line.endswith(("}", "]")) and bool(list(_values_in(line, path, 1)))
    except InputError:
        return False
