"""`rltm topics` and `rltm report`. Printing the topics needs no more than a model's JSON."""

from argparse import Namespace
from pathlib import Path

from rltm_jax.cli.printing import show, show_columns
from rltm_jax.errors import InputError
from rltm_jax.inference.manifest import model_folder, read_manifest
from rltm_jax.inference.topic_table import Topic, parents_of
from rltm_jax.migrate.run_folders import finish_interrupted

SCORES = {
    "npmi": "NPMI",
    "npmi_strict": "strict NPMI",
    "diversity": "diversity",
    "ari": "ARI",
    "nmi": "NMI",
}


def topics(arguments: Namespace) -> None:
    if arguments.words < 1:
        raise InputError(f"--words cannot be {arguments.words}. Give 1 or more.")
    if arguments.rename:
        from rltm_jax.topic_model import BaseTopicModel

        with BaseTopicModel.in_place(arguments.folder) as model:
            model.rename(_new_names(arguments.rename, model.fitted_.topics))
    show_topics(arguments.folder, arguments.words)


def _new_names(assignments: list[str], former: list[Topic]) -> dict[int | str, str]:
    names: dict[int | str, str] = {}
    for text in assignments:
        key, _, name = text.partition("=")
        if key.strip().isdecimal():
            names[int(key)] = name
        elif key.strip() in (topic.parent for topic in former):
            names[key.strip()] = name
        else:
            raise InputError(
                f"--rename {text!r} is not NUMBER=NAME, nor PARENT=NAME. Write, say, 3=Billing."
            )
    return names


def report(arguments: Namespace) -> None:
    from rltm_jax.run_folder.in_place import home_of
    from rltm_jax.topic_model import BaseTopicModel

    folder = arguments.folder
    if folder.name == "model":
        folder = home_of(folder)
    path = arguments.out or folder / "report.html"
    if arguments.out:
        if path.is_dir() or (path.exists() and not arguments.overwrite):
            raise InputError(f"{path} exists. Choose another --out, or add --overwrite.")
        BaseTopicModel.load(folder).report(path, with_text=not arguments.no_text)
    else:
        with BaseTopicModel.in_place(folder) as model:
            model.keep_text = model.keep_text and not arguments.no_text
        if not path.exists() or home_of(folder) != folder:  # only a run has a page of its own
            model.report(path)
        if arguments.no_text:
            _show_what_remains(folder)
    show(f"Wrote {path}")


def show_topics(folder: Path, n_words: int = 10) -> None:
    finish_interrupted(folder)
    manifest = read_manifest(model_folder(folder))
    table = manifest.topics
    overview = manifest.overview

    def row(number: int) -> tuple:
        topic = table[number]
        support = "-" if topic.support is None else f"{topic.support:.0%}"
        indent = "  " if topic.parent else ""
        words = f"{indent}[{topic.name}] " + " ".join(topic.words[:n_words])
        return number, f"{topic.share:.0%}", f"{support} weak" if topic.weak else support, words

    parents = parents_of(table)
    rows = [] if parents else [row(number) for number in range(len(table))]
    for parent in parents:
        if table[parent.topics[0]].parent:
            rows.append(("", f"{parent.share:.0%}", "", f"{parent.name}:"))
        rows += map(row, parent.topics)
    show_columns([("topic", "share", "support", "[name] top words"), *rows])
    final = dict(overview.final)
    show(", ".join(f"{title} {final[name]:.3f}" for name, title in SCORES.items() if name in final))
    if absent := [theme["name"] for theme in overview.themes or [] if theme["absent"]]:
        show(f"Themes that are absent from the texts: {', '.join(absent)}")
    if overview.topic_counts:
        show(overview.topic_counts["reason"])


def point_to(out: Path, keeps_text: bool) -> None:
    if not keeps_text:
        _show_what_remains(out)
    show(f"The results are in {out}. Start with {out / 'report.html'}")


def _show_what_remains(folder: Path) -> None:
    from rltm_jax.run_folder.in_place import what_remains

    show(what_remains(folder))
