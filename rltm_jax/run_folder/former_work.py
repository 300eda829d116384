"""What a person gave a run that is being replaced. No fit brings names or answers back."""

import itertools
import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

from rltm_jax.describe.privacy import without_text
from rltm_jax.describe.tables import audit_table
from rltm_jax.disk.csv_files import write_csv
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.manifest import read_manifest
from rltm_jax.inference.storage import load_model
from rltm_jax.progress import log
from rltm_jax.revise.given_codes import answer_tables

FORMER_WORK = re.compile(r"former_(names|answers|sample|audit)(-\d+)?\.csv")
WORDED_COLUMNS = ["text", "words"]  # which a folder without text leaves out of those files


def keep_former_work(out: Path, draft: Path, found: Assignment, with_text: bool) -> None:
    """Writes it to `draft`. The answers get their rows among the new run's texts."""
    work = {}
    with suppress(InputError):  # there is no model, or no more of it can be read
        names = [
            (number, topic.name, topic.words[:10])
            for number, topic in enumerate(read_manifest(out / "model").topics)
            if topic.is_renamed
        ]
        work["names"] = pd.DataFrame(names, columns=["topic", "name", "words"])
        former = load_model(out / "model")
        if not with_text:
            former = without_text(former)
        work["answers"], work["sample"] = answer_tables(former, found.by_record().texts or [])
        if former.overview.audit:
            work["audit"] = audit_table(former)
    for kind, table in work.items():
        if len(table):
            name = _unused_name(out, kind)
            hidden = [] if with_text else WORDED_COLUMNS
            write_csv(draft / name, table.drop(columns=hidden, errors="ignore"))
            log.warning(f"The {kind} of the run that is replaced will be kept in {out / name}.")


def _unused_name(out: Path, kind: str) -> str:
    numbered = (f"former_{kind}-{n}.csv" for n in itertools.count(2))
    names = itertools.chain([f"former_{kind}.csv"], numbered)
    return next(name for name in names if not (out / name).exists())
