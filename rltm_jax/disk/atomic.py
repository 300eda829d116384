"""Writing that is all or nothing, and clearing up after a writer that was killed."""

import glob
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

# A hidden name beside the destination: its name, the writer's process and a random part.
_HIDDEN = re.compile(
    r"\.(?P<name>.+)\.(?P<tag>(?:(?P<pid>\d+)-)?[0-9a-f]+)\.(?P<kind>draft|former).*"
)
_tags_in_use: set[str] = set()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def _hidden_beside(path: Path, kind: str) -> Iterator[Path]:
    tag = f"{os.getpid()}-{uuid.uuid4().hex[:8]}"
    _tags_in_use.add(tag)
    try:
        yield path.with_name(f".{path.name}.{tag}.{kind}")
    finally:
        _tags_in_use.remove(tag)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a name to write a file or folder under. It becomes `path` only once it is whole."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    recover(path)
    with _hidden_beside(path, "draft") as draft:
        try:
            yield draft
            move(draft, path)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        finally:
            remove(draft)


def move(source: Path, target: Path) -> None:
    """Renames, also over a folder that is not empty."""
    if not target.is_dir():
        source.replace(target)
        return
    with _hidden_beside(target, "former") as former:
        target.rename(former)
        try:
            source.rename(target)
        except BaseException:
            former.rename(target)
            raise
        remove(former)


def recover(path: Path) -> None:
    """Puts back what a killed writer of `path` had moved aside, and removes what else it left."""
    path = path.resolve()
    for hidden in list(path.parent.glob(f".{glob.escape(path.name)}.*")):
        match = _HIDDEN.fullmatch(hidden.name)
        if match and match["name"] == path.name and not _is_being_written(match):
            with suppress(OSError):  # a reader may have no right to write here
                _settle(hidden, match)


def recover_all(folder: Path) -> None:
    """The same for all of a folder, which the caller has locked."""
    for hidden in list(folder.glob(".*")):
        if match := _HIDDEN.fullmatch(hidden.name):
            _settle(hidden, match)
        elif hidden.match(".*.draft*"):
            remove(hidden)


def _is_being_written(match: re.Match) -> bool:
    if match["pid"] is None:
        return False
    pid = int(match["pid"])
    return match["tag"] in _tags_in_use if pid == os.getpid() else psutil.pid_exists(pid)


def _settle(hidden: Path, match: re.Match) -> None:
    target = hidden.with_name(match["name"])
    if match["kind"] == "former" and not target.exists():
        hidden.rename(target)
    else:
        remove(hidden)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")
