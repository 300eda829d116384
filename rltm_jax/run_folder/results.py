"""The files that describe a model and its texts, and putting them in a folder all at once."""

from pathlib import Path
from typing import Any

import pandas as pd

from rltm_jax.describe import tables
from rltm_jax.disk.atomic import recover, replacing_in, require_closed
from rltm_jax.disk.csv_files import write_csv
from rltm_jax.disk.folder import claim, require_own, require_unused, require_writable
from rltm_jax.disk.json_files import write_json
from rltm_jax.errors import InputError, option
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.manifest import require_outside_models
from rltm_jax.inference.storage import TEXTS_FILE, save_model, save_texts
from rltm_jax.inference.withholding import common_words
from rltm_jax.metadata import Metadata
from rltm_jax.migrate.run_folders import finish_interrupted
from rltm_jax.report.page import write_report
from rltm_jax.run_folder.former_work import keep_former_work

FORMAT_VERSION = 3
SEED_TABLES = ("seed_topics.csv", "best_epoch_topics.csv")
TABLES = ("topics.csv", "documents.csv", "history.csv", *SEED_TABLES)
OUTPUTS = ("model", TEXTS_FILE, *TABLES, "report.html", "summary.json")
PASSAGES = "passages.csv"
PASSAGES_OPENING = b"row,passage,start,end,topic,"


def outputs_in(out: Path, with_passages: bool = False) -> tuple[str, ...]:
    """Unless a run writes one, a user's own passages.csv is none of them."""
    if not with_passages and (out / PASSAGES).is_file():
        with (out / PASSAGES).open("rb") as file:
            with_passages = file.read(len(PASSAGES_OPENING)) == PASSAGES_OPENING
    return (*OUTPUTS, PASSAGES) if with_passages else OUTPUTS


def require_ours(out: Path) -> None:
    """Refuses a folder that no run may be written to, even with `overwrite`."""
    require_writable(out)
    require_outside_models(out)
    if (out / "model.json").exists():
        raise InputError(
            f"{out} is a saved model, which would hide the new one. Choose another {option('out')}."
        )
    recover(out)
    finish_interrupted(out)
    require_own(out, {"model": r"model\.json|arrays", "checkpoints": r"run\.json|seed-\d+@\d+"})


def require_free(out: Path, with_passages: bool, overwrite: bool) -> None:
    """For a model that is fitted already."""
    require_ours(out)
    if (out / "checkpoints" / "run.json").exists():
        raise InputError(f"{out} holds an unfinished run. Choose another {option('out')}.")
    require_replaceable(out, with_passages, overwrite)


def require_replaceable(out: Path, with_passages: bool, overwrite: bool) -> None:
    names = outputs_in(out, with_passages)
    if not overwrite:
        require_unused(out, names)
    require_closed(out / name for name in names)


def write_new(
    out: Path, model: FittedModel, found: Assignment, metadata: Metadata, overwrite: bool
) -> None:
    require_ours(out)
    with claim(out):
        require_free(out, model.config["passages"], overwrite)
        write_results(out, model, found, metadata)


def write_results(
    out: Path,
    model: FittedModel,
    found: Assignment,
    metadata: Metadata,
    training_tables: dict[str, pd.DataFrame] | None = None,
    training_summary: dict[str, Any] | None = None,
) -> None:
    """Replaces all outputs in the claimed `out`."""
    ids, columns = metadata.shown(model, found)
    with replacing_in(out, outputs_in(out)) as draft:
        write_model(draft, model)
        write_report(draft / "report.html", model)
        write_csv(draft / "topics.csv", tables.topic_words_table(model.topics))
        write_csv(draft / "documents.csv", tables.document_blocks(model, found, ids, columns))
        if model.config["passages"]:
            write_csv(draft / PASSAGES, tables.passage_blocks(model, found, ids))
        for name, table in (training_tables or {}).items():
            write_csv(draft / name, with_shown_words(table, model))
        summary = {"format_version": FORMAT_VERSION} | summary_of(model) | {"config": model.config}
        write_json(draft / "summary.json", summary | (training_summary or {}))
        keep_former_work(out, draft, found, with_text=model.keeps_text)


def write_model(folder: Path, model: FittedModel) -> None:
    save_model(model, folder / "model")
    if model.keeps_text:
        save_texts(model, folder / TEXTS_FILE)


def summary_of(model: FittedModel) -> dict[str, Any]:
    names = ("final", "documents", "vocabulary_size", "topic_counts", "themes", "changes")
    return {name: getattr(model.overview, name) for name in names}


def with_shown_words(table: pd.DataFrame, model: FittedModel) -> pd.DataFrame:
    """A model without text has dropped its rare words, and the seeds' topics lose them too."""
    if model.keeps_text or "word" not in table:
        return table
    return table[table["word"].isin(common_words(model))]
