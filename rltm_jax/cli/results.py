"""The files that describe a model and its texts, and putting them in a folder all at once."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rltm_jax.cli.input_flags import Input
from rltm_jax.describe.recount import break_down
from rltm_jax.describe.tables import passage_blocks
from rltm_jax.disk.atomic import recover
from rltm_jax.disk.csv_files import write_csv
from rltm_jax.disk.folder import require_own
from rltm_jax.disk.publishing import PASSAGES, finish_interrupted, publishing
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.manifest import read_manifest, require_outside_models
from rltm_jax.inference.storage import save_model
from rltm_jax.inference.topic_table import write_topic_words
from rltm_jax.progress import log
from rltm_jax.report.page import write_report
from rltm_jax.report.workbook import write_documents

FORMAT_VERSION = 2


def describe_input(model: FittedModel, assignment: Assignment, given: Input) -> FittedModel:
    model = break_down(model, assignment, **given.columns._asdict())
    return model.with_overview(**given.overview)


def write_model_files(
    folder: Path, model: FittedModel, assignment: Assignment, given: Input
) -> None:
    save_model(model, folder / "model", with_text=True)
    write_report(folder / "report.html", model)
    write_topic_words(folder / "topics.csv", model.topics)
    write_documents(
        folder / "documents.csv", model, assignment, given.ids, given.own_columns(model.keeps_text)
    )
    if model.config.get("passages"):
        write_csv(folder / PASSAGES, passage_blocks(model, assignment, given.ids))


def require_ours(out: Path) -> None:
    require_outside_models(out)
    if (out / "model.json").exists():
        raise InputError(
            f"{out} is a saved model, which would hide the new one. Choose another --out."
        )
    finish_interrupted(out)
    recover(out / "model")
    require_own(
        out,
        {
            "model": r"model\.json|arrays|quoted_texts.json",
            "checkpoints": r"run\.json|seed-\d+@\d+",
        },
    )


@contextmanager
def replacing_outputs(out: Path) -> Iterator[Path]:
    """Yields a folder to write in. Its files then replace all outputs in the claimed `out`."""
    with publishing(out) as draft:
        yield draft
        _keep_names(out)


def _keep_names(out: Path) -> None:
    """Names that the user gave the former topics are work that no fit brings back."""
    try:
        topics = read_manifest(out / "model").topics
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
