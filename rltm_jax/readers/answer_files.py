"""A person's answers, from a file or from Python, matched to the rows of the input."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from rltm_jax.errors import InputError
from rltm_jax.readers.cell_kinds import SPREADSHEET_ERRORS, Kind, kind_of
from rltm_jax.readers.columns import (
    aligned,
    as_frame,
    as_text,
    column_key,
    find_column,
    matching_columns,
)
from rltm_jax.readers.formats import read_table

CHOSEN = {False: "by uncertainty", True: "at random"}  # in a file of questions
COMPARED, SAME_TEXT = 200, 0.85  # characters, and the likeness that a mended typo leaves
SHOWN_ROWS = 8


class Entry(NamedTuple):
    row: int  # of the input
    place: str  # as the person knows it: "row 7", or "id A7"
    cells: list[str]  # empty for a blank


class Entries(NamedTuple):
    entries: list[Entry]
    were_asked: bool = False  # so a blank is a question that was passed over
    by_uncertainty: bool = False  # so they are no random sample


def list_places(places: Iterable[str]) -> str:
    places = list(dict.fromkeys(places))
    shown = ", ".join(place[:50] for place in places[:SHOWN_ROWS])
    return shown if len(places) <= SHOWN_ROWS else f"{shown} and {len(places) - SHOWN_ROWS:,} more"


def read_answers(
    source: Any,
    texts: Sequence[str],
    ids: Mapping[str, Sequence[str]] | None = None,
    index: pd.Index | None = None,
) -> Entries:
    """From a file or table, a mapping from rows to codes, or a code for each text.

    `ids` holds the input's id column, if it has one. A Series is matched with the texts' `index`.
    If the texts are passages, an answer is for the one that it names, or else for all of its
    document's.
    """
    if isinstance(source, str | os.PathLike):
        table = read_table(source, ["code", "row", "passage", *(ids or ())])
        return _from_table(table, str(source), texts, ids or {})
    if hasattr(source, "columns"):
        return _from_table(as_frame(source), "The table of answers", texts, ids or {})
    n_rows = len(getattr(texts, "documents", texts))
    entries, strangers = [], []
    for key, value in _by_row(source, n_rows, index):
        if (row := _as_row(key, n_rows)) is None:
            strangers.append(f"row {key}")
        else:
            entries += [Entry(unit, f"row {row}", _cells(value)) for unit in _units(texts, row)]
    if strangers:
        raise InputError(f"There is no {list_places(strangers)}. The rows are 0 to {n_rows - 1}.")
    return Entries(entries)


def _by_row(source: Any, n_rows: int, index: pd.Index | None) -> Iterable[tuple[Any, object]]:
    if isinstance(source, pd.Series) and index is not None:
        if source.index.is_unique and len(source) < n_rows and source.index.isin(index).all():
            source = source.reindex(index)  # only some texts have a code
        return enumerate(aligned(source, index, "codes"))
    if isinstance(source, Mapping | pd.Series):
        return source.items()
    codes = list(aligned(source, None, "codes")) if isinstance(source, Iterable) else []
    if len(codes) != n_rows:
        raise InputError(
            "`codes` maps rows to names, as in {7: 'Billing'}. It may also be a table with the "
            "columns row and code, or a list with an entry for every text."
        )
    return enumerate(codes)


def _units(texts: Any, row: int) -> Sequence[int]:
    return texts.of_document(row) if hasattr(texts, "documents") else [row]


def _cells(value: Any) -> list[str]:
    if isinstance(value, set):
        value = sorted(value, key=str)
    values = value if pd.api.types.is_list_like(value) else [value]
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
    table: pd.DataFrame, source: str, texts: Sequence[str], ids: Mapping[str, Sequence[str]]
) -> Entries:
    def column(*names: str) -> list[Any]:
        name = next((x for x in names if matching_columns(table, x)), None)
        return [""] * len(table) if name is None else list(table[find_column(table, name, source)])

    def has(*names: str) -> bool:
        return any(matching_columns(table, name) for name in names)

    id_name, own_ids = next(iter(ids.items()), ("id", ()))
    id_names = (f"input_{id_name}", id_name, "id") if ids else ()
    if not has("code", "codes") or not has("row", *id_names):
        listed = ", ".join(repr(name[:40]) for name in table.columns[:12]) or "none"
        raise InputError(
            f"{source} needs a column 'code', and either 'row' or the input's column of ids. Its "
            f"columns are {listed}."
        )
    documents = getattr(texts, "documents", texts)
    has_quotes = has("text")
    by_id, by_key = defaultdict(list), defaultdict(list)
    for row, cell in enumerate(own_ids if has(*id_names) else ()):
        by_id[as_text(cell)].append(row)
        by_key[_id_key(cell)].append(row)

    def candidates(row_cell: str, key: str) -> Iterator[int]:
        """An id outlasts a sorting of the input, and a row tells equal ids apart."""
        row = _as_row(row_cell, len(documents))
        same = (by_id.get(key) or by_key.get(_id_key(key), [])) if key else []
        if row is not None and (row in same or not key):
            yield row
        if has_quotes or len(same) == 1:
            yield from same
        if has_quotes and row is not None:  # a spreadsheet rounds a long id
            yield row

    def match(row: int, passage: str, quote: str) -> Sequence[int]:
        units = _units(texts, row)
        if not passage:
            return units if _is_quote(quote, documents[row]) else []
        number = _as_row(passage, len(units))
        is_found = number is not None and _is_quote(quote, texts[units[number]])
        return units[number:][:1] if is_found else []

    entries, strangers = [], []
    passages = column() if documents is texts else column("passage")
    records = zip(column("row"), column(*id_names), passages, column("text"), strict=True)
    for number, (code, record) in enumerate(zip(column("code", "codes"), records, strict=True), 1):
        row_cell, key, passage, quote = map(as_text, record)
        place = f"{id_name} {key}" if key else f"its record {number}"
        if row_cell:
            place = f"row {row_cell}"
        if passage:
            place += f" (passage {passage})"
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
    by_uncertainty = any(column_key(cell).startswith("by ") for cell in column("chosen"))
    return Entries(entries, has("chosen", "proposed"), by_uncertainty)


def _is_quote(quote: str, text: str) -> bool:
    """Whether a cell may be what a spreadsheet and a person left of the text."""
    if not quote or quote in SPREADSHEET_ERRORS or kind_of(quote) is Kind.FIGURE:
        return True
    for dropped in (r"[\W_]+", r"[^a-z0-9]+"):  # the second is what any encoding keeps
        a, b = (re.sub(dropped, "", x[: 5 * COMPARED].lower())[:COMPARED] for x in (quote, text))
        if a == b and (a or "?" in quote or dropped == r"[\W_]+"):
            return True
        if a and difflib.SequenceMatcher(None, a, b, autojunk=False).ratio() >= SAME_TEXT:
            return True
    return False
