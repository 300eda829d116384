"""A user's columns and tables, whichever library holds them: their cells, names and order."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa

from rltm_jax.disk.spool import Cells
from rltm_jax.errors import InputError, suggest
from rltm_jax.progress import log
from rltm_jax.readers.cell_kinds import SPREADSHEET_ERRORS
from rltm_jax.readers.string_columns import string_series
from rltm_jax.readers.unicode_forms import normalize

QUESTION = "question"  # the column that `stack_columns` adds
NESTED = "nested"  # in a table's `attrs`: each column's first row that holds a list, as JSON
_SURROGATE = re.compile("[\ud800-\udfff]")
# Beside a null, pandas would make floats of whole numbers, and round long ids.
_NULLABLE_TYPES = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def as_text(value: object) -> str:
    """One spelling for a cell, however it was saved. None, NaN and their kin are blank."""
    if not isinstance(value, str):
        if isinstance(value, pa.Scalar):
            return as_text(value.as_py())
        if isinstance(value, bytes):
            return as_text(value.decode("utf-8", "replace"))
        if value is None or str(value) in ("nan", "NaT", "<NA>"):
            return ""
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if "\r" in value:
        value = re.sub(r"\r\n?", "\n", value)
    if not value.isascii():
        value = _SURROGATE.sub("\ufffd", value).replace("\xa0", " ")
        value = normalize("NFC", value).strip().strip("\ufeff\u200b")
    return str(value).strip()


def _to_pandas(values: Any) -> Any:
    """A column or table of pyarrow, polars or their like in pandas. Anything else stays."""
    if isinstance(values, pd.Series | pd.DataFrame):
        return values
    if isinstance(values, pa.Array | pa.RecordBatch):
        return values.to_pandas(types_mapper=_NULLABLE_TYPES.get)
    wrapped = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    if isinstance(wrapped, nw.DataFrame):
        return wrapped.to_arrow().to_pandas(types_mapper=_NULLABLE_TYPES.get, ignore_metadata=True)
    if isinstance(wrapped, nw.Series):
        return _to_pandas(wrapped.to_arrow()).rename(wrapped.name or None)
    return values


def as_texts(values: Any, what: str = "texts") -> Sequence[str]:
    """Any one column, list or iterator as strings, in order. A null is a blank."""
    values = _to_pandas(values)
    if isinstance(values, str | bytes | os.PathLike):
        raise InputError(f"The {what} are one string. Give a list, with a string a document.")
    if isinstance(values, dict | set) or not isinstance(values, Iterable):
        raise InputError(f"The {what} are a {type(values).__name__}. Give a list of strings.")
    shape = getattr(values, "shape", ())
    if len(shape) > 1:
        if tuple(shape[1:]) != (1,):
            raise InputError(f"The {what} have shape {shape}. Give one column of them.")
        values = pd.DataFrame(values).iloc[:, 0]

    def texts() -> Iterator[str]:
        for row, value in enumerate(values):
            if isinstance(value, list | tuple | dict) or getattr(value, "ndim", 0) > 0:
                raise InputError(
                    f"Row {row} of the {what} is a {type(value).__name__}. "
                    "Give a string a document."
                )
            yield as_text(value)

    if isinstance(values, list):  # its strings are in memory already
        return list(texts())
    return Cells(texts()).settled()


def as_frame(values: Any, what: str = "table", name: str = "column") -> pd.DataFrame:
    """Any table, mapping of columns, or one column, which is called `name` if it has none."""
    values = _to_pandas(values)
    if isinstance(values, pd.DataFrame):
        return values.set_axis([str(name) for name in values.columns], axis="columns")
    if isinstance(values, pd.Series):
        return values.to_frame(name if values.name is None else str(values.name))
    if not isinstance(values, Mapping):
        values = {name: values}
    columns = {str(key): _as_series(column, what) for key, column in values.items()}
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{key!r} has {len(column):,}" for key, column in columns.items())
        raise InputError(f"The columns of the {what} differ in length: {lengths}.")
    return pd.DataFrame(columns)


def _as_series(values: Any, what: str) -> pd.Series:
    values = _to_pandas(values)
    if isinstance(values, pd.Series):
        return values.reset_index(drop=True)
    is_column = pd.api.types.is_list_like(values, allow_sets=False)
    if not is_column or isinstance(values, Mapping) or getattr(values, "ndim", 1) != 1:
        raise InputError(f"Give the {what} as a table or as columns, with a value for each text.")
    return pd.Series(values if hasattr(values, "dtype") else list(values))


def index_of(texts: object) -> pd.Index | None:
    return texts.index if isinstance(texts, pd.Series | pd.DataFrame) else None


def aligned(values: Any, index: pd.Index | None, what: str) -> Any:
    """A Series or DataFrame, or each in a mapping, in the order of the texts' `index`.

    Values that have no index of their own go by position, as do all if the texts have none.
    """
    if isinstance(values, Mapping):
        return {name: aligned(column, index, what) for name, column in values.items()}
    own_index = index_of(values)
    values = _to_pandas(values)
    if index is None or index_of(values) is None:
        return values
    if own_index is None:
        return values.set_axis(index) if len(values) == len(index) else values
    if own_index.equals(index):
        return values
    if not own_index.is_unique or not index.is_unique:
        cause = "an index repeats a label"
    else:
        places = own_index.get_indexer(index)
        if (places >= 0).all():
            return values.iloc[places]
        cause = f"it lacks the label {index[places < 0].tolist()[0]!r}"
    raise InputError(
        f"The index of the {what} cannot be matched with that of the texts: {cause}. Take both "
        "from one DataFrame, or if they are in the same order, give a list or an array."
    )


def column_key(name: object) -> str:
    """A column's name with case and stray spaces removed."""
    return " ".join(str(name).replace("\u200b", "").split()).casefold()


