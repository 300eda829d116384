"""Any chart as inline SVG. Places are percentages, so that text keeps its size on a phone."""

import itertools

from markupsafe import Markup, escape

from rltm_jax.report.drawing import Chart, Mark, Ticks

CHARACTER = 6.6  # pixels, of a tick's name


def as_svg(chart: Chart) -> Markup:
    parts = []
    for topic, marks in itertools.groupby(chart.marks, lambda mark: mark.topic):
        drawn = "".join(_mark(mark, chart) for mark in marks)
        link = f'<a href="#topic-{topic}" data-topic="{topic}">{drawn}</a>'
        parts.append(drawn if topic is None else link)
    left = _room(chart.y_ticks)
    below = 20 if chart.x_ticks else 0
    if chart.upright_ticks:
        below = _room(chart.x_ticks)
    size = f"height:{chart.height}px" if chart.height else "aspect-ratio:1"
    kind = "framed" if chart.x_ticks else "clipped"
    return Markup(
        f'<div class="chart" style="padding:0 0 {below}px {left}px;'
        f'min-width:{chart.least_width + left}px"><svg style="{size}" role="group" '
        f'aria-label="{escape(chart.title)}" class="{kind}">'
        f"{_ticks(chart)}<svg>{''.join(parts)}</svg></svg></div>"
    )


def _room(ticks: Ticks) -> int:
    return max((round(8 + CHARACTER * len(name)) for _, name in ticks), default=0)


def _along(value: float, first: float, last: float) -> float:
    return round(100 * (value - first) / (last - first), 2)


def _ticks(chart: Chart) -> str:
    drawn = [
        f'<text class="tick end" x="-6" y="{_along(y, *chart.y[::-1])}%">{escape(name)}</text>'
        for y, name in chart.y_ticks
    ]
    for place, name in chart.x_ticks:
        x = _along(place, *chart.x)
        anchor = "label"
        if len(chart.x_ticks) > 1 and not chart.upright_ticks:  # the outer names point inwards
            anchor = {chart.x_ticks[0][0]: "", chart.x_ticks[-1][0]: "end"}.get(place, "label")
        text = f'<text class="tick {anchor}" y="13">{escape(name)}</text>'
        if chart.upright_ticks:
            text = f'<text class="tick end" x="-6" transform="rotate(-90)">{escape(name)}</text>'
        drawn.append(f'<svg x="{x}%" y="100%">{text}</svg>')
    return "".join(drawn)


def _mark(mark: Mark, chart: Chart) -> str:
    xs = [_along(x, *chart.x) for x in mark.xs]
    ys = [_along(y, *chart.y[::-1]) for y in mark.ys]
    style = f'class="{mark.kind} {mark.tone}"'
    text = escape(mark.text)
    hint = f"<title>{text}</title>" if text else ""
    match mark.kind:
        case "text" | "label":
            return f'<text {style} x="{xs[0]}%" y="{ys[0]}%">{text}</text>\n'
        case "dot" | "disc":
            radius = f"{100 * mark.size / (chart.x[1] - chart.x[0]):.2f}%" if mark.size else 3.5
            return f'<circle {style} cx="{xs[0]}%" cy="{ys[0]}%" r="{radius}">{hint}</circle>'
        case "box":
            heat = "" if mark.size is None else f' fill-opacity="{mark.size:.2f}"'
            return (
                f'<rect {style} x="{min(xs)}%" y="{min(ys)}%" width="{max(xs) - min(xs):.2f}%" '
                f'height="{max(ys) - min(ys):.2f}%"{heat}>{hint}</rect>'
            )
    points = " ".join(f"{x},{y}" for x, y in zip(xs, ys, strict=True))
    line = f'<polyline {style} points="{points}"/>'
    return f'<svg viewBox="0 0 100 100" preserveAspectRatio="none">{line}</svg>'
