"""A chart as plain marks. svg.py shows any chart in the page, and figures.py in Matplotlib."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Ticks = Sequence[tuple[float, str]]
Tone = Literal["main", "weak", "faint", "strong", "number", "inverse"]


class Mark(NamedTuple):
    """A box has two opposite corners. A disc's `size` is its radius, and a box's its strength."""

    kind: Literal["line", "area", "box", "dot", "disc", "text", "label"]  # a label is centred
    xs: Sequence[float]
    ys: Sequence[float]
    tone: Tone = "main"
    text: str = ""  # shown by a text or a label; for other marks, a hint under the pointer
    size: float | None = None
    topic: int | None = None  # which it links to


class Chart(NamedTuple):
    title: str
    marks: Sequence[Mark]
    x: tuple[float, float]  # left, right
    y: tuple[float, float]  # bottom, top
    height: int | None  # in pixels; None for a square
    x_ticks: Ticks = ()
    y_ticks: Ticks = ()
    least_width: int = 0  # in pixels
    upright_ticks: bool = False  # the x axis's names are turned, to fit


def shortened(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length - 1]}…"


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
