"""Any charts as a Matplotlib figure."""

from collections.abc import Sequence
from contextlib import suppress

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from matplotlib.text import Text

from rltm_jax.progress import log
from rltm_jax.report.drawing import Chart, Mark, shortened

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
    families = _font_families("".join(text.get_text() for text in texts))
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


def _font_families(text: str) -> list[str]:
    """The user's own, and after them installed ones for the scripts that those lack."""
    families = list(rcParams["font.family"])
    missing = {x for x in text if x.isprintable() and not x.isascii()}
    missing -= _glyphs(font_manager.findfont(font_manager.FontProperties()), missing)
    if not missing:
        return families
    manager = font_manager.fontManager  # its list lacks the fonts installed after it was made
    for path in {*font_manager.findSystemFonts()} - {x.fname for x in manager.ttflist}:
        with suppress(OSError, RuntimeError):  # such as a font of bitmaps
            manager.addfont(path)
    for font in sorted(manager.ttflist, key=lambda x: ("Sans" not in x.name, x.name)):
        # "Last Resort" has a box for every character.
        if missing and "Resort" not in font.name and (found := _glyphs(font.fname, missing)):
            families.append(font.name)
            missing -= found
    if missing:
        log.warning(
            f"No installed font has {''.join(sorted(missing)[:5])!r}, so the figure shows boxes. "
            "On Debian, Ubuntu and Colab, `apt-get install fonts-noto-cjk fonts-noto-core`."
        )
    return families


def _glyphs(path: str, wanted: set[str]) -> set[str]:
    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):  # it was removed, or is damaged
        return set()
    return {x for x in wanted if font.get_char_index(ord(x))}
