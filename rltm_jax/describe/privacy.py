"""A model that is safe to hand over: nothing in it rests on a handful of texts."""

import copy
import dataclasses
import re
from typing import NamedTuple

import numpy as np

from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import Breakdown, Change, Comparison, Grid, Labels
from rltm_jax.inference.topic_table import Topic
from rltm_jax.inference.withholding import LEAST_TEXTS, without_rare_words

WHAT_REMAINS = (
    "This shows no text and no id. Words, names, topics, periods and groups that rest on under "
    f"{LEAST_TEXTS} texts are withheld, and so is a topic's share in a period or group where so "
    "few have it. What remains is the other top words, names and counts, the names of the files "
    "and columns, and any name that a person typed."
)
EARLIER_TOPIC = "an earlier topic"


def without_text(model: FittedModel) -> FittedModel:
    """It needs no texts, and changes nothing the second time."""
    had_text = model.keeps_text
    if had_text:
        model = model.replace(topics=_without_rare_phrases(model.topics))
    model = without_rare_words(model)
    overview = model.overview
    names = {topic.name for topic in model.topics}
    # With text, a word of a period or group may rest on two texts there.
    shown = set() if had_text else set(model.shown_vocabulary)
    update = copy.deepcopy(overview.update)
    for comparison in update["comparisons"] if update else ():
        if comparison["name"] not in names:
            comparison["name"] = EARLIER_TOPIC
    groups = [_breakdown(part, shown) for part in overview.groups]
    return model.with_overview(
        time=overview.time and _breakdown(overview.time, shown),
        groups=[part for part in groups if part],
        label=overview.label and _labels(overview.label),
        changes=[_change(change, names) for change in overview.changes],
        update=update,
    )


def withheld_topics(model: FittedModel) -> set[int]:
    sizes = [] if model.keeps_text else model.overview.texts_by_topic
    return {k for k, size in enumerate(sizes) if size < LEAST_TEXTS}


def _without_rare_phrases(topics: list[Topic]) -> list[Topic]:
    """A default name gives way to the top words, unless enough quotes have each of its phrases."""
    quotes = {_plain(quote["text"] or "") for topic in topics for quote in topic.typical}
    found = []
    for topic in topics:
        phrases = [_plain(x) for x in re.split(", | and ", topic.default_name) if " " in x]
        if any(sum(phrase in quote for quote in quotes) < LEAST_TEXTS for phrase in phrases):
            default = ", ".join(topic.words[:3]) or topic.default_name
            name = topic.name if topic.is_renamed else default
            topic = dataclasses.replace(topic, name=name, default_name=default)
        found.append(topic)
    return found


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _change(change: Change, names: set[str]) -> Change:
    """What former names rested on is no longer known."""

    def shown(name: str) -> str:
        return name if name in names else EARLIER_TOPIC

    change = change.copy()
    if "dropped_names" in change:
        change["dropped_names"] = list(map(shown, change["dropped_names"]))
    if "moves" in change:
        change["moves"] = [
            {"texts": move["texts"], "before": shown(move["before"]), "after": shown(move["after"])}
            for move in change["moves"]
            if move["texts"] >= LEAST_TEXTS
        ]
    return change


class _Shown(NamedTuple):
    """The groups, periods or labels that may be shown."""

    places: np.ndarray
    names: list[str]
    members: np.ndarray  # [all, shown] of 0 and 1


def _large_groups(names: list[str], sizes: np.ndarray, is_time: bool = False) -> _Shown:
    """If the small ones have only a few texts between them, the totals would give those away.
    They then join the smallest group that is shown, or the nearest period."""
    places = np.flatnonzero(sizes >= LEAST_TEXTS)
    small = np.flatnonzero(sizes < LEAST_TEXTS)
    shown = _Shown(places, [names[k] for k in places], np.eye(len(sizes), dtype=int)[:, places])
    if len(places) and 0 < sizes[small].sum() < LEAST_TEXTS:
        host = np.argmin(np.abs(places - small[0]) if is_time else sizes[places])
        shown.members[small, host] = 1
        shown.names[host] += f" and {sizes[small].sum():.0f} more"
    return shown


