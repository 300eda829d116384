"""The topics in a run's folder, a sweep's folder or a file, and how they spell their words."""

from pathlib import Path
from typing import Any

from rltm_jax.errors import InputError
from rltm_jax.inference.manifest import model_folder, read_manifest
from rltm_jax.migrate.sweeps import read_sweep_manifest
from rltm_jax.progress import log
from rltm_jax.readers.topic_files import TopicSet, read_topic_sets

SPELLING = ("language", "tokens", "strip_accents", "stem")


def read_sources(paths: list[Path]) -> list[TopicSet]:
    return [one for path in paths for one in _read(path)]


def _read(path: Path) -> list[TopicSet]:
    if not path.is_dir():
        return read_topic_sets(path)
    if not (path / "sweep.json").exists():
        topics = [topic.words for topic in read_manifest(model_folder(path)).topics]
        documents = path / "documents.csv"
        return [TopicSet(str(path), topics, documents=documents if documents.exists() else None)]
    if not (path / "topics.csv").exists():
        raise InputError(f"The sweep in {path} is not finished. Run it again to finish it.")
    return read_topic_sets(path / "topics.csv")


def stored_spelling(paths: list[Path]) -> dict[str, Any]:
    """A run's words are spelled as its own preprocessing made them."""
    stored = []
    for folder in filter(Path.is_dir, paths):
        if (folder / "sweep.json").exists():
            points = read_sweep_manifest(folder)["points"]
            stored += [point["settings"] for point in points if point["number"] is not None]
        else:
            stored.append(read_manifest(model_folder(folder)).fixed["preprocessing"])
    spellings = [{name: settings[name] for name in SPELLING} for settings in stored]
    if any(spelling != spellings[0] for spelling in spellings):
        log.warning(f"The runs spell words differently. The texts are read with {spellings[0]}.")
    return spellings[0] if spellings else {}
