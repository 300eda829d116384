"""New names of topics in a documents.csv that is already written."""

import csv
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from rltm_jax.disk.atomic import replacing
from rltm_jax.disk.csv_files import as_cell
from rltm_jax.progress import log


def rename_in_csv(path: Path, former: Sequence[str], names: Sequence[str]) -> None:
    """Only `name` and `codes` change, which `--details` wrote. Every other cell stays as it is."""
    csv.field_size_limit(min(sys.maxsize, 2**31 - 1))
    by_number = {str(number): as_cell(name) for number, name in enumerate(names)} | {"": ""}
    renamed = {old: new for old, new in zip(former, names, strict=True) if old != new}
    one_name = "|".join(map(re.escape, sorted(former, key=len, reverse=True)))

    def rewritten(cells: list[str]) -> list[str]:
        if header[-1] == "codes" and cells[-1].startswith(cells[name]):  # not so an input's own
            rest = cells[-1][len(cells[name]) :]
            rest = re.sub(f"(?<=; )({one_name})(?=; |$)", lambda x: renamed.get(x[0], x[0]), rest)
            cells[-1] = by_number[cells[topic]] + rest
        cells[name] = by_number[cells[topic]]
        return cells

    try:
        with path.open(encoding="utf-8", newline="") as old:
            header = next(rows := csv.reader(old), [])
            if not {"topic", "name", "fits"} <= set(header):
                return
            topic, name = header.index("topic"), header.index("name")
            with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as new:
                writer = csv.writer(new, lineterminator="\n")
                writer.writerow(header)
                writer.writerows(map(rewritten, rows))
                old.close()  # or Windows would not replace it
    except (LookupError, UnicodeError, csv.Error):
        log.warning(f"{path} has been changed by hand, so it is left with the old names.")
