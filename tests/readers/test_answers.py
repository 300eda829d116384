"""Answers as Excel and people leave them."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rltm_jax import InputError
from rltm_jax.readers.answer_files import read_answers
from rltm_jax.readers.codebooks import check_name, read_codes
from rltm_jax.readers.theme_files import read_themes

TEXTS = ["The café overcharged me", "- where is my parcel?", "Кто это", "ok", "OK"]
IDS = {"ticket": ["007", "008", "1234567890123456789", "010", "011"]}
NAMES = ["Billing", "Parcel, late", "=Tax; VAT"]
EXPECTED = {0: [0, "Fraud"], 1: [1], 2: [2]}


def read(source, **how):
    entries = read_answers(source, TEXTS, IDS)
    return read_codes(entries, lambda row: TEXTS[row].lower(), NAMES, [0, 1, 0], **how).codes


@pytest.mark.parametrize(
    "content",
    [
        'row,code\n0,Billing; Fraud\n1,"Parcel, late"\n2,\'=Tax; VAT\n3,\n',
        'Row ;CODE\n2.0;2\n\n1; parcel,  LATE \n0;"billing;Fraud;"\n0;Billing|fraud\n',
        "ticket\tcode\n7\t0; Fraud\n8.0\t1.0\n1234567890123456789\t2\n",
        "row,text,code,ticket\n0,The cafÃ© overcharged me,0;Fraud,7\n"
        "1,#NAME?,1,8\n2,??? ???,2,1.2E+18",
        "row,text,code,ticket\n4,The café over-charged me!,0;Fraud,007\n3,,1,008\n2,,2,",
    ],
)
def test_what_excel_and_a_person_did_changes_nothing(content, tmp_path):
    (tmp_path / "a.csv").write_text(content, "utf-8-sig")
    assert read(tmp_path / "a.csv") == EXPECTED


def test_python_gives_the_same_in_every_form():
    cells = ["Billing;Fraud", 1.0, "=tax; vat", None, float("nan")]
    table = pd.DataFrame({"row": range(5), "code": cells})[::-1]
    for source in (cells, table, table["code"], {0: ["Ｂｉｌｌｉｎｇ", "Fraud"], 1: 1, 2: (2,)}):
        assert read(source) == EXPECTED


def test_commas_part_only_names_that_are_known():
    found = read({0: "Parcel, late, billing", 1: "Fraud", 2: "fraud/2", 3: "Terms & conditions"})
    assert found == {0: [1, 0], 1: ["Fraud"], 2: ["Fraud", 2], 3: ["Terms & conditions"]}


def test_like_names_and_numbers_can_be_meant():
    for pair in (["Time", "Timer"], ["Plan A", "Plan B"], ["C", "C#"], ["Q12", "Q21"], ["1", "20"]):
        numbers_are_names = pair[0] == "1"
        assert read(dict(enumerate(pair)), numbers_are_names=numbers_are_names)[0] == pair[:1]
    assert read({0: "Billings"}, new_codes=["billings"]) == {0: ["Billings"]}
    assert read({0: 1, 1: 20, 2: 96}) == {0: ["1"], 1: ["20"], 2: ["96"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("row,code\n1,Biling", r"'Biling' \(row 1\) looks like a misspelling of 'Billing'"),
        ("row,code\n0,Fraud\n1,Fruad\n2,fraud", r"'Fruad' \(row 1\) .* of 'Fraud'"),
        ('row,code\n1,"Billing, Fraud"', r"\(row 1\) looks like several codes"),
        ("row,code\n1,3", r"no topic 3 \(row 1\)"),
        ("row,code\n1,1.2", r"'1.2' \(row 1\) is no code"),
        ("row,code\n1,0\n1,2", "conflict: row 1"),
        ("row,code\n3,0\n4,2", "conflict: row 3 and row 4"),
        ("row,code\n1,0\n5,0", "no one text of the input: row 5"),
        ("ticket,code\n99,0", "no one text of the input: ticket 99"),
        ("row,ticket,code\n1,99,0", "no one text of the input: row 1"),
        ("row,text,code\n0,My card is lost,0\n2,Где она,0", "the input: row 0, row 2"),
        ("row,code\n1,\n2,", "No answer has a code"),
        ("line,code\n1,0", "either 'row' or"),
    ],
)
def test_a_doubtful_answer_is_named(content, cause, tmp_path):
    (tmp_path / "a.csv").write_text(content, "utf-8")
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.csv")


def test_a_series_of_codes_is_matched_by_the_index_of_the_texts():
    index = pd.Index([4, 3, 2, 1, 0])
    for codes in (pd.Series({4: "a", 1: "b"}), pd.Series([None, "b", None, None, "a"])):
        entries = read_answers(codes, TEXTS, index=index).entries
        assert {x.row: x.cells for x in entries if x.cells} == {0: ["a"], 3: ["b"]}
    with pytest.raises(InputError, match="index of the codes"):
        read_answers(pd.Series({4: "a", 9: "b"}), TEXTS, index=index)


def test_polars_and_pyarrow_give_codes_with_their_nulls():
    cells = ["Billing;Fraud", "1", "=tax; vat", None, None]
    table = {"row": list(range(5)), "code": cells}
    for source in (pl.Series(cells), pa.array(cells), pl.DataFrame(table), pa.table(table)):
        assert read(source) == EXPECTED


def read_many(cells):
    entries = read_answers(cells, [""] * len(cells))
    return read_codes(entries, str, [], [])


def test_a_slip_is_found_among_many_codes():
    names = [f"Product {i}" for i in range(2000)]
    assert len(read_many(names * 2).codes) == 4000
    for slip in ("Prodcut 7", "Produt 7", "Productt 7", "Prodact 7", "Product-7"):
        with pytest.raises(InputError, match=f"'{slip}'.*misspelling of 'Product 7'"):
            read_many([*names[:200], *names[:200], slip])


@pytest.mark.parametrize(
    "cells",
    [[f"T{i}" for i in range(101)], [f"I waited {i} days for it, to no avail" for i in range(11)]],
)
def test_ids_and_texts_are_no_codes(cells):
    with pytest.raises(InputError, match="hardly codes"):
        read_many(cells)


def test_a_name_has_one_line_and_no_semicolon():
    assert check_name(" Late\r=parcel\u2028post ") == "Late =parcel post"
    assert read_themes({"Late\r\nparcel": "lost"}) == {"Late parcel": "lost"}
    with pytest.raises(InputError, match="has a ;"):
        read_themes(["X; Y"])
    with pytest.raises(InputError, match="has a ;"):
        read({0: "X; Y"}, new_codes=["X; Y"])
