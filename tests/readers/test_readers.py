import csv
import gzip
import io
import json
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltm_jax import InputError
from rltm_jax.readers import files
from rltm_jax.readers.dates import parse_times
from rltm_jax.readers.records import as_text, read_records

TEXTS = [
    'Café "crème"; très bon, merci',
    "two\nlines",
    "N/A",
    "",
    "null",
    "007",
    "the end, at last",
]
FRAME = pd.DataFrame({"id": [f"00{i}" for i in range(7)], "text": TEXTS, "score": range(7)})
CSV = FRAME.to_csv(index=False)


def excel(**options):
    FRAME.to_excel(buffer := io.BytesIO(), index=False, **options)
    return buffer.getvalue()


SAVED = {
    "clean.csv": CSV.encode(),
    "UPPER.CSV.GZ": gzip.compress(CSV.encode()),
    "windows.csv": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "old_mac.csv": CSV.replace("\n", "\r").encode(),
    "ansi.csv": CSV.encode("cp1252"),
    "wide_without_mark.csv": CSV.encode("utf-16-le"),
    "excel_unicode.txt": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "semicolons.csv": FRAME.to_csv(index=False, sep=";").encode(),
    "hinted.csv": ("sep=|\n" + FRAME.to_csv(index=False, sep="|")).encode(),
    "tabs.tsv": FRAME.to_csv(index=False, sep="\t").encode(),
    "index.csv": FRAME.to_csv().encode(),
    "titled.csv": ("Survey, spring\n\n" + CSV).encode(),
    "renamed.csv": ("Survey,,\n,,\n" + CSV.replace("text", "Your answer")).encode(),
    "spaced.csv": CSV.replace("id,text", " ID , Text ").encode(),
    "gaps.csv": (CSV.replace("002,", "\n,,\n002,") + ",,\n\n").encode(),
    "book.xlsx": excel(),
    "offset.xlsx": excel(startrow=3, startcol=2),
    "table.parquet": FRAME.to_parquet(),
    "lines.jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "lines.json": FRAME.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n").encode(),
    "no_suffix": FRAME.to_json(orient="records", lines=True).encode(),
    **{
        f"{o}.json": FRAME.to_json(orient=o, indent=1).encode()
        for o in ("records", "columns", "split")
    },
    "wrapped.json": json.dumps({"count": 7, "data": FRAME.to_dict("records")}).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved(name, tmp_path):
    (tmp_path / name).write_bytes(SAVED[name])
    records = read_records(tmp_path / name, id="id")
    assert records.texts == TEXTS and records.columns["id"] == list(FRAME["id"])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Доставка пришла вовремя, и курьер был очень вежлив с нами", "cp1251"),
        (
            "配達は時間どおりで、担当者の対応もとても丁寧でした。しかし、このサービスの料金は少し高いと思います。",
            "cp932",
        ),
        ("Die Größe war überraschend schön für den Preis", "cp1252"),
        ("It’s “fine” – £5 for a café", "cp1252"),
    ],
)
def test_code_pages(text, encoding, tmp_path):
    (tmp_path / "a.txt").write_bytes(f"{text}\n".encode(encoding) * 5)
    assert read_records(tmp_path / "a.txt").texts == [text] * 5


def test_a_text_file_breaks_only_at_line_ends(tmp_path):
    (tmp_path / "a.txt").write_text('a, b\x0cc\u2028d\n\n"e\n\n\n')
    assert read_records(tmp_path / "a.txt").texts == ["a, b\x0cc\u2028d", "", '"e']


def test_a_lone_column_keeps_its_commas_and_a_long_cell_is_whole(tmp_path):
    (tmp_path / "a.csv").write_text(f'text\nred, green\nup, down\n""\n{"long " * 99_999}x\n')
    assert read_records(tmp_path / "a.csv").texts == [
        "red, green",
        "up, down",
        "",
        "long " * 99_999 + "x",
    ]


def test_a_workbooks_texts_that_look_like_formulas_are_kept(tmp_path):
    pd.DataFrame({"text": ["=) great", "one_x000D_\ntwo", '=IF(1,"")', "end"], "n": 1}).to_excel(
        tmp_path / "a.xlsx"
    )
    assert read_records(tmp_path / "a.xlsx").texts == ["=) great", "one\ntwo", "", "end"]


def test_a_folder_and_standard_input(tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    for name in ("b.txt", "sub/c.TXT", "a.txt", ".hidden.txt", "image.png"):
        (tmp_path / name).write_text(f"in\n{name}\n")
    assert read_records(tmp_path).texts == ["in\na.txt", "in\nb.txt", "in\nsub/c.TXT"]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAVED["windows.csv"])))
    assert read_records("-").texts == TEXTS


