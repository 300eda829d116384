"""Every chart, drawn once for both the page and `rltm_jax.plots`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rltm_jax.describe.shares import wilson_interval
from rltm_jax.describe.tables import row_names
from rltm_jax.inference.overview import Breakdown, File, Labels
from rltm_jax.inference.topic_table import Topic
from rltm_jax.report.drawing import Chart, Mark, Ticks, Tone, percent, shortened

ROW = 25  # these three are heights in pixels
SMALL_ROW = 19
CURVE = 105
CURVES = {"loss": "Loss", "npmi": "NPMI", "npmi_strict": "Strict NPMI", "diversity": "Diversity"}
COUNT_SCORES = ("score", "stability", "supported", "quality", "separation")
MAX_NUMBERED = 120  # topics on the map
MAX_NAMED = 30


def title(topics: Sequence[Topic], k: int, length: int = 48) -> str:
    name = f"{k} · {shortened(topics[k].name, length)}"
    return f"{name} (weak)" if topics[k].weak else name


def _tone(topic: Topic) -> Tone:
    return "weak" if topic.weak else "main"


def _rows(n: int) -> tuple[float, float]:
    return n - 0.5, -0.5


def _bar(
    row: int, length: float, text: str, tone: Tone = "main", k: int | None = None
) -> list[Mark]:
    return [
        Mark("box", (0, length), (row - 0.44, row + 0.44), tone, topic=k),
        Mark("text", [0], [row], text=text, topic=k),
    ]


def shares(topics: Sequence[Topic]) -> Chart:
    order = sorted(range(len(topics)), key=lambda k: -topics[k].share)
    marks = [
        mark
        for row, k in enumerate(order)
        for mark in _bar(row, topics[k].share, title(topics, k), _tone(topics[k]), k)
    ]
    ticks = [(row, percent(topics[k].share)) for row, k in enumerate(order)]
    x = 0, max(topics[order[0]].share, 1e-3)
    return Chart("Share of the texts", marks, x, _rows(len(order)), ROW * len(order), (), ticks)


def words(topics: Sequence[Topic], k: int, n_words: int = 10) -> Chart:
    pairs = list(zip(topics[k].words, topics[k].weights, strict=True))[:n_words]
    top = max([1e-9, *topics[k].weights])
    marks = [
        mark
        for row, (word, weight) in enumerate(pairs)
        for mark in _bar(row, max(weight, 0), shortened(word, 60))
    ]
    n_rows = max(len(pairs), 1)
    return Chart(title(topics, k), marks, (0, top), _rows(n_rows), ROW * n_rows)


def topic_map(topics: Sequence[Topic], places: Sequence[Sequence[float]]) -> Chart:
    marks = []
    for k, (topic, (x, y, radius)) in enumerate(zip(topics, places, strict=True)):
        hint = f"{title(topics, k, 200)}: {percent(topic.share)}"
        marks.append(Mark("disc", [x], [y], _tone(topic), hint, radius, k))
        if len(topics) <= MAX_NUMBERED:
            marks.append(Mark("label", [x], [y], "number", str(k), topic=k))
        if len(topics) <= MAX_NAMED:
            name = topic.name if topic.is_renamed or not topic.words else topic.words[0]
            marks.append(
                Mark("label", [x], [y + radius + 0.022], text=shortened(name, 16), topic=k)
            )
    return Chart("Map of the topics", marks, (-0.08, 1.08), (1.1, -0.06), None)


def hierarchy(topics: Sequence[Topic], tree: Sequence[Sequence[float]]) -> Chart:
    """The branches lie left of 0, and the names right of it."""
    leaves = [[k] for k in range(len(topics))]
    for a, b, *_ in tree:
        leaves.append(leaves[int(a)] + leaves[int(b)])
    ends = {k: (0.0, float(row)) for row, k in enumerate(leaves[-1])}
    marks = [Mark("text", [0], [y], text=title(topics, k), topic=k) for k, (_, y) in ends.items()]
    for node, (a, b, height, _) in enumerate(tree, len(topics)):
        xa, ya = ends[int(a)]
        xb, yb = ends[int(b)]
        x = -height / (tree[-1][2] or 1)
        marks.append(Mark("line", (xa, x, x, xb), (ya, ya, yb, yb)))
        ends[node] = x, (ya + yb) / 2
    return Chart("Hierarchy of the topics", marks, (-1.02, 3), _rows(len(topics)), 22 * len(topics))


def _curve(name: str, xs: Sequence[float], series: np.ndarray, ticks: Ticks) -> Chart:
    """`series` has the values, and the lower and upper edges of their band. NaN leaves a gap."""
    marks = []
    for run in np.ma.clump_unmasked(np.ma.masked_invalid(series[0])):
        places = list(xs[run])
        values, low, high = series[:, run].tolist()
        marks.append(Mark("area", places + places[::-1], high + low[::-1]))
        marks.append(Mark("line", places, values))
        if len(places) == 1 or len(xs) < 5:
            marks += [Mark("dot", [x], [y]) for x, y in zip(places, values, strict=True)]
    x = (xs[0], xs[-1]) if len(xs) > 1 else (xs[0] - 1, xs[0] + 1)
    bottom = np.nan_to_num(series[1]).min()
    top = np.nan_to_num(series[2]).max()
    y = bottom, max(top, bottom + 1e-6)
    return Chart(name, marks, x, y, CURVE, ticks, [(edge, f"{edge:.3g}") for edge in y])


def _share_scale(series: np.ndarray) -> float:
    """The wide interval of a period with two documents must not flatten the others."""
    shares, _, high = np.nan_to_num(series)
    return max(min(high.max(), 1.5 * shares.max()), 1e-3)


def _time_ticks(places: Sequence[float], names: Sequence[str]) -> Ticks:
    """The first and last period, and the one nearest the middle if there is room for its name."""
    ticks = [(place, shortened(name, 24)) for place, name in zip(places, names, strict=True)]
    middle = (places[0] + places[-1]) / 2
    nearest = min(ticks, key=lambda tick: abs(tick[0] - middle))
    is_central = abs(nearest[0] - middle) < (places[-1] - places[0]) / 10
    if is_central and max(map(len, names)) <= 7:
        return [ticks[0], nearest, ticks[-1]]
    return list(dict.fromkeys([ticks[0], ticks[-1]]))


def _share_curve(
    heading: str, places: Sequence[float], names: Sequence[str], series: np.ndarray
) -> Chart:
    top = _share_scale(series)
    chart = _curve(heading, places, np.minimum(series, top), _time_ticks(places, names))
    return chart._replace(y=(0, top), y_ticks=[(0, "0"), (top, percent(top))])


def _series(part: Breakdown, k: int) -> np.ndarray:
    return np.array([part["shares"][k], part["low"][k], part["high"][k]], float)


def _periods(time: Breakdown) -> tuple[list[int], list[float], list[str]]:
    """The numbers, places and names of those that a chart shows, which stray dates are not."""
    shown = {number: x for number, x in enumerate(time["places"]) if x is not None}
    names = [time["names"][number] for number in shown]
    if time["is_partial"]:
        names[-1] += " (partial)"
    return list(shown), list(shown.values()), names


def _heading(topics: Sequence[Topic], part: Breakdown, k: int) -> str:
    return shortened(row_names(topics, part)[k], 60) if "topics" in part else title(topics, k)


def over_time(topics: Sequence[Topic], time: Breakdown, k: int) -> Chart:
    """Of a topic, or in the upper level's breakdown of a parent."""
    shown, places, names = _periods(time)
    series = _series(time, k)[:, shown]
    chart = _share_curve(_heading(topics, time, k), places, names, series)
    if time["is_partial"] and np.isfinite(series[0, -1]):
        last = Mark("dot", places[-1:], [min(series[0, -1], chart.y[1])], "weak", names[-1])
        return chart._replace(marks=[*chart.marks, last])
    return chart


