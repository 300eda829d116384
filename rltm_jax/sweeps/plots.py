"""A sweep's plots, a set for each corpus. Bands and bars are 90% intervals over seeds."""

import itertools
import textwrap
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from rltm_jax.disk.atomic import replacing
from rltm_jax.scores.intervals import mean_interval
from rltm_jax.sweeps.grid import describe
from rltm_jax.sweeps.tables import ALWAYS, TITLES, Summary

FORMATS = ("png", "pdf", "svg")
LINES = 10  # in one figure: as many as there are distinct colours
CURVES = {"loss": "training loss"} | {name: TITLES[name] for name in ALWAYS[:3]}


@matplotlib.rc_context({"text.parse_math": False, "pdf.fonttype": 42})  # a $ is a dollar
def write_plots(summaries: list[Summary], folder: Path) -> None:
    for corpus in dict.fromkeys(summary.point.config.corpus for summary in summaries):
        some = [summary for summary in summaries if summary.point.config.corpus == corpus]
        pages = [some[start : start + LINES] for start in range(0, len(some), LINES)]
        figures = {"scores": _scores(some)}
        for number, page in enumerate(pages, 1):
            figures["curves" if number == 1 else f"curves-{number}"] = _curves(page)
        for name, figure in figures.items():
            figure.suptitle(corpus or "")
            for suffix in FORMATS:
                with replacing(folder / f"{Path(corpus or 'input').name}-{name}.{suffix}") as draft:
                    figure.savefig(draft, format=suffix, dpi=100)


def _label(summary: Summary, *without: str) -> str:
    axes = summary.point.axes
    return describe({name: axes[name] for name in axes if name not in ("corpus", *without)})


def _panels(height: float = 3.6, **options: Any) -> tuple[Figure, Any]:
    figure = Figure((14, height), layout="constrained")
    return figure, figure.subplots(1, 4, **options)


def _band(panel: Any, x: Any, mean: Any, half_width: Any, label: str, marker: str) -> Any:
    (line,) = panel.plot(x, mean, label=label, marker=marker, markersize=4, linewidth=1.3)
    color = line.get_color()
    panel.fill_between(x, mean - half_width, mean + half_width, color=color, alpha=0.2, linewidth=0)
    panel.grid(alpha=0.3)
    return color


def _legend(figure: Figure, panel: Any) -> None:
    handles, labels = panel.get_legend_handles_labels()
    if labels:
        columns = max(150 // (max(map(len, labels)) + 8), 1)
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
        figure.set_figheight(figure.get_figheight() + 0.25 * -(-len(labels) // columns))


def _curves(summaries: list[Summary]) -> Figure:
    figure, panels = _panels()
    for panel, (name, title) in zip(panels, CURVES.items(), strict=True):
        for summary in summaries:
            mean, half_width = mean_interval([epochs[name] for epochs in summary.epochs])
            epochs = np.arange(1, len(mean) + 1)
            _band(panel, epochs, mean, half_width, _label(summary), "o" * (len(mean) < 10))
        panel.set(xlabel="epoch", title=title)
    _legend(figure, panels[0])
    return figure


def _interval(summaries: list[Summary], name: str) -> np.ndarray:
    return np.array([mean_interval([row[name] for row in s.rows]) for s in summaries]).T


def _scores(summaries: list[Summary]) -> Figure:
    """Lines along the longest numeric axis if a few hold all points, or else a row a point."""
    values = {
        name: {summary.point.axes[name] for summary in summaries}
        for name in summaries[0].point.axes
    }
    numeric = [name for name in values if {type(x) for x in values[name]} <= {int, float}]
    axis = max(numeric, key=lambda name: len(values[name]), default="")
    labels = [_label(summary, axis) for summary in summaries]
    n_lines, n_places = len(set(labels)), len(values.get(axis, ()))
    if n_places < 3 or n_lines > LINES or n_lines * n_places != len(summaries):
        return _rows(summaries)
    ordered = sorted(summaries, key=lambda s: (labels.index(_label(s, axis)), s.point.axes[axis]))
    figure, panels = _panels()
    for panel, name in zip(panels, ALWAYS, strict=True):
        for label, members in itertools.groupby(ordered, lambda s: _label(s, axis)):
            line = list(members)
            x = [summary.point.axes[axis] for summary in line]
            mean, half_width = _interval(line, name)
            color = _band(panel, x, mean, half_width, label, "o")
            paper = [summary.point.published.get(name, np.nan) for summary in line]
            if not np.isnan(paper).all():
                panel.plot(x, paper, "x", color=color, label=f"paper {label}")
        panel.set(xlabel=axis, title=TITLES[name])
    _legend(figure, panels[0])
    return figure


def _rows(summaries: list[Summary]) -> Figure:
    figure, panels = _panels(1.2 + 0.36 * len(summaries), sharey=True)
    y = np.arange(len(summaries))
    for panel, name in zip(panels, ALWAYS, strict=True):
        mean, half_width = _interval(summaries, name)
        panel.errorbar(mean, y, xerr=np.nan_to_num(half_width), fmt="o", label="last epoch")
        panel.plot(
            _interval(summaries, f"best_{name}")[0], y, "|", markersize=12, label="best epoch"
        )
        paper = [summary.point.published.get(name, np.nan) for summary in summaries]
        if not np.isnan(paper).all():
            panel.plot(paper, y, "x", color="black", label="paper")
        panel.set_title(TITLES[name])
        panel.grid(alpha=0.3)
    panels[0].set_yticks(y, [textwrap.fill(_label(s), 60) for s in summaries], fontsize=8)
    panels[0].set_ylim(len(y) - 0.5, -0.5)
    _legend(figure, panels[0])
    return figure
