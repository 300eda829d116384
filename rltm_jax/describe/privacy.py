"""A model that is safe to hand over: nothing in it rests on a handful of texts."""

import copy
import dataclasses
import re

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


def _large_groups(sizes: np.ndarray, n_left_out: int) -> np.ndarray:
    """If only a few texts were outside these, the totals would give their topics away."""
    is_kept = sizes >= LEAST_TEXTS
    n_withheld = sizes[~is_kept].sum()
    if 0 < n_withheld < LEAST_TEXTS - n_left_out and is_kept.any():
        is_kept[np.where(is_kept, sizes, np.inf).argmin()] = False
    return np.flatnonzero(is_kept)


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


def _hidden(cells: Grid, kept: np.ndarray, is_hidden: np.ndarray) -> Grid:
    table = np.array(cells, object)[:, kept]
    table[is_hidden] = None
    return table.tolist()


def _labels(labels: Labels) -> Labels | None:
    counts = np.array(labels["counts"], float)
    if np.isnan(counts).any():  # withheld already, so its sums no longer tell a label's size
        return labels
    kept = _large_groups(counts.sum(0), labels["left_out"])
    if not len(kept):
        return None
    return {
        "names": [labels["names"][place] for place in kept],
        "counts": _hidden(labels["counts"], kept, _small_cells(counts[:, kept])),
        "left_out": labels["left_out"] + int(counts.sum() - counts[:, kept].sum()),
    }


def _breakdown(part: Breakdown, shown_words: set[str]) -> Breakdown | None:
    sizes = np.array(part["sizes"])
    kept = _large_groups(sizes, part["left_out"])
    if not len(kept):
        return None
    counts = np.array(part["counts"], float)
    estimates = np.ceil(np.array(part["shares"], float) * sizes)
    is_hidden = _small_cells(np.where(np.isnan(counts), estimates, counts)[:, kept])

    found = part.copy()
    found["names"] = [part["names"][place] for place in kept]
    found["sizes"] = sizes[kept].tolist()
    found["left_out"] = part["left_out"] + int(sizes.sum() - sizes[kept].sum())
    for figure in ("counts", "shares", "low", "high"):
        found[figure] = _hidden(part[figure], kept, is_hidden)
    found["words"] = [
        [[word for word in of_topic[place] if word in shown_words] for place in kept]
        for of_topic in part["words"]
    ]
    for k, place in np.argwhere(is_hidden) if found["words"] else ():
        found["words"][k][place] = []
    if "places" in part:
        found["places"] = [part["places"][place] for place in kept]
        last = max(place for place, time in enumerate(part["places"]) if time is not None)
        found["is_partial"] = part["is_partial"] and last in kept

    def is_safe(comparison: Comparison) -> bool:
        if "group" in comparison and comparison["group"] not in found["names"]:
            return False
        if None in comparison["counts"]:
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