def counts_over_time(topics: Sequence[Topic], time: Breakdown, k: int | None) -> Chart:
    """The texts that have that topic, or all texts."""
    shown, places, names = _periods(time)
    counts = time["sizes"] if k is None else time["counts"][k]
    half = min(np.diff(places), default=1) / 2
    marks = []
    for number, place, name in zip(shown, places, names, strict=True):
        tone: Tone = "weak" if time["is_partial"] and number == shown[-1] else "strong"
        if count := counts[number]:
            sides = place - 0.85 * half, place + 0.85 * half
            marks.append(Mark("box", sides, (0, count), tone, f"{name}: {count:,}"))
    top = max((mark.ys[1] for mark in marks), default=1)
    x = places[0] - half, places[-1] + half
    heading = "All texts" if k is None else _heading(topics, time, k)
    y_ticks = [(0, "0"), (top, f"{top:,}")]
    return Chart(heading, marks, x, (0, top), CURVE, _time_ticks(places, names), y_ticks)


def by_file(topics: Sequence[Topic], files: Sequence[File], k: int) -> Chart:
    shares = np.array([file["shares"][k] for file in files], float)
    series = np.array([shares, *wilson_interval(shares, np.array([x["size"] for x in files]))])
    names = [shortened(file["name"], 16) for file in files]
    return _share_curve(title(topics, k), range(len(files)), names, series)


