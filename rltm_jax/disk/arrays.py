"""Folders of named arrays, with a checksum. Reading one needs neither Orbax nor a device."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rltm_jax.disk.atomic import replacing
from rltm_jax.errors import InputError
from rltm_jax.migrate.arrays import unlisted_files

Arrays = dict[str, np.ndarray]

SAFETENSORS = "arrays.safetensors"
CHECKSUM = "checksum"  # a digest, and then a line for each file that it covers


class DamagedArrays(InputError):
    """Every file was read, and together they do not match their checksum."""


def save_arrays(path: Path, arrays: Arrays) -> None:
    """A model's arrays, as one safetensors file."""
    from safetensors.numpy import save

    with replacing(path) as draft:
        draft.mkdir()
        contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        (draft / SAFETENSORS).write_bytes(save(contiguous))
        write_checksum(draft)


def load_arrays(path: Path) -> Arrays:
    """From a model's safetensors file, or from a run's Orbax checkpoint."""
    try:
        expected, *names = (path / CHECKSUM).read_text("ascii").split()
        if len(expected) != 2 * hashlib.sha256().digest_size:
            raise ValueError("their checksum is cut short")
        names = names or unlisted_files(_files_in(path))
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


def write_checksum(folder: Path) -> None:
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
