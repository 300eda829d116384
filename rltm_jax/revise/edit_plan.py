"""What an edit asks for, checked, and the topics that it leads to."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from rltm_jax.errors import InputError, option
from rltm_jax.fit.parents import check_parents


class Edits(NamedTuple):
    """Every number is a topic's before the edit."""

    merge: list[list[int]]
    split: dict[int, int]  # into how many parts
    drop: list[int]
    n_topics: int | None
    ban: tuple[str, ...]
    parents: int | None

    @classmethod
    def of(
        cls,
        merge: Iterable[Any] | None = None,
        split: Mapping[int, int] | None = None,
        drop: int | Iterable[int] | None = None,
        n_topics: int | None = None,
        ban: Iterable[str] = (),
        parents: int | None = None,
    ) -> "Edits":
        """One merge needs no list around it, nor does one topic to drop."""
        merges = _listed(merge)
        if merges and isinstance(merges[0], Integral):
            merges = [merges]
        if not isinstance(split, Mapping | None):
            raise InputError("`split` maps topics to their numbers of parts, as in {2: 3}.")
        splits = [_numbers(pair, "split") for pair in (split or {}).items()]
        return cls(
            [_numbers(some, "merge") for some in merges],
            {pair[0]: pair[1] for pair in splits},
            _numbers(drop, "drop"),
            None if n_topics is None else _numbers([n_topics], "n_topics")[0],
            tuple(ban),
            parents,
        )

    def summary(self) -> str:
        done = [f"merged {_spelled(some)}" for some in self.merge]
        done += [f"split {topic} into {n}" for topic, n in self.split.items()]
        if self.drop:
            done.append(f"dropped {_spelled(self.drop)}")
        if self.n_topics:
            done.append(f"cut the hierarchy at {self.n_topics} topics")
        if self.ban:
            done.append(f"banned {_spelled(self.ban)}")
        if self.parents:
            done.append(f"grouped the topics under {self.parents} parents")
        return f"Edit: {'; '.join(done) or 'counted the texts again, and changed no topic'}."


def _listed(value: object) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) else [value]


def _numbers(value: object, name: str) -> list[int]:
    listed = _listed(value)
    if not all(isinstance(x, Integral) for x in listed):
        raise InputError(f"{option(name)} takes whole numbers, and not {value!r}.")
    return list(map(int, listed))


def _spelled(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def branches_of(edits: Edits, n_topics: int, tree: Sequence[Sequence[float]]) -> list[list[int]]:
    """Each new topic's old ones. They keep their order, and a split's further parts come last."""
    _check(edits, n_topics)
    kept = [k for k in range(n_topics) if k not in edits.drop]
    leaders = {k: k for k in kept}  # the lowest topic that each is merged with
    parts = [[k] for k, n_parts in sorted(edits.split.items()) for _ in range(n_parts - 1)]

    def join(topics: Iterable[int]) -> None:
        joined = {leaders[k] for k in topics}
        leaders.update({k: min(joined) for k, leader in leaders.items() if leader in joined})

    def count() -> int:
        return len(set(leaders.values())) + len(parts)

    for some in edits.merge:
        join(some)
    if (wanted := edits.n_topics) is not None:
        available = count()
        nodes = [[k] if k in kept and k not in edits.split else [] for k in range(n_topics)]
        for a, b, *_ in tree:
            nodes.append(nodes[int(a)] + nodes[int(b)])
            if count() > wanted:
                join(nodes[-1])
        if count() != wanted:
            remedy = f"Give {option('split')} for more" if wanted > available else "Ask for more"
            raise InputError(f"Merging cannot make {wanted} topics out of {available}. {remedy}.")
    if count() < 2:
        raise InputError("The edit would leave fewer than 2 topics. Keep more of them.")
    check_parents(edits.parents, count())
    return [[k for k in kept if leaders[k] == x] for x in sorted(set(leaders.values()))] + parts


def _check(edits: Edits, n_topics: int) -> None:
    uses = [{k for some in edits.merge for k in some}, set(edits.split), set(edits.drop)]
    for topic in sorted(set.union(*uses)):
        if topic not in range(n_topics):
            raise InputError(f"There is no topic {topic}. They are 0 to {n_topics - 1}.")
        if sum(topic in some for some in uses) > 1:
            raise InputError(
                f"Topic {topic} can be merged, split or dropped, but only one of these at a time."
            )
    if any(len(set(some)) < 2 for some in edits.merge):
        raise InputError(f"{option('merge')} needs two topics or more, as in 4,5.")
    if any(n_parts < 2 for n_parts in edits.split.values()):
        raise InputError(f"{option('split')} needs two parts or more.")
