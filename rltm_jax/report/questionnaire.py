"""The questions for a person, as a table and as a file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rltm_jax.describe.document_table import apart
from rltm_jax.disk.csv_files import write_csv
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.topic_table import OTHER, Topic
from rltm_jax.readers.answer_files import CHOSEN
from rltm_jax.text.passages import Passages, locate

COLUMNS = ["row", "text", "proposed", "code"]
HINT = "Pick a name, or type a new one. Put ; between several. A blank teaches nothing."


def question_table(
    topics: Sequence[Topic], found: Assignment, rows: Sequence[int]
) -> tuple[list[str], list[list[Any]]]:
    assert found.texts is not None
    main_topics, table = found.main_topics, []
    for place in rows:
        row, *passage = locate(found.texts, place).values()
        table.append([row, found.texts[place], topics[main_topics[place]].name, "", *passage])
    return COLUMNS + ["passage"] * isinstance(found.texts, Passages), table


def write_questions(
    path: Path,
    topics: Sequence[Topic],
    found: Assignment,
    rows: Sequence[int],
    ids: Mapping[str, Sequence[str]],
    is_random: bool,
) -> None:
    """A workbook if the name ends in .xlsx, and else CSV."""
    ours, questions = question_table(topics, found, rows)
    header = [*ours, *apart(list(ids), [*ours, "chosen"]), "chosen"]
    table = [
        [*cells, *(column[cells[0]] for column in ids.values()), CHOSEN[is_random]]
        for cells in questions
    ]
    if path.suffix.lower() != ".xlsx":
        write_csv(path, header, table)
        return
    from rltm_jax.disk.xlsx_files import Choices, write_xlsx
    from rltm_jax.disk.xlsx_files import rows_sheet as Sheet

    names = [(x.name, k, ", ".join(x.words[:10])) for k, x in enumerate(topics)]
    if not any(topic.is_other for topic in topics):
        names.append((OTHER, None, "for a text that fits no code"))  # type: ignore[arg-type]
    choices = Choices("code", "Topics", len(names), HINT)
    first = Sheet("Questions", header, table, wraps=True, choices=choices)
    write_xlsx(path, [first, Sheet("Topics", ("name", "topic", "words"), names, wraps=True)])
