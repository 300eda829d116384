"""report.html: one file that needs no network."""

import re
from pathlib import Path
from typing import NamedTuple

import jinja2

from rltm_jax import __version__
from rltm_jax.describe.privacy import WHAT_REMAINS, withheld_topics
from rltm_jax.disk.atomic import write_text
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.topic_table import parents_of
from rltm_jax.report import charts
from rltm_jax.report.changes import change_log
from rltm_jax.report.drawing import counted, percent
from rltm_jax.report.findings import findings, headline, how_to_read
from rltm_jax.report.svg import as_svg
from rltm_jax.text.cleaning import REMOVED


class Detail(NamedTuple):
    """What each topic gets."""

    quotes: int
    characters: int
    words: int
    has_charts: bool


MAX_BYTES = 9_500_000  # under the 10 MB that many mail servers allow
DETAILS = (  # the first that fits is taken
    Detail(200, 900, 50, True),
    Detail(40, 300, 50, True),
    Detail(10, 300, 30, True),
    Detail(3, 300, 30, True),
    Detail(2, 200, 20, False),
    Detail(0, 0, 10, False),
)
# Control characters, which HTML forbids, and overrides that would turn the text after them around.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff\ufffe\uffff]")
TALLIED = {
    "cut_from": "documents, cut into the passages that the next lines count",
    "read": "read",
    "train": "trained on",
    "beyond_graph": "beyond the sample that was trained on, and given a topic",
    "validation": "held out for validation",
    "test": "held out for testing",
    "blank": "blank, and given no topic",
    "emptied": "of those had no word once cleaned, such as emoji or a placeholder",
    "non_answers": "of those were non-answers, such as “none” or “N/A”",
    **{kind: f"cleaned of {what}" for kind, what in REMOVED.items()},
    "without_words": "without a vocabulary word, and given a topic by their meaning",
    "spare_copies": "further copies of a frequent text: not trained on, but given a topic",
    "predicted": "with an embedding predicted from their words",
    "cut_short": "cut short for the encoder; all their words are counted",
}


def write_report(path: Path, model: FittedModel) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "thousands": "{:,}".format, "svg": as_svg}
    environment.globals |= {
        "topics": model.topics,
        "overview": model.overview,
        "config": model.config,
        "charts": charts,
        "headline": headline(model),
        "how_to_read": how_to_read(model),
        "parents": parents_of(model.topics),
        "findings": findings(model),
        "withheld": withheld_topics(model),
        "changes": change_log(model),
        "version": __version__,
        "tallied": TALLIED,
    }
    template = environment.get_template("report.html")
    for detail in DETAILS:
        page = template.render(detail=detail, disclosure=_disclosure(model, detail.quotes))
        page = _UNPRINTABLE.sub(" ", page)
        if len(page.encode()) <= MAX_BYTES:
            break
    write_text(path, page)


def _disclosure(model: FittedModel, n_quotes: int) -> str:
    """What a person hands over with the page."""
    if not model.keeps_text:
        return WHAT_REMAINS
    rows = {quote["row"] for topic in model.topics for quote in topic.typical[:n_quotes]}
    tally = model.overview.documents
    texts = counted(tally.get("cut_from", tally["read"] - tally["blank"]), "text")
    return f"This page quotes {len(rows):,} of the {texts}, in whole or in part."
