"""The themes that a user already knows: lines of `Name` or `Name: a description`, or the like."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from rltm_jax.errors import InputError
from rltm_jax.readers.codebooks import check_name
from rltm_jax.readers.columns import as_text
from rltm_jax.readers.files import format_of, require_file
from rltm_jax.readers.text_files import TextFile

MAX_NAME = 100  # characters; by judgement, anything longer is a description
FORM = "Write a theme a line, as in `Billing` or `Billing: wrong charges, invoices and refunds`."
_BULLET = re.compile(r"(?:[-*•]|\d+[.)])\s+")
_HEADER = re.compile(r"(?i)(names?|themes?|topics?)(\W+(descriptions?|words|keywords))?")


def read_themes(source: object) -> dict[str, str]:
    """From each theme's name to its description, in order."""
    if isinstance(source, str | os.PathLike):
        entries = list(_lines(Path(source)))
    elif isinstance(source, Mapping):
        entries = [("The themes", as_text(name), _described(x)) for name, x in source.items()]
    elif isinstance(source, list | tuple):
        entries = [("The themes", as_text(name), "") for name in source]
    else:
        raise InputError("The themes must be a file, a list of names, or a dict of descriptions.")
    if not entries:
        raise InputError(f"{source} holds no theme. {FORM}")
    themes: dict[str, str] = {}
    for place, name, description in entries:
        if not 0 < len(name) <= MAX_NAME:
            raise InputError(f"{place}: a theme's name has 1 to {MAX_NAME} characters. {FORM}")
        name = check_name(name)
        if name.casefold() in map(str.casefold, themes):
            raise InputError(f"{place}: the theme {name!r} comes twice. Join or rename them.")
        themes[name] = description
    return themes


def _described(value: object) -> str:
    return ", ".join(map(as_text, value)) if isinstance(value, list | tuple) else as_text(value)


def _lines(path: Path) -> Iterator[tuple[str, str, str]]:
    require_file(path, "themes file")
    if format_of(path) in ("xlsx", "docx", "json"):
        raise InputError(f"{path} is not plain text. {FORM}")
    for number, written in enumerate(TextFile(path), 1):
        line = _unquoted(as_text(written))
        if not line or line.startswith(("#", "```")) or _HEADER.fullmatch(line):
            continue
        line = line[bullet.end() :] if (bullet := _BULLET.match(line)) else line
        name, description = re.split(r"[:：\t]|$", line, maxsplit=1)
        yield f"{path}, line {number}", _tidied(name), _tidied(description)


def _tidied(text: str) -> str:
    return _unquoted(" ".join(text.split()).strip("* "))


def _unquoted(text: str) -> str:
    """A spreadsheet puts quotation marks around a cell that holds a comma."""
    is_quoted = re.fullmatch(r'"(?:[^"]|"")*"', text)
    return text[1:-1].replace('""', '"').strip() if is_quoted else text
