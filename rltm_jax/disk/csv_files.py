"""CSV in which text stays text."""

import csv
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from rltm_jax.disk.atomic import replacing

Frames: TypeAlias = pd.DataFrame | Iterable[pd.DataFrame]  # a large one comes in blocks of rows

# A spreadsheet would run a text that starts so, also after characters that it does not show.
_FORMULA = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u200b-\u200f\u2060\ufeff]*[=+\-@]|[\t\r\n]")
_NUMBER = re.compile(r"[-+]([0-9]+([.,][0-9]+)?|[.][0-9]+)([eE][-+]?[0-9]+)?")
# Before Python 3.13 a cell is not quoted for it, though every reader ends the row there.
_LONE_RETURN = re.compile(r"\r(?!\n)")


def header_and_rows(table: Frames) -> tuple[list[str], Iterator[tuple]]:
    """Cells have Python's own types, and a missing one is None. The index is left out."""
    blocks = iter([table] if isinstance(table, pd.DataFrame) else table)
    first = next(blocks)
    rows = (
        row
        for block in itertools.chain([first], blocks)
        for row in block.astype(object).where(block.notna(), None).itertuples(False, None)
    )
    return list(map(str, first.columns)), rows


def as_cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.7g}" if math.isfinite(value) else ""
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = _LONE_RETURN.sub("\n", value).replace("\0", "\ufffd")  # readers stop at a NUL
    is_formula = _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def write_csv(path: Path, table: Frames) -> None:
    header, rows = header_and_rows(table)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_cell, header))
        writer.writerows(map(as_cell, row) for row in rows)
