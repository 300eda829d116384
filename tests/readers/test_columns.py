"""Columns and tables that come from Python, in any library."""

import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rltm_jax import InputError
from rltm_jax.readers.columns import (
    aligned,
    as_frame,
    as_text,
    as_texts,
    index_of,
    read_texts,
    stack_columns,
)

COLUMNS = {
    "list": list,
    "iterator": iter,
    "array": lambda x: np.array(x, object)[:, None],
    "pandas": pd.array,
    "pyarrow": pa.array,
    "scalars": lambda x: list(pa.array(x)),
    "chunked": lambda x: pa.chunked_array([pa.array(x[:1]), pa.array(x)[1:]]),
    "dictionary": lambda x: pa.array(x).dictionary_encode(),
    "pyarrow table": lambda x: pa.table({"a": x}),
    "polars": pl.Series,
    "polars table": lambda x: pl.DataFrame({"a": x}),
    "lazy": lambda x: pl.LazyFrame({"a": x}),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_null_is_blank_and_a_long_id_whole_in_every_library(kind):
    assert as_texts(COLUMNS[kind]([" a ", None, "None"])) == ["a", "", "None"]
    assert as_texts(COLUMNS[kind]([2**60 + 1, None])) == [str(2**60 + 1), ""]


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_any_table_keeps_its_types_and_nulls(make):
    frame = as_frame(make({"age": [1.5, None], "team": [None, "b"]}))
    assert frame.isna().to_numpy().tolist() == [[False, True], [True, False]]
    assert frame["age"].sum() == 1.5 and list(frame) == ["age", "team"]


def test_one_column_is_a_table_and_other_things_are_refused():
    assert list(as_frame([1, 2], name="group")) == ["group"]
    assert list(as_frame(pl.Series("team", [1, 2]), name="group")) == ["team"]
    for wrong in ("team", {"a": [1], "b": [1, 2]}, np.ones((2, 2))):
        with pytest.raises(InputError, match="the groups"):
            as_frame(wrong, "groups")


def test_a_series_follows_the_index_of_the_texts():
    frame = pd.DataFrame({"text": list("abcd"), "arm": list("ABCD")}, index=[7, 3, 5, 1])
    index = index_of(frame["text"].iloc[1:])
    shuffled = frame.sort_index()
    assert aligned(shuffled["arm"], index, "group").tolist() == list("BCD")
    assert aligned(shuffled, index, "group")["arm"].tolist() == list("BCD")
    mixed = aligned({"a": shuffled["arm"], "b": pl.Series([1, 2, 3])}, index, "group")
    again = as_frame(aligned(mixed, index, "group"))
    assert again.to_dict("list") == {"a": list("BCD"), "b": [1, 2, 3]}


def test_indexes_that_do_not_match_are_refused():
    with pytest.raises(InputError, match=r"index of the group.*lacks the label 7"):
        aligned(pd.Series([1, 2]), pd.Index([1, 7]), "group")
    repeated = pd.Series([1, 2, 3], [0, 0, 1])
    assert aligned(repeated, repeated.index.copy(), "group") is repeated
    with pytest.raises(InputError, match="repeats a label"):
        aligned(repeated, pd.Index([1, 0, 0]), "group")


def test_answers_are_stacked_or_joined():
    survey = pl.DataFrame({"text": [1, 2], "Lunch": ["cold", "#N/A"], "Bus": ["late", "full"]})
    assert stack_columns(survey, ["lunch", "Bus"]).to_dict("list") == {
        "input_text": [1, 1, 2],
        "question": ["Lunch", "Bus", "Bus"],
        "text": ["cold", "late", "full"],
    }
    joined = read_texts(as_frame(survey), ["Bus", "Lunch"], "survey")
    assert joined.tolist() == ["late\n\ncold", "full"]


def test_a_cell_is_composed_however_many_marks_it_has():
    text = "e" + "\u0301\u0316" * 500
    assert as_text(f"\ufeff{text}\xa0") == unicodedata.normalize("NFC", text)