def _small_cells(counts: np.ndarray) -> np.ndarray:
    """Those of a few texts, and enough others that no row's or column's sum gives one back."""
    is_hidden = np.isnan(counts) | ((counts > 0) & (counts < LEAST_TEXTS))
    n_hidden = 0
    while is_hidden.sum() > n_hidden:
        n_hidden = is_hidden.sum()
        for line, hidden in [
            *zip(counts, is_hidden, strict=True),
            *zip(counts.T, is_hidden.T, strict=True),
        ]:
            if hidden.sum() == 1 and len(line) > 1:
                costs = np.where(line > 0, line, np.nanmax(counts, initial=0) + 1)
                hidden[np.where(hidden, np.inf, costs).argmin()] = True
    return is_hidden


def _hidden(cells: np.ndarray, is_hidden: np.ndarray) -> Grid:
    table = cells.astype(object)
    table[is_hidden] = None
    return table.tolist()


def _labels(labels: Labels) -> Labels | None:
    counts = np.array(labels["counts"], float)
    if np.isnan(counts).any():  # withheld already, so its sums no longer tell a label's size
        return labels
    shown = _large_groups(labels["names"], counts.sum(0))
    if not shown.names:
        return None
    kept = counts.astype(int) @ shown.members
    return {
        "names": shown.names,
        "counts": _hidden(kept, _small_cells(kept)),
        "left_out": labels["left_out"] + int(counts.sum() - kept.sum()),
    }


def _breakdown(part: Breakdown, shown_words: set[str]) -> Breakdown | None:
    sizes = np.array(part["sizes"])
    shown = _large_groups(part["names"], sizes, "places" in part)
    if not shown.names:
        return None
    found = part.copy()
    found["names"] = shown.names
    found["sizes"] = (sizes @ shown.members).tolist()
    found["left_out"] = part["left_out"] + sum(part["sizes"]) - sum(found["sizes"])

    own = np.array(part["shares"], float)
    counts = np.array(part["counts"], float)
    is_counted = ~np.isnan(counts[:, shown.places])
    counts = np.nan_to_num(np.where(np.isnan(counts), np.ceil(own * sizes), counts)) @ shown.members
    shares = np.nan_to_num(own * sizes) @ shown.members / found["sizes"]
    shift = shares - own[:, shown.places]  # from the few texts that have joined a group
    is_hidden = _small_cells(np.where(np.isnan(shift), np.nan, counts))
    found["counts"] = _hidden(counts.astype(int), is_hidden | ~is_counted)
    for figure in ("shares", "low", "high"):
        values = np.array(part[figure], float)[:, shown.places] + shift
        found[figure] = _hidden(values.clip(0, 1).round(5), is_hidden)
    found["words"] = [
        [
            [] if hidden else [word for word in of_topic[place] if word in shown_words]
            for place, hidden in zip(shown.places, is_hidden[k], strict=True)
        ]
        for k, of_topic in enumerate(part["words"])
    ]
    if "places" in part:
        found["places"] = [part["places"][place] for place in shown.places]
        dated = [place for place, time in enumerate(part["places"]) if time is not None]
        found["is_partial"] = part["is_partial"] and dated[-1] in shown.places

    def is_safe(comparison: Comparison) -> bool:
        if None in comparison["counts"]:  # it may be of any small group
            return False
        # A claim rests on many texts, even if one side has few of the topic.
        has_few = any(0 < (count or 0) < LEAST_TEXTS for count in comparison["counts"])
        return bool(comparison["change"]) or not has_few

    found["comparisons"] = list(filter(is_safe, part["comparisons"]))
    if "trends" in part:
        found["trends"] = list(filter(is_safe, part["trends"]))
    if "parents" in part and (parents := _breakdown(part["parents"], shown_words)):
        found["parents"] = parents
    return found
