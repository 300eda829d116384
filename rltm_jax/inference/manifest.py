"""model.json: all of a stored model but its arrays and quotes. It loads nothing heavy."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from rltm_jax.disk.atomic import recover
from rltm_jax.disk.json_files import checksum, read_versioned
from rltm_jax.errors import InputError, option
from rltm_jax.inference.overview import Overview
from rltm_jax.inference.topic_table import Topic
from rltm_jax.migrate.models import migrate_manifest
from rltm_jax.progress import log

FORMAT_VERSION = 4
TEXTS_FILE = "quoted_texts.json"


class Manifest(NamedTuple):
    topics: list[Topic]  # they may be edited by hand
    fixed: dict[str, Any]  # the rest, whose checksum shows any damage

    @property
    def overview(self) -> Overview:
        return Overview.from_stored(self.fixed["overview"])


def model_folder(path: str | os.PathLike) -> Path:
    """The folder itself, or the model in a run's folder."""
    folders = (Path(path), Path(path, "model"))
    for folder in folders:
        recover(folder)
    found = [folder for folder in folders if (folder / "model.json").exists()]
    if len(found) > 1:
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
        if is_in_model and part.name in ("model.json", "arrays", TEXTS_FILE):
            raise InputError(
                f"Writing {path} would damage the model in {part.parent}. Choose another "
                f"{option('out')}."
            )


def read_manifest(folder: Path) -> Manifest:
    content = read_versioned(folder / "model.json", FORMAT_VERSION)
    try:
        if checksum(content["model"]) != content["checksum"]:
            raise ValueError("it does not match its checksum")
        if len(content["topics"]) != content["model"]["config"]["n_topics"]:
            raise ValueError("a topic is missing or spare")
        content = migrate_manifest(content)
        return Manifest(list(map(Topic.from_stored, content["topics"])), content["model"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder / 'model.json'} is damaged ({error!r}). Restore it, or fit again."
        ) from error
