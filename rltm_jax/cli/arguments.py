"""The command line's grammar. It imports nothing heavy, so that `--help` is instant."""

import sys
from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any

from rltm_jax import __version__
from rltm_jax.cli.printing import printable

INPUT_HELP = "CSV, Excel, Parquet, JSON, Word, HTML, SPSS, text and others; a folder; or -"
DETAILS_HELP = "add the input's own columns"
NO_TEXT_HELP = "write no text, and nothing that rests on under five texts; it is remembered"


def warn_of_repeat(flag: str, dropped: object, used: object) -> None:
    """Not an error, since scripts may override a flag on purpose."""
    if dropped != used:
        message = f"warning: {flag} is given twice, so {used} is used and {dropped} is not."
        print(printable(message), file=sys.stderr)


class _LastValue(Action):
    """What argparse does by default, but not in silence."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        if flag and getattr(self, "was_given", False):
            warn_of_repeat(flag, getattr(namespace, self.dest), value)
        self.was_given = True
        setattr(namespace, self.dest, value)


class _Assignments(Action):
    """Collects KEY=VALUE, where a key's last value holds."""

    def __call__(self, parser: Any, namespace: Any, text: Any, flag: str | None = None) -> None:
        earlier = getattr(namespace, self.dest) or []
        key, _, value = map(str.strip, text.partition("="))
        values = {a.strip(): b.strip() for a, _, b in (x.partition("=") for x in earlier)}
        warn_of_repeat(f"{flag} {key}", values.get(key, value), value)
        setattr(namespace, self.dest, [*earlier, text])


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="rltm", description="Find the topics in a collection of texts.")
    parser.add_argument("--version", action="version", version=f"rltm_jax {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for add in (
        _demo,
        _fit,
        _transform,
        _update,
        _edit,
        _ask,
        _teach,
        _audit,
        _search,
        _effects,
        _export,
        _topics,
        _report,
        _evaluate,
        _sweep,
        _check,
    ):
        add(commands)
    return parser


def _command(commands: Any, name: str, run: str, summary: str) -> ArgumentParser:
    # No abbreviations: a later flag would break the scripts that rely on one.
    parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.register("action", None, _LastValue)
    parser.set_defaults(run=run)
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    return parser


def _reading(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--text-column",
        action="append",
        metavar="C",
        help="default: the obvious one; repeat it to join columns, as a title and a body",
    )
    add("--stack", action="store_true", help="each text column's cell is a document of its own")
    add("--no-header", action="store_true", help="the first row is a record; columns are 1, 2, ...")
    add("--sheet", metavar="NAME", help="a workbook's sheet, or a list of records in JSON")
    add("--encoding", metavar="E", help="of the input; default: detected")


def _setting(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set", action=_Assignments, default=[], metavar="KEY=VALUE", help="change a setting"
    )


def number_or_auto(text: str) -> int | str:
    return "auto" if text.strip().lower() == "auto" else int(text)


def _training(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--topics",
        dest="n_topics",
        type=number_or_auto,
        metavar="K",
        help="a number; or in fit, auto",
    )
    add("--seeds", type=int, metavar="N", help="number of runs")
    add("--seed", type=int, metavar="S", help="the meta-seed, from which the runs' seeds derive")
    add("--vocab-size", type=int, metavar="V", help="keep the V most frequent words")
    _setting(parser)
    _reading(parser)
    add("--split-column", metavar="C", help="holds train or test; test rows are held out")
    add(
        "--embeddings", type=Path, metavar="FILE.npy", help="a row a record, in place of an encoder"
    )
    add("--encoder", metavar="NAME|FOLDER", help="a sentence-transformers model")
    add("--language", metavar="L", help="picks stop words, tokeniser and encoder (default: en)")
    add("--stop-words", metavar="FILE", help="in place of the language's list; or none")
    add("--extra-stop-words", metavar="FILE", help="words and phrases to add to that list")
    add("--overwrite", action="store_true", help="replace what the output folder holds")
    add(
        "--distributed",
        nargs="?",
        const="",
        metavar="HOST:PORT,N,I",
        help="run as process I of N; with no value, as a TPU pod, Slurm or MPI says",
    )


