"""Articles that Nexis saved as one text file."""

import itertools
import re
from collections.abc import Iterator

from rltm_jax.readers.old_table import Request, Table
from rltm_jax.readers.text_files import TextFile

_BOUNDARY = re.compile(r"\s*(\d+ of \d+ DOCUMENTS?|End of Document)\s*")
_FIELD = re.compile(
    r"(?i)(byline|section|length|dateline|highlight|load-date|language|publication-type|graphic): "
)
_DATE = re.compile(r"[A-Z][a-z]+ (\d\d?, )?\d{4}\b")


def is_nexis(text: TextFile, request: Request) -> bool:
    has_length = any(re.match(r"(?i)length:\s\d+ words", line) for line in text.start)
    return has_length and any(map(_BOUNDARY.fullmatch, text.start))


def read_nexis(text: TextFile, request: Request) -> Table:
    parts = itertools.groupby(text, lambda line: bool(_BOUNDARY.fullmatch(line)))
    articles = (_article(list(lines)) for is_boundary, lines in parts if not is_boundary)
    return Table(article.items() for article in articles if article)


def _article(lines: list[str]) -> dict[str, str]:
    """The body lies between the fields at the head and LOAD-DATE. A cover page has no fields."""
    paragraphs = list(_paragraphs(lines))
    fields = {i: x[1].lower() for i, text in enumerate(paragraphs) if (x := _FIELD.match(text))}
    if not fields:
        return {}
    first = min(fields)
    end = next((i for i, name in fields.items() if name == "load-date"), len(paragraphs))
    body = [paragraphs[i] for i in range(first, end) if i not in fields and paragraphs[i] != "Body"]
    head = [x for x in paragraphs[:first] if not x.startswith("Copyright ")]
    dated = next((i for i, line in enumerate(head) if _DATE.match(line)), None)
    found = {name: paragraphs[i].partition(": ")[2] for i, name in fields.items()}
    if dated:
        # The headline is below the date, or in Nexis Uni above the source.
        found |= {"source": head[dated - 1], "date": _DATE.match(head[dated])[0]}  # type: ignore[index]
        head = head[dated + 1 :] or head[: dated - 1]
    return {"text": "\n\n".join(head + body), "title": " ".join(head)} | found


def _paragraphs(lines: list[str]) -> Iterator[str]:
    """Wrapped lines are joined. Nexis Uni wraps none, and has no gaps between its fields."""
    for is_filled, group in itertools.groupby(map(str.split, lines), bool):
        if is_filled:
            joined = list(map(" ".join, group))
            is_list = any(_FIELD.match(x) or x.startswith("Copyright ") for x in joined[1:])
            yield from joined if is_list else [" ".join(joined)]
