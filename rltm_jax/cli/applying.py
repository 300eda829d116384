"""`rltm transform`, `search`, `effects`, `export` and `ask`: a model applied to a file."""

import textwrap
from argparse import Namespace
from typing import Any

import pandas as pd

from rltm_jax.cli.inputs import load, read_keywords, require_free_file
from rltm_jax.cli.printing import show, show_columns
from rltm_jax.disk.atomic import replacing
from rltm_jax.disk.csv_files import write_csv
from rltm_jax.disk.xlsx_files import Sheet, write_xlsx
from rltm_jax.errors import InputError
from rltm_jax.inference.manifest import require_outside_models
from rltm_jax.report.drawing import shortened
from rltm_jax.topic_model import BaseTopicModel

SHOWN_CHARACTERS = 300
PLOT_FORMATS = (".png", ".svg", ".pdf")


def transform(arguments: Namespace) -> None:
    require_free_file(arguments.out, arguments)
    model = load(arguments)
    counts = model.write_documents(arguments.out, **read_keywords(arguments, model))
    unfit = "" if counts["unfit"] is None else f"; {counts['unfit']:,} fit no topic"
    show(
        f"Wrote {arguments.out}: {counts['rows']:,} rows, {counts['blank']:,} of them blank{unfit}"
    )


def search(arguments: Namespace) -> None:
    model = load(arguments)
    given = read_keywords(arguments, model)
    hits = model.search(
        arguments.query, given["texts"], given["embeddings"], topic=arguments.topic, n=arguments.top
    )
    names = model.topics()["name"]
    for hit in hits.to_dict("records"):
        place = f"row {hit['row']}"
        if "ids" in given:
            place += f", {given['ids'].name} {given['ids'].iloc[hit['row']]}"
        if "passage" in hit:
            place += f", passage {hit['passage']}"
        show(f"{hit['similarity']:.2f}  {place}  topic {hit['topic']} [{names[hit['topic']]}]")
        show(textwrap.indent(shortened(hit["text"], SHOWN_CHARACTERS), "      "))
    if hits.empty:
        show(f"No text of {given['source']} has topic {arguments.topic}.")


def effects(arguments: Namespace) -> None:
    for path in filter(None, (arguments.out, arguments.plot)):
        require_free_file(path, arguments)
        require_outside_models(path)
    if arguments.plot and arguments.plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"{arguments.plot} is no name for a plot. End it with .png, .svg or .pdf.")
    model = load(arguments)
    table = _effects(model, arguments.formula, read_keywords(arguments, model))
    if arguments.out and arguments.out.suffix.lower() == ".xlsx":
        write_xlsx(arguments.out, [Sheet("Effects", table, percents=("estimate", "low", "high"))])
    elif arguments.out:
        write_csv(arguments.out, table)
    if arguments.plot:
        from rltm_jax import plots

        with replacing(arguments.plot) as draft:
            plots.effects(table).savefig(draft)
    show_columns([list(table), *table.itertuples(index=False)])
    show(table.attrs["note"])
    for path in filter(None, (arguments.out, arguments.plot)):
        show(f"Wrote {path}")


def _effects(model: BaseTopicModel, formula: str, given: dict[str, Any]) -> pd.DataFrame:
    return model.effects(
        formula,
        given["columns"],
        given.get("weights"),
        given.get("clusters"),
        texts=given["texts"],
        embeddings=given["embeddings"],
        date_order=given["flags"].get("date_order"),
    )


def export(arguments: Namespace) -> None:
    require_free_file(arguments.out, arguments)
    if arguments.cluster_column and not arguments.formula:
        raise InputError("--cluster-column is for effects. Give --formula as well.")
    model = load(arguments)
    given = read_keywords(arguments, model)
    table = _effects(model, arguments.formula, given) if arguments.formula else None
    given.pop("clusters", None)
    model.export(arguments.out, effects=table, **given)
    show(f"Wrote {arguments.out}: {len(model.topics())} topics and {len(given['texts']):,} rows")


def ask(arguments: Namespace) -> None:
    require_free_file(arguments.out, arguments)
    model = load(arguments)
    given = read_keywords(arguments, model)
    questions = model.ask(n=arguments.count, random=arguments.random, out=arguments.out, **given)
    command = "audit" if arguments.random else "teach"
    show(f"Wrote {arguments.out}: {len(questions):,} questions.")
    show(f"Fill in its column `code`, and give it to `rltm {command}` as --answers.")
