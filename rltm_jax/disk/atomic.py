"""Writing that is all or nothing."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a name to write a file or folder under. It becomes `path` only once it is whole."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    path.parent.mkdir(parents=True, exist_ok=True)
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
    former = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.former")
    target.rename(former)
    try:
        source.rename(target)
    except BaseException:
        former.rename(target)
        raise
    remove(former)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")
