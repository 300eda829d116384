"""New names of topics in a documents.csv that is already written."""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path

from rltm_jax.disk.atomic import replacing
from rltm_jax.disk.csv_files import as_cell
from rltm_jax.progress import log


def rename_in_csv(path: Path, names: Sequence[str]) -> None:
    """Only the column `name` changes, which `--details` wrote. Every other cell stays as it is."""
    csv.field_size_limit(min(sys.maxsize, 2**31 - 1))
    by_number = {str(number): as_cell(name) for number, name in enumerate(names)} | {"": ""}
    try:
        with path.open(encoding="utf-8", newline="") as old:
            header = next(rows := csv.reader(old), [])
            if not {"topic", "name", "fits"} <= set(header):
                return
            topic, name = header.index("topic"), header.index("name")
            with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as new:
                writer = csv.writer(new, lineterminator="\n")
                writer.writerow(header)
                writer.writerows([*x[:name], by_number[x[topic]], *x[name + 1 :]] for x in rows)
                old.close()  # or Windows would not replace it
    except (LookupError, UnicodeError, csv.Error):
        log.warning(f"{path} has been changed by hand, so it is left with the old names.")
