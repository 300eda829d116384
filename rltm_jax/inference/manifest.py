"""model.json: all of a stored model but its arrays. It loads nothing heavy."""

import dataclasses
import os
from pathlib import Path
from typing import Any, NamedTuple

from rltm_jax.disk.atomic import recover
from rltm_jax.disk.json_files import checksum, read_versioned, write_json
from rltm_jax.disk.publishing import finish_interrupted
from rltm_jax.errors import InputError, option
from rltm_jax.inference.overview import Overview
from rltm_jax.inference.topic_table import Topic
from rltm_jax.progress import log

FORMAT_VERSION = 3


class Manifest(NamedTuple):
    topics: list[Topic]  # they may be edited by hand
    fixed: dict[str, Any]  # the rest, whose checksum shows any damage
    version: int = FORMAT_VERSION

    @property
    def overview(self) -> Overview:
        return Overview.from_stored(self.fixed["overview"])


def model_folder(path: str | os.PathLike) -> Path:
    """The folder itself, or the model in a run's folder."""
    finish_interrupted(Path(path))
    folders = Path(path), Path(path, "model")
    for folder in folders:
        recover(folder)
    found = [folder for folder in folders if (folder / "model.json").exists()]
    if found[1:]:
        log.warning(f"{path} holds two models, and its own is opened. The other is {found[1]}.")
    if found:
        return found[0]
    if Path(path, "checkpoints").exists():
        raise InputError(f"The run in {path} is not finished. Finish it with `rltm fit --resume`.")
    raise InputError(f"{path} holds no model.json. Give the folder of a run or of a saved model.")


def require_outside_models(path: Path) -> None:
    """Refuses a file that would be written over a part of any stored model."""
    for part in (path.resolve(), *path.resolve().parents):
        is_in_model = all((part.parent / name).exists() for name in ("model.json", "arrays"))
        if is_in_model and part.name in ("model.json", "arrays"):
            raise InputError(
                f"Writing {path} would damage the model in {part.parent}. Choose another "
                f"{option('out')}."
            )


def write_manifest(folder: Path, manifest: Manifest) -> None:
    topics, fixed, version = manifest
    content = {"format_version": version, "checksum": checksum(fixed), "model": fixed}
    write_json(folder / "model.json", content | {"topics": list(map(dataclasses.asdict, topics))})


def read_manifest(folder: Path) -> Manifest:
    content = read_versioned(folder / "model.json", FORMAT_VERSION)
    try:
        topics, fixed = list(map(_stored_topic, content["topics"])), content["model"]
        if checksum(fixed) != content["checksum"] or len(topics) != fixed["config"]["n_topics"]:
            raise ValueError("it does not match its checksum")
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder / 'model.json'} is damaged ({error!r}). Restore it, or fit again."
        ) from error
    return Manifest(topics, fixed, content["format_version"])


def _stored_topic(stored: dict[str, Any]) -> Topic:
    """In version 1, a default name was the first three words."""
    topic: dict[str, Any] = {"default_name": ", ".join(stored["words"][:3])}
    topic |= {"parent": None} | stored
    if missing := {field.name for field in dataclasses.fields(Topic)} - topic.keys():
        raise KeyError(min(missing))
    return Topic(**topic)
