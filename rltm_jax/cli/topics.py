"""`rltm topics` and `rltm report`, which mostly need no more than a model's JSON."""

from argparse import Namespace
from pathlib import Path

from rltm_jax.cli.printing import show, show_columns
from rltm_jax.cli.renaming import rename_in_csv
from rltm_jax.disk.publishing import PASSAGES, outputs_in
from rltm_jax.errors import InputError
from rltm_jax.inference.manifest import model_folder, read_manifest
from rltm_jax.inference.storage import load_model, save_model
from rltm_jax.inference.topic_table import Topic, parents_of
from rltm_jax.progress import log

SCORES = {"npmi": "NPMI", "npmi_strict": "strict NPMI", "diversity": "diversity"}
SCORES |= {"ari": "ARI", "nmi": "NMI"}


def topics(arguments: Namespace) -> None:
    if arguments.words < 1:
        raise InputError(f"--words cannot be {arguments.words}. Give 1 or more.")
    if arguments.rename:
        folder = model_folder(arguments.folder)
        manifest = read_manifest(folder)
        former, names = manifest.topics, dict[int | str, str]()
        for text in arguments.rename:
            key, _, name = text.partition("=")
            if key.strip().isdecimal():
                names[int(key)] = name
            elif key.strip() in (topic.parent for topic in former):
                names[key.strip()] = name
            else:
                raise InputError(
                    f"--rename {text!r} is not NUMBER=NAME, nor PARENT=NAME. Write, say, 3=Billing."
                )
        model = load_model(folder).renamed(names)
        save_model(model, folder, with_text=True)
        if folder.resolve().name == "model":
            _rename_in_run(folder.resolve().parent, former, model.topics)
    show_topics(arguments.folder, arguments.words)


def _rename_in_run(run: Path, former: list[Topic], table: list[Topic]) -> None:
    for name in {"documents.csv", "topics.csv", PASSAGES}.intersection(outputs_in(run)):
        if (run / name).exists():
            rename_in_csv(run / name, former, table)
    if (run / "report.html").exists():
        log.info("report.html has the old names until `rltm report` writes it again.")


def show_topics(folder: Path, n_words: int = 10) -> None:
    manifest = read_manifest(model_folder(folder))
    table, overview = manifest.topics, manifest.overview
    rows = [
        (
            number,
            f"{topic.share:.0%}",
            ("-" if topic.support is None else f"{topic.support:.0%}") + " weak" * topic.weak,
            f"[{topic.name}] " + " ".join(topic.words[:n_words]),
        )
        for number, topic in enumerate(table)
    ]
    shown: list[tuple] = [] if (parents := parents_of(table)) else list(rows)
    for parent in parents:
        if table[parent.topics[0]].parent:
            shown.append(("", f"{parent.share:.0%}", "", f"{parent.name}:"))
        shown += [(*rows[k][:3], "  " * bool(table[k].parent) + rows[k][3]) for k in parent.topics]
    show_columns([("topic", "share", "support", "[name] top words"), *shown])
    final = dict(overview.final)
    show(", ".join(f"{title} {final[name]:.3f}" for name, title in SCORES.items() if name in final))
    if absent := [x["name"] for x in overview.themes or [] if x["absent"]]:
        show(f"Themes that are absent from the texts: {', '.join(absent)}")
    if choice := overview.topic_counts:
        curve = [
            (*row, "#" * round(30 * row[-1] / (max(choice["score"]) or 1)))
            for row in zip(
                choice["counts"],
                choice["stability"],
                choice["quality"],
                choice["score"],
                strict=True,
            )
        ]
        show("")
        show_columns([("topics", "stability", "quality", "score", ""), *curve])
        show(choice["reason"])


def report(arguments: Namespace) -> None:
    from rltm_jax.describe.privacy import without_text
    from rltm_jax.inference.manifest import require_outside_models
    from rltm_jax.report.page import write_report

    model = load_model(arguments.folder)
    path = arguments.out or arguments.folder / "report.html"
    if arguments.out and path.exists() and (path.is_dir() or not arguments.overwrite):
        raise InputError(f"{path} exists. Choose another --out, or add --overwrite.")
    require_outside_models(path)
    write_report(path, without_text(model) if arguments.no_text else model)
    show(f"Wrote {path}")
