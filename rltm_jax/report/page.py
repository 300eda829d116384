"""report.html: one file that needs no network."""

import re
from pathlib import Path
from typing import Any

import jinja2

from rltm_jax import __version__
from rltm_jax.disk.atomic import write_text
from rltm_jax.inference.manifest import require_outside_models
from rltm_jax.inference.overview import Overview
from rltm_jax.inference.topic_table import Topic, parents_of
from rltm_jax.report import charts
from rltm_jax.report.changes import change_log
from rltm_jax.report.drawing import percent
from rltm_jax.report.findings import findings, headline
from rltm_jax.report.svg import as_svg

MAX_BYTES = 9_500_000  # under the 10 MB that many mail servers allow
# Control characters, which HTML forbids, and overrides that would turn the text after them around.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff\ufffe\uffff]")
# With very many topics, each gets less: documents, their characters, words, and whether charts.
DETAIL = (
    *((200, 900, 50, True), (40, 300, 50, True), (10, 300, 30, True), (3, 300, 30, True)),
    *((2, 200, 20, False), (0, 0, 10, False)),
)
SET_ASIDE = {
    "cut_from": "documents, cut into the passages that the next lines count",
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
    "predicted": "with an embedding predicted from their words",
    "cut_short": "cut short for the encoder; all their words are counted",
}


def write_report(
    path: Path,
    topics: list[Topic],
    overview: Overview,
    config: dict[str, Any],
    with_text: bool = True,
) -> None:
    require_outside_models(path)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "thousands": "{:,}".format, "svg": as_svg}
    for n_documents, n_characters, n_words, with_charts in DETAIL:
        page = environment.get_template("report.html").render(
            topics=topics,
            overview=overview,
            config=config,
            charts=charts,
            headline=headline(topics, overview),
            parents=parents_of(topics),
            findings=findings(topics, overview),
            changes=change_log(topics, overview.changes),
            version=__version__,
            set_aside=SET_ASIDE,
            with_text=with_text,
            n_documents=n_documents,
            n_characters=n_characters,
            n_words=n_words,
            with_charts=with_charts,
        )
        page = _UNPRINTABLE.sub(" ", page)
        if len(page.encode()) <= MAX_BYTES:
            break
    write_text(path, page)
