"""Guards on an output folder: one writer, and nothing of a user's overwritten."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from rltm_jax.disk.atomic import recover
from rltm_jax.errors import InputError, option


def require_writable(folder: Path) -> None:
    nearest = next(
        path for path in (folder.absolute(), *folder.absolute().parents) if path.exists()
    )
    if not nearest.is_dir():
        raise InputError(
            f"{nearest} is a file, so {folder} cannot be a folder. Change {option('out')}."
        )
    if not os.access(nearest, os.W_OK):
        raise InputError(f"The folder {nearest} cannot be written. Change {option('out')}.")


def require_apart(source: Path, outputs: Iterable[Path]) -> None:
    for output in outputs:
        if source.resolve().is_relative_to(output.resolve()):
            raise InputError(
                f"Writing {output} would replace the input. Choose another {option('out')}."
            )


@contextmanager
def claim(folder: Path, wait_seconds: float = 0) -> Iterator[None]:
    """Creates and locks the folder, and settles what a killed writer left half done."""
    require_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / ".lock"
    if path.exists() and path.stat().st_size:  # locking would empty it
        raise InputError(f"{path} is in the way, and is not ours. Choose another {option('out')}.")
    lock = FileLock(path)
    try:
        lock.acquire(timeout=wait_seconds)
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait, or change {option('out')}."
        ) from None
    try:
        recover(folder)
        yield
    finally:
        lock.release()


def require_unused(folder: Path, names: Iterable[str]) -> None:
    if taken := [name for name in names if (folder / name).exists()]:
        raise InputError(
            f"{folder} already holds {', '.join(taken)}. Choose another {option('out')}, or "
            f"replace what is there with {option('overwrite', True)}."
        )


def require_own(folder: Path, patterns: Mapping[str, str]) -> None:
    """Even --overwrite deletes a subfolder only if all that it holds has a name of ours."""
    for name, pattern in patterns.items():
        for path in (folder / name).glob("[!.]*"):
            if not re.fullmatch(pattern, path.name):
                raise InputError(
                    f"{path} is in the way, and is not ours. Choose another {option('out')}."
                )
