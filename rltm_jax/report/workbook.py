"""Workbooks, for a reader who will not open Python: the results, and the questions to answer."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from rltm_jax.describe import tables
from rltm_jax.describe.privacy import WHAT_REMAINS
from rltm_jax.describe.tables import Columns
from rltm_jax.disk.csv_files import write_csv
from rltm_jax.disk.xlsx_files import Choices, Sheet, require_room, write_xlsx
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.topic_table import OTHER, Topic, parents_of
from rltm_jax.readers.answer_files import CHOSEN
from rltm_jax.report.changes import change_log
from rltm_jax.report.drawing import shortened
from rltm_jax.report.findings import findings, headline, how_to_read
from rltm_jax.text.passages import Passages

QUOTES = 3
QUOTE_LENGTH = 400
OWN_COLUMNS = 7  # of ours, in the sheet of texts
HINT = "Pick a name, or type a new one. Put ; between several. A blank teaches nothing."
_NUMBER = re.compile(r"|0|-?[1-9]\d{0,8}|-?(0|[1-9]\d{0,8})\.\d{0,5}[1-9]")  # as Excel shows it
SHARES = {"share", "parent's share", "support", "counted", "precision", "recall"}
SHARES |= {"before", "after", "rest", "difference", "estimate", "low", "high"}
COMPARED = (
    "Difference is adjusted for the other named columns, and low to high is its 95% interval. p is "
    "corrected for all the tests that were made."
)
GUIDE = {
    "Parents": "Each wider theme with its subtotal, and then its topics.",
    "Topics": "Texts counts those whose main topic it is, and coded all that have it among their "
    "codes. Support is how often a topic comes back from other samples of the texts.",
    "Texts": "Every row of the input, counted from 0. Probability is the topic's part of the text. "
    "Where fits is FALSE, the topic is only the nearest one. Codes has any further topics too.",
    "Passages": "The parts that the texts were cut into, with their first and last characters. A "
    "text's topics are the mix of its passages', and the sizes of topics count passages.",
    "Audit": "Counted is the share of texts that the model gives a code. Share corrects that by a "
    "random sample that a person coded, and low to high is its 95% interval. Precision is how "
    "often the model's code was right, and recall how often it found the person's.",
    "Effects": "Estimate is the change in a topic's share for one unit of a term, or for a "
    "category against the first, with the other terms held equal. Low to high is its 95% interval, "
    "and p is corrected for the number of topics.",
    "By period": "Each topic's share of a period's texts, its 95% interval, its words then, and "
    "its count. The texts end early in a partial period.",
    "By group": "Each topic's share of a group's texts, its 95% interval, its words there, and its "
    "count.",
    "Trends": f"Each topic's share before and since its clearest step. {COMPARED} Change is blank "
    "where none may be claimed, and mix where the mix of groups explains it.",
    "Trends by group": "The same within each of the larger groups.",
    "Differences": f"The topics that a group has more of than the rest. {COMPARED}",
}


def check_workbook(path: Path, n_rows: int, n_columns: int) -> None:
    if path.suffix.lower() != ".xlsx":
        raise InputError(f"{path} is no name for a workbook. End it with .xlsx.")
    require_room(n_rows, n_columns + OWN_COLUMNS)


def write_documents(
    path: Path,
    model: FittedModel,
    assignment: Assignment,
    ids: Columns,
    columns: Columns,
) -> None:
    """A workbook if the name ends in .xlsx, with a sheet for any passages; and else CSV."""
    blocks = tables.document_blocks(model, assignment, ids, columns)
    if path.suffix.lower() != ".xlsx":
        write_csv(path, blocks)
        return
    check_workbook(path, len(assignment.proportions), len(model.topics) + len(list(columns)))
    shares = ["probability", *tables.topic_columns(len(model.topics))]
    write_xlsx(path, [Sheet("Texts", blocks, shares), *_passages(model, assignment, ids)])


def _passages(model: FittedModel, assignment: Assignment, ids: Columns) -> Iterator[Sheet]:
    if isinstance(assignment.texts, Passages):
        blocks = tables.passage_blocks(model, assignment, ids, with_proportions=False)
        yield Sheet("Passages", blocks, ["probability"])


def write_questions(path: Path, model: FittedModel, table: pd.DataFrame, is_random: bool) -> None:
    """A workbook if the name ends in .xlsx, and else CSV."""
    table = table.assign(chosen=CHOSEN[is_random])
    if path.suffix.lower() != ".xlsx":
        write_csv(path, table)
        return
    names = tables.topics_table(model).reset_index()[["name", "topic", "words"]].astype(object)
    if not any(topic.is_other for topic in model.topics):
        names.loc[len(names)] = [OTHER, None, "for a text that fits no code"]
    choices = Choices("code", "Topics", len(names), HINT)
    questions = Sheet("Questions", table, wraps=True, choices=choices)
    write_xlsx(path, [questions, Sheet("Topics", names, wraps=True)])


def write_workbook(
    path: Path,
    model: FittedModel,
    assignment: Assignment,
    ids: Columns,
    columns: Columns,
    effects: pd.DataFrame | None = None,
) -> None:
    """The model describes the texts of `assignment`. `columns` are the input's own."""
    check_workbook(path, len(assignment.proportions), len(list(ids)) + len(list(columns)))
    sheets = []
    if parents_of(model.topics):
        sheets.append(Sheet("Parents", _parents(model.topics), SHARES))
    sheets.append(Sheet("Topics", _topics(model), SHARES, wraps=True))
    typed = {name: _as_numbers(cells) for name, cells in columns.items()}
    blocks = tables.document_blocks(model, assignment, ids, typed, with_proportions=False)
    sheets += [Sheet("Texts", blocks, ["probability"]), *_passages(model, assignment, ids)]
    if audit := model.overview.audit:
        table = tables.audit_table(model)
        table.insert(1, "counted", audit["counted"])
        sheets.append(Sheet("Audit", table, SHARES))
    guide = {sheet.name: GUIDE[sheet.name] for sheet in sheets}
    if effects is not None:
        sheets.append(Sheet("Effects", effects, SHARES))
        guide["Effects"] = f"{GUIDE['Effects']} {effects.attrs.get('note', '')}"
    for name, table, meaning in _breakdowns(model):
        sheets.append(Sheet(name, table, SHARES))
        guide[name] = meaning
    rows = [*_summary(model), *(("How to read the sheets", *x, "") for x in guide.items())]
    summary = pd.DataFrame(rows, columns=["section", "what", "finding", "evidence"])
    write_xlsx(path, [Sheet("Summary", summary, wraps=True), *sheets])


