"""Replacing files, all or nothing, and clearing up after a writer that was killed.

A writer fills `new/` in a hidden draft folder beside its destination. It moves the files that it
replaces to `old/`, renames `new/` to `ready/`, and moves those files in. Whoever finds an abandoned
draft undoes the swap if it stopped before that rename, and finishes it if it stopped after.
"""

import hashlib
import os
import re
import shutil
import socket
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from rltm_jax.errors import InputError

_DRAFT = re.compile(r"\.rltm-(?P<machine>[0-9a-f]{6})-(?P<pid>\d{1,9})-[0-9a-f]{6}")
SWAP_SECONDS = 600  # a swap is a few renames, so one that is this old has been abandoned


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def replacing_in(folder: Path, stale: Iterable[str] = ()) -> Iterator[Path]:
    """Yields an empty folder. What is written there enters `folder` as one, and `stale` leaves."""
    folder.mkdir(parents=True, exist_ok=True)
    _settle_abandoned(folder)
    draft = folder / f".rltm-{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:6]}"
    new = draft / "new"
    try:
        new.mkdir(parents=True)
        yield new
        names = sorted({*stale, *os.listdir(new)})
        require_closed(folder / name for name in names)
        _swap(draft, names)
    except OSError as error:
        place = _final_place(error.filename, draft)
        raise OSError(error.errno, error.strerror or str(error), place) from error
    finally:
        if draft.exists():
            _settle(draft)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a name to write one file or folder under. It becomes `path` only once it is whole."""
    path = path.resolve()
    with replacing_in(path.parent) as new:
        yield new / path.name


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")


def require_closed(paths: Iterable[Path]) -> None:
    """Windows lets no one replace a file that is open, nor even rename it to its own name."""
    for path in paths:
        try:
            os.rename(path, path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except PermissionError as error:
            raise InputError(
                f"{path} cannot be replaced. If it is open in Excel or another program, close it. "
                "Nothing has been changed."
            ) from error


def recover(path: Path) -> None:
    """Settles what killed writers have left in this folder and beside it."""
    path = path.resolve()
    _settle_abandoned(path.parent)
    _settle_abandoned(path)


def _machine() -> str:
    return hashlib.sha256(socket.gethostname().encode()).hexdigest()[:6]


def _swap(draft: Path, names: list[str]) -> None:
    folder = draft.parent
    if len(names) == 1 and (draft / "new" / names[0]).is_file():
        (draft / "new" / names[0]).replace(folder / names[0])  # a reader never misses it
        return
    (draft / "old").mkdir()
    for name in names:
        if os.path.lexists(folder / name):
            (folder / name).rename(draft / "old" / name)
    (draft / "new").rename(draft / "ready")


def _settle(draft: Path) -> None:
    survivors = draft / "ready" if (draft / "ready").exists() else draft / "old"
    for path in sorted(survivors.glob("*")):
        if not os.path.lexists(draft.parent / path.name):
            path.rename(draft.parent / path.name)
    remove(draft / "old")  # first, since without `ready` it would be put back
    remove(draft)


def _settle_abandoned(folder: Path) -> None:
    for draft in sorted(folder.glob(".rltm-*")):
        with suppress(OSError):  # a reader may have no right to write here
            if _is_abandoned(draft):
                _settle(draft)


def _is_abandoned(draft: Path) -> bool:
    name = _DRAFT.fullmatch(draft.name)
    if name is None or not draft.is_dir():
        return False
    if name["machine"] == _machine() and not psutil.pid_exists(int(name["pid"])):
        return True
    old = draft / "old"
    return old.exists() and time.time() - old.stat().st_mtime > SWAP_SECONDS


def _final_place(filename: object, draft: Path) -> str:
    """The path that a user knows a failed file by."""
    if not isinstance(filename, str):
        return str(draft.parent)
    path = Path(filename).absolute()
    if not path.is_relative_to(draft.resolve()):
        return filename
    return str(draft.parent.joinpath(*path.relative_to(draft.resolve()).parts[1:]))
