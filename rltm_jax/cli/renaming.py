"""New names of topics in a run's tables that are already written."""

import csv
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from rltm_jax.disk.atomic import replacing
from rltm_jax.disk.csv_files import as_cell
from rltm_jax.inference.topic_table import Topic, parent_names
from rltm_jax.progress import log

NAMED_BY = (("name", "fits"), ("rank", "parent"))  # the columns of the tables that hold names


def rename_in_csv(path: Path, before: Sequence[Topic], after: Sequence[Topic]) -> None:
    """Only our own `name`, `parent` and `codes` change. Every other cell stays as it is."""
    csv.field_size_limit(min(sys.maxsize, 2**31 - 1))
    former, names = [x.name for x in before], [x.name for x in after]
    renamed = {old: new for old, new in zip(former, names, strict=True) if old != new}
    one_name = "|".join(map(re.escape, sorted(former, key=len, reverse=True)))
    parents = parent_names(after)

    def rewritten(cells: list[str]) -> list[str]:
        if not cells[places["topic"]]:
            return cells
        k = int(cells[places["topic"]])
        if parents and "parent" in places:
            cells[places["parent"]] = as_cell(parents[k])
        if "fits" in places:
            name, codes = places["name"], places.get("codes")
            if codes and cells[codes].startswith(cells[name]):  # not so an input's own
                rest = cells[codes][len(cells[name]) :]
                rest = re.sub(
                    f"(?<=; )({one_name})(?=; |$)", lambda x: renamed.get(x[0], x[0]), rest
                )
                cells[codes] = as_cell(names[k]) + rest
            cells[name] = as_cell(names[k])
        return cells

    try:
        with path.open(encoding="utf-8", newline="") as old:
            header = next(rows := csv.reader(old), [])
            places = {name: place for place, name in enumerate(header)}
            if not any({"topic", *x} <= places.keys() for x in NAMED_BY):
                return
            with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as new:
                writer = csv.writer(new, lineterminator="\n")
                writer.writerow(header)
                writer.writerows(map(rewritten, rows))
                old.close()  # or Windows would not replace it
    except (LookupError, ValueError, csv.Error):
        log.warning(f"{path} has been changed by hand, so it is left with the old names.")
