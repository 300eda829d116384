"""JSON and JSON Lines."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rltm_jax.errors import InputError
from rltm_jax.readers.nested import find_records
from rltm_jax.readers.old_table import Request, Table
from rltm_jax.readers.text_files import TextFile

# Numbers stay as they were written, and NaN is a blank.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)
_SPACE = re.compile(r"\s*")


def _values_in(text: str, path: Path, line: int) -> Iterator[Any]:
    """One value after another, as a program writes them that prints each record or page."""
    place = _SPACE.match(text).end()  # type: ignore[union-attr]
    try:
        while place < len(text):
            value, end = _DECODER.raw_decode(text, place)
            place = _SPACE.match(text, end).end()  # type: ignore[union-attr]
            if place < len(text) and not isinstance(value, dict | list):
                raise json.JSONDecodeError("Extra data", text, place)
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


def is_json(text: TextFile, request: Request) -> bool:
    return bool(
        re.match(r'\{\s*("[^"]*"\s*:|$)|\[\s*(\{\s*("|$)|\[|"[^"]*"\s*[,\]]|$)', text.first_line())
    )


def read_json(text: TextFile, request: Request) -> Table:
    """A value a line, or values of many lines: the content decides, not the suffix."""

    def by_line() -> Iterator[Any]:
        for number, line in enumerate(text, 1):
            yield from _values_in(line.strip(), text.path, number)

    first = text.first_line()
    is_open = first.startswith(("{", "[")) and not _is_whole(first, text.path)
    values = _values_in(text.whole(), text.path, 1) if is_open else by_line()
    return find_records(values, request, text.path)


def _is_whole(line: str, path: Path) -> bool:
    try:
        return line.endswith(("}", "]")) and bool(list(_values_in(line, path, 1)))
    except InputError:
        return False