def _breakdowns(model: FittedModel) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """Each sheet's name, table and meaning. Those of a second column of groups end in 2."""
    time = model.overview.time
    parts = [("", time)] if time else []
    parts += [(f" {n}" if n > 1 else "", x) for n, x in enumerate(model.overview.groups, 1)]
    for number, part in parts:
        levels = {number: part}
        if "parents" in part:
            levels[f"{number}, parents"] = part["parents"]
        column = part.get("column", model.overview.columns.get("time", "time"))
        for suffix, level in levels.items():
            cells = tables.cells_table(model.topics, level)
            compared = tables.comparisons_table(model.topics, level)
            found = {"By period": cells, "Trends": compared}
            if "column" in part:
                within = tables.comparisons_table(model.topics, level, within=True)
                found = {"By group": cells, "Differences": compared, "Trends by group": within}
            for kind, table in found.items():
                if not table.empty:
                    yield kind + suffix, table, f"By {column}. {part.get('caveat', GUIDE[kind])}"


def _as_numbers(cells: Sequence) -> Sequence:
    """A column of ratings or years should sort and add up. 007 and long ids stay text."""
    if not all(isinstance(cell, str) and _NUMBER.fullmatch(cell) for cell in cells):
        return cells
    return [float(cell) if cell else None for cell in cells]


def _summary(model: FittedModel) -> Iterator[tuple[str, str, str, str]]:
    overview = model.overview
    amount = headline(model)
    if n_blank := overview.documents["blank"]:
        amount += f"; {n_blank:,} more are blank"
    yield "Input", overview.source or "", amount, ""
    if not model.keeps_text:
        yield "Input", "", WHAT_REMAINS.replace(" and no id", ""), ""
    for finding in findings(model):
        for point in finding.points:
            yield finding.heading, point.subject, point.remark, point.evidence
        if finding.note:
            yield finding.heading, "", finding.note.replace("`", ""), ""
    yield "How to read the findings", "", how_to_read(model), ""
    for sentence in change_log(model):
        yield "Changes since the fit", "", sentence, ""


def _parents(topics: Sequence[Topic]) -> pd.DataFrame:
    rows: list[tuple] = []
    for name, some, size, share in parents_of(topics):
        rows.append((name, None, None, size, share, None, None))
        rows += [
            (None, k, topics[k].name, None, None, topics[k].size, topics[k].share) for k in some
        ]
    header = ["parent", "topic", "name", "parent's texts", "parent's share", "texts", "share"]
    return pd.DataFrame(rows, columns=header)


def _topics(model: FittedModel) -> pd.DataFrame:
    whole = tables.topics_table(model).rename(columns={"size": "texts"})
    table = whole[["name", "texts", "share", "support", "weak", "words"]].copy()
    for k, topic in enumerate(model.topics):
        for number, quote in enumerate(topic.typical[:QUOTES], 1):
            source = quote.get("id") or f"row {quote['row']}"
            table.loc[k, f"quote {number}"] = f"{shortened(quote['text'], QUOTE_LENGTH)} [{source}]"
    return table.join(whole[["coded", "parent"]].dropna(axis=1, how="all")).reset_index()
