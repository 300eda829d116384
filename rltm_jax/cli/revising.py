"""`rltm update` and `rltm edit`: from a model to a new folder."""

import dataclasses
from argparse import Namespace
from pathlib import Path

from rltm_jax.cli.printing import show, show_columns
from rltm_jax.cli.reading import Input, read_described
from rltm_jax.cli.results import (
    FORMAT_VERSION,
    OUTPUTS,
    described,
    publishing,
    require_ours,
    write_model_files,
)
from rltm_jax.disk.folder import claim, require_apart, require_unused, require_writable
from rltm_jax.disk.json_files import write_json
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted import Fitted
from rltm_jax.inference.topic_table import model_folder
from rltm_jax.report.findings import since_last_file, unfit
from rltm_jax.revise.edit import edited
from rltm_jax.revise.edit_plan import Edits, branches_of
from rltm_jax.revise.update import require_updatable, updated
from rltm_jax.text import stop_words


def update(arguments: Namespace) -> None:
    model = _opened(arguments)
    require_updatable(model)
    given = read_described(arguments, model.overview, arguments.details)
    found = model.assign(given.records.texts, arguments.embeddings, arguments.encoder, warn=False)
    model = _write(*updated(model, found, given.source), given, arguments)
    for finding in filter(
        None, (x(model.topics, model.overview) for x in (since_last_file, unfit))
    ):
        show(finding.heading)
        for line in [f"{x.subject} {x.remark}" for x in finding.points] + [finding.note]:
            if line:
                show(f"  {line}")
    _point_to(arguments.out)


def edit(arguments: Namespace) -> None:
    former = _opened(arguments)
    if len(split := dict(arguments.split)) < len(arguments.split):
        raise InputError("--split names a topic twice. Give it one number of parts.")
    drop, ban = (
        [k for some in arguments.drop for k in some],
        stop_words.extra(arguments.extra_stop_words),
    )
    edits = Edits.of(arguments.merge, split, drop, arguments.n_topics, ban)
    branches_of(edits, len(former.topics), former.overview["tree"])  # refuses before any long work
    given = read_described(arguments, former.overview, arguments.details)
    found = former.assign(given.records.texts, arguments.embeddings, arguments.encoder, judge=False)
    model = _write(*edited(former, found, edits), given, arguments)
    rows: list[tuple] = [("old", "new", "name")]
    for old, new in enumerate(model.overview["changes"][-1]["mapping"]):
        rows += [(old, k, model.topics[k].name) for k in new] or [(old, "-", "(dropped)")]
    show_columns(rows)
    _point_to(arguments.out)


def _opened(arguments: Namespace) -> Fitted:
    out, source = arguments.out, model_folder(arguments.folder).resolve()
    if out.resolve().is_relative_to(source) or source.is_relative_to(out.resolve() / "model"):
        raise InputError(f"{arguments.folder} is left as it is. Give another folder with --out.")
    require_apart(Path(arguments.input), [out / name for name in OUTPUTS])
    require_writable(out)
    _require_free(arguments)
    model = Fitted.load(source)
    return dataclasses.replace(model, keeps_text=model.keeps_text and not arguments.no_text)


def _require_free(arguments: Namespace) -> None:
    require_ours(arguments.out)
    if (arguments.out / "checkpoints").exists():
        raise InputError(f"{arguments.out} holds an unfinished run. Choose another --out.")
    if not arguments.overwrite:
        require_unused(arguments.out, OUTPUTS)


def _write(model: Fitted, found: Assignment, given: Input, arguments: Namespace) -> Fitted:
    model = described(model, found, given)
    summary = {
        name: model.overview[name] for name in ("final", "documents", "vocabulary_size", "changes")
    }
    with claim(arguments.out):
        _require_free(arguments)  # again: another command may have come and gone meanwhile
        with publishing(arguments.out) as draft:
            write_model_files(draft, model, found, given)
            content = {"format_version": FORMAT_VERSION} | summary | {"config": model.config}
            write_json(draft / "summary.json", content)
    return model


def _point_to(out: Path) -> None:
    show(f"The results are in {out}. Start with {out / 'report.html'}")
