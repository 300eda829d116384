"""Writing that is all or nothing, versioned JSON, Orbax arrays, and CSV that stays text."""

import csv
import functools
import hashlib
import json
import logging
import math
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from rltm_jax.errors import InputError

FILE_OVERHEAD = 8192  # bytes for an array, beside its values


def cache_folder() -> Path:
    return Path(os.environ.get("RLTM_CACHE") or platformdirs.user_cache_dir("rltm_jax"))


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


def plain(value: Any) -> Any:
    """The value in JSON's own types. NaN and infinity, which JSON lacks, become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(plain(content), indent=1) + "\n")


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """One of our JSON files, if this release knows its format."""
    try:
        content = json.loads(path.read_text("utf-8-sig"))
        is_newer = content["format_version"] > newest
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Check the folder, or fit again.") from None
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it, or fit again.") from error
    if is_newer:
        raise InputError(
            f"{path} has format version {content['format_version']}, from a newer rltm_jax; "
            f"this one reads up to {newest}. Upgrade rltm_jax."
        )
    return content


def checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(plain(content), sort_keys=True).encode()).hexdigest()


@functools.cache
def checkpointer() -> Any:
    import jax
    import orbax.checkpoint as ocp

    logging.getLogger("absl").setLevel(logging.CRITICAL)  # what it logs, it also raises
    # The arrays are the host's own, so a save must not wait for other processes.
    own = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=own, active_processes={own})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _files_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.glob("**/d/[!.]*"), key=Path.as_posix):  # where the data lie
        digest.update(path.read_bytes())
    return digest.hexdigest()


def save_arrays(path: Path, arrays: dict[str, Any]) -> None:
    # When Orbax meets a full disk, its threads print tracebacks. A trial write fails cleanly.
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=path.parent) as trial:
        for array in arrays.values():
            trial.write(bytes(array.nbytes + FILE_OVERHEAD))
    try:
        checkpointer().save(path.resolve(), arrays)
        for marker in path.glob("commit_success.txt"):
            marker.write_text("")  # Orbax puts the writer's own path there
        (path / "checksum").write_text(_files_digest(path))
    except ValueError as error:  # how TensorStore reports a full disk
        raise OSError(None, str(error).split(" [")[0][:300], str(path)) from error


def load_arrays(path: Path) -> dict[str, Any]:
    try:
        if (path / "checksum").read_text() != _files_digest(path):
            raise ValueError("they do not match their checksum")
        return dict(checkpointer().restore(path.resolve()))
    except Exception as error:  # Orbax and TensorStore raise many kinds
        raise InputError(
            f"The arrays in {path} are damaged ({str(error)[:200]}). Restore them, or fit again."
        ) from error


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet would run such a text as a formula.
        return f"'{value}" if re.match(r"\s*[=+\-@]|[\t\r]", value) else value
    if isinstance(value, float):
        return f"{value:.7g}" if math.isfinite(value) else ""
    return value


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)
