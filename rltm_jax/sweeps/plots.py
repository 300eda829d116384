"""A sweep's plots, a set for each corpus. Bands and bars are 90% intervals over seeds."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from rltm_jax.disk.atomic import remove, replacing
from rltm_jax.scores.intervals import mean_interval
from rltm_jax.sweeps.grid import Point
from rltm_jax.sweeps.tables import TITLES

FORMATS = ("png", "pdf", "svg")
LINES = 10  # in one figure: as many as there are distinct colours
SCORES = ("npmi", "npmi_strict", "diversity", "quality")
CURVES = {"loss": "training loss"} | {name: TITLES[name] for name in SCORES[:3]}

Curves = dict[str, np.ndarray]  # one run's history by epoch


@matplotlib.rc_context({"text.parse_math": False, "pdf.fonttype": 42})  # a $ is a dollar
def write_plots(
    points: list[Point], scores: pd.DataFrame, curves: Mapping[int, list[Curves]], folder: Path
) -> None:
    for suffix in FORMATS:  # an earlier grid may have had more
        for path in (*folder.glob(f"*-curves*.{suffix}"), *folder.glob(f"*-scores.{suffix}")):
            remove(path)
    for corpus in dict.fromkeys(point.config.corpus for point in points):
        some = [point for point in points if point.config.corpus == corpus]
        figures = {"scores": _scores(some, scores)}
        for page, start in enumerate(range(0, len(some), LINES), 1):
            name = "curves" if page == 1 else f"curves-{page}"
            figures[name] = _curves(some[start : start + LINES], curves)
        for name, figure in figures.items():
            figure.suptitle(corpus or "")
            _add_legend(figure)
            for suffix in FORMATS:
                with replacing(folder / f"{Path(corpus or 'input').name}-{name}.{suffix}") as draft:
                    figure.savefig(draft, format=suffix, dpi=100)


def _panels(height: float = 3.6, sharey: bool = False) -> Figure:
    figure = Figure((14, height), layout="constrained")
    for panel in figure.subplots(1, 4, sharey=sharey):
        panel.grid(alpha=0.3)
    return figure


def _band(panel: Axes, x: ArrayLike, interval: ArrayLike, label: str, marker: str) -> None:
    mean, half_width = np.asarray(interval)
    (line,) = panel.plot(x, mean, label=label, marker=marker, markersize=4, linewidth=1.3)
    color = line.get_color()
    panel.fill_between(x, mean - half_width, mean + half_width, color=color, alpha=0.2, linewidth=0)


def _add_legend(figure: Figure) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if labels:
        columns = max(150 // (max(map(len, labels)) + 8), 1)
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
        figure.set_figheight(figure.get_figheight() + 0.25 * -(-len(labels) // columns))


def _curves(points: list[Point], curves: Mapping[int, list[Curves]]) -> Figure:
    figure = _panels()
    for panel, (name, title) in zip(figure.axes, CURVES.items(), strict=True):
        for point in points:
            interval = mean_interval([run[name] for run in curves[point.number]])
            epochs = np.arange(1, len(interval[0]) + 1)
            _band(panel, epochs, interval, point.describe("corpus"), "o" if epochs[-1] < 10 else "")
        panel.set(xlabel="epoch", title=title)
    return figure


def _intervals(points: list[Point], scores: pd.DataFrame, name: str) -> np.ndarray:
    """[2, points]: the means, and the half-widths."""
    return np.transpose([mean_interval(scores[name][scores["point"] == x.number]) for x in points])


def _scores(points: list[Point], scores: pd.DataFrame) -> Figure:
    """Lines along the longest numeric axis if a few hold all points, or else a row a point."""
    values = {name: {point.axes[name] for point in points} for name in points[0].axes}
    numeric = [name for name in values if {type(x) for x in values[name]} <= {int, float}]
    axis = max(numeric, key=lambda name: len(values[name]), default="")
    lines: dict[str, list[Point]] = {}
    for point in sorted(points, key=lambda point: point.axes.get(axis, 0)):
        lines.setdefault(point.describe("corpus", axis), []).append(point)
    n_places = len(values.get(axis, ()))
    if n_places < 3 or len(lines) > LINES or len(lines) * n_places != len(points):
        return _rows(points, scores)
    figure = _panels()
    for panel, name in zip(figure.axes, SCORES, strict=True):
        for label, line in lines.items():
            x = [point.axes[axis] for point in line]
            _band(panel, x, _intervals(line, scores, name), label, "o")
            paper = [point.published.get(name, np.nan) for point in line]
            if not np.isnan(paper).all():
                panel.plot(x, paper, "x", color=panel.lines[-1].get_color(), label=f"paper {label}")
        panel.set(xlabel=axis, title=TITLES[name])
    return figure


def _rows(points: list[Point], scores: pd.DataFrame) -> Figure:
    figure = _panels(1.2 + 0.36 * len(points), sharey=True)
    y = np.arange(len(points))
    for panel, name in zip(figure.axes, SCORES, strict=True):
        mean, half_width = _intervals(points, scores, name)
        panel.errorbar(mean, y, xerr=np.nan_to_num(half_width), fmt="o", label="last epoch")
        best = _intervals(points, scores, f"best_{name}")[0]
        panel.plot(best, y, "|", markersize=12, label="best epoch")
        paper = [point.published.get(name, np.nan) for point in points]
        if not np.isnan(paper).all():
            panel.plot(paper, y, "x", color="black", label="paper")
        panel.set_title(TITLES[name])
    labels = [textwrap.fill(point.describe("corpus"), 60) for point in points]
    figure.axes[0].set_yticks(y, labels, fontsize=8)
    figure.axes[0].set_ylim(len(y) - 0.5, -0.5)
    return figure
