"""The topics of a saved model as people read them. It loads nothing heavy."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rltm_jax.disk.csv_files import write_csv
from rltm_jax.errors import InputError

WORD_COLUMNS = ("topic", "rank", "word", "weight")
QUOTES = 10  # of a topic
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
    # Row, any passage, probability, text and any id: the quotes, best first, and then a sample.
    typical: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    parent: str | None = None  # the name of the wider theme that it belongs to

    @property
    def is_renamed(self) -> bool:
        return self.name != self.default_name

    @property
    def is_other(self) -> bool:
        return self.is_renamed and self.name.strip().casefold() == OTHER.casefold()


class Parent(NamedTuple):
    name: str
    topics: list[int]  # the largest first
    size: int
    share: float


def parents_of(topics: Sequence[Topic]) -> list[Parent]:
    """The upper level, if there is one, the largest first. A topic without a parent is its own."""
    if not any(topic.parent for topic in topics):
        return []
    members: dict[str | int, list[int]] = {}
    for k in sorted(range(len(topics)), key=lambda k: -topics[k].share):
        members.setdefault(topics[k].parent or k, []).append(k)
    parents = (
        Parent(
            topics[some[0]].parent or topics[some[0]].name,
            some,
            sum(topics[k].size for k in some),
            sum(topics[k].share for k in some),
        )
        for some in members.values()
    )
    return sorted(parents, key=lambda parent: -parent.share)


def parent_names(topics: Sequence[Topic]) -> list[str] | None:
    """For each topic, if there is an upper level."""
    return [x.parent or x.name for x in topics] if any(x.parent for x in topics) else None


def write_topic_words(path: Path, topics: list[Topic]) -> None:
    parents = parent_names(topics)
    rows = (
        (number, rank, word, weight, *(parents or [])[number : number + 1])
        for number, topic in enumerate(topics)
        for rank, (word, weight) in enumerate(zip(topic.words, topic.weights, strict=True), 1)
    )
    write_csv(path, [*WORD_COLUMNS, *["parent"] * bool(parents)], rows)


def rename_topics(topics: list[Topic], names: Mapping[Any, str] | Callable) -> list[Topic]:
    """A key is a topic's number, or a parent's name."""
    parents = {topic.parent for topic in topics} - {None}
    if callable(names):
        quotes = ([x["text"] for x in topic.typical[:QUOTES] if x["text"]] for topic in topics)
        answers = enumerate(map(names, (topic.words[:10] for topic in topics), quotes))
        names = {k: x.strip() if isinstance(x, str) else x for k, x in answers if x is not None}
    for number, name in names.items():
        if number not in range(len(topics)) and number not in parents:
            nor = ", nor such a parent" * bool(parents)
            raise InputError(f"There is no topic {number!r}{nor}. They are 0 to {len(topics) - 1}.")
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"Topic {number} cannot be called {name!r}. Give some text.")
    if len({names.get(parent, parent) for parent in parents}) < len(parents):
        raise InputError("Two parents would have the same name. Give each its own.")
    return [
        dataclasses.replace(x, name=names.get(k, x.name), parent=names.get(x.parent, x.parent))
        for k, x in enumerate(topics)
    ]
