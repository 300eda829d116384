"""What an edit asks for, checked, and the topics that it leads to."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from rltm_jax.errors import InputError, option
from rltm_jax.fit.parents import check_parents


class Edits(NamedTuple):
    """Every number is a topic's before the edit."""

    merge: tuple[tuple[int, ...], ...]
    split: Mapping[int, int]  # into how many parts
    drop: tuple[int, ...]
    n_topics: int | None
    ban: tuple[str, ...]
    parents: int | None = None

    @classmethod
    def of(
        cls, merge: Any, split: Any, drop: Any, n_topics: Any, ban: Any, parents: Any = None
    ) -> "Edits":
        """One merge needs no list around it, nor does one topic to drop."""
        merges = _listed(merge)
        merges = [merges] if merges and isinstance(merges[0], Integral) else merges
        if not isinstance(split, Mapping | None):
            raise InputError("`split` maps topics to their numbers of parts, as in {2: 3}.")
        return cls(
            tuple(_numbers(some, "merge") for some in merges),
            dict(_numbers(pair, "split") for pair in (split or {}).items()),  # type: ignore[misc]
            _numbers(drop, "drop"),
            None if n_topics is None else _numbers([n_topics], "n_topics")[0],
            tuple(ban),
            parents,
        )

    def summary(self) -> str:
        done = [f"merged {_spelled(some)}" for some in self.merge]
        done += [f"split {topic} into {n}" for topic, n in self.split.items()]
        done += [f"dropped {_spelled(self.drop)}"] * bool(self.drop)
        done += [f"cut the hierarchy at {self.n_topics} topics"] * bool(self.n_topics)
        done += [f"banned {_spelled(self.ban)}"] * bool(self.ban)
        done += [f"grouped the topics under {self.parents} parents"] * bool(self.parents)
        return f"Edit: {'; '.join(done) or 'counted the texts again, and changed no topic'}."


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, Iterable) else [value]


def _numbers(value: Any, name: str) -> tuple[int, ...]:
    if not all(isinstance(x, Integral) for x in _listed(value)):
        raise InputError(f"{option(name)} takes whole numbers, and not {value!r}.")
    return tuple(map(int, _listed(value)))


def _spelled(items: Iterable[Any]) -> str:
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
        available, nodes = (
            count(),
            [[k] * (k in leaders and k not in edits.split) for k in range(n_topics)],
        )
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
    uses = {k for some in edits.merge for k in some}, set(edits.split), set(edits.drop)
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
