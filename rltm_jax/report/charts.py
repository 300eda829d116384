"""Every chart, drawn once for both the page and `rltm_jax.plots`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rltm_jax.inference.overview import Breakdown, Files, Labels
from rltm_jax.inference.topic_table import Topic
from rltm_jax.report.drawing import Chart, Mark, Ticks, percent, shortened

ROW, SMALL_ROW, CURVE = 25, 19, 105  # heights in pixels
CURVES = {"loss": "Loss", "npmi": "NPMI", "npmi_strict": "Strict NPMI", "diversity": "Diversity"}
COUNT_SCORES = ("score", "stability", "quality", "separation")
MAX_NUMBERED, MAX_NAMED = 120, 30  # topics on the map


def title(topics: Sequence[Topic], k: int, length: int = 48) -> str:
    return f"{k} · {shortened(topics[k].name, length)}{' (weak)' * topics[k].weak}"


def _tone(topic: Topic) -> Any:
    return "weak" if topic.weak else "main"


def _rows(n: int) -> tuple[float, float]:
    return n - 0.5, -0.5


def _bar(
    row: int, length: float, text: str, tone: Any = "main", k: int | None = None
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
    return Chart("Mean share of a text", marks, x, _rows(len(order)), ROW * len(order), (), ticks)


def parent_over_time(topics: Sequence[Topic], time: Breakdown) -> list[Chart]:
    """`time` is the upper level's. A topic that is its own parent has its chart already."""
    series = zip(time["topics"], time["mean"], time["low"], time["high"], strict=True)
    return [
        _share_curve(shortened(name, 60), time["places"], time["names"], *rest)
        for k, *rest in series
        if (name := topics[k].parent)
    ]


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
        (xa, ya), (xb, yb), x = ends[int(a)], ends[int(b)], -height / (tree[-1][2] or 1)
        marks.append(Mark("line", (xa, x, x, xb), (ya, ya, yb, yb)))
        ends[node] = x, (ya + yb) / 2
    return Chart("Hierarchy of the topics", marks, (-1.02, 3), _rows(len(topics)), 22 * len(topics))


def _curve(
    name: str, xs: Sequence[float], series: Sequence[Sequence[float]], ticks: Ticks
) -> Chart:
    """`series` are the mean, and the lower and upper edges of its band."""
    mean, low, high = series
    marks = [Mark("area", [*xs, *xs[::-1]], [*high, *low[::-1]]), Mark("line", xs, mean)]
    marks += [Mark("dot", [x], [y]) for x, y in zip(xs, mean, strict=True) if len(xs) < 5]
    x = (xs[0], xs[-1]) if len(xs) > 1 else (xs[0] - 1, xs[0] + 1)
    y = min(low), max(max(high), min(low) + 1e-6)
    return Chart(name, marks, x, y, CURVE, ticks, [(edge, f"{edge:.3g}") for edge in y])


def _share_scale(mean: Sequence[float], high: Sequence[float]) -> float:
    """The wide interval of a period with two documents must not flatten the others."""
    return max(min(max(high), 1.5 * max(mean)), 1e-3)


def _time_ticks(places: Sequence[float], names: Sequence[str]) -> Ticks:
    """The first and last period, and the one nearest the middle if there is room for its name."""
    ticks = [(place, shortened(name, 16)) for place, name in zip(places, names, strict=True)]
    middle, span = (places[0] + places[-1]) / 2, places[-1] - places[0]
    nearest = min(ticks, key=lambda tick: abs(tick[0] - middle))
    has_room = abs(nearest[0] - middle) < span / 10 and max(map(len, names)) <= 7
    return list(dict.fromkeys([ticks[0], *[nearest] * has_room, ticks[-1]]))


def _share_curve(
    heading: str, places: Sequence[float], names: Sequence[str], *series: Sequence[float]
) -> Chart:
    mean, low, high = series
    top, ticks = _share_scale(mean, high), _time_ticks(places, names)
    chart = _curve(heading, places, (mean, low, [min(y, top) for y in high]), ticks)
    return chart._replace(y=(0, top), y_ticks=[(0, "0"), (top, percent(top))])


