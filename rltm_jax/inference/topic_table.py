"""The topics of a saved model as people read them. It loads nothing heavy."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rltm_jax.disk.atomic import recover
from rltm_jax.disk.csv_files import write_csv
from rltm_jax.disk.json_files import checksum, read_versioned, write_json
from rltm_jax.errors import InputError

FORMAT_VERSION = 2
WORD_COLUMNS = ("topic", "rank", "word", "weight")


@dataclasses.dataclass(frozen=True)
class Topic:
    name: str = ""
    default_name: str = ""
    words: list[str] = dataclasses.field(default_factory=list)
    weights: list[float] = dataclasses.field(default_factory=list)
    size: int = 0  # documents in which it is the largest topic
    share: float = 0.0  # its mean proportion
    npmi: float = 0.0
    npmi_strict: float = 0.0
    support: float | None = None  # None with one seed, and for a topic made after the fit
    closeness: float | None = None
    weak: bool = False
    # Row, probability, text and any id, best first.
    typical: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    @property
    def is_renamed(self) -> bool:
        return self.name != self.default_name


def _stored_topic(stored: dict[str, Any]) -> Topic:
    """In version 1, a default name was the first three words."""
    topic: dict[str, Any] = {"default_name": ", ".join(stored["words"][:3])} | stored
    if missing := {field.name for field in dataclasses.fields(Topic)} - topic.keys():
        raise KeyError(min(missing))
    return Topic(**topic)


def write_topic_words(path: Path, topics: list[Topic]) -> None:
    rows = (
        (number, rank, word, weight)
        for number, topic in enumerate(topics)
        for rank, (word, weight) in enumerate(zip(topic.words, topic.weights, strict=True), 1)
    )
    write_csv(path, WORD_COLUMNS, rows)


def renamed(topics: list[Topic], names: Mapping[int, str] | Callable) -> list[Topic]:
    if callable(names):
        quotes = ([entry["text"] for entry in topic.typical if entry["text"]] for topic in topics)
        answers = enumerate(map(names, (topic.words[:10] for topic in topics), quotes))
        names = {k: x.strip() if isinstance(x, str) else x for k, x in answers if x is not None}
    for number, name in names.items():
        if number not in range(len(topics)):
            raise InputError(f"There is no topic {number!r}. They are 0 to {len(topics) - 1}.")
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"Topic {number} cannot be called {name!r}. Give some text.")
    return [dataclasses.replace(t, name=names.get(i, t.name)) for i, t in enumerate(topics)]


def model_folder(path: str | os.PathLike) -> Path:
    """The folder itself, or the model in a run's folder."""
    for folder in (Path(path), Path(path, "model")):
        recover(folder)
        if (folder / "model.json").exists():
            return folder
    if Path(path, "checkpoints").exists():
        raise InputError(f"The run in {path} is not finished. Finish it with `rltm fit --resume`.")
    raise InputError(f"{path} holds no model.json. Give the folder of a run or of a saved model.")


def write_description(folder: Path, topics: list[Topic], fixed: dict[str, Any]) -> None:
    """`fixed` is all but the table, which may be edited by hand. Its checksum shows any damage."""
    content = {"format_version": FORMAT_VERSION, "checksum": checksum(fixed), "model": fixed}
    write_json(folder / "model.json", content | {"topics": list(map(dataclasses.asdict, topics))})


def read_description(folder: Path) -> tuple[list[Topic], dict[str, Any]]:
    content = read_versioned(folder / "model.json", FORMAT_VERSION)
    try:
        topics, fixed = list(map(_stored_topic, content["topics"])), content["model"]
        if checksum(fixed) != content["checksum"] or len(topics) != fixed["config"]["n_topics"]:
            raise ValueError("it does not match its checksum")
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder / 'model.json'} is damaged ({error!r}). Restore it, or fit again."
        ) from error
    return topics, fixed
