"""Where a table's header is, how many rows it has, and whether there is one at all.

A row is judged against the rows below it: a header has words above figures and names above prose,
whereas a record looks like the other records.
"""

import dataclasses
import enum
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from statistics import mode
from typing import NamedTuple

from rltm_jax.readers.cell_kinds import MISSING, Kind, is_usual_name, kind_of, name_words
from rltm_jax.readers.columns import column_key

SAMPLE_ROWS = 200  # in which the header is looked for; by judgement, ample below the titles
TITLE_ROWS = 30  # at most, above a header; by judgement
HEADER_ROWS = 4  # at most; Qualtrics writes three


class Row(NamedTuple):
    line: int  # on which it starts
    cells: dict[int, object]  # those that are filled, by their place
    width: int  # with the empty ones
    after_gap: bool = False


class Verdict(enum.IntEnum):
    RECORD = 0
    LIKELY_RECORD = 1
    LIKELY_HEADER = 2
    HEADER = 3


@dataclasses.dataclass(frozen=True)
class Layout:
    top: int  # the table's first row; those above are titles
    first_record: int
    names: dict[int, str]  # by place; empty where there is no header
    verdict: Verdict  # on the top row
    unclear_row: int | None = None  # kept as a record, though it may be part of the header


class Body:
    """The usual kind of each column in some rows."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.values: dict[int, list[str]] = defaultdict(list)
        for row in rows[:60]:
            for place, cell in row.cells.items():
                self.values[place].append(str(cell).strip()[:300])
        self.kinds: dict[int, Kind] = {}
        for place, values in self.values.items():
            kinds = Counter(kind for kind in map(kind_of, values) if kind is not Kind.BLANK)
            for kind, count in kinds.most_common(1):
                if count >= (0.5 if kind is Kind.PROSE else 0.75) * kinds.total():
                    self.kinds[place] = kind
        self.wordiest = max(
            self.values,
            key=lambda place: sum(
                len(x) for x in self.values[place] if kind_of(x) is not Kind.FIGURE
            ),
            default=-1,
        )

    def count(self, row: Row, column: Kind, *cell: Kind) -> int:
        """The row's cells that are of these kinds, and stand in a column of that kind."""
        return sum(self.kinds.get(i) is column and kind_of(x) in cell for i, x in row.cells.items())

    def words_over_figures(self, row: Row) -> int:
        return self.count(row, Kind.FIGURE, Kind.NAME, Kind.CODE, Kind.PROSE)

    def figures_agree(self, row: Row) -> int:
        return self.count(row, Kind.FIGURE, Kind.FIGURE)

    def recurs(self, row: Row) -> bool:
        """Whether a cell is one of its column's values. A header that is repeated whole is not."""
        repeats = [str(x).strip() in self.values.get(i, ()) for i, x in row.cells.items()]
        return any(repeats) and not all(repeats)

    def is_like(self, row: Row) -> bool:
        return bool(self.figures_agree(row)) or self.recurs(row)

    def asks(self, row: Row) -> int:
        """Cells that end like a question on a form, in columns whose values do not."""

        def is_question(text: str) -> bool:
            return bool(re.search(r"[?:？؟][\s*]*(\(.*\)|\[.*\])?$", text[-200:]))

        return sum(
            is_question(str(cell)) and 3 * sum(map(is_question, values)) <= len(values)
            for place, cell in row.cells.items()
            if (values := self.values.get(place))
        )


def find_layout(rows: Sequence[Row], expected: Collection[str]) -> Layout:
    """`rows` are a table's first rows that are not empty; `expected`, names that it should have."""
    asked = set(map(column_key, expected))
    top = _top(rows, asked)
    verdict = _judge(rows[top], Body(rows[top + 1 :]), asked)
    if verdict <= Verdict.LIKELY_RECORD:
        return Layout(top, top, {}, verdict)
    end, unclear = _end_of_header(rows, top)
    names: dict[int, str] = {}
    for row in rows[top:end]:
        for place, cell in row.cells.items():
            is_asked = column_key(cell) in asked and column_key(names.get(place)) not in asked
            if is_asked or (place not in names and not _is_import_id(cell)):
                names[place] = str(cell).strip()
    return Layout(top, end, names, verdict, unclear)


def _top(rows: Sequence[Row], asked: Collection[str]) -> int:
    """The first row as full as those below, unless a plainer header stands above or below it."""
    usual = min(mode(len(row.cells) for row in rows), 3)
    reach = min(mode(max(row.cells) + 1 for row in rows), 3)

    def is_full(row: Row) -> bool:
        has_index = 0 not in row.cells and 1 in row.cells  # pandas leaves its name empty
        return len(row.cells) + has_index >= usual and row.width >= reach

    top = next((i for i, row in enumerate(rows[: TITLE_ROWS + 1]) if is_full(row)), 0)
    for index, row in enumerate(rows[: TITLE_ROWS + 1]):
        if index > top:
            if len(row.cells) >= usual - 1 and _displaces(rows, top, index, asked):
                return index
        elif (index == top or row.width > 1) and _is_named(row, Body(rows[index + 1 :]), asked):
            return index
    if top and rows[top - 1].width > 1 and any(map(is_usual_name, rows[top - 1].cells.values())):
        is_headless = _judge(rows[top], Body(rows[top + 1 :]), asked) <= Verdict.LIKELY_RECORD
        if is_headless and not rows[top].after_gap:
            return top - 1
    return top


def _is_named(row: Row, below: Body, asked: Collection[str]) -> bool:
    """Whether it has a name that was asked for, or "text" above the writing."""
    keys = {place: column_key(cell) for place, cell in row.cells.items()}
    return any(key in asked for key in keys.values()) or any(
        key == "text" and below.wordiest in (place, -1) for place, key in keys.items()
    )


