import csv
import gzip
import io
import json
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import read_records

from rltm_jax import InputError
from rltm_jax.readers import files
from rltm_jax.readers.columns import as_text, read_texts
from rltm_jax.readers.formats import read_table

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
    "padded.csv": CSV.replace("null", "\x1b[32mnull\x1b[0m\0\0").encode(),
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
    "table.txt": CSV.encode(),
    "semicolons.txt": FRAME.to_csv(index=False, sep=";").encode(),
    "fenced.csv": f"```csv\n{CSV}```\n".encode(),
    "chat.txt": f"Here is the table:\n\n```\n{CSV}```\nAnything else?\n".encode(),
    "fenced.json": f"```json\n{FRAME.to_json(orient='records', indent=1)}\n```".encode(),
    "joined.csv": CSV.replace("003,", "id,text,score\n003,").encode(),
    "json.txt": FRAME.to_json(orient="records").encode(),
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
        ("El envío llegó tarde y el niño está enfadado", "cp1252"),
        ("A entrega não chegou, e o serviço é péssimo", "cp1252"),
        ("Le café était très bon, merci à toute l'équipe", "cp1252"),
        ("It wasn’t “great” – I paid £20 for it", "cp1252"),
        ("I can’t find my card, and I didn’t get the refund", "cp1252"),
        ("Paketti tuli myöhässä, eikä kukaan vastannut kysymykseeni tänään", "cp1252"),
        ("Przesyłka dotarła późno, a kurier był bardzo nieuprzejmy", "cp1250"),
        ("Kargo geç geldi ve müşteri hizmetleri hiç yardımcı olmadı", "cp1254"),
        ("Le café était très bon, merci à toute l'équipe", "mac_roman"),
        ("→ ✓ € ½ … 😀", "utf-8"),
    ],
)
def test_code_pages(text, encoding, tmp_path):
    (tmp_path / "a.txt").write_bytes(f"{text}\n".encode(encoding) * 5)
    assert read_records(tmp_path / "a.txt").texts == [text] * 5


def test_a_code_page_is_named_even_if_it_shows_late_and_can_be_overruled(tmp_path, caplog):
    (tmp_path / "a.txt").write_bytes(
        b"plain words " * 100_000 + "\nthe café is closed\n".encode("cp1252")
    )
    assert read_records(tmp_path / "a.txt").texts[1] == "the café is closed"
    assert "read as Windows-1252" in caplog.text
    assert read_records(tmp_path / "a.txt", encoding="cp1251").texts[1] == "the cafй is closed"
    with pytest.raises(InputError, match="line 2: not valid utf-8"):
        read_records(tmp_path / "a.txt", encoding="utf-8")
    with pytest.raises(InputError, match="No encoding is called 'rot13'"):
        read_records(tmp_path / "a.txt", encoding="rot13")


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
        tmp_path / "a.xlsx", engine="openpyxl"
    )
    assert read_records(tmp_path / "a.xlsx").texts == ["=) great", "one\ntwo", "", "end"]
    pd.DataFrame({"text": ["=) great", "=A9"]}).to_excel(tmp_path / "b.xlsx", engine="xlsxwriter")
    assert read_records(tmp_path / "b.xlsx").texts == ["=) great", "0"]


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
        assert read_records(folder / name, encoding=encoding).texts == list(map(as_text, texts))


SUFFIXES = ["csv", "jsonl", "json", "txt", "xlsx", "parquet", "html", "srt", "bib", "docx", "dta"]


@given(st.binary(max_size=60), st.sampled_from(SUFFIXES))
def test_any_bytes_give_records_or_a_message(tmp_path_factory, content, suffix):
    path = tmp_path_factory.mktemp("property") / f"a.{suffix}"
    path.write_bytes(content)
    try:
        assert all(isinstance(text, str) for text in read_records(path).texts)
    except InputError as error:
        assert path.name in str(error)


BROKEN = {
    "binary.txt": (bytes(range(256)) * 9, "binary file"),
    "cut.jsonl.gz": (gzip.compress(SAVED["lines.jsonl"])[:-30], "cut-off gzip.*near byte"),
    "broken.jsonl": (b'{"text": "a"}\n\n{"text": "b\n{"text": "c"}\n', "line 3, column"),
    "nested.jsonl": (b'{"text": "a"}\n{"text": ' + b"[" * 99_999 + b"\n", "line 2.*nested"),
    "list.jsonl": (b'{"text": "a"}\n{"text": ["b"]}\n', "Row 1.*list"),
    "open_quote.csv": (b'id,text\n1,a\n2,"b\n3,c\n', "line 3.*quotation"),
    "paper.txt": (b"%PDF-1.4\n1 0 obj\n", "PDF"),
    "ragged.csv": (b"id,text\n1,a\n2,b,c\n3,d\n", "line 3: 3 cells"),
    "two.csv": (b"title,body\nred cars,blue vans\n", "not obvious.*`texts`"),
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


def test_an_open_quotation_that_runs_past_the_limit_is_named(tmp_path):
    rows = b'id,text\n1,"open\n' + (b"2," + b"word " * 3000 + b"\n") * 1500
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(rows, 1))
    with pytest.raises(InputError, match=r"line 2: .*quotation"):
        read_records(tmp_path / "a.csv.gz")


def test_sparse_files_cost_what_they_hold(tmp_path):
    lines = (json.dumps({"text": f"answer {i}", f"key{i}": 1}) for i in range(2000))
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    book = openpyxl.Workbook()
    for row in [("id", "text"), *((i, f"answer {i}") for i in range(2000))]:
        book.active.append(row)
    book.active["XFD1"] = book.active["XFC90000"] = "stray"
    book.save(tmp_path / "a.xlsx")
    tracemalloc.start()
    found = [read_records(tmp_path / name).texts for name in ("a.jsonl", "a.xlsx")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [[f"answer {i}" for i in range(2000)]] * 2 and peak < 15e6


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "txt"])
def test_a_large_file_is_never_in_memory(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr("rltm_jax.disk.spool.IN_MEMORY_BYTES", 100)
    monkeypatch.setattr(files, "DETECTED_BYTES", 1 << 20)
    texts = [f"Caf\xe9 {row} " + "word " * 1200 + "end" for row in range(5000)]
    frame, path = pd.DataFrame({"text": texts}), tmp_path / f"large.{suffix}"
    {
        "csv": lambda: frame.to_csv(path),
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "parquet": lambda: frame.to_parquet(path),
        "txt": lambda: path.write_text("\n".join(texts), "utf-8"),
    }[suffix]()
    allocated = pa.total_allocated_bytes()  # which tracemalloc does not see
    tracemalloc.start()
    found = read_texts(read_table(path), ["text"], path)
    peak = tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() - allocated
    tracemalloc.stop()
    assert list(found) == texts and peak < sum(map(len, texts)) / 2
