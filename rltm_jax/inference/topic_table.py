"""The topics of a saved model as people read them. It loads nothing heavy."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from rltm_jax.errors import InputError

QUOTES = 10  # of a topic
OTHER = "Other"  # the name of the topic for texts that fit no code
_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def _one_line(name: str) -> str:
    return _BREAKS.sub(" ", name).strip()


@dataclasses.dataclass(frozen=True)
class Topic:
    name: str = ""
    default_name: str = ""
    words: list[str] = dataclasses.field(default_factory=list)
    weights: list[float] = dataclasses.field(default_factory=list)
    size: int = 0  # documents in which it is the largest topic
    share: float = 0.0  # of the texts, those whose main topic it is
    npmi: float = 0.0
    npmi_strict: float = 0.0
    support: float | None = None  # None with one seed, and for a topic made after the fit
    closeness: float | None = None
    weak: bool = False
    # Row, any passage, probability, text and any id: the quotes, best first, and then a sample.
    typical: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    parent: str | None = None  # the name of the wider theme that it belongs to

    def __post_init__(self) -> None:
        """Wherever a name comes from, it can break no row of a table."""
        for field in ("name", "default_name", "parent"):
            if name := getattr(self, field):
                object.__setattr__(self, field, _one_line(name))

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Topic":
        """Every field must be there."""
        return cls(**{field.name: stored[field.name] for field in dataclasses.fields(cls)})

    @property
    def is_renamed(self) -> bool:
        return self.name != self.default_name

    @property
    def is_other(self) -> bool:
        return self.is_renamed and self.name.casefold() == OTHER.casefold()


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
    parents = []
    for some in members.values():
        name = topics[some[0]].parent or topics[some[0]].name
        size = sum(topics[k].size for k in some)
        parents.append(Parent(name, some, size, sum(topics[k].share for k in some)))
    return sorted(parents, key=lambda parent: -parent.share)


def parent_names(topics: Sequence[Topic]) -> list[str] | None:
    """For each topic, if there is an upper level."""
    return [x.parent or x.name for x in topics] if any(x.parent for x in topics) else None


def rename_topics(topics: list[Topic], names: Mapping[Any, str] | Callable) -> list[Topic]:
    """A key is a topic's number, or a parent's name."""
    from rltm_jax.readers.codebooks import check_name  # it loads pandas

    parents = {topic.parent for topic in topics if topic.parent}
    given: Mapping[Any, Any] = _names_by(names, topics) if callable(names) else names
    for key in given:
        if key not in range(len(topics)) and key not in parents:
            nor = ", nor such a parent" if parents else ""
            raise InputError(f"There is no topic {key!r}{nor}. They are 0 to {len(topics) - 1}.")
    given = {key: check_name(_one_line(x) if isinstance(x, str) else x) for key, x in given.items()}
    if len({given.get(parent, parent) for parent in parents}) < len(parents):
        raise InputError("Two parents would have the same name. Give each its own.")
    renamed = [
        dataclasses.replace(x, name=given.get(k, x.name), parent=given.get(x.parent, x.parent))
        for k, x in enumerate(topics)
    ]
    for (j, first), (k, second) in itertools.combinations(enumerate(renamed), 2):
        if (j in given or k in given) and first.name.casefold() == second.name.casefold():
            raise InputError(
                f"Topics {j} and {k} would both be called {second.name!r}. Give each its own "
                "name, or merge them."
            )
    return renamed


def _names_by(function: Callable, topics: list[Topic]) -> dict[int, str]:
    """A function cannot see its other answers, so a name that it repeats gets a number."""
    proposals = [
        function(topic.words[:10], [x["text"] for x in topic.typical[:QUOTES] if x["text"]])
        for topic in topics
    ]
    taken = {x.name.casefold() for x, name in zip(topics, proposals, strict=True) if name is None}
    names = {k: name for k, name in enumerate(proposals) if name is not None}
    for k, proposal in names.items():
        if isinstance(proposal, str) and (name := _one_line(re.sub("[;；]", ",", proposal))):
            numbered = itertools.chain([name], (f"{name} ({n})" for n in itertools.count(2)))
            names[k] = next(x for x in numbered if x.casefold() not in taken)
            taken.add(names[k].casefold())
    return names