def _displaces(rows: Sequence[Row], top: int, index: int, asked: Collection[str]) -> bool:
    """Whether a lower row is the header, so that the full rows above it are titles."""
    row, above = rows[index], rows[top:index]
    cells, top_cells = list(row.cells.values()), list(rows[top].cells.values())
    stands_out = row.after_gap or any(is_usual_name(x) or column_key(x) in asked for x in cells)
    if not stands_out or index == len(rows) - 1:
        return False
    below = Body(rows[index + 1 :])
    n_with_prose = sum(below.count(x, Kind.PROSE, Kind.PROSE) > 0 for x in above[1:])
    has_records = n_with_prose > 3 or any(
        below.is_like(x) and below.count(x, Kind.PROSE, Kind.PROSE) and len(x.cells) >= len(cells)
        for x in above[1:]
    )
    if has_records or below.is_like(row):
        return False
    is_named = _is_named(row, below, asked) or all(
        is_usual_name(cell) and len(name_words(cell)) == 1 for cell in cells
    )
    is_header = is_named or (len(cells) > 1 and below.words_over_figures(row) > 0)
    if len(cells) > max(len(x.cells) for x in above):
        return is_header and Kind.PROSE not in map(kind_of, cells)
    if row.after_gap:
        return is_header and not all(map(is_usual_name, top_cells))
    # Right below a row of names, it is a record or a further row of the header.
    is_headed = any(is_usual_name(x) or column_key(x) in asked for x in top_cells)
    has_ids = any(map(_is_import_id, rows[index + 1].cells.values()))
    return is_named and not is_headed and not has_ids and not any(map(below.is_like, above[1:]))


def _judge(row: Row, below: Body, asked: Collection[str]) -> Verdict:
    cells = list(row.cells.values())
    is_numbering = [str(cell).strip() for cell in cells] == list(map(str, range(len(cells))))
    if _is_named(row, below, asked) or is_numbering or below.words_over_figures(row):
        return Verdict.HEADER
    is_prose = below.count(row, Kind.PROSE, Kind.PROSE) > 0
    has_name = any(is_usual_name(x) and str(x) not in below.values[i] for i, x in row.cells.items())
    if has_name and not (is_prose and below.is_like(row)):
        return Verdict.HEADER
    if below.is_like(row):
        # Years and scale points do head columns, beside a name above the texts.
        has_short = below.count(row, Kind.PROSE, Kind.NAME, Kind.CODE, Kind.FIGURE)
        return Verdict.RECORD if is_prose and not has_short else Verdict.LIKELY_RECORD
    if not is_prose or below.count(row, Kind.CODE, Kind.NAME):
        return Verdict.LIKELY_HEADER
    if below.count(row, Kind.CODE, Kind.CODE) and not below.asks(row):
        return Verdict.LIKELY_RECORD
    wording = str(row.cells.get(below.wordiest, ""))
    is_caption = len(wording.split()) <= 8 and any(map(is_usual_name, name_words(wording)))
    is_sentence = bool(re.search(r"[.!。]\s*$", wording)) or len(wording.split()) > 8
    if below.asks(row) or (
        not is_sentence and (is_caption or (len(cells) > 1 and len(wording.split()) < 5))
    ):
        return Verdict.LIKELY_HEADER
    return Verdict.LIKELY_RECORD


def _is_import_id(cell: object) -> bool:
    return str(cell).lstrip().startswith(('{"ImportId"', "{'ImportId'"))  # Qualtrics' last row


def _end_of_header(rows: Sequence[Row], top: int) -> tuple[int, int | None]:
    """The first record's row; and that row again, if it may be part of the header."""
    last = min(top + HEADER_ROWS, len(rows))
    for index in range(top + 1, last):
        if any(map(_is_import_id, rows[index].cells.values())):
            return index + 1, None
    for index in range(top + 1, min(last, len(rows) - 1)):
        evidence = _as_further_header(rows[index], rows[top], Body(rows[index + 1 :]))
        if evidence < 2:
            return index, index if evidence else None
    return max(min(last, len(rows) - 1), top + 1), None


def _as_further_header(row: Row, header: Row, below: Body) -> int:
    """The signs that a row below the header holds labels, wordings, units or types."""
    if below.figures_agree(row):
        return 0
    keys = [column_key(cell) for cell in row.cells.values()]
    is_marked = "open-ended response" in keys or keys.count("response") > 1  # SurveyMonkey's
    is_units = all(below.kinds.get(place) is Kind.FIGURE for place in row.cells) and not any(
        key in MISSING and key != "-" for key in keys
    )
    n_restated = sum(
        kind_of(cell) is kind_of(header.cells.get(place)) is Kind.NAME
        and "".join(name_words(cell)) == "".join(name_words(header.cells[place])) != ""
        and str(cell) not in below.values[place]
        for place, cell in row.cells.items()
    )
    if is_marked or is_units or n_restated:
        return 2
    signs = below.count(row, Kind.FIGURE, Kind.NAME, Kind.PROSE)
    if below.recurs(row):
        return signs if signs > 1 else 0
    is_coded = Kind.CODE in map(kind_of, header.cells.values())  # Q1, Q2
    n_questions = below.asks(row)
    signs += n_questions if is_coded or n_questions > 1 else 0
    has_names = below.count(row, Kind.PROSE, Kind.NAME) + below.count(row, Kind.CODE, Kind.NAME)
    is_backed = has_names or (below.words_over_figures(row) and (is_coded or n_questions))
    return signs + 1 if signs and is_backed else signs
