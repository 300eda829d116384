"""CSV in which text stays text."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rltm_jax.disk.atomic import replacing

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")  # a spreadsheet would run a text that starts so
_NUMBER = re.compile(r"[-+]([0-9]+([.,][0-9]+)?|[.][0-9]+)([eE][-+]?[0-9]+)?")


def as_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
    if isinstance(value, float):
        return f"{value:.7g}" if math.isfinite(value) else ""
    return value


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_cell, header))
        writer.writerows(map(as_cell, row) for row in rows)
