"""A person's answers, from a file or from Python, matched to the rows of the input."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rltm_jax.errors import InputError
from rltm_jax.readers.cell_kinds import SPREADSHEET_ERRORS
from rltm_jax.readers.choices import find_column
from rltm_jax.readers.formats import read_table
from rltm_jax.readers.old_table import Request, Table, column_key
from rltm_jax.readers.records import as_text

CHOSEN = {False: "by doubt", True: "at random"}  # in a file of questions
COMPARED, SAME_TEXT = 200, 0.85  # characters, and the likeness that a mended typo leaves
SHOWN_ROWS = 8


class Entry(NamedTuple):
    row: int  # of the input
    place: str  # as the person knows it: "row 7", or "id A7"
    cells: list[str]  # empty for a blank


class Entries(NamedTuple):
    entries: list[Entry]
    were_asked: bool = False  # so a blank is a question that was passed over
    by_uncertainty: bool = False


def list_places(places: Iterable[str]) -> str:
    places = list(dict.fromkeys(places))
    rest = f" and {len(places) - SHOWN_ROWS:,} more" * (len(places) > SHOWN_ROWS)
    return ", ".join(place[:50] for place in places[:SHOWN_ROWS]) + rest


def read_answers(
    source: Any,
    texts: Sequence[str],
    ids: Mapping[str, Sequence[str]] | None = None,
    index: Any = None,
) -> Entries:
    """From a file or DataFrame, a mapping from rows to codes, or a code for each text.

    `ids` holds the input's id column, if it has one. If the texts are passages, an answer is for
    the one that it names, or else for all of its document's.
    """
    documents = getattr(texts, "documents", texts)
    if isinstance(source, str | os.PathLike):
        table = read_table(
            Path(source), Request({"code", "row", "passage", *map(column_key, ids or ())})
        )
        return _from_table(table, str(source), texts, ids or {})
    if hasattr(source, "columns"):
        table = Table(record.items() for record in source.to_dict("records"))
        return _from_table(table, "The table of answers", texts, ids or {})
    if hasattr(source, "items"):
        pairs = list(source.items())
    elif isinstance(source, Iterable) and len(pairs := list(enumerate(source))) == len(documents):
        pass
    else:
        raise InputError(
            "`codes` maps rows to names, as in {7: 'Billing'}. It may also be a table with the "
            "columns row and code, or a list with an entry for every text."
        )
    rows = [_as_row(key, len(documents)) for key, _ in pairs]
    if wrong := [f"row {key}" for (key, _), row in zip(pairs, rows, strict=True) if row is None]:
        last = len(documents) - 1
        raise InputError(f"There is no {list_places(wrong)}. The rows are 0 to {last}.")
    found = zip(rows, pairs, strict=True)
    return Entries(
        [Entry(k, f"row {row}", _cells(x)) for row, (_, x) in found for k in _units(texts, row)]
    )


def _units(texts: Any, row: Any) -> Sequence[int]:
    return texts.of_document(row) if hasattr(texts, "documents") else [row]


def _cells(value: Any) -> list[str]:
    is_several = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
    values = sorted(value, key=str) if isinstance(value, set) else value if is_several else [value]
    return [text for x in values if (text := _unguarded(as_text(x)))]


def _unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return re.sub(r"^'(?=\s*[=+\-@])", "", text)


def _as_row(cell: Any, n_rows: int) -> int | None:
    whole = re.fullmatch(
        r"(\d{1,3}(?:[,. '’\u202f]\d{3}){1,3}|\d{1,12})(?:[.,]0{1,2})?", as_text(cell)
    )
    row = int(re.sub(r"\D", "", whole[1])) if whole else n_rows
    return row if row < n_rows else None


def _id_key(cell: Any) -> str:
    """A spreadsheet takes 007 and 7.0 for 7."""
    text = _unguarded(as_text(cell))
    return whole[1] if (whole := re.fullmatch(r"0*(\d+)(?:\.0+)?", text)) else column_key(text)


def _from_table(
    table: Table, source: str, texts: Sequence[str], ids: Mapping[str, Sequence[str]]
) -> Entries:
    def column(*names: str) -> list[Any] | None:
        name = next((x for x in names if table.matching(x)), None)
        return None if name is None else list(table.cells(find_column(table, name, source)))

    id_name, own_ids = next(iter(ids.items()), ("id", None))
    codes, rows = column("code", "codes"), column("row")
    keys = None if own_ids is None else column(f"input_{id_name}", id_name, "id")
    if codes is None or (rows is None and keys is None):
        listed = ", ".join(repr(str(name)[:40]) for name in list(table.columns)[:12]) or "none"
        raise InputError(
            f"{source} needs a column 'code', and either 'row' or the input's column of ids. Its "
            f"columns are {listed}."
        )
    documents = getattr(texts, "documents", texts)
    passages = None if documents is texts else column("passage")
    by_id, by_key = defaultdict(list), defaultdict(list)
    for row, cell in enumerate(own_ids or () if keys else ()):
        by_id[cell].append(row)
        by_key[_id_key(cell)].append(row)

    def candidates(row_cell: Any, key: Any) -> Iterator[int]:
        """An id outlasts a sorting of the input, and a row tells equal ids apart."""
        row = _as_row(row_cell, len(documents))
        same = (by_id.get(as_text(key)) or by_key.get(_id_key(key), [])) if as_text(key) else []
        if row is not None and (row in same or not as_text(key)):
            yield row
        if quotes or len(same) == 1:
            yield from same
        if quotes and row is not None:  # a spreadsheet rounds a long id
            yield row

    def match(row: int, passage: Any, quote: Any) -> Sequence[int]:
        units = _units(texts, row)
        if not as_text(passage):
            return units if _is_quote(quote, documents[row]) else []
        number = _as_row(passage, len(units))
        return [] if number is None else [units[number]] * _is_quote(quote, texts[units[number]])

    blanks, quotes = [None] * table.n_rows, column("text")
    entries, strangers = list[Entry](), list[str]()
    records = zip(*(x or blanks for x in (codes, rows, keys, passages, quotes)), strict=True)
    for number, (code, row_cell, key, passage, quote) in enumerate(records, 1):
        place = f"row {as_text(row_cell)}" if as_text(row_cell) else f"{id_name} {as_text(key)}"
        place = place if as_text(row_cell) or as_text(key) else f"its record {number}"
        place += f" (passage {as_text(passage)})" if as_text(passage) else ""
        matches = (match(row, passage, quote) for row in candidates(row_cell, key))
        if found := next(filter(None, matches), None):
            entries += [Entry(unit, place, _cells(code)) for unit in found]
        elif _cells(code):
            strangers.append(place)
    if strangers:
        raise InputError(
            f"{source} has answers that match no one text of the input: {list_places(strangers)}. "
            "If they are for another file, give that file. Else restore their row, id and text."
        )
    by_doubt = CHOSEN[False] in map(column_key, column("chosen") or ())
    return Entries(entries, bool(table.matching("proposed")), by_doubt)


def _is_quote(cell: Any, text: str) -> bool:
    """Whether a cell may be what a spreadsheet and a person left of the text."""
    quote = as_text(cell)
    if not isinstance(cell, str) or not quote or quote in SPREADSHEET_ERRORS:
        return True
    for dropped in (r"[\W_]+", r"[^a-z0-9]+"):  # the second is what any encoding keeps
        a, b = (re.sub(dropped, "", x[: 5 * COMPARED].lower())[:COMPARED] for x in (quote, text))
        if a == b and (a or "?" in quote or dropped == r"[\W_]+"):
            return True
        if a and difflib.SequenceMatcher(None, a, b, autojunk=False).ratio() >= SAME_TEXT:
            return True
    return False
