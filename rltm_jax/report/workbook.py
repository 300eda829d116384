"""The workbook, for a reader who will not open Python."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rltm_jax.describe.document_table import Details, document_table, passage_table
from rltm_jax.disk.xlsx_files import require_room, write_xlsx
from rltm_jax.disk.xlsx_files import rows_sheet as Sheet
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.overview import Overview
from rltm_jax.inference.topic_table import Topic, parent_names, parents_of
from rltm_jax.readers.records import as_texts
from rltm_jax.report.changes import change_log
from rltm_jax.report.drawing import shortened
from rltm_jax.report.findings import findings, headline
from rltm_jax.report.tables import AUDIT_COLUMNS, audit_table, breakdown_table, trend_table
from rltm_jax.text.passages import Passages

QUOTES, QUOTE_LENGTH = 3, 400
_NUMBER = re.compile(
    r"|0|-?[1-9]\d{0,8}|-?(0|[1-9]\d{0,8})\.\d{0,5}[1-9]"
)  # as Excel would show it
GUIDE = {
    "Topics": "Share is a topic's mean part of a text. Support is how often it comes back from "
    "other samples of the texts. Texts counts those whose main topic it is, and coded all that "
    "have it among their codes.",
    "Parents": "Each wider theme with its subtotal, and then its topics.",
    "Passages": "The parts that the texts were cut into, with their first and last characters. A "
    "text's topics are the mix of its passages', and the sizes of topics count passages.",
    "Texts": "Every row of the input, counted from 0. Probability is the topic's part of the text. "
    "Where fits is FALSE, the topic is only the nearest one. Codes has any further topics too.",
    "Audit": "Counted is the share of texts that the model gives a code. Share corrects that by a "
    "random sample that a person coded, and low to high is its 95% interval. Precision is how "
    "often the model's code was right, and recall how often it found the person's.",
    "By period": "Each topic's share of a period's texts, its 90% interval, and its words then.",
    "By group": "Each topic's share of a group's texts, its 90% interval, and its words there.",
    "Trends": "The share of texts before and since the clearest step. A change is claimed where p, "
    "which is corrected for the number of topics, is at most 0.05.",
}


def check_workbook(path: Path, n_rows: int, n_columns: int) -> None:
    if path.suffix.lower() != ".xlsx":
        raise InputError(f"{path} is no name for a workbook. End it with .xlsx.")
    require_room(n_rows, n_columns + 6)


def own_columns(assignment: Assignment, given: Any, with_text: bool) -> dict[str, Sequence[str]]:
    """From a DataFrame or dict, with the texts first unless they are among its columns."""
    items = () if given is None else given.items()
    columns = {str(name): as_texts(cells, f"column {name!r}") for name, cells in items}
    for name, cells in columns.items():
        if len(cells) != (n_rows := len(assignment.proportions)):
            raise InputError(f"The column {name!r} has {len(cells)} rows, and the texts {n_rows}.")
    texts = assignment.texts or []
    if not with_text or any(all(map(str.__eq__, x, texts)) for x in columns.values()):
        return columns
    return {"text": texts} | {
        "input_text" if name == "text" else name: x for name, x in columns.items()
    }


def write_workbook(
    path: Path,
    topics: Sequence[Topic],
    overview: Overview,
    assignment: Assignment,
    ids: Mapping[str, Sequence[Any]],
    columns: Mapping[str, Sequence[Any]],
    with_text: bool,
) -> None:
    """The topics and overview describe the texts of `assignment`. `columns` are the input's own."""
    check_workbook(path, len(assignment.proportions), len(ids) + len(columns))
    typed = {name: _as_numbers(cells) for name, cells in columns.items()}
    details = Details.of(topics, typed)
    sheets = [
        _topics(topics, overview.coded, assignment.texts if with_text else None),
        Sheet("Texts", *document_table(assignment.by_record(), ids, details, False), [2]),
    ]
    if parent_names(topics):
        sheets.insert(0, _parents(topics))
    if isinstance(assignment.texts, Passages):
        listed = passage_table(assignment, ids, details, with_text, with_proportions=False)
        sheets.append(Sheet("Passages", *listed, [5]))
    if audit := overview.audit:
        table = audit_table(topics, audit)
        table.insert(1, "counted", audit["counted"])
        sheets.append(_sheet("Audit", table))
    guide = [(sheet.name, GUIDE[sheet.name]) for sheet in sheets]
    parts = [("By period", overview.time, GUIDE["By period"])]
    for number, groups in enumerate(overview.groups, 1):
        meaning = f"By {overview.group_column(groups)}. {GUIDE['By group']}"
        parts.append(("By group" + f" {number}" * (number > 1), groups, meaning))
    for name, part, meaning in parts:
        if part:
            table = breakdown_table(topics, part)
            sheets.append(_sheet(name, table.assign(words=table["words"].map(", ".join))))
            guide.append((name, meaning))
        if part and "parents" in part:
            sheets.append(_sheet(f"{name}, parents", breakdown_table(topics, part["parents"])))
    if overview.time and overview.time.get("trends"):
        sheets.append(_sheet("Trends", trend_table(topics, overview.time)))
        if "parents" in overview.time:
            sheets.append(_sheet("Trends, parents", trend_table(topics, overview.time["parents"])))
        guide.append(("Trends", GUIDE["Trends"]))
    summary = [*_summary(topics, overview), *(("How to read the sheets", *x) for x in guide)]
    write_xlsx(
        path, [Sheet("Summary", ("section", "what", "finding"), summary, wraps=True), *sheets]
    )