def matching_columns(names: Iterable[str], asked: str) -> list[str]:
    """The columns, of a table or a list, that a name may mean.

    A nested field, such as `snippet.text`, also answers to the end of its name, and a column
    without a header to its number.
    """
    keys = [(name, column_key(name)) for name in names]
    wanted = column_key(asked)
    return (
        [name for name, key in keys if key == wanted]
        or [name for name, key in keys if key.endswith(f".{wanted}")]
        or [name for name, key in keys if key == f"column {wanted}"]
    )


def find_column(table: pd.DataFrame, name: str, source: object) -> str:
    """The one column that a name means."""
    matches = matching_columns(table, name)
    if not matches:
        listed = ", ".join(repr(column[:60]) for column in table.columns[:30])
        hint = suggest(name, table.columns[:1000])
        raise InputError(
            f"{source} has no column {name!r}. Its columns are {listed}. "
            + (hint if hint.endswith("?") else "Name one of those.")
        )
    exact = [column for column in matches if column.strip() == name.strip()]
    if len(matches) > 1 and len(exact) != 1:
        is_nested = column_key(matches[0]) != column_key(name)
        remedy = f"Give the whole name: {', '.join(matches[:8])}." if is_nested else "Rename one."
        raise InputError(f"{source} has {len(matches)} columns called {name!r}. {remedy}")
    return (exact or matches)[0]


def read_column(table: pd.DataFrame, name: str, source: object) -> pd.Series:
    """The column that a name means. A spreadsheet's error, such as #N/A, is a blank."""
    column = table[find_column(table, name, source)]
    what = f"column {column.name!r} of {source}"
    if (row := table.attrs.get(NESTED, {}).get(column.name)) is not None:
        raise InputError(f"Row {row} of the {what} is a list. Give a string a document.")
    errors = column[column.isin(SPREADSHEET_ERRORS)]
    if errors.empty:
        return column
    log.warning(
        f"The {what} has {len(errors):,} cells with a spreadsheet's error, such as "
        f"{errors.iloc[0]}. They are read as blank."
    )
    cells = ("" if cell in SPREADSHEET_ERRORS else cell for cell in map(as_text, column))
    return string_series(cells).rename(column.name).set_axis(column.index)


def _distinct_columns(table: pd.DataFrame, names: Sequence[str], source: object) -> list[str]:
    names = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(find_column(table, name, source) for name in names))


def read_texts(table: pd.DataFrame, names: Sequence[str], source: object) -> pd.Series:
    """Each row's text. Several columns are joined as paragraphs, as for a title and a body."""
    columns = [read_column(table, name, source) for name in _distinct_columns(table, names, source)]
    if len(columns) == 1:
        return columns[0]
    rows = (filter(None, map(as_text, row)) for row in zip(*columns, strict=True))
    return string_series(map("\n\n".join, rows)).rename("text").set_axis(table.index)


def stack_columns(table: Any, names: Sequence[str], source: object = "The table") -> pd.DataFrame:
    """A row for each filled cell of some columns, as for a survey's open questions.

    Args:
        table: A table of pandas, polars or pyarrow, with a row for each respondent.
        names: The columns that hold the answers.
        source: What an error calls the table.

    Returns:
        The answers in `text` and their columns' names in `question`, in the order of the
        respondents, beside the table's other columns. Any of those that has one of the two names
        gets `input_` in front.

    Examples:
        >>> survey = {"Lunch": ["cold soup", None], "Travel": ["late bus", "no seats"]}
        >>> rltm_jax.stack_columns(survey, ["Lunch", "Travel"])["question"].tolist()
        ['Lunch', 'Travel', 'Travel']
    """
    frame = as_frame(table)
    questions = _distinct_columns(frame, names, source)
    if not questions:
        raise InputError("Stacking needs the columns of the answers. Name one for each question.")
    columns = [read_column(frame, name, source) for name in questions]
    cells = itertools.chain.from_iterable(zip(*columns, strict=True))
    answers = string_series(map(as_text, cells))
    answers = answers[answers != ""]
    others = frame.drop(columns=questions)
    clashes = {name: f"input_{name}" for name in others if column_key(name) in ("text", QUESTION)}
    stacked = others.rename(columns=clashes).iloc[answers.index // len(questions)]
    stacked = stacked.reset_index(drop=True)
    stacked[QUESTION] = [questions[place % len(questions)] for place in answers.index]
    stacked["text"] = answers.array
    return stacked
