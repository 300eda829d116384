"""Replacing a run's files as one step: a command that is killed midway is finished by the next."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rltm_jax.disk.atomic import move, remove
from rltm_jax.disk.folder import claim
from rltm_jax.errors import InputError
from rltm_jax.progress import log

# summary.json comes last: it marks a run as finished.
OUTPUTS = (
    *("model", "topics.csv", "seed_topics.csv", "best_epoch_topics.csv", "documents.csv"),
    *("history.csv", "report.html", "summary.json"),
)
PASSAGES, PASSAGES_OPENING = "passages.csv", b"row,passage,start,end,topic,"
# The new files' folder, once they are all written, and once the old ones are gone.
WHOLE, MOVING = ".outputs.whole", ".outputs.moving"


def outputs_in(out: Path, with_passages: bool = False) -> tuple[str, ...]:
    """Unless a run writes one, a user's own passages.csv is none of them."""
    if not with_passages and (out / PASSAGES).is_file():
        with (out / PASSAGES).open("rb") as file:
            with_passages = file.read(len(PASSAGES_OPENING)) == PASSAGES_OPENING
    return (*OUTPUTS[:-1], *[PASSAGES] * with_passages, OUTPUTS[-1])


@contextmanager
def publishing(out: Path) -> Iterator[Path]:
    """Yields a folder to write in. Its files then replace all outputs in the claimed `out`."""
    draft = out / ".outputs.draft"
    try:
        _put_in_place(out)
        yield draft
        draft.rename(out / WHOLE)
        _put_in_place(out)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(out)) from error
    finally:
        remove(draft)


def finish_interrupted(out: Path) -> None:
    if (out / WHOLE).exists() or (out / MOVING).exists():
        with suppress(InputError), claim(out):  # a writer that is still at work will do it
            log.warning(f"A command was stopped while it replaced the files in {out}. Finishing.")
            _put_in_place(out)


def _put_in_place(out: Path) -> None:
    """Old files go before any new one comes, so the two never lie side by side."""
    if (out / WHOLE).exists():
        for name in reversed(outputs_in(out)[1:]):
            remove(out / name)
        (out / WHOLE).rename(out / MOVING)
    for name in outputs_in(out, with_passages=True):
        if (out / MOVING / name).exists():
            move(out / MOVING / name, out / name)
    remove(out / MOVING)
