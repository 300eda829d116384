"""The record of changes in sentences, with today's numbers and names of the topics."""

from collections.abc import Iterable, Sequence

from rltm_jax.inference.overview import Change
from rltm_jax.inference.topic_table import Topic
from rltm_jax.report.drawing import shortened


def change_log(topics: Sequence[Topic], changes: Sequence[Change]) -> list[str]:
    return [_sentence(topics, x, changes[number + 1 :]) for number, x in enumerate(changes)]


def describe_moves(change: Change) -> list[tuple[str, str, str]]:
    """How many texts a teaching moved, from which topic and to which."""
    moves = change["moves"]
    return [
        (f"{x['texts']:,}", shortened(x["before"], 60), shortened(x["after"], 60)) for x in moves
    ]


def _sentence(topics: Sequence[Topic], change: Change, later: Sequence[Change]) -> str:
    def today(numbers: Iterable[int]) -> str:
        """These topics, which are numbered as the change left them."""
        for mapping in (x["mapping"] for x in later if "mapping" in x):
            numbers = sorted({k for old in numbers for k in mapping[old]})
        names = [f"{k} · {shortened(topics[k].name, 60)}" for k in numbers]
        return " and ".join(names) or "a topic that has since been dropped"

    if change["kind"] == "teach":
        moves = [f"{n} from {old} to {new}" for n, old, new in describe_moves(change)[:3]]
        return change["summary"] + f" The most: {'; '.join(moves)}." * bool(moves)
    if change["kind"] == "update":
        lists = {"New": change["new"], "Grew": change["grew"], "Faded": change["faded"]}
        said = [f"{title}: {today(some)}." for title, some in lists.items() if some]
        opening = change["summary"].rpartition(" Topics ")[0]
        return " ".join([opening, *(said or ["No topic was new, grew or faded."])])
    mapping = change["mapping"]
    merged = sorted({some[0] for some in mapping if len(some) == 1 and mapping.count(some) > 1})
    done = [f"merged {mapping.count([k])} topics into {today([k])}" for k in merged]
    done += [f"split a topic into {today(some)}" for some in mapping if some[1:]]
    names = change.get("dropped_names", ["a topic"] * mapping.count([]))
    done += [f"dropped {shortened(name, 60)}" for name in names]
    done += [f"banned {', '.join(change['ban'])}"] * bool(change["ban"])
    done += (
        [f"grouped the topics under {change['parents']} parents"] if change.get("parents") else []
    )
    return f"Edit: {'; '.join(done)}." if done else change["summary"]
