"""`rltm topics` and `rltm report`, which mostly need no more than a model's JSON."""

from argparse import Namespace
from pathlib import Path

from rltm_jax.cli.printing import show, show_columns
from rltm_jax.errors import InputError
from rltm_jax.inference.topic_table import (
    model_folder,
    read_description,
    renamed,
    write_description,
)

SCORES = {"npmi": "NPMI", "npmi_strict": "strict NPMI", "diversity": "diversity"}
SCORES |= {"ari": "ARI", "nmi": "NMI"}


def topics(arguments: Namespace) -> None:
    if arguments.words < 1:
        raise InputError(f"--words cannot be {arguments.words}. Give 1 or more.")
    if arguments.rename:
        names = {}
        for text in arguments.rename:
            number, _, name = text.partition("=")
            if not number.strip().isdecimal():
                raise InputError(f"--rename {text!r} is not NUMBER=NAME. Write, say, 3=Billing.")
            names[int(number)] = name
        folder = model_folder(arguments.folder)
        table, fixed = read_description(folder)
        write_description(folder, renamed(table, names), fixed)
    show_topics(arguments.folder, arguments.words)


def show_topics(folder: Path, n_words: int = 10) -> None:
    table, fixed = read_description(model_folder(folder))
    rows = [
        (
            number,
            f"{topic.share:.0%}",
            ("-" if topic.support is None else f"{topic.support:.0%}") + " weak" * topic.weak,
            f"[{topic.name}] " + " ".join(topic.words[:n_words]),
        )
        for number, topic in enumerate(table)
    ]
    show_columns([("topic", "share", "support", "[name] top words"), *rows])
    final = fixed["overview"]["final"]
    show(", ".join(f"{title} {final[name]:.3f}" for name, title in SCORES.items() if name in final))
    if absent := [x["name"] for x in fixed["overview"].get("themes", []) if x["absent"]]:
        show(f"Themes that are absent from the texts: {', '.join(absent)}")
    if choice := fixed["overview"].get("topic_counts"):
        columns = ("counts", "stability", "quality", "score")
        rows = [
            (*row, "#" * round(30 * row[-1] / (max(choice["score"]) or 1)))
            for row in zip(*map(choice.get, columns), strict=True)
        ]
        show("")
        show_columns([("topics", *columns[1:], ""), *rows])
        show(choice["reason"])


def report(arguments: Namespace) -> None:
    from rltm_jax.report.page import write_report

    table, fixed = read_description(model_folder(arguments.folder))
    if "tree" not in fixed["overview"]:  # version 1 has it only in its arrays
        from rltm_jax.inference.fitted import Fitted

        fixed["overview"] = Fitted.load(arguments.folder).overview
    path = arguments.out or arguments.folder / "report.html"
    if arguments.out and path.exists() and (path.is_dir() or not arguments.overwrite):
        raise InputError(f"{path} exists. Choose another --out, or add --overwrite.")
    write_report(path, table, fixed["overview"], fixed["config"], not arguments.no_text)
    show(f"Wrote {path}")