def _date_order(parser: ArgumentParser) -> None:
    orders = ("day-first", "month-first", "year-first")
    parser.add_argument(
        "--date-order", choices=orders, help="for dates like 01/02/2024 or 24-03-05"
    )


def _columns(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--label-column", metavar="C", help="labels to compare the topics with; never trained on")
    add("--time-column", metavar="C", help="dates, years or waves, for topics over time")
    _date_order(parser)
    periods = ("day", "week", "month", "quarter", "year")
    add("--period", choices=periods, help="default: the shortest that gives at most 36")
    add(
        "--group-column",
        action="append",
        metavar="C",
        help="for topics by group; repeat it for more",
    )
    add("--weight-column", metavar="C", help="survey weights, for every share and finding")
    add("--id-column", metavar="C", help="copied to the table of texts, and cited under quotes")


def _results(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--no-text", action="store_true", help=NO_TEXT_HELP)
    add("--details", action="store_true", help=f"to documents.csv, {DETAILS_HELP}")


def _codes(parser: ArgumentParser, teaches: bool) -> None:
    parser.add_argument(
        "--new-code",
        dest="new_codes",
        action="append",
        default=[],
        metavar="NAME",
        help="a new code that only looks like a mistake; it may be repeated",
    )
    if teaches:
        parser.add_argument(
            "--keep-topics",
            action=BooleanOptionalAction,
            help="keep topics that no answer names; default: unless the answers are a codebook",
        )


def _demo(commands: Any) -> None:
    parser = _command(commands, "demo", "fit:demo", "find the topics in SciPy's documentation")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new rltm-demo folder")
    parser.add_argument("--overwrite", action="store_true", help="replace what that folder holds")


def _fit(commands: Any) -> None:
    parser = _command(commands, "fit", "fit:fit", "find the topics in a file")
    add = parser.add_argument
    add("input", metavar="INPUT", help=INPUT_HELP)
    add("--out", type=Path, required=True, metavar="DIR", help="folder for the results")
    add("--config", default="default", metavar="NAME|FILE", help="default, paper, prodlda")
    _training(parser)
    add(
        "--themes",
        type=Path,
        metavar="FILE",
        help="topics to seed: `Name` or `Name: description` a line",
    )
    add("--parents", type=int, metavar="N", help="group the topics under N wider themes")
    add(
        "--passages",
        action="store_true",
        default=None,
        help="for long documents: fit their paragraphs, and give each document their mix",
    )
    add("--code-column", metavar="C", help="codes that some texts have already, to learn from")
    _codes(parser, teaches=True)
    _columns(parser)
    _results(parser)
    add("--resume", action="store_true", help="go on from the checkpoints in the output folder")


def _on_model(commands: Any, name: str, run: str, summary: str) -> ArgumentParser:
    parser = _command(commands, name, run, summary)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run's folder or a saved model")
    return parser


def _on_texts(commands: Any, name: str, run: str, summary: str, flag: bool) -> ArgumentParser:
    """A command that applies a model to texts, which come by `flag` or else by position."""
    parser = _on_model(commands, name, run, summary)
    add = parser.add_argument
    if flag:
        add("--input", required=True, metavar="INPUT", help=INPUT_HELP)
    else:
        add("input", metavar="INPUT", help=INPUT_HELP)
    _reading(parser)
    add("--embeddings", type=Path, metavar="FILE.npy", help="from the model's own encoder")
    add("--encoder", metavar="NAME|FOLDER", help="if the model does not know it, or it has moved")
    return parser


def _output(parser: ArgumentParser, metavar: str, meaning: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar=metavar, help=meaning)
    parser.add_argument("--overwrite", action="store_true", help="replace what is there")


def _transform(commands: Any) -> None:
    summary = "give new texts their topics"
    parser = _on_texts(commands, "transform", "applying:transform", summary, flag=False)
    _output(parser, "FILE.csv|FILE.xlsx", "written like documents.csv")
    parser.add_argument("--id-column", metavar="C", help="copied to the output")
    parser.add_argument("--details", action="store_true", help=DETAILS_HELP)


def _revising(commands: Any, run: str, summary: str, flag: bool) -> ArgumentParser:
    parser = _on_texts(commands, run.partition(":")[2], run, summary, flag)
    _output(parser, "DIR2", "a new folder for the results; DIR is left as it is")
    _columns(parser)
    _results(parser)
    return parser


def _update(commands: Any) -> None:
    _revising(
        commands, "revising:update", "learn from a new file, and say what has changed", flag=False
    )


def _topic_numbers(text: str) -> list[int]:
    try:
        return list(map(int, text.split(",")))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list of topics. Write, say, 4,5") from None


def _topic_and_parts(text: str) -> tuple[int, int]:
    topic, _, n_parts = text.partition(":")
    try:
        return int(topic), int(n_parts or 2)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not TOPIC:PARTS. Write, say, 2:3") from None


def _edit(commands: Any) -> None:
    parser = _revising(
        commands, "revising:edit", "merge, split and drop topics, and ban words", flag=True
    )
    for flag, kind, metavar, meaning in (
        ("--merge", _topic_numbers, "4,5", "make one topic of these"),
        ("--split", _topic_and_parts, "2:3", "divide topic 2 into 3"),
        ("--drop", _topic_numbers, "7", "give this topic's texts to their next best"),
    ):
        meaning += "; it may be repeated"
        parser.add_argument(
            flag, type=kind, action="append", default=[], metavar=metavar, help=meaning
        )
    add = parser.add_argument
    add("--topics", dest="n_topics", type=int, metavar="K", help="merge along the hierarchy to K")
    add("--parents", type=int, metavar="N", help="group the topics anew under N wider themes")
    add("--extra-stop-words", metavar="FILE", help="words and phrases to ban from the topics")


def _ask(commands: Any) -> None:
    summary = "write the texts whose codes would teach the model most"
    parser = _on_texts(commands, "ask", "applying:ask", summary, flag=True)
    _output(parser, "FILE.xlsx|FILE.csv", "the questions, with an empty column of codes")
    add = parser.add_argument
    add("--count", type=int, default=100, metavar="N", help="how many (default: 100)")
    add("--random", action="store_true", help="a plain random sample, for an audit")
    add("--id-column", metavar="C", help="copied to the questions")


def _answers(parser: ArgumentParser, teaches: bool) -> None:
    meaning = "a table with the column code, and row or the ids"
    parser.add_argument("--answers", type=Path, required=True, metavar="FILE", help=meaning)
    _codes(parser, teaches)


def _teach(commands: Any) -> None:
    parser = _revising(commands, "revising:teach", "learn from a person's answers", flag=True)
    _answers(parser, teaches=True)


def _audit(commands: Any) -> None:
    summary = "correct the counts by a random sample that a person has coded"
    parser = _on_texts(commands, "audit", "revising:audit", summary, flag=True)
    _answers(parser, teaches=False)
    _columns(parser)


def _search(commands: Any) -> None:
    parser = _on_texts(commands, "search", "applying:search", "find texts by meaning", flag=True)
    add = parser.add_argument
    add("query", metavar="QUERY", help="what to look for, in any words")
    add("--topic", type=int, metavar="N", help="look only in this topic")
    add("--top", type=int, default=10, metavar="N", help="how many texts to print (default: 10)")
    add("--id-column", metavar="C", help="printed with each text")


def _formula(parser: ArgumentParser, required: bool) -> None:
    add = parser.add_argument
    meaning = "columns to regress each topic's share on, as in 'treatment * site + age'"
    add("--formula", required=required, metavar="TERMS", help=meaning)
    add("--cluster-column", metavar="C", help="what ties rows together, such as the respondent")
    parser.set_defaults(details=True)  # all of the input's columns are read


def _effects(commands: Any) -> None:
    summary = "estimate how the topics' shares depend on your columns"
    parser = _on_texts(commands, "effects", "applying:effects", summary, flag=True)
    _formula(parser, required=True)
    add = parser.add_argument
    add("--weight-column", metavar="C", help="survey weights")
    _date_order(parser)
    add("--out", type=Path, metavar="FILE.csv|FILE.xlsx", help="write the table")
    add("--plot", type=Path, metavar="FILE.png|svg|pdf", help="draw the effects")
    add("--overwrite", action="store_true", help="replace what is there")


def _export(commands: Any) -> None:
    parser = _on_texts(commands, "export", "applying:export", "write an Excel workbook", flag=True)
    _output(parser, "FILE.xlsx", "the workbook")
    _columns(parser)
    _formula(parser, required=False)
    parser.add_argument("--no-text", action="store_true", help="as for fit, in the workbook alone")


def _topics(commands: Any) -> None:
    add = _on_model(commands, "topics", "topics:topics", "print or rename topics").add_argument
    add("--words", type=int, default=10, metavar="N", help="for each topic, up to 50")
    add("--rename", action=_Assignments, metavar="NUMBER=NAME", help="name a topic in all of DIR")


def _report(commands: Any) -> None:
    add = _on_model(commands, "report", "topics:report", "write the report again").add_argument
    add("--out", type=Path, metavar="FILE.html", help="default: DIR/report.html")
    add(
        "--no-text",
        action="store_true",
        help="take the texts out of DIR for good; with --out, only out of that page",
    )
    add("--overwrite", action="store_true", help="replace the file given with --out")


def _evaluate(commands: Any) -> None:
    parser = _command(commands, "evaluate", "evaluate:evaluate", "score any tool's topics")
    add = parser.add_argument
    add(
        "topics",
        nargs="+",
        type=Path,
        metavar="TOPICS",
        help="a run folder, a text file with a topic a line, CSV, JSON or Mallet's topic keys",
    )
    add("--corpus", "--reference", required=True, metavar="FILE", help="the reference texts")
    _reading(parser)
    add("--top", type=int, default=10, metavar="N", help="words of each topic (default: 10)")
    add("--window", type=int, default=10, metavar="N", help="sliding window (default: 10 words)")
    add("--word-vectors", type=Path, metavar="FILE", help="word2vec or GloVe")
    _setting(parser)
    add("--label-column", metavar="C", help="of the corpus, to score alignment with")
    add("--documents", action="append", type=Path, metavar="FILE", help="each document's topic")
    add("--instability", action="store_true", help="compare the sets, as runs of one model")
    add("--json", action="store_true", help="print JSON, with each topic's scores")


def _check(commands: Any) -> None:
    _command(commands, "check", "check:check", "test this machine's devices, and time them")


def _sweep(commands: Any) -> None:
    parser = _command(commands, "sweep", "sweep:sweep", "run a grid of settings at many seeds")
    add = parser.add_argument
    add(
        "--config",
        default="default",
        metavar="NAME|FILE",
        help="initial, ablation, ablation_highlights, bntm, nytimes, ptht, clntm_search, clntm, "
        "policy_dropout, schedules, policies, or any config of fit",
    )
    add("--data-dir", type=Path, metavar="DIR", help="folder with the config's corpora")
    add("--input", metavar="FILE", help="your own texts, in place of those corpora")
    add("--out", type=Path, metavar="DIR", help="folder for the results")
    add(
        "--grid",
        action=_Assignments,
        default=[],
        metavar="KEY=V1,V2",
        help="add or replace an axis",
    )
    _training(parser)
    add("--word-vectors", type=Path, metavar="FILE", help="word2vec or GloVe, to score with")
    add("--label-column", metavar="C", help="of --input, for ARI and NMI; never trained on")
    add("--keep-models", action="store_true", help="save each run's model in DIR/models")
    add("--baseline-point", type=int, metavar="N", help="test every other point against this one")
    add("--dry-run", action="store_true", help="list points, compilations and memory, and stop")
    add("--resume", action="store_true", help="accepted for symmetry: a sweep always resumes")