def _as_numbers(cells: Sequence[Any]) -> Sequence[Any]:
    """A column of ratings or years should sort and add up. 007 and long ids stay text."""
    if not all(isinstance(cell, str) and _NUMBER.fullmatch(cell) for cell in cells):
        return cells
    return [float(cell) if cell else None for cell in cells]


def _sheet(name: str, table: pd.DataFrame) -> Any:
    rows = table.astype(object).where(table.notna(), None).itertuples(index=False)
    are_shares = table.columns.isin([*AUDIT_COLUMNS, "counted", "before", "after"])
    return Sheet(name, list(table), rows, are_shares.nonzero()[0].tolist())


def _summary(topics: Sequence[Topic], overview: Overview) -> Iterator[tuple[str, str, str]]:
    tally = overview.documents
    counted = headline(topics, overview)
    yield (
        "Input",
        overview.source or "",
        counted + f"; {tally['blank']:,} more are blank" * bool(tally["blank"]),
    )
    for heading, points, note in findings(topics, overview):
        yield from ((heading, point.subject, point.remark) for point in points)
        yield from [(heading, "", note.replace("`", ""))] * bool(note)
    for sentence in change_log(topics, overview.changes):
        yield "Changes since the fit", "", sentence


def _parents(topics: Sequence[Topic]) -> Any:
    rows: list[tuple] = []
    for name, some, size, share in parents_of(topics):
        rows.append((name, None, None, size, share, None, None))
        rows += [
            (None, k, topics[k].name, None, None, topics[k].size, topics[k].share) for k in some
        ]
    header = ("parent", "topic", "name", "parent's texts", "parent's share", "texts", "share")
    return Sheet("Parents", header, rows, (4, 6))


def _topics(topics: Sequence[Topic], coded: list[int] | None, texts: Sequence[str] | None) -> Any:
    def quote(entry: dict[str, Any]) -> str:
        source = f"[{entry.get('id') or 'row ' + str(entry['row'])}]"
        if texts is None:
            return source
        place = entry["row"]
        if isinstance(texts, Passages):
            place = texts.of_document(place)[entry["passage"]]
        return f"{shortened(texts[place], QUOTE_LENGTH)} {source}"

    parents = parent_names(topics) or []

    def row(k: int, topic: Topic) -> list[Any]:
        quotes = [*map(quote, topic.typical), *[""] * QUOTES][:QUOTES]
        figures = topic.size, topic.share, topic.support, topic.weak
        last = coded and coded[k], *parents[k : k + 1]
        return [k, topic.name, *figures, ", ".join(topic.words[:10]), *quotes, *last]

    header = ["topic", "name", "texts", "share", "support", "weak", "words"]
    header += [f"quote {n + 1}" for n in range(QUOTES)] + ["coded"] + ["parent"] * bool(parents)
    return Sheet("Topics", header, map(row, range(len(topics)), topics), (3, 4), wraps=True)
