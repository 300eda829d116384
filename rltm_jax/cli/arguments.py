"""The command line's grammar. It imports nothing heavy, so that `--help` is instant."""

import sys
from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any

from rltm_jax import __version__
from rltm_jax.cli.printing import printable

INPUT_HELP = "CSV, Excel, Parquet, JSON, Word, HTML, SPSS, text and others; a folder; or -"
ON_TEXTS = "transform update edit ask teach audit search effects export"
DATE_ORDERS = ("day-first", "month-first", "year-first")
PERIODS = ("day", "week", "month", "quarter", "year")
# Each command's module, in which it is the function of its name, and its summary.
COMMANDS = {
    "demo": ("fit", "find the topics in SciPy's documentation"),
    "fit": ("fit", "find the topics in a file"),
    "transform": ("applying", "give new texts their topics"),
    "update": ("revising", "learn from a new file, and say what has changed"),
    "edit": ("revising", "merge, split and drop topics, and ban words"),
    "ask": ("applying", "write the texts whose codes would teach the model most"),
    "teach": ("revising", "learn from a person's answers"),
    "audit": ("revising", "correct the counts by a random sample that a person has coded"),
    "search": ("applying", "find texts by meaning"),
    "effects": ("applying", "estimate how the topics' shares depend on your columns"),
    "export": ("applying", "write an Excel workbook"),
    "topics": ("topics", "print or rename topics"),
    "report": ("topics", "write the report again"),
    "evaluate": ("evaluate", "score any tool's topics"),
    "sweep": ("sweep", "run a grid of settings at many seeds"),
    "check": ("check", "test this machine's devices, and time them"),
}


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


class _Flags:
    """Adds an argument to each of some commands."""

    def __init__(self, parsers: list[ArgumentParser]) -> None:
        self.parsers = parsers

    def value(self, names: str, metavar: str | None, meaning: str, **options: Any) -> None:
        for parser in self.parsers:
            parser.add_argument(*names.split(), metavar=metavar, help=meaning, **options)

    def path(self, name: str, metavar: str, meaning: str, **options: Any) -> None:
        self.value(name, metavar, meaning, type=Path, **options)

    def repeated(self, name: str, metavar: str, meaning: str, **options: Any) -> None:
        self.value(name, metavar, f"{meaning}; it may be repeated", action="append", **options)

    def switch(self, name: str, meaning: str, action: Any = "store_true", **options: Any) -> None:
        for parser in self.parsers:
            parser.add_argument(name, action=action, help=meaning, **options)


