"""report.html: one file that needs no network."""

from pathlib import Path
from typing import Any

import jinja2

from rltm_jax import __version__
from rltm_jax.disk.atomic import write_text
from rltm_jax.topics.topic_table import Topic

MAX_BYTES = 9_500_000
# With very many topics, each gets less: documents, their characters, words, and whether charts.
DETAIL = ((5, 900, 50, True), (3, 300, 30, True), (2, 200, 20, False), (0, 0, 10, False))
SET_ASIDE = {
    "read": "read",
    "train": "trained on",
    "beyond_graph": "beyond the sample that was trained on, and given a topic",
    "test": "held out for testing",
    "blank": "blank, and given no topic",
    "emptied": "of those had no word once cleaned, such as emoji or a placeholder",
    "html": "cleaned of HTML",
    "headers": "cleaned of e-mail headers",
    "addresses": "cleaned of URLs or addresses",
    "passages": "cleaned of passages that many documents repeat",
    "without_words": "without a vocabulary word: not trained on, but given a topic",
    "spare_copies": "further copies of a frequent text: not trained on, but given a topic",
    "cut_short": "cut short for the encoder; all their words are counted",
}


def _line(places: list[float], series: dict[str, Any], from_zero: bool) -> dict[str, Any]:
    """A curve and its band as SVG points, in a box of 100 by 100."""
    mean, low, high = (series[name] for name in ("mean", "low", "high"))
    if len(places) == 1:
        places, mean, low, high = [0, 1], mean * 2, low * 2, high * 2
    # The wide interval of a period with two documents must not flatten the curve.
    top = min(max(high), 1.5 * max(mean)) if from_zero else max(high)
    bottom = 0 if from_zero else min(low)

    def points(values: list[float]) -> list[str]:
        return [
            f"{100 * (x - places[0]) / (places[-1] - places[0]):.1f},"
            f"{100 - 100 * (min(y, top) - bottom) / (top - bottom or 1):.1f}"
            for x, y in zip(places, values, strict=True)
        ]

    band = points(high) + points(low)[::-1]
    return {"line": " ".join(points(mean)), "band": " ".join(band), "top": top, "bottom": bottom}


def _middle_tick(time: dict[str, Any]) -> dict[str, Any] | None:
    """The period nearest the middle of the axis, if there is room for its name."""
    first, last = time["places"][0], time["places"][-1]
    xs = (round(100 * (place - first) / (last - first or 1), 1) for place in time["places"])
    x, name = min(zip(xs, time["names"], strict=True), key=lambda tick: abs(tick[0] - 50))
    return {"x": x, "name": name} if abs(x - 50) < 10 and len(name) <= 7 else None


def label_order(counts: list[list[int]]) -> list[int]:
    """Topics by their commonest label, so that agreement shows as a diagonal."""
    return sorted(
        range(len(counts)), key=lambda k: (counts[k].index(max(counts[k])), -max(counts[k]))
    )


def write_report(
    path: Path,
    topics: list[Topic],
    overview: dict[str, Any],
    config: dict[str, Any],
    with_text: bool = True,
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda x: f"{x:.1%}" if x < 0.095 else f"{x:.0%}"
    environment.filters["thousands"] = "{:,}".format
    environment.globals |= {"line": _line, "middle_tick": _middle_tick, "label_order": label_order}
    for n_documents, n_characters, n_words, with_charts in DETAIL:
        page = environment.get_template("report.html").render(
            topics=topics,
            overview=overview,
            config=config,
            version=__version__,
            set_aside=SET_ASIDE,
            with_text=with_text,
            n_documents=n_documents,
            n_characters=n_characters,
            n_words=n_words,
            with_charts=with_charts,
        )
        if len(page.encode()) <= MAX_BYTES:
            break
    write_text(path, page)
