"""The files that describe a model and its texts, and putting them in a folder all at once."""

import dataclasses
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rltm_jax.cli.reading import Input
from rltm_jax.describe.describing import compared
from rltm_jax.describe.document_table import Details, write_documents
from rltm_jax.disk.atomic import move, recover, remove
from rltm_jax.disk.csv_files import write_csv
from rltm_jax.disk.folder import require_own
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted import Fitted
from rltm_jax.inference.topic_table import read_description, write_topic_words
from rltm_jax.progress import log
from rltm_jax.report.page import write_report

FORMAT_VERSION = 2

# summary.json comes last: it marks a run as finished.
OUTPUTS = (
    *("model", "topics.csv", "seed_topics.csv", "best_epoch_topics.csv", "documents.csv"),
    *("history.csv", "report.html", "summary.json"),
)


def described(model: Fitted, assignment: Assignment, given: Input) -> Fitted:
    model = compared(model, assignment, given.columns)
    return dataclasses.replace(model, overview=model.overview | given.overview)


def details_of(model: Fitted, given: Input, with_text: bool) -> Details | None:
    if given.own is None:
        return None
    model.warn_without_coverage()
    return Details([topic.name for topic in model.topics], given.own_columns(with_text))


def write_model_files(folder: Path, model: Fitted, assignment: Assignment, given: Input) -> None:
    model.save(folder / "model")
    write_report(folder / "report.html", model.topics, model.overview, model.config)
    write_topic_words(folder / "topics.csv", model.topics)
    details = details_of(model, given, model.keeps_text)
    write_documents(folder / "documents.csv", assignment, given.ids, details)


def require_ours(out: Path) -> None:
    recover(out / "model")
    require_own(out, {"model": r"model\.json|arrays", "checkpoints": r"run\.json|seed-\d+@\d+"})


@contextmanager
def publishing(out: Path) -> Iterator[Path]:
    """Yields a folder to write in. Its files then replace all outputs in the claimed `out`."""
    draft = out / ".outputs.draft"
    try:
        yield draft
        _keep_names(out)
        remove(out / "summary.json")
        for name in OUTPUTS:
            if (draft / name).exists():
                move(draft / name, out / name)
            else:
                remove(out / name)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(out)) from error
    finally:
        remove(draft)


def _keep_names(out: Path) -> None:
    """Names that the user gave the former topics are work that no fit brings back."""
    try:
        topics, _ = read_description(out / "model")
    except InputError:  # there is no model, or none that can be read
        return
    rows = [(i, t.name, ", ".join(t.words[:10])) for i, t in enumerate(topics) if t.is_renamed]
    if rows:
        names = (f"former_names{f'-{n}' * (n > 1)}.csv" for n in itertools.count(1))
        path = next(out / name for name in names if not (out / name).exists())
        write_csv(path, ("topic", "name", "words"), rows)
        log.warning(
            f"The run that was replaced had renamed topics. Their names are kept in {path}; "
            "give them to the new topics with `rltm topics --rename`."
        )