class _Commands(dict[str, ArgumentParser]):
    def __call__(self, names: str) -> _Flags:
        return _Flags([self[name] for name in names.split()])


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="rltm", description="Find the topics in a collection of texts.")
    parser.add_argument("--version", action="version", version=f"rltm_jax {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands = _Commands()
    for name, (module, summary) in COMMANDS.items():
        # No abbreviations: a later flag would break the scripts that rely on one.
        command = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.register("action", None, _LastValue)
        command.set_defaults(module=module)
        commands[name] = command
    for add in (_inputs, _outputs, _training, _revising, _applying, _columns, _research, _reading):
        add(commands)
    commands(" ".join(COMMANDS)).switch("--quiet", "show no progress")
    return parser


def _inputs(of: _Commands) -> None:
    of(f"{ON_TEXTS} topics report").path("folder", "DIR", "a run's folder or a saved model")
    of("fit transform update").value("input", "INPUT", INPUT_HELP)
    flags = of("edit ask teach audit search effects export")
    flags.value("--input", "INPUT", INPUT_HELP, required=True)
    flags = of(ON_TEXTS)
    flags.path("--embeddings", "FILE.npy", "from the model's own encoder")
    flags.value("--encoder", "NAME|FOLDER", "if the model does not know it, or it has moved")


def _outputs(of: _Commands) -> None:
    of("demo").path("--out", "DIR", "default: a new rltm-demo folder")
    of("fit").path("--out", "DIR", "folder for the results", required=True)
    of("sweep").path("--out", "DIR", "folder for the results")
    of("update edit teach").path("--out", "DIR2", "a new folder; DIR stays as it is", required=True)
    of("transform").path("--out", "FILE.csv|FILE.xlsx", "like documents.csv", required=True)
    of("ask").path("--out", "FILE.xlsx|FILE.csv", "the questions, to be coded", required=True)
    of("export").path("--out", "FILE.xlsx", "the workbook", required=True)
    of("effects").path("--out", "FILE.csv|FILE.xlsx", "write the table")
    of("effects").path("--plot", "FILE.png|svg|pdf", "draw the effects")
    of("report").path("--out", "FILE.html", "default: DIR/report.html")
    flags = of("demo fit sweep update edit teach transform ask export effects report")
    flags.switch("--overwrite", "replace what is at --out")
    of("fit update edit teach transform").switch("--details", "add the input's own columns")
    meaning = "write no text, and nothing that rests on under five texts; the model remembers it"
    of("fit update edit teach").switch("--no-text", meaning)
    of("export").switch("--no-text", "as for fit, in the workbook alone")
    of("report").switch("--no-text", "take the texts out of DIR for good, or out of the --out page")


def _training(of: _Commands) -> None:
    of("fit").value("--config", "NAME|FILE", "default, paper, prodlda", default="default")
    meaning = (
        "initial, ablation, ablation_highlights, bntm, nytimes, ptht, clntm_search, clntm, "
        "policy_dropout, schedules, policies, or any config of fit"
    )
    of("sweep").value("--config", "NAME|FILE", meaning, default="default")
    flags = of("fit sweep")
    flags.value("--topics", "K", "a number; or in fit, auto", dest="n_topics", type=number_or_auto)
    flags.value("--seeds", "N", "number of runs", type=int)
    flags.value("--seed", "S", "the meta-seed, from which the runs' seeds derive", type=int)
    flags.value("--vocab-size", "V", "keep the V most frequent words", type=int)
    flags.value("--split-column", "C", "train, validation or test; only train is trained on")
    flags.path("--embeddings", "FILE.npy", "a row a record, in place of an encoder")
    flags.value("--encoder", "NAME|FOLDER", "a sentence-transformers model")
    flags.value("--language", "L", "picks stop words, tokeniser and encoder (default: the texts')")
    flags.value("--stop-words", "FILE", "in place of the language's list; or none")
    flags.value("--extra-stop-words", "FILE", "words and phrases to add to that list")
    meaning = "run as process I of N; with no value, as a TPU pod, Slurm or MPI says"
    flags.value("--distributed", "HOST:PORT,N,I", meaning, nargs="?", const="")
    flags = of("fit sweep evaluate")
    flags.value("--set", "KEY=VALUE", "change a setting", action=_Assignments, default=[])
    flags = of("fit")
    flags.path("--themes", "FILE", "topics to seed: `Name` or `Name: description` a line")
    meaning = "fit documents' paragraphs, and give each their mix; default: for a few long ones"
    flags.switch("--passages", meaning, action=BooleanOptionalAction, default=None)
    flags.value("--code-column", "C", "codes that some texts have already, to learn from")
    flags.switch("--resume", "go on from the checkpoints in the output folder")
    of("fit edit").value("--parents", "N", "group the topics under N wider themes", type=int)


def _revising(of: _Commands) -> None:
    flags = of("edit")
    flags.repeated("--merge", "4,5", "make one topic of these", type=_topic_numbers, default=[])
    flags.repeated("--split", "2:3", "divide topic 2 into 3", type=_topic_and_parts, default=[])
    flags.repeated("--drop", "7", "its texts get their next best", type=_topic_numbers, default=[])
    flags.value("--topics", "K", "merge along the hierarchy to K", dest="n_topics", type=int)
    flags.value("--extra-stop-words", "FILE", "words and phrases to ban from the topics")
    meaning = "a table with the column code, and row or the ids"
    of("teach audit").path("--answers", "FILE", meaning, required=True)
    meaning = "a new code that only looks like a mistake"
    of("fit teach audit").repeated("--new-code", "NAME", meaning, dest="new_codes", default=[])
    meaning = "keep topics that no answer names; default: unless the answers are a codebook"
    of("fit teach").switch("--keep-topics", meaning, BooleanOptionalAction)
    of("topics").value("--rename", "NUMBER=NAME", "name a topic in all of DIR", action=_Assignments)


def _applying(of: _Commands) -> None:
    of("topics").value("--words", "N", "for each topic, up to 50", type=int, default=10)
    of("ask").value("--count", "N", "how many (default: 100)", type=int, default=100)
    of("ask").switch("--random", "a plain random sample, for an audit")
    flags = of("search")
    flags.value("query", "QUERY", "what to look for, in any words")
    flags.value("--topic", "N", "look only in this topic", type=int)
    flags.value("--top", "N", "how many texts to print (default: 10)", type=int, default=10)
    meaning = "columns to regress each topic's share on, as in 'treatment * site + age'"
    of("effects").value("--formula", "TERMS", meaning, required=True)
    of("export").value("--formula", "TERMS", f"for a sheet of effects: {meaning}")
    of("effects export").value("--cluster-column", "C", "what ties rows together, as a respondent")


def _columns(of: _Commands) -> None:
    describing = "fit update edit teach audit export"
    flags = of(describing)
    flags.value("--label-column", "C", "labels to compare the topics with; never trained on")
    flags.repeated("--group-column", "C", "for topics by group")
    flags.value("--time-column", "C", "dates, years or waves, for topics over time")
    flags.value("--period", None, "default: the shortest that gives at most 36", choices=PERIODS)
    flags = of(f"{describing} effects")
    flags.value("--date-order", None, "for dates like 01/02/2024 or 24-03-05", choices=DATE_ORDERS)
    flags.value("--weight-column", "C", "survey weights, for every share, finding and effect")
    flags = of(f"{describing} transform ask search")
    flags.value("--id-column", "C", "carried into the tables, and cited under quotes")


def _reading(of: _Commands) -> None:
    flags = of(f"fit {ON_TEXTS} evaluate sweep")
    flags.repeated("--text-column", "C", "default: the obvious one; several are joined")
    flags.switch("--stack", "each text column's cell is a document of its own")
    flags.switch("--no-header", "the first row is a record; columns are 1, 2, ...")
    flags.value("--sheet", "NAME", "a workbook's sheet, or a list of records in JSON")
    flags.value("--encoding", "E", "of the input; default: detected")


def _research(of: _Commands) -> None:
    flags = of("evaluate")
    meaning = "a run folder, a text file with a topic a line, CSV, JSON or Mallet's topic keys"
    flags.path("topics", "TOPICS", meaning, nargs="+")
    flags.value("--corpus --reference", "FILE", "the reference texts", required=True)
    flags.value("--top", "N", "words of each topic (default: 10)", type=int, default=10)
    flags.value("--window", "N", "sliding window (default: 10 words)", type=int, default=10)
    flags.repeated("--documents", "FILE", "each document's topic", type=Path)
    flags.switch("--instability", "compare the sets, as runs of one model")
    flags.switch("--json", "print JSON, with each topic's scores")
    flags = of("sweep")
    flags.path("--data-dir", "DIR", "folder with the config's corpora")
    flags.value("--input", "FILE", "your own texts, in place of those corpora")
    flags.value("--grid", "KEY=V1,V2", "add or replace an axis", action=_Assignments, default=[])
    flags.switch("--keep-models", "save each run's model in DIR/models")
    flags.value("--baseline-point", "N", "test every other point against this one", type=int)
    flags.switch("--dry-run", "list points, compilations and memory, and stop")
    flags.switch("--resume", "accepted for symmetry: a sweep always resumes")
    flags = of("evaluate sweep")
    flags.path("--word-vectors", "FILE", "word2vec or GloVe, to score with")
    flags.value("--label-column", "C", "labels of the texts, for ARI and NMI; never trained on")


def number_or_auto(text: str) -> int | str:
    return "auto" if text.strip().lower() == "auto" else int(text)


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
