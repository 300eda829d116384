"""Replacing a run's files as one step: a command that is killed midway is finished by the next."""

from contextlib import AbstractContextManager
from pathlib import Path

from rltm_jax.disk.atomic import recover, replacing_in

# summary.json comes last: it marks a run as finished.
OUTPUTS = (
    *("model", "topics.csv", "seed_topics.csv", "best_epoch_topics.csv", "documents.csv"),
    *("history.csv", "report.html", "summary.json"),
)
PASSAGES, PASSAGES_OPENING = "passages.csv", b"row,passage,start,end,topic,"


def outputs_in(out: Path, with_passages: bool = False) -> tuple[str, ...]:
    """Unless a run writes one, a user's own passages.csv is none of them."""
    if not with_passages and (out / PASSAGES).is_file():
        with (out / PASSAGES).open("rb") as file:
            with_passages = file.read(len(PASSAGES_OPENING)) == PASSAGES_OPENING
    return (*OUTPUTS[:-1], *[PASSAGES] * with_passages, OUTPUTS[-1])


def publishing(out: Path) -> AbstractContextManager[Path]:
    return replacing_in(out, outputs_in(out))


def finish_interrupted(out: Path) -> None:
    recover(out)
