"""Tables as CSV and as workbooks."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rltm_jax import InputError
from rltm_jax.disk import xlsx_files
from rltm_jax.disk.csv_files import write_csv
from rltm_jax.disk.xlsx_files import Sheet, write_xlsx

CONTROLS = "".join(map(chr, range(32))) + "\x7f\x85\u200b\u2028\ufeff"


@given(st.lists(st.text(CONTROLS + '\r\r\r==+-@,"a', min_size=1), min_size=1))
@example(["a\r=1+1", "\x01=1+1", "\r\n@a"])
def test_no_cell_breaks_a_row_or_starts_a_formula(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    write_csv(path, pd.DataFrame({"text": texts, "row": range(len(texts))}))
    with path.open(newline="", encoding="utf-8") as file:
        _, *rows = csv.reader(file)
    assert [row for _, row in rows] == [str(row) for row in range(len(texts))]
    assert pd.read_csv(path, encoding="utf-8")["row"].tolist() == list(range(len(texts)))
    assert not any(text.lstrip(CONTROLS).startswith(tuple("=+-@")) for text, _ in rows)


def test_blocks_are_one_table_with_plain_cells(tmp_path):
    table = pd.DataFrame(
        {
            "topic": pd.array([123456789, None], "Int64"),
            "share": np.float32([0.1, np.nan]),
            "fits": pd.array([True, None], "boolean"),
            "words": [["a", "b"], []],
            "id": ["-1", "007"],
        }
    )
    write_csv(tmp_path / "a.csv", [table[:1], table[1:]])
    lines = ["topic,share,fits,words,id", '123456789,0.1,true,"a, b",-1', ",,,,007"]
    assert (tmp_path / "a.csv").read_text().splitlines() == lines
    write_xlsx(tmp_path / "a.xlsx", [Sheet("A", [table[:1], table[1:]], ["share"])])
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    _, first, second = sheet.values
    assert first == (123456789, pytest.approx(0.1), True, "a, b", "-1")
    assert second == (None, None, None, None, "007")
    assert sheet["B2"].number_format == "0.0%"


@settings(max_examples=15)
@given(st.lists(st.text("=+-@#'\"<&\\é😀 1a\n", min_size=1), min_size=1))
@example(["<r>a & <b></r>", "{=1}", "https://example.com"])
def test_any_text_comes_back_from_a_workbook_as_it_was(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "any.xlsx"
    write_xlsx(path, [Sheet("A", pd.DataFrame({"=head": texts}))])
    cells = [cell for (cell,) in openpyxl.load_workbook(path).active]
    assert [(cell.value, cell.data_type) for cell in cells] == [(x, "s") for x in ("=head", *texts)]


def test_past_excels_limits_it_says_so(tmp_path, monkeypatch, caplog):
    path = tmp_path / "a.xlsx"
    write_xlsx(path, [Sheet("A", pd.DataFrame({"a": ["😀" * 20_000, "a\x00b"]}))])
    _, (long,), (odd,) = openpyxl.load_workbook(path).active.values
    assert len(long.encode("utf-16-le")) <= 2 * 32_767
    assert odd == "a_x0000_b"  # as Excel spells a control character
    assert "1 cells were cut" in caplog.text
    monkeypatch.setattr(xlsx_files, "MAX_ROWS", 3)
    before = path.read_bytes()
    with pytest.raises(InputError, match="3 rows, and an Excel sheet has room for 2"):
        write_xlsx(path, [Sheet("A", pd.DataFrame({"a": [1, 2, 3]}))])
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
