"""The topics of a saved model as people read them. It loads nothing heavy."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rltm_jax.disk.csv_files import write_csv
from rltm_jax.errors import InputError

WORD_COLUMNS = ("topic", "rank", "word", "weight")
OTHER = "Other"  # the name of the topic for texts that fit no code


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

    @property
    def is_other(self) -> bool:
        return self.is_renamed and self.name.strip().casefold() == OTHER.casefold()


def write_topic_words(path: Path, topics: list[Topic]) -> None:
    rows = (
        (number, rank, word, weight)
        for number, topic in enumerate(topics)
        for rank, (word, weight) in enumerate(zip(topic.words, topic.weights, strict=True), 1)
    )
    write_csv(path, WORD_COLUMNS, rows)


def rename_topics(topics: list[Topic], names: Mapping[int, str] | Callable) -> list[Topic]:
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
