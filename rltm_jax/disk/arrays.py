"""Folders of named arrays, with a checksum. Reading one needs neither Orbax nor a device."""

import functools
import hashlib
import logging
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from rltm_jax.disk.atomic import replacing
from rltm_jax.errors import InputError

Arrays = dict[str, np.ndarray]

SAFETENSORS = "arrays.safetensors"
CHECKSUM = "checksum"  # a digest, and then a line for each file that it covers
ORBAX_OVERHEAD = 8192  # bytes for an array beside its values; generous, by judgement


class DamagedArrays(InputError):
    """Every file was read, and together they do not match their checksum."""


def save_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """A model's arrays, as one safetensors file."""
    from safetensors.numpy import save

    with replacing(path) as draft:
        draft.mkdir()
        contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        (draft / SAFETENSORS).write_bytes(save(contiguous))
        _write_checksum(draft)


@functools.cache
def checkpointer() -> Any:
    import jax
    import orbax.checkpoint as ocp

    logging.getLogger("absl").setLevel(logging.CRITICAL)  # what it logs, it also raises
    # The arrays are the host's own, so a save must not wait for other processes.
    own = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=own, active_processes={own})
    handler = ocp.PyTreeCheckpointHandler(
        use_ocdbt=True, use_zarr3=False, multiprocessing_options=alone
    )
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def save_checkpoint(path: Path, arrays: dict[str, Any]) -> None:
    """A run's arrays, as an Orbax checkpoint."""
    with replacing(path) as draft:
        # When Orbax meets a full disk, its threads print tracebacks. A trial write fails cleanly.
        with tempfile.TemporaryFile(dir=draft.parent) as trial:
            for array in arrays.values():
                trial.write(bytes(array.nbytes + ORBAX_OVERHEAD))
        try:
            checkpointer().save(draft, arrays)
        except ValueError as error:  # how TensorStore reports a full disk
            raise OSError(None, _cause(error)) from error
        for marker in draft.glob("commit_success.txt"):
            marker.write_text("")  # Orbax puts the writer's own path there
        _write_checksum(draft)


def load_arrays(path: Path) -> Arrays:
    """What either of those wrote. Models before format 3 are Orbax checkpoints too."""
    try:
        expected, *names = (path / CHECKSUM).read_text("ascii").split()
        if len(expected) != 2 * hashlib.sha256().digest_size:
            raise ValueError("their checksum is cut short")
        # Earlier releases listed no files, and covered those in which Orbax keeps the values.
        names = names or [name for name in _files_in(path) if Path(name).parent.name == "d"]
        if not names:
            raise ValueError("their files are missing")
        if _digest(path, names) == expected:
            return _read_safetensors(path) if SAFETENSORS in names else _read_orbax(path)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The arrays in {path} cannot be read ({_cause(error)}). Nothing was changed: check "
            "the disk, and try again."
        ) from error
    raise DamagedArrays(
        f"The arrays in {path} are damaged: they do not match their checksum. Restore them, or "
        "fit again."
    )


def _read_safetensors(folder: Path) -> Arrays:
    import ml_dtypes  # noqa: F401  (it gives NumPy bfloat16)
    from safetensors.numpy import load_file

    return load_file(folder / SAFETENSORS)


def _read_orbax(folder: Path) -> Arrays:
    """Each array is a Zarr array in TensorStore's OCDBT. Orbax itself would start a back end."""
    import tensorstore

    base = {"driver": "ocdbt", "base": {"driver": "file", "path": f"{folder.resolve()}/"}}
    store = tensorstore.KvStore.open(base).result()
    keys = (key.decode() for key in store.list().result())
    names = [key.removesuffix("/.zarray") for key in keys if key.endswith("/.zarray")]
    if not names:
        raise ValueError("their manifest is missing")
    opened = (tensorstore.open({"driver": "zarr"}, kvstore=store / f"{name}/") for name in names)
    return {name: x.result().read().result() for name, x in zip(names, opened, strict=True)}


def _write_checksum(folder: Path) -> None:
    names = _files_in(folder)
    (folder / CHECKSUM).write_text("\n".join([_digest(folder, names), *names]) + "\n")


def _files_in(folder: Path) -> list[str]:
    def fail(error: OSError) -> None:
        raise error  # `glob` would pass over a folder that it cannot list

    return sorted(
        Path(parent, name).relative_to(folder).as_posix()
        for parent, _, names in os.walk(folder, onerror=fail)
        for name in names
        if not name.startswith(".")
    )


def _digest(folder: Path, names: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for name in names:
        digest.update((folder / name).read_bytes())
    return digest.hexdigest()


def _cause(error: Exception) -> str:
    """TensorStore adds pages of detail in brackets."""
    return str(error).split(" [")[0][:300]
