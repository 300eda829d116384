"""Where a table's header is, how many rows it has, and whether there is one at all.

A row is judged against the rows below it: a header has words above figures and names above prose,
whereas a record looks like the other records.
"""

import enum
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from statistics import mode
from typing import NamedTuple

from rltm_jax.readers.cell_kinds import Kind, is_usual_name, kind_of, name_words
from rltm_jax.readers.columns import column_key

SAMPLE_ROWS = 200  # in which the header is looked for; by judgement, ample below the titles
TITLE_ROWS = 30  # at most, above a header; by judgement
HEADER_ROWS = 4  # at most; Qualtrics writes three
_QUESTION = re.compile(r"[?:？؟][\s*]*(\(.*\)|\[.*\])?$")
# What Qualtrics and SurveyMonkey write in a header's last row.
_SURVEY_MARK = re.compile(r"""\{["']ImportId|Open-Ended Response$|Response$""")


class Row(NamedTuple):
    line: int  # on which it starts
    cells: dict[int, object]  # those that are filled, by their place
    width: int  # with the empty ones
    after_gap: bool = False


class Verdict(enum.IntEnum):
    RECORD = 0
    LIKELY_HEADER = 1
    HEADER = 2


class Layout(NamedTuple):
    top: int  # the table's first row; those above are titles
    first_record: int
    names: dict[int, str]  # by place; empty where there is no header
    verdict: Verdict  # on the top row


class Body:
    """The values and the usual kind of each column in some rows."""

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

    def count(self, row: Row, column: Kind, *cell: Kind) -> int:
        """The row's cells that are of these kinds, and stand in a column of that kind."""
        return sum(self.kinds.get(i) is column and kind_of(x) in cell for i, x in row.cells.items())

    def has_prose(self, row: Row) -> bool:
        return self.count(row, Kind.PROSE, Kind.PROSE) > 0

    def is_like(self, row: Row) -> bool:
        """Whether it has a figure among figures, or some values of its columns, but not all."""
        repeats = [str(x).strip() in self.values[i] for i, x in row.cells.items()]
        return self.count(row, Kind.FIGURE, Kind.FIGURE) > 0 or (any(repeats) and not all(repeats))

    def words_over_figures(self, row: Row) -> int:
        return self.count(row, Kind.FIGURE, Kind.NAME, Kind.CODE, Kind.PROSE)

    def questions(self, row: Row) -> int:
        """Cells that end like a question on a form, in columns whose values do not."""
        asked = (place for place, cell in row.cells.items() if _QUESTION.search(str(cell)[-200:]))
        answers = (self.values[place] for place in asked)
        return sum(3 * len(list(filter(_QUESTION.search, x))) <= len(x) for x in answers)


def find_layout(rows: Sequence[Row], expected: Collection[str]) -> Layout:
    """`rows` are a table's first rows that are not empty; `expected`, names that it should have."""
    asked = set(map(column_key, expected))
    top = _top(rows, asked)
    verdict = _judge(rows[top], Body(rows[top + 1 :]), asked)
    if verdict is Verdict.RECORD:
        return Layout(top, top, {}, verdict)
    end = top + 1
    last = min(top + HEADER_ROWS, len(rows) - 1)
    while end < last and _is_further_header(rows[end], Body(rows[end + 1 :]), asked):
        end += 1
    end = max((index + 1 for index in range(end, last) if _is_marked(rows[index])), default=end)
    cells = [pair for row in reversed(rows[top:end]) for pair in row.cells.items()]
    names = {place: str(cell) for place, cell in cells}
    names |= {place: str(cell) for place, cell in cells if column_key(cell) in asked}
    return Layout(top, end, names, verdict)


def _top(rows: Sequence[Row], asked: Collection[str]) -> int:
    """The first row as full as those below, unless a plainer header stands above the records."""
    usual = min(mode(len(row.cells) for row in rows), 3)
    head = rows[: TITLE_ROWS + 1]
    first = next((i for i, row in enumerate(head) if len(row.cells) >= usual), 0)
    top, best, n_sentences = first, 0, 0
    # A header may have few names, as pandas leaves out that of the index.
    start = first - 1 if first and rows[first - 1].width >= rows[first].width else first
    for index in range(start, min(len(head), len(rows) - 1)):
        row, below = rows[index], Body(rows[index + 1 :])
        n_sentences += below.has_prose(row)
        is_record = below.has_prose(row) and below.is_like(row) and index > first
        if is_record or n_sentences > 4 or _is_marked(row):
            break
        needed = Verdict.LIKELY_HEADER if row.after_gap else Verdict.HEADER
        is_header = _judge(row, below, asked) >= needed and not below.is_like(row)
        if (is_header or (index == first and not best)) and _signs(row, below, asked) > best:
            top, best = index, _signs(row, below, asked)
    return top


def _signs(row: Row, below: Body, asked: Collection[str]) -> int:
    """Of a header. Wordings have fewer than the names above them, and titles than those below."""
    cells = [cell for place, cell in row.cells.items() if below.values[place]]
    labels = [cell for cell in cells if kind_of(cell) in (Kind.NAME, Kind.CODE)]
    n_usual = sum(is_usual_name(label) and len(name_words(label)) == 1 for label in labels)
    is_named = any(column_key(label) in asked for label in labels)
    n_beside = len(row.cells) - len(cells)
    return len(cells) + len(labels) + n_usual + is_named + 2 * row.after_gap - n_beside


def _is_marked(row: Row) -> bool:
    return any(_SURVEY_MARK.match(str(cell)) for cell in row.cells.values())


def _judge(row: Row, below: Body, asked: Collection[str]) -> Verdict:
    keys = [column_key(cell) for cell in row.cells.values()]
    is_numbering = keys == list(map(str, range(len(keys))))
    if is_numbering or below.words_over_figures(row) or any(key in asked for key in keys):
        return Verdict.HEADER
    if below.has_prose(row) and below.is_like(row):
        return Verdict.RECORD
    if any(map(is_usual_name, row.cells.values())):
        return Verdict.HEADER
    if below.is_like(row) or below.count(row, Kind.CODE, Kind.CODE):
        return Verdict.RECORD
    is_caption = any(
        len(words) <= 8 and (any(map(is_usual_name, words)) or (len(keys) > 1 and len(words) < 5))
        for place, cell in row.cells.items()
        if below.kinds.get(place) is Kind.PROSE and (words := name_words(cell))
    )
    has_names = not below.has_prose(row) or below.count(row, Kind.CODE, Kind.NAME)
    return Verdict(bool(has_names or is_caption or below.questions(row)))


def _is_further_header(row: Row, below: Body, asked: Collection[str]) -> bool:
    """Whether a row below the header holds wordings, units or types."""
    if below.is_like(row):
        return False
    cells = list(row.cells.values())
    if any(column_key(cell) in asked for cell in cells):
        return True
    n_words = below.count(row, Kind.FIGURE, Kind.NAME, Kind.PROSE)
    n_names = below.count(row, Kind.CODE, Kind.NAME) + below.count(row, Kind.PROSE, Kind.NAME)
    is_units = n_words + cells.count("-") == len(cells)
    return is_units or n_words + n_names + below.questions(row) > 1