def over_time(topics: Sequence[Topic], time: Breakdown, k: int) -> Chart:
    series = time["mean"][k], time["low"][k], time["high"][k]
    return _share_curve(title(topics, k), time["places"], time["names"], *series)


def by_file(topics: Sequence[Topic], files: Files, k: int) -> Chart | None:
    """Over the files in which the topic's texts are known, with Wilson's intervals."""
    counts, z = np.array(files["counts"][k], float), 1.645
    if not len(known := np.flatnonzero(np.isfinite(counts))):
        return None
    totals = files.get("totals") or np.array(files["counts"], float).sum(0)
    counts, n = counts[known], np.maximum(totals, 1)[known]
    centre, half = counts + z**2 / 2, z * np.sqrt(counts * (1 - counts / n) + z**2 / 4)
    series = counts / n, (centre - half) / (n + z**2), (centre + half) / (n + z**2)
    names = [files["names"][place] for place in known]
    return _share_curve(title(topics, k), known.tolist(), names, *(x.tolist() for x in series))


def by_group(topics: Sequence[Topic], group: Breakdown, k: int) -> Chart:
    mean, low, high = group["mean"][k], group["low"][k], group["high"][k]
    top, marks = _share_scale(mean, high), []
    for row, size in enumerate(group["sizes"]):
        hint = f"{percent(mean[row])} of {size:,} texts"
        marks.append(Mark("line", (low[row], min(high[row], top)), (row, row), "faint"))
        marks.append(Mark("dot", [mean[row]], [row], text=hint))
    names = list(enumerate(shortened(name, 18) for name in group["names"]))
    ticks = [(0, "0"), (top / 2, percent(top / 2)), (top, percent(top))]
    height = SMALL_ROW * len(names)
    return Chart(title(topics, k), marks, (0, top), _rows(len(names)), height, ticks, names)


def by_label(topics: Sequence[Topic], label: Labels) -> Chart:
    """Topics go by their commonest label, so that agreement shows as a diagonal."""
    counts, marks = label["counts"], []
    order = sorted(
        range(len(counts)), key=lambda k: (counts[k].index(max(counts[k])), -max(counts[k]))
    )
    for row, k in enumerate(order):
        for column, count in (x for x in enumerate(counts[k]) if x[1]):
            share, corners = count / sum(counts[k]), (column - 0.48, column + 0.48)
            marks.append(Mark("box", corners, (row - 0.47, row + 0.47), size=share, topic=k))
            tone: Any = "inverse" if share > 0.6 else "main"
            marks.append(Mark("label", [column], [row], tone, str(count), topic=k))
    columns = list(enumerate(shortened(name, 28) for name in label["names"]))
    rows = list(enumerate(title(topics, k, 18) for k in order))
    box = (-0.5, len(columns) - 0.5), _rows(len(rows)), 22 * len(rows)
    return Chart("Texts by topic and label", marks, *box, columns, rows, 32 * len(columns), True)


def curves(found: dict[str, Any]) -> list[Chart]:
    epochs = found["epochs"]
    ticks = list({epochs[0]: "epoch 1", epochs[-1]: f"epoch {epochs[-1]}"}.items())
    return [
        _curve(heading, epochs, [found[name][x] for x in ("mean", "low", "high")], ticks)
        for name, heading in CURVES.items()
    ]


def topic_counts(choice: Mapping[str, Any]) -> list[Chart]:
    """The counts that were tried are evenly spaced."""
    counts, charts = choice["counts"], []
    places, chosen = list(range(len(counts))), counts.index(choice["chosen"])
    ticks = [(place, str(counts[place])) for place in sorted({0, chosen, places[-1]})]
    for name in (name for name in COUNT_SCORES if name in choice):
        chart = _curve(name.capitalize(), places, [choice[name]] * 3, ticks)
        rule = Mark("line", (chosen, chosen), chart.y, "weak")
        charts.append(chart._replace(marks=[rule, *chart.marks]))
    return charts
