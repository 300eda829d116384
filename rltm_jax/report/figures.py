"""Any charts as a Matplotlib figure."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from matplotlib.text import Text

from rltm_jax.report.drawing import Chart, Mark, shortened
from rltm_jax.report.fonts import families_for

BLUE = "#1f6aa5"
ORANGE = "#e0a050"
PIXELS = 110  # of a chart's height, to the inch
COLUMNS = 4  # of small multiples; these sizes are by eye


def as_figure(charts: Sequence[Chart], panel_width: float = 3.3) -> Figure:
    """One chart fills the figure, and several are small multiples, of this width in inches."""
    first = charts[0]
    n_columns = min(len(charts), COLUMNS)
    n_rows = -(-len(charts) // n_columns)
    width = panel_width if len(charts) > 1 else max(7, 3 + first.least_width / PIXELS)
    height = max(chart.height or 6.4 * PIXELS for chart in charts) / PIXELS
    height += 2.4 if first.upright_ticks else 0.7
    figure = Figure((width * n_columns, height * n_rows), layout="constrained")
    for number, chart in enumerate(charts, 1):
        _draw(chart, figure.add_subplot(n_rows, n_columns, number))
    texts = figure.findobj(Text)
    families = families_for("".join(text.get_text() for text in texts))
    for text in texts:
        text.set_fontfamily(families)
    return figure


def _draw(chart: Chart, axes: Axes) -> None:
    # Without parse_math=False, Matplotlib would read a user's $ as mathematics.
    axes.set_title(shortened(chart.title, 42), fontsize=9, loc="left", parse_math=False)
    for mark in chart.marks:
        _add(mark, axes)
    for axis, ticks in ((axes.xaxis, chart.x_ticks), (axes.yaxis, chart.y_ticks)):
        axis.set_ticks([x for x, _ in ticks], [name for _, name in ticks], parse_math=False)
    axes.set(xlim=chart.x, ylim=chart.y, aspect="auto" if chart.height else "equal")
    axes.tick_params(labelsize=8, length=2)
    axes.tick_params("x", labelrotation=90 if chart.upright_ticks else 0)
    axes.spines[["top", "right"] if chart.x_ticks else slice(None)].set_visible(False)


def _add(mark: Mark, axes: Axes) -> None:
    xs, ys = mark.xs, mark.ys
    colour = ORANGE if mark.tone == "weak" else BLUE
    match mark.kind:
        case "line":
            axes.plot(xs, ys, color=colour, alpha=0.5 if mark.tone == "faint" else 1)
        case "area":
            axes.fill(xs, ys, color=colour, alpha=0.2, linewidth=0)
        case "dot":
            axes.plot(xs, ys, "o", color=colour, markersize=4, clip_on=False)
        case "disc":
            axes.add_patch(Circle((xs[0], ys[0]), mark.size or 0, color=colour, alpha=0.35))
        case "box":
            sides = xs[1] - xs[0], ys[1] - ys[0]
            alpha = 0.8 if mark.tone == "strong" else mark.size or 0.3
            axes.add_patch(Rectangle((xs[0], ys[0]), *sides, color=colour, alpha=alpha, lw=0))
        case "text" | "label":
            text, side = (f" {mark.text}", "left") if mark.kind == "text" else (mark.text, "center")
            ink = "white" if mark.tone == "inverse" else "black"
            label = axes.text(xs[0], ys[0], text, ha=side, va="center", size=8.5, color=ink)
            label.set(parse_math=False, in_layout=False)
