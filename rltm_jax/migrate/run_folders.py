"""The run folders of formats 1 and 2: their tables of documents, and what a killed writer left."""

import glob
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from rltm_jax.disk.atomic import remove, replacing_in
from rltm_jax.disk.folder import claim

if TYPE_CHECKING:  # `rltm topics` loads this module, and should not wait for pandas
    import pandas as pd

TABLES = ("topics.csv", "seed_topics.csv", "best_epoch_topics.csv", "documents.csv", "history.csv")
OUTPUTS = ("model", *TABLES, "report.html", "summary.json")


def upgrade_documents(table: "pd.DataFrame", names: list[str]) -> "pd.DataFrame":
    """With `name`, `fits` and `codes`, which came only with --details, and `codes` came later."""
    has_names = {"name", "fits"} <= set(table)
    if has_names and "codes" in table and all(map(str.startswith, table["codes"], table["name"])):
        return table
    theirs = ["parent", "codes"] if has_names else ["name", "fits", "parent", "codes"]
    table = table.rename(columns={name: f"input_{name}" for name in theirs})
    named = [names[int(topic)] if topic else "" for topic in table["topic"]]
    return table.assign(name=named, fits=table.get("fits", ""), codes=named)


def finish_interrupted(folder: Path) -> None:
    """Finishes a replacement of a run's files, or undoes that of a model, that was cut short."""
    for name, stale in ((".outputs.whole", OUTPUTS), (".outputs.moving", ())):
        if (folder / name).is_dir():
            with claim(folder), replacing_in(folder, stale) as draft:
                shutil.copytree(folder / name, draft, dirs_exist_ok=True)
            remove(folder / name)
    for model in (folder.resolve(), folder / "model"):
        for aside in model.parent.glob(f".{glob.escape(model.name)}.*.former"):
            is_ours = re.search(r"\.(\d+-)?[0-9a-f]{8}\.former$", aside.name)
            if is_ours and (aside / "model.json").exists() and not model.exists():
                aside.rename(model)
