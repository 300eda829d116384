"""`rltm transform`, `rltm export` and `rltm search`: a model applied to a file."""

import textwrap
from argparse import Namespace
from pathlib import Path

from rltm_jax.cli.input_flags import Input, read_described
from rltm_jax.cli.printing import show
from rltm_jax.cli.results import describe_input
from rltm_jax.describe import search as searching
from rltm_jax.describe.privacy import without_text
from rltm_jax.disk.folder import require_apart, require_writable
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.manifest import require_outside_models
from rltm_jax.inference.scoring import score_texts, warn_if_unfamiliar
from rltm_jax.inference.storage import load_model
from rltm_jax.report.drawing import shortened
from rltm_jax.report.workbook import write_documents

SHOWN_CHARACTERS = 300


def require_free_file(arguments: Namespace) -> None:
    out = arguments.out
    require_apart(Path(arguments.input), [out])
    require_outside_models(out)
    require_writable(out.parent)
    if out.is_dir() or (out.exists() and not arguments.overwrite):
        raise InputError(f"{out} exists. Choose another --out, or add --overwrite.")


def _judge(model: FittedModel, given: Input, arguments: Namespace) -> Assignment:
    found = score_texts(model, given.records.texts, arguments.embeddings, arguments.encoder)
    warn_if_unfamiliar(model, found)
    return found


def transform(arguments: Namespace) -> None:
    require_free_file(arguments)
    model = load_model(arguments.folder)
    given = read_described(arguments, None, arguments.details)
    if arguments.out.suffix.lower() == ".xlsx":
        from rltm_jax.disk.xlsx_files import require_room

        require_room(len(given.records.texts), len(model.topics))
    found = _judge(model, given, arguments)
    write_documents(arguments.out, model, found, given.ids, given.own_columns())
    found = found.by_record()
    unfit = "" if found.n_unfit is None else f"; {found.n_unfit:,} fit no topic"
    blank = f"{found.is_blank.sum():,} of them blank"
    show(f"Wrote {arguments.out}: {len(found.is_blank):,} rows, {blank}{unfit}")


def export(arguments: Namespace) -> None:
    from rltm_jax.report.workbook import check_workbook, write_workbook

    require_free_file(arguments)
    check_workbook(arguments.out, 0, 0)
    model = load_model(arguments.folder)
    given = read_described(arguments, model.overview, keep_all=True)
    with_text = not arguments.no_text
    columns = given.own_columns(with_text)
    check_workbook(arguments.out, len(given.records.texts), len(columns))
    found = _judge(model, given, arguments)
    model = describe_input(model, found, given)
    write_workbook(
        arguments.out, model if with_text else without_text(model), found, given.ids, columns
    )
    show(f"Wrote {arguments.out}: {len(model.topics)} topics and {len(given.records.texts):,} rows")


def search(arguments: Namespace) -> None:
    model, wanted = load_model(arguments.folder), (arguments.topic, arguments.top)
    given = read_described(arguments, model.overview, keep_all=False)
    vector = searching.query_vector(model, arguments.query, *wanted, arguments.encoder)
    texts, ids = given.records.texts, given.columns.ids
    found = score_texts(model, texts, arguments.embeddings, arguments.encoder, judge=False)
    hits = searching.nearest(vector, found, *wanted)
    for row, similarity, topic, text, *rest in hits.itertuples(index=False):
        passage = rest[0] if rest else None
        source = f"row {row}" + (f", {given.names['id']} {ids[row]}" if ids else "")
        source += "" if passage is None else f", passage {passage}"
        show(f"{similarity:.2f}  {source}  topic {topic} [{model.topics[topic].name}]")
        show(textwrap.indent(shortened(text, SHOWN_CHARACTERS), "      "))
    if hits.empty:
        show(f"No text of {given.source} has topic {arguments.topic}.")