cells = st.text(
    st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from('",;\t|\n'), max_size=20
)


@given(
    st.lists(cells, min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_text_survives_csv_and_json(tmp_path_factory, texts, separator, encoding, ending):
    folder = tmp_path_factory.mktemp("property")
    with (folder / "a.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=ending)
        writer.writerows([("id", "text"), *enumerate(texts)])
    lines = (json.dumps({"text": text}, ensure_ascii=False) + ending for text in texts)
    (folder / "a.jsonl").write_bytes("".join(lines).encode(encoding))
    for name in ("a.csv", "a.jsonl"):
        assert read_records(folder / name).texts == list(map(as_text, texts))


@given(st.binary(max_size=60), st.sampled_from(["csv", "jsonl", "json", "txt", "xlsx", "parquet"]))
def test_any_bytes_give_records_or_a_message(tmp_path_factory, content, suffix):
    path = tmp_path_factory.mktemp("property") / f"a.{suffix}"
    path.write_bytes(content)
    try:
        assert all(isinstance(text, str) for text in read_records(path).texts)
    except InputError as error:
        assert path.name in str(error)


BROKEN = {
    "binary.txt": (bytes(range(256)) * 9, "binary file.*byte 0"),
    "cut.jsonl.gz": (gzip.compress(SAVED["lines.jsonl"])[:-30], "cut-off gzip.*near byte"),
    "broken.jsonl": (b'{"text": "a"}\n\n{"text": "b\n{"text": "c"}\n', "line 3, column"),
    "nested.jsonl": (b'{"text": "a"}\n{"text": ' + b"[" * 99_999 + b"\n", "line 2.*nested"),
    "list.jsonl": (b'{"text": "a"}\n{"text": ["b"]}\n', "Row 1.*list"),
    "open_quote.csv": (b'id,text\n1,a\n2,"b\n3,c\n', "line 3.*quotation"),
    "ragged.csv": (b"id,text\n1,a\n2,b,c\n3,d\n", "line 3: 3 cells"),
    "mixed.txt": ("déjà vu\n".encode() * 3 + b"caf\xe9\n", "line 4: not valid utf-8"),
    "two.csv": (b"title,body\nred cars,blue vans\n", "not obvious.*--text-column"),
    "numbers.csv": (b"id,score\n1,2\n", "not obvious"),
    "empty.jsonl": (b"\n", "no documents"),
    "twice.csv": (b"text,text\na,b\n", "2 columns called"),
    "empty.csv": (b"", "no documents"),
    "cut.xlsx": (SAVED["book.xlsx"][:-99], "Excel"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_with_the_place(name, tmp_path):
    (tmp_path / name).write_bytes(BROKEN[name][0])
    with pytest.raises(InputError, match=BROKEN[name][1]) as raised:
        read_records(tmp_path / name)
    assert name in str(raised.value)


def test_input_past_a_limit_is_refused_in_little_memory(tmp_path):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"word word\n" * 1_000_000) * 500)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", b" " * 120_000_000)
    (tmp_path / "line.txt").write_bytes(b"x" * 5 * files.MAX_RECORD)
    tracemalloc.start()
    for name, limit in (
        ("a.txt.gz", "200 times"),
        ("a.xlsx", "200 times"),
        ("line.txt", "20,000,000"),
    ):
        with pytest.raises(InputError, match=limit):
            read_records(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6


@pytest.mark.parametrize(
    "dates",
    [
        ["2024-03-01", "2024-12-31"],
        ["01/03/2024", "31/12/2024"],
        ["3/1/24", "12/31/24 12:00 AM"],
        ["1.3.2024", "31.12.2024"],
        ["1 Mar 2024", "Tuesday, December 31st, 2024"],
        ["2024/03/01", "2024-12-31T02:00:00+02:00"],
        ["20240301", "20241231"],
        ["45352", "45657"],
        ["1709251200", "1735603200"],
        ["March 2024", "31-Dec-24"],
    ],
)
def test_dates(dates):
    found = parse_times([*dates, "", "N/A"])
    np.testing.assert_array_equal(
        found, np.array(["2024-03-01", "2024-12-31", "NaT", "NaT"], "M8[s]")
    )


def test_unclear_dates_are_not_guessed():
    with pytest.raises(InputError, match=r"01/02/2024 is ambiguous.*date_order='day-first'"):
        parse_times(["01/02/2024"])
    assert str(parse_times(["01/02/2024"], "month-first")[0]).startswith("2024-01-02")
    with pytest.raises(InputError, match="mix two orders"):
        parse_times(["13/02/2024", "02/13/2024"])
    with pytest.raises(InputError, match="row 1, 'May'"):
        parse_times(["2024-01-01", "May"])
