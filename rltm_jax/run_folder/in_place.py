"""Changing a stored model's names, audit or texts, together with every file that shows them."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from rltm_jax.describe.tables import topic_columns, topic_words_table
from rltm_jax.disk.atomic import replacing_in
from rltm_jax.disk.csv_files import as_cell, write_csv
from rltm_jax.disk.json_files import read_versioned, write_json
from rltm_jax.errors import InputError
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.manifest import model_folder, require_outside_models
from rltm_jax.inference.storage import TEXTS_FILE, save_model
from rltm_jax.inference.topic_table import parent_names
from rltm_jax.metadata import without_rare_values
from rltm_jax.migrate.run_folders import finish_interrupted, upgrade_documents
from rltm_jax.readers.columns import column_key
from rltm_jax.report.page import write_report
from rltm_jax.run_folder import results
from rltm_jax.run_folder.former_work import FORMER_WORK, WORDED_COLUMNS

DOCUMENT_COLUMNS = ("row", "topic", "probability", "name", "fits", "parent", "codes")
PASSAGE_COLUMNS = ("passage", "start", "end")
WHAT_REMAINS = (
    "The results hold no text. They still have each row's topics beside the columns that you "
    "named, ids included; the words and groups of five texts or more; the names, themes and stop "
    "words that you gave; and hashes, by which someone who has a text can tell that it was used."
)


def save_alone(folder: Path, model: FittedModel, with_text: bool) -> None:
    """A model outside a run. It replaces a saved model, and nothing else."""
    others = {path.name for path in folder.glob("[!.]*")} - {"model.json", "arrays", TEXTS_FILE}
    if folder.is_file() or others:
        raise InputError(f"{folder} exists and is not just a saved model. Choose another path.")
    require_outside_models(folder)
    with replacing_in(folder, [TEXTS_FILE]) as draft:
        save_model(model, draft, with_text)


def home_of(path: Path) -> Path:
    """The run's folder that a stored model belongs to, or else the model's own."""
    finish_interrupted(path)
    folder = model_folder(path)
    run = path if folder != path else folder.resolve().parent
    is_run = bool(_summary_in(run)) or (run / TEXTS_FILE).exists()
    return run if folder.resolve().name == "model" and is_run else folder


def rewrite(home: Path, former: FittedModel, model: FittedModel) -> None:
    """Puts the model in place of the former one, in the claimed `home`."""
    is_run = not (home / "model.json").exists()
    with replacing_in(home, [] if model is former else [TEXTS_FILE]) as draft:
        if model is not former and is_run:
            _rewrite_run(home, draft, former, model)
        elif model is not former:
            save_model(model, draft, with_text=any(topic.typical for topic in model.topics))
        if is_run or (home / "report.html").exists():
            write_report(draft / "report.html", model)


def what_remains(folder: Path) -> str:
    """In a folder whose model is without text."""
    ours = {"model", "model.json", "arrays", "report.html", ".lock"}
    if home_of(folder) == folder and not (folder / "model.json").exists():
        ours.update(results.outputs_in(folder))
        ours.update(filter(FORMER_WORK.fullmatch, os.listdir(folder)))
    if others := sorted(set(os.listdir(folder)) - ours):
        return f"{WHAT_REMAINS} These other files are as they were: {', '.join(others)}."
    return WHAT_REMAINS


def _rewrite_run(run: Path, draft: Path, former: FittedModel, model: FittedModel) -> None:
    results.write_model(draft, model)
    write_csv(draft / "topics.csv", topic_words_table(model.topics))
    if summary := _summary_in(run):
        write_json(draft / "summary.json", summary | results.summary_of(model))
    is_renamed = _names_of(model) != _names_of(former)
    for name in {"documents.csv", results.PASSAGES} & set(results.outputs_in(run)):
        if (run / name).exists() and (is_renamed or not model.keeps_text):
            _rewrite_texts_table(run / name, draft / name, former, model)
    if not model.keeps_text:
        _rewrite_worded_tables(run, draft, model)


def _summary_in(run: Path) -> dict[str, Any]:
    """Nothing, unless we wrote it."""
    try:
        return read_versioned(run / "summary.json", results.FORMAT_VERSION)
    except InputError:
        return {}


def _names_of(model: FittedModel) -> list[tuple[str, str | None]]:
    return [(topic.name, topic.parent) for topic in model.topics]


def _read_csv(path: Path) -> pd.DataFrame:
    """Each cell as it was written."""
    return pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")


def _rewrite_texts_table(path: Path, draft: Path, former: FittedModel, model: FittedModel) -> None:
    try:
        table = upgrade_documents(_read_csv(path), [topic.name for topic in former.topics])
        table = _renamed(table, former, model)
    except (LookupError, ValueError) as error:
        raise InputError(
            f"{path} has been changed by another program, so it cannot be kept up to date. Move "
            "it out of the folder. Nothing has been changed."
        ) from error
    write_csv(draft, table if model.keeps_text else _named_columns(table, former))


def _renamed(table: pd.DataFrame, former: FittedModel, model: FittedModel) -> pd.DataFrame:
    """Only our own `name`, `parent` and `codes` change."""
    new_names = {}
    for old, new in zip(former.topics, model.topics, strict=True):
        new_names[old.name] = new_names[as_cell(old.name)] = new.name
    any_name = "|".join(map(re.escape, sorted(new_names, key=len, reverse=True)))
    code = re.compile(f"(?:^|(?<=; ))(?:{any_name})(?=; |$)")

    def by_topic(values: list[str]) -> list[str]:
        return [values[int(topic)] if topic else "" for topic in table["topic"]]

    codes = [code.sub(lambda old: new_names[old[0]], cell) for cell in table["codes"]]
    table = table.assign(name=by_topic([topic.name for topic in model.topics]), codes=codes)
    parents = parent_names(model.topics)
    return table.assign(parent=by_topic(parents)) if parents else table


def _named_columns(table: pd.DataFrame, former: FittedModel) -> pd.DataFrame:
    """Our columns, and those that `Metadata.shown` would have let a folder without text show."""
    overview = former.overview
    roles = {column_key(name): role for role, name in overview.columns.items()}
    roles |= {column_key(part["column"]): "group" for part in overview.groups}
    for name in overview.flags.get("text_column", ()):
        roles.pop(column_key(name), None)
    ours = {*DOCUMENT_COLUMNS, *topic_columns(len(former.topics))}
    if tuple(table.columns[1:4]) == PASSAGE_COLUMNS:
        ours.update(PASSAGE_COLUMNS)
    kept: dict[str, Any] = {}
    for name, cells in table.items():
        role = roles.get(column_key(name.removeprefix("input_")))
        if name in ours or role in ("id", "time", "weight"):
            kept[name] = cells
        elif role in ("group", "label"):
            kept[name] = without_rare_values(cells, (table["topic"] != "").to_numpy())
    return pd.DataFrame(kept)


def _rewrite_worded_tables(run: Path, draft: Path, model: FittedModel) -> None:
    for path in sorted(run.glob("*.csv")):
        if path.name in results.SEED_TABLES:
            write_csv(draft / path.name, results.with_shown_words(_read_csv(path), model))
        elif FORMER_WORK.fullmatch(path.name):
            table = _read_csv(path).drop(columns=WORDED_COLUMNS, errors="ignore")
            write_csv(draft / path.name, table)