def _intervals(series: np.ndarray, hints: Sequence[str], limit: float) -> list[Mark]:
    """A row for each value, with its interval, which ends at `limit` at the latest."""
    marks = []
    for row, (value, low, high) in enumerate(series.T.tolist()):
        if np.isfinite(value):
            marks.append(Mark("line", (low, min(high, limit)), (row, row), "faint"))
            marks.append(Mark("dot", [value], [row], text=hints[row]))
    return marks


def by_group(topics: Sequence[Topic], group: Breakdown, k: int) -> Chart:
    series = _series(group, k)
    top = _share_scale(series)
    hints = [f"{percent(x)} of {n:,} texts" for x, n in zip(series[0], group["sizes"], strict=True)]
    names = list(enumerate(shortened(name, 18) for name in group["names"]))
    ticks = [(0, "0"), (top / 2, percent(top / 2)), (top, percent(top))]
    marks = _intervals(series, hints, top)
    height = SMALL_ROW * len(names)
    return Chart(title(topics, k), marks, (0, top), _rows(len(names)), height, ticks, names)


def effects(term: str, table: pd.DataFrame) -> Chart:
    """`table` has that term's rows of the table of effects."""
    series = table[["estimate", "low", "high"]].to_numpy(float).T
    farthest = max(np.abs(series).max(), 1e-9)
    round_numbers = 10 ** np.floor(np.log10(farthest)) * np.array([1, 2, 3, 4, 6, 8, 10])
    reach = round_numbers[np.searchsorted(round_numbers, farthest)]
    rows = _rows(len(table))
    marks = [Mark("line", (0, 0), rows, "weak"), *_intervals(series, [""] * len(table), reach)]
    labels = (
        f"{k} · {shortened(name, 28)}"
        for k, name in zip(table["topic"], table["name"], strict=True)
    )
    ticks = [
        (x, f"{100 * x:+.3g}" if x else "0") for x in (-reach, -reach / 2, 0, reach / 2, reach)
    ]
    heading = f"{shortened(term, 28)}, in points"
    return Chart(
        heading, marks, (-reach, reach), rows, ROW * len(table), ticks, list(enumerate(labels))
    )


def by_label(topics: Sequence[Topic], label: Labels) -> Chart:
    """Topics go by their commonest label, so that agreement shows as a diagonal."""
    counts = np.nan_to_num(np.array(label["counts"], float)).astype(int)
    order = np.lexsort((-counts.max(1), counts.argmax(1))).tolist()
    marks = []
    for row, k in enumerate(order):
        for column in np.flatnonzero(counts[k]).tolist():
            share = counts[k, column] / counts[k].sum()
            sides = column - 0.48, column + 0.48
            marks.append(Mark("box", sides, (row - 0.47, row + 0.47), size=share, topic=k))
            tone: Tone = "inverse" if share > 0.6 else "main"
            marks.append(Mark("label", [column], [row], tone, str(counts[k, column]), topic=k))
    return Chart(
        "Texts by topic and label",
        marks,
        x=(-0.5, counts.shape[1] - 0.5),
        y=_rows(len(order)),
        height=22 * len(order),
        x_ticks=list(enumerate(shortened(name, 28) for name in label["names"])),
        y_ticks=list(enumerate(title(topics, k, 18) for k in order)),
        least_width=32 * counts.shape[1],
        upright_ticks=True,
    )


def curves(found: dict[str, Any]) -> list[Chart]:
    epochs = found["epochs"]
    ticks = list({epochs[0]: "epoch 1", epochs[-1]: f"epoch {epochs[-1]}"}.items())
    return [
        _curve(
            heading,
            epochs,
            np.array([found[name][x] for x in ("mean", "low", "high")], float),
            ticks,
        )
        for name, heading in CURVES.items()
    ]


def topic_counts(choice: Mapping[str, Any]) -> list[Chart]:
    """The counts that were tried are evenly spaced."""
    counts = choice["counts"]
    places = range(len(counts))
    chosen = counts.index(choice["chosen"])
    ends = [place for place in (0, places[-1]) if abs(place - chosen) > 2]  # or labels would touch
    ticks = [(place, str(counts[place])) for place in sorted([*ends, chosen])]
    charts = []
    for name in filter(choice.get, COUNT_SCORES):
        chart = _curve(name.capitalize(), places, np.array([choice[name]] * 3, float), ticks)
        rule = Mark("line", (chosen, chosen), chart.y, "weak")
        charts.append(chart._replace(marks=[rule, *chart.marks]))
    return charts
