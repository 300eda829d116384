"""Any charts as a Matplotlib figure."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from rltm_jax.report.drawing import Chart, Mark, shortened

BLUE, ORANGE = "#1f6aa5", "#e0a050"
PIXELS = 110  # of a chart's height, to the inch
COLUMNS = 4


def as_figure(charts: Sequence[Chart]) -> Figure:
    """One chart fills the figure, and several are small multiples."""
    first, n_columns = charts[0], min(len(charts), COLUMNS)
    n_rows = -(-len(charts) // n_columns)
    width = 3.3 if len(charts) > 1 else max(7, 3 + first.least_width / PIXELS)
    height = max(chart.height or 6.4 * PIXELS for chart in charts) / PIXELS
    height += 2.4 if first.upright_ticks else 0.7
    figure = Figure((width * n_columns, height * n_rows), layout="constrained")
    for number, chart in enumerate(charts, 1):
        _draw(chart, figure.add_subplot(n_rows, n_columns, number))
    return figure


def _draw(chart: Chart, panel: Any) -> None:
    # Without parse_math=False, Matplotlib would read a user's $ as mathematics.
    panel.set_title(shortened(chart.title, 42), fontsize=9, loc="left", parse_math=False)
    for mark in chart.marks:
        _add(mark, panel)
    for axis, ticks in ((panel.xaxis, chart.x_ticks), (panel.yaxis, chart.y_ticks)):
        axis.set_ticks([x for x, _ in ticks], [name for _, name in ticks], parse_math=False)
    panel.set(xlim=chart.x, ylim=chart.y, aspect="auto" if chart.height else "equal")
    panel.tick_params(labelsize=8, length=2)
    panel.tick_params("x", labelrotation=90 * chart.upright_ticks)
    panel.spines[["top", "right"] if chart.x_ticks else slice(None)].set_visible(False)


def _add(mark: Mark, panel: Any) -> None:
    xs, ys, colour = mark.xs, mark.ys, ORANGE if mark.tone == "weak" else BLUE
    match mark.kind:
        case "line":
            panel.plot(xs, ys, color=colour, alpha=0.5 if mark.tone == "faint" else 1)
        case "area":
            panel.fill(xs, ys, color=colour, alpha=0.2, linewidth=0)
        case "dot":
            panel.plot(xs, ys, "o", color=colour, markersize=4, clip_on=False)
        case "disc":
            panel.add_patch(Circle((xs[0], ys[0]), mark.size or 0, color=colour, alpha=0.35))
        case "box":
            sides, alpha = (xs[1] - xs[0], ys[1] - ys[0]), mark.size or 0.3
            panel.add_patch(Rectangle((xs[0], ys[0]), *sides, color=colour, alpha=alpha, lw=0))
        case "text" | "label":
            text, side = (f" {mark.text}", "left") if mark.kind == "text" else (mark.text, "center")
            ink = "white" if mark.tone == "inverse" else "black"
            style = {"fontsize": 8.5, "color": ink, "parse_math": False, "in_layout": False}
            panel.text(xs[0], ys[0], text, ha=side, va="center", **style)
