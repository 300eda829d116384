"""`rltm update`, `edit` and `teach`, which write a new folder, and `rltm audit`."""

from argparse import Namespace

import pandas as pd

from rltm_jax.cli.inputs import load, read_keywords, require_input_apart
from rltm_jax.cli.printing import show, show_columns
from rltm_jax.cli.topics import point_to
from rltm_jax.errors import InputError
from rltm_jax.inference.manifest import model_folder
from rltm_jax.report import findings
from rltm_jax.report.changes import describe_moves
from rltm_jax.run_folder.results import require_free
from rltm_jax.topic_model import BaseTopicModel


def update(arguments: Namespace) -> None:
    former = _load_former(arguments)
    model = former.update(**read_keywords(arguments, former))
    model.write(arguments.out, overwrite=arguments.overwrite)
    _show_finding(findings.since_last_file(model.fitted_))
    _show_finding(findings.unfit(model.fitted_))
    point_to(arguments.out, model.fitted_.keeps_text)


def edit(arguments: Namespace) -> None:
    former = _load_former(arguments)
    if len(dict(arguments.split)) < len(arguments.split):
        raise InputError("--split names a topic twice. Give it one number of parts.")
    model = former.edit(
        **read_keywords(arguments, former),
        merge=arguments.merge,
        split=dict(arguments.split),
        drop=[topic for topics in arguments.drop for topic in topics],
        n_topics=arguments.n_topics,
        extra_stop_words=arguments.extra_stop_words,
        parents=arguments.parents,
    )
    model.write(arguments.out, overwrite=arguments.overwrite)
    names = model.topics()["name"]
    rows: list[tuple] = [("old", "new", "name")]
    for old, new in enumerate(model.changes()[-1]["mapping"]):
        rows += [(old, topic, names[topic]) for topic in new] or [(old, "-", "(dropped)")]
    show_columns(rows)
    point_to(arguments.out, model.fitted_.keeps_text)


def teach(arguments: Namespace) -> None:
    former = _load_former(arguments)
    require_input_apart(arguments.answers, arguments)
    model = former.teach(
        **read_keywords(arguments, former),
        codes=arguments.answers,
        keep_topics=arguments.keep_topics,
        new_codes=arguments.new_codes,
    )
    model.write(arguments.out, overwrite=arguments.overwrite)
    change = model.fitted_.overview.changes[-1]
    show(change["summary"])
    if moves := describe_moves(change):
        show_columns([("texts", "from", "to"), *moves])
    if model.fitted_.answers.is_codebook and not former.fitted_.answers.is_codebook:
        show("Your codes have replaced the fitted topics. --keep-topics would have kept those.")
    point_to(arguments.out, model.fitted_.keeps_text)


def audit(arguments: Namespace) -> None:
    with BaseTopicModel.in_place(arguments.folder, encoder=arguments.encoder) as model:
        given = read_keywords(arguments, model)
        table = model.audit(**given, codes=arguments.answers, new_codes=arguments.new_codes)
    figures = table.drop(columns="name").map(lambda x: "-" if pd.isna(x) else f"{x:.1%}")
    figures["name"] = table["name"]
    show_columns([list(figures), *figures.itertuples(index=False)])
    if finding := findings.audited(model.fitted_):
        show(finding.note)


def _load_former(arguments: Namespace) -> BaseTopicModel:
    """It refuses an unfit --out before any long work."""
    out = arguments.out.resolve()
    source = model_folder(arguments.folder).resolve()
    if out.is_relative_to(source) or source.is_relative_to(out / "model"):
        raise InputError(f"{arguments.folder} is left as it is. Give another folder with --out.")
    require_input_apart(arguments.input, arguments)
    model = load(arguments)
    require_free(arguments.out, model.fitted_.config["passages"], arguments.overwrite)
    return model


def _show_finding(finding: findings.Finding | None) -> None:
    for line in finding.lines() if finding else ():
        show(line)
