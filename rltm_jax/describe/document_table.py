"""documents.csv and passages.csv: a line for each input record, and for each passage."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rltm_jax.disk.csv_files import write_csv
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.topic_table import Topic, parent_names
from rltm_jax.readers.columns import column_key
from rltm_jax.text.passages import Passages

SPELLED = {True: "true", False: "false", None: ""}


def topic_columns(n_topics: int) -> list[str]:
    return [f"topic_{number}" for number in range(n_topics)]


def top_topics(proportions: np.ndarray) -> list[int | None]:
    blank, topics = np.isnan(proportions[:, 0]).tolist(), proportions.argmax(1).tolist()
    return [None if is_blank else topic for is_blank, topic in zip(blank, topics, strict=True)]


class Details(NamedTuple):
    """What a table has beside the released columns."""

    names: Sequence[str]  # of the topics
    columns: Mapping[str, Sequence[Any]]  # the input's own
    parents: Sequence[str] | None = None  # of the topics

    @classmethod
    def of(cls, topics: Sequence[Topic], columns: Mapping[str, Sequence[Any]]) -> "Details":
        return cls([topic.name for topic in topics], columns, parent_names(topics))


def document_table(
    assignment: Assignment,
    ids: Mapping[str, Sequence[Any]],
    details: Details | None = None,
    with_proportions: bool = True,
) -> tuple[list[str], Iterator[list[Any]]]:
    """The header and the rows. `ids` holds the id column, if there is one."""
    proportions, fits = assignment.proportions, assignment.fits
    header = ["row", "topic", "probability"] + topic_columns(
        proportions.shape[1]
    ) * with_proportions
    ours, own = (
        [*header, *["name", "fits"] * bool(details)],
        dict(details.columns if details else {}),
    )
    own = {name: x for name, x in own.items() if column_key(name) not in map(column_key, ids)}
    last = ["parent"] * bool(details and details.parents) + ["codes"] * bool(details)
    theirs = apart([*ids, *own], ours + last)
    header += theirs[: len(ids)] + ours[len(header) :] + theirs[len(ids) :] + last

    def codes_of(row: int, topic: int) -> list[int]:
        some = [topic] if assignment.codes is None else assignment.codes[row].nonzero()[0].tolist()
        return sorted(some, key=lambda k: -proportions[row, k])

    def rows() -> Iterator[list[Any]]:
        cells = zip(top_topics(proportions), *ids.values(), *own.values(), strict=True)
        for row, (topic, *given) in enumerate(cells):
            shares = proportions[row].tolist()
            if details:
                verdict = None if topic is None or fits is None else bool(fits[row])
                given[len(ids) : len(ids)] = (
                    None if topic is None else details.names[topic],
                    verdict,
                )
                names = [] if topic is None else [details.names[k] for k in codes_of(row, topic)]
                if details.parents:
                    given.append(None if topic is None else details.parents[topic])
                given.append("; ".join(names) or None)
            yield [row, topic, shares[topic or 0], *shares * with_proportions, *given]

    return header, rows()


def passage_table(
    assignment: Assignment,
    ids: Mapping[str, Sequence[Any]],
    details: Details | None,
    with_text: bool,
    with_proportions: bool = True,
) -> tuple[list[str], Iterator[list[Any]]]:
    """As for documents, with each passage's place in its document, and without the input's own."""
    passages = assignment.texts
    assert isinstance(passages, Passages)
    places, rows = ["passage", "start", "end"], passages.rows.tolist()
    names = apart(list(ids), [*places, "text"])
    own = {name: [x[row] for row in rows] for name, x in zip(names, ids.values(), strict=True)}
    details = details and details._replace(columns={})
    header, table = document_table(assignment, own, details, with_proportions)
    lines = (
        [row, place - int(passages.edges[row]), *span, *cells, *[text] * with_text]
        for (place, *cells), row, span, text in zip(
            table, rows, passages.spans.tolist(), passages, strict=True
        )
    )
    return ["row", *places, *header[1:], *["text"] * with_text], lines


def apart(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    """A column of the input that has the name of one of ours gets a prefix."""
    used, found = set(taken), []
    for name in names:
        while name.lower() in used:
            name = f"input_{name}"
        used.add(name.lower())
        found.append(name)
    return found


def write_documents(
    path: Path, assignment: Assignment, ids: Mapping[str, Sequence[Any]], details: Details | None
) -> None:
    """A workbook if the name ends in .xlsx, with a sheet for any passages; and else CSV."""
    header, rows = document_table(assignment.by_record(), ids, details)
    if path.suffix.lower() != ".xlsx":
        write_table(path, header, rows, details)
        return
    from rltm_jax.disk.xlsx_files import require_room, write_xlsx
    from rltm_jax.disk.xlsx_files import rows_sheet as Sheet

    require_room(len(assignment.proportions), len(header))
    sheets = [Sheet("Texts", header, rows, range(2, 3 + assignment.proportions.shape[1]))]
    if isinstance(assignment.texts, Passages):
        sheets.append(Sheet("Passages", *passage_table(assignment, ids, details, True, False), [5]))
    write_xlsx(path, sheets)


def write_table(
    path: Path, header: list[str], rows: Iterator[list[Any]], details: Details | None
) -> None:
    if details:
        place = header.index("fits")
        rows = ([*x[:place], SPELLED[x[place]], *x[place + 1 :]] for x in rows)
    write_csv(path, header, rows)
