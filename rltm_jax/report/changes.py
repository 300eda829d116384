"""The record of changes in sentences, with today's numbers and names of the topics."""

from collections.abc import Iterable, Sequence

from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import Change
from rltm_jax.report.drawing import counted, shortened


def renumbered(numbers: Iterable[int], later: Sequence[Change]) -> list[int]:
    """What these topics have become through those changes."""
    for change in later:
        if "mapping" in change:
            numbers = {k for old in numbers for k in change["mapping"][old]}
    return sorted(numbers)


def describe_moves(change: Change) -> list[tuple[str, str, str]]:
    """How many texts a teaching moved, from which topic and to which."""
    return [
        (f"{move['texts']:,}", shortened(move["before"], 60), shortened(move["after"], 60))
        for move in change["moves"]
    ]


def change_log(model: FittedModel) -> list[str]:
    return [_sentence(model, number) for number in range(len(model.overview.changes))]


def _sentence(model: FittedModel, number: int) -> str:
    change, *later = model.overview.changes[number:]

    def today(numbers: Iterable[int]) -> str:
        names = [f"{k} · {shortened(model.topics[k].name, 60)}" for k in renumbered(numbers, later)]
        return " and ".join(names) or "a topic that has since been dropped"

    if change["kind"] == "teach":
        moves = [f"{n} from {old} to {new}" for n, old, new in describe_moves(change)[:3]]
        return f"{change['summary']} The most: {'; '.join(moves)}." if moves else change["summary"]
    if change["kind"] == "update":
        lists = {"New": change["new"], "Grew": change["grew"], "Faded": change["faded"]}
        said = " ".join(f"{title}: {today(some)}." for title, some in lists.items() if some)
        opening = change["summary"].rpartition(" Topics ")[0]
        return f"{opening} {said or 'No topic was new, grew or faded.'}"
    mapping = change["mapping"]
    merged = sorted({some[0] for some in mapping if len(some) == 1 and mapping.count(some) > 1})
    done = [f"merged {mapping.count([k])} topics into {today([k])}" for k in merged]
    done += [f"split a topic into {today(some)}" for some in mapping if len(some) > 1]
    done += [f"dropped {shortened(name, 60)}" for name in change["dropped_names"]]
    if ban := change.get("ban"):  # what is banned is often a name
        done.append(f"banned {', '.join(ban) if model.keeps_text else counted(len(ban), 'word')}")
    if change.get("parents"):
        done.append(f"grouped the topics under {change['parents']} parents")
    return f"Edit: {'; '.join(done)}." if done else change["summary"]
