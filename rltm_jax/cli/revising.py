"""`rltm update` and `rltm edit`: from a model to a new folder."""

from argparse import Namespace
from pathlib import Path

from rltm_jax.cli.input_flags import Input, read_described
from rltm_jax.cli.printing import show, show_columns
from rltm_jax.cli.results import (
    FORMAT_VERSION,
    describe_input,
    replacing_outputs,
    require_ours,
    write_model_files,
)
from rltm_jax.disk.folder import claim, require_apart, require_unused, require_writable
from rltm_jax.disk.json_files import write_json
from rltm_jax.disk.publishing import outputs_in
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.manifest import model_folder
from rltm_jax.inference.storage import load_model
from rltm_jax.report.findings import since_last_file, unfit
from rltm_jax.revise.edit import edit_model
from rltm_jax.revise.update import update_model
from rltm_jax.text import stop_words


def update(arguments: Namespace) -> None:
    model = open_former(arguments)
    given = read_described(arguments, model.overview, arguments.details)
    texts = given.records.texts, arguments.embeddings, arguments.encoder
    model = write_revised(*update_model(model, *texts, given.source), given, arguments)
    for finding in filter(None, (x(model) for x in (since_last_file, unfit))):
        show(finding.heading)
        for line in finding.lines():
            if line:
                show(f"  {line}")
    point_to(arguments.out)


def edit(arguments: Namespace) -> None:
    former = open_former(arguments)
    if len(split := dict(arguments.split)) < len(arguments.split):
        raise InputError("--split names a topic twice. Give it one number of parts.")
    drop, ban = (
        [k for some in arguments.drop for k in some],
        stop_words.extra(arguments.extra_stop_words),
    )
    given = read_described(arguments, former.overview, arguments.details)
    edited = edit_model(
        former,
        given.records.texts,
        arguments.embeddings,
        arguments.encoder,
        merge=arguments.merge,
        split=split,
        drop=drop,
        n_topics=arguments.n_topics,
        ban=ban,
        parents=arguments.parents,
    )
    model = write_revised(*edited, given, arguments)
    rows: list[tuple] = [("old", "new", "name")]
    for old, new in enumerate(model.overview.changes[-1]["mapping"]):
        rows += [(old, k, model.topics[k].name) for k in new] or [(old, "-", "(dropped)")]
    show_columns(rows)
    point_to(arguments.out)


def open_former(arguments: Namespace) -> FittedModel:
    out, source = arguments.out, model_folder(arguments.folder).resolve()
    if out.resolve().is_relative_to(source) or source.is_relative_to(out.resolve() / "model"):
        raise InputError(f"{arguments.folder} is left as it is. Give another folder with --out.")
    model = load_model(source)
    require_apart(Path(arguments.input), output_paths(arguments, model))
    require_writable(out)
    _require_free(arguments, model)
    return model.replace(keeps_text=model.keeps_text and not arguments.no_text)


def output_paths(arguments: Namespace, model: FittedModel) -> list[Path]:
    names = outputs_in(arguments.out, model.config.get("passages", False))
    return [arguments.out / name for name in names]


def _require_free(arguments: Namespace, model: FittedModel) -> None:
    require_ours(arguments.out)
    if (arguments.out / "checkpoints").exists():
        raise InputError(f"{arguments.out} holds an unfinished run. Choose another --out.")
    if not arguments.overwrite:
        require_unused(arguments.out, [path.name for path in output_paths(arguments, model)])


def write_revised(
    model: FittedModel, found: Assignment, given: Input, arguments: Namespace
) -> FittedModel:
    model = describe_input(model, found, given)
    summary = {
        name: getattr(model.overview, name)
        for name in ("final", "documents", "vocabulary_size", "changes")
    }
    with claim(arguments.out):
        _require_free(arguments, model)  # again: another command may have come and gone
        with replacing_outputs(arguments.out) as draft:
            write_model_files(draft, model, found, given)
            content = {"format_version": FORMAT_VERSION} | summary | {"config": model.config}
            write_json(draft / "summary.json", content)
    return model


def point_to(out: Path) -> None:
    show(f"The results are in {out}. Start with {out / 'report.html'}")
