"""Arrays in Orbax folders, with a checksum."""

import functools
import hashlib
import logging
import tempfile
from pathlib import Path
from typing import Any

from rltm_jax.errors import InputError

FILE_OVERHEAD = 8192  # bytes for an array, beside its values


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
