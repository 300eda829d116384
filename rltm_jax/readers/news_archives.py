"""Articles that Nexis saved as one text or Word file."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

_BOUNDARY = re.compile(r"\s*(\d+ of \d+ DOCUMENTS?|End of Document)\s*")
_FIELD = re.compile(
    r"(?i)(byline|section|length|dateline|highlight|load-date|language|publication-type|graphic): "
)
_DATE = re.compile(r"[A-Z][a-z]+ (\d\d?, )?\d{4}\b")


def is_nexis(start: Sequence[str]) -> bool:
    has_length = any(re.match(r"(?i)length:\s\d+ words", line) for line in start)
    return has_length and any(map(_BOUNDARY.fullmatch, start))


def articles(lines: Iterable[str]) -> Iterator[dict[str, str]]:
    for is_boundary, part in itertools.groupby(lines, lambda x: bool(_BOUNDARY.fullmatch(x))):
        if not is_boundary and (article := _article(list(part))):
            yield article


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
    found = {name: paragraphs[i].partition(": ")[2] for i, name in fields.items()}
    dates = [(i, x[0]) for i, line in enumerate(head) if i and (x := _DATE.match(line))]
    if dates:
        place, date = dates[0]
        found |= {"source": head[place - 1], "date": date}
        # The headline is below the date. In Nexis Uni it is above the source, and below any cover.
        head = head[place + 1 :] or head[: place - 1][-1:]
    return {"text": "\n\n".join(head + body), "title": " ".join(head)} | found


def _paragraphs(lines: list[str]) -> Iterator[str]:
    """Wrapped lines are joined. Nexis Uni, which heads the body with "Body", wraps none."""
    tidied = [" ".join(line.split()) for line in lines]
    if "Body" in tidied:
        yield from filter(None, tidied)
        return
    for is_filled, group in itertools.groupby(tidied, bool):
        if is_filled:
            joined = list(group)
            is_list = any(_FIELD.match(x) or x.startswith("Copyright ") for x in joined[1:])
            yield from joined if is_list else [" ".join(joined)]
