"""`rltm ask`, `rltm teach` and `rltm audit`."""

from argparse import Namespace
from pathlib import Path

from rltm_jax.cli.input_flags import Input, read_described
from rltm_jax.cli.printing import show, show_columns
from rltm_jax.cli.revising import open_former, output_paths, point_to, write_revised
from rltm_jax.cli.transform import require_free_file
from rltm_jax.describe.tables import questions_table
from rltm_jax.disk.folder import require_apart
from rltm_jax.errors import InputError
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.manifest import model_folder
from rltm_jax.inference.overview import Change
from rltm_jax.inference.storage import load_model, save_model
from rltm_jax.readers.answer_files import read_answers
from rltm_jax.report.changes import describe_moves
from rltm_jax.report.findings import audited
from rltm_jax.report.page import write_report
from rltm_jax.report.workbook import write_questions
from rltm_jax.revise.audit import audit_model
from rltm_jax.revise.questions import choose_questions
from rltm_jax.runs.compiled import use_compilation_cache


def _read(model: FittedModel, given: Input, arguments: Namespace) -> tuple:
    use_compilation_cache()
    texts = model.units_of(given.records.texts)
    answers = read_answers(arguments.answers, texts, given.ids)
    return model, texts, answers, arguments.embeddings, arguments.encoder


def ask(arguments: Namespace) -> None:
    if arguments.out.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"{arguments.out} is no name for questions. End it with .xlsx or .csv.")
    require_free_file(arguments)
    model = load_model(arguments.folder)
    given = read_described(arguments, model.overview, keep_all=False)
    use_compilation_cache()
    rows, found = choose_questions(
        model,
        given.records.texts,
        arguments.embeddings,
        arguments.encoder,
        n=arguments.count,
        random=arguments.random,
    )
    if not rows:
        raise InputError(f"Every text of {given.source} has been asked, so no question is left.")
    write_questions(
        arguments.out,
        model,
        questions_table(model, found, rows, arguments.random, given.ids),
        arguments.random,
    )
    command = "audit" if arguments.random else "teach"
    show(f"Wrote {arguments.out}: {len(rows):,} questions.")
    show(f"Fill in its column `code`, and give it to `rltm {command}` as --answers.")


def teach(arguments: Namespace) -> None:
    from rltm_jax.revise.teach import teach_model

    former = open_former(arguments)
    former.require_embeddings("Teaching")
    require_apart(arguments.answers, output_paths(arguments, former))
    given = read_described(arguments, former.overview, arguments.details)
    taught = teach_model(
        *_read(former, given, arguments),
        keep_topics=arguments.keep_topics,
        new_codes=arguments.new_codes,
    )
    model = write_revised(*taught, given, arguments)
    show_teaching(model.overview.changes[-1])
    if model.answers.is_codebook and not former.answers.is_codebook:
        show("Your codes have replaced the fitted topics. --keep-topics would have kept those.")
    point_to(arguments.out)


def show_teaching(change: Change) -> None:
    show(change["summary"])
    if moves := describe_moves(change):
        show_columns([("texts", "from", "to"), *moves])


def audit(arguments: Namespace) -> None:
    folder = model_folder(arguments.folder)
    model = load_model(folder)
    given = read_described(arguments, model.overview, keep_all=False)
    model = audit_model(
        *_read(model, given, arguments), new_codes=arguments.new_codes, source=given.source
    )
    save_model(model, folder, with_text=True)
    result = model.overview.audit
    assert result is not None
    if (page := Path(arguments.folder, "report.html")).exists():
        write_report(page, model)

    def percent(share: float | None) -> str:
        return "-" if share is None else f"{share:.1%}"

    columns = ("counted", "share", "low", "high", "precision", "recall")
    names = [topic.name for topic in model.topics] + result["new_names"]
    figures = (map(percent, result[column]) for column in columns)  # type: ignore[literal-required]
    show_columns([(*columns, "name"), *zip(*figures, names, strict=True)])
    show(audited(model).note)  # type: ignore[union-attr]
