"""Files in which the records have to be found: among sheets, in nested JSON, or under tags."""

import json

import pandas as pd
import pytest
from reading import read_records

from rltm_jax import InputError

TEXTS = ["The lift was broken all week", "Nobody answered my many letters", "Rooms are too cold"]
RECORDS = [{"id": i, "body": text} for i, text in enumerate(TEXTS)]


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "values"])
@pytest.mark.parametrize("name", ["text", "Anmerkung"])
@pytest.mark.parametrize("n_columns", [0, 2, 8])
@pytest.mark.parametrize("index", [[0, 1, 2], ["ann", "bob", "cy"]])
def test_pandas_in_every_orientation_and_shape(orient, name, n_columns, index, tmp_path):
    numbers = {f"score{i}": range(3) for i in range(n_columns)}
    pd.DataFrame(numbers | {name: TEXTS}, index).to_json(tmp_path / "a.json", orient=orient)
    assert read_records(tmp_path / "a.json").texts == TEXTS


@pytest.mark.parametrize("orient", ["records", "index", "split", "table"])
def test_a_series(orient, tmp_path):
    pd.Series(TEXTS, name="answer").to_json(tmp_path / "a.json", orient=orient)
    assert read_records(tmp_path / "a.json").texts == TEXTS


REPLIES = {
    "beside an empty list": {"data": RECORDS, "errors": []},
    "beside a list as long": {"users": [{"id": i, "name": "A B"} for i in range(3)], "x": RECORDS},
    "beside plain lists": {"tags": ["a", "b", "c"], "items": RECORDS},
    "beside warnings": {"data": RECORDS, "notices": ["this call is soon to go away"] * 3},
    "deep": {"status": "all is well today", "response": {"docs": RECORDS, "meta": {"hits": 3}}},
    "each in a wrapper": {"data": {"children": [{"kind": "t3", "data": x} for x in RECORDS]}},
    "above what they quote": {"data": RECORDS, "includes": {"posts": RECORDS[::-1]}},
    "keyed": {"abc"[x["id"]]: x | {"a": "1", "b": "2"} for x in RECORDS},
    "keyed and wrapped": {"ok": True, "result": {f"k{x['id']}": x for x in RECORDS}},
    "in pages": [{"page": 1, "results": RECORDS[:2]}, {"page": 2, "results": RECORDS[2:]}],
    "in lists of pages": [RECORDS[:2], RECORDS[2:]],
    "with comments": [x | {"comments": [{"body": "I do not agree at all"}] * 2} for x in RECORDS],
    "with a quotation": [x | {"quoted": {"body": x["body"] * 3}} for x in RECORDS],
    "as a grid": {"range": "A1:B4", "values": [["id", "body"], *map(list, enumerate(TEXTS))]},
    "as columns": {"id": [0, 1, 2], "body": TEXTS},
}


@pytest.mark.parametrize("name", REPLIES)
def test_records_in_a_reply(name, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(REPLIES[name]))
    assert read_records(tmp_path / "a.json").texts == TEXTS
    found = read_records(tmp_path / "a.json", "body", id="id")
    assert (found.texts, found.columns["id"]) == (TEXTS, ["0", "1", "2"])


@pytest.mark.parametrize("indent", [None, 2])
def test_replies_printed_one_after_another(indent, tmp_path):
    pages = (json.dumps(page, indent=indent) for page in REPLIES["in pages"])
    (tmp_path / "a.jsonl").write_text("\n".join(pages))
    assert read_records(tmp_path / "a.jsonl").texts == TEXTS


def test_errors_and_tags_are_no_documents(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"text": TEXTS[0], "tags": ["a", "b"]}))
    assert read_records(tmp_path / "a.json").texts == TEXTS[:1]
    (tmp_path / "a.json").write_text(json.dumps({"data": [], "errors": [{"message": TEXTS[0]}]}))
    with pytest.raises(InputError, match="not obvious"):
        read_records(tmp_path / "a.json")


def test_two_lists_of_records_are_asked_about(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"train": RECORDS[::-1], "test": RECORDS}))
    with pytest.raises(InputError, match=r"several sheets or lists.*'train', 'test'.*sheet"):
        read_records(tmp_path / "a.json")
    assert read_records(tmp_path / "a.json", sheet="test").texts == TEXTS


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as writer:
        for title, content in sheets.items():
            pd.DataFrame(content).to_excel(writer, sheet_name=title, index=False)
    return path


@pytest.mark.parametrize("title", ["Codebook", "Sheet1"])
@pytest.mark.parametrize("heading", ["note", "text"])
def test_a_codebook_is_passed_over(title, heading, tmp_path):
    notes = ["A running number, which we gave " * 5, "What the tenant wrote to us " * 5]
    guide = {"field": ["id", "body"], "type": ["number", "text"], heading: notes}
    path = workbook(tmp_path / "a.xlsx", **{title: guide}, Answers=RECORDS)
    assert read_records(path).texts == read_records(path, "body", id="id").texts == TEXTS
    assert read_records(path, heading, sheet=title.lower()).texts == [x.strip() for x in notes]


def test_a_second_sheet_of_records_is_asked_about_however_small(tmp_path):
    path = workbook(tmp_path / "a.xlsx", May={"text": TEXTS * 50}, June={"body": TEXTS[::-1]})
    with pytest.raises(InputError, match=r"several sheets.*'May', 'June'.*sheet"):
        read_records(path)
    assert read_records(path, "body").texts == TEXTS[::-1]
    assert read_records(path, sheet="June").texts == TEXTS[::-1]
    with pytest.raises(InputError, match="Did you mean 'June'"):
        read_records(path, sheet="Juen")


CITED = "; ".join(f"Author {c}, Journal of the Study of {c}{c}, Volume" for c in "ABCDEFGH")
EXPORTS = {
    "savedrecs.txt": (
        "FN Web of Science\nVR 1.0\n",
        "PT J\nAU Doe, J\n   Roe, R\nTI Paper {i}\nAB {start}\n   {end}\nCR {cited} {i}\nER\n\n",
        "EF",
    ),
    "tabs.txt": (
        "PT\tAU\tTI\tAB\tCR\n",
        "J\tDoe, J\tPaper {i}\t{start} {end}\t{cited} {i}\t\n",
        "",
    ),
    "a.ris": (
        "",
        "TY  - JOUR\nAU  - Doe\nAU  - Roe\nTI  - Paper {i}\nAB  - {start} {end}\nER  - \n",
        "",
    ),
    "a.nbib": ("", "PMID- 1{i}\nTI  - Paper {i}\nAB  - {start}\n      {end}\nFAU - Doe, J\n\n", ""),
    "a.md": ("| TI | AB |\n|:---|---:|\n", "| Paper {i} | {start} {end} |\n", ""),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_bibliographies(name, tmp_path):
    head, layout, tail = EXPORTS[name]
    parts = enumerate(text.split(" ", 1) for text in TEXTS)
    body = "".join(layout.format(i=i, start=a, end=b, cited=CITED) for i, (a, b) in parts)
    (tmp_path / name).write_text(head + body + tail, "utf-8-sig")
    assert read_records(tmp_path / name).texts == TEXTS
    assert read_records(tmp_path / name, ["TI", "AB"]).texts[1] == f"Paper 1\n\n{TEXTS[1]}"


@pytest.mark.parametrize(
    "lines",
    [
        ["text, call or write to us", "We answer at once", "Or else we do not"],
        ["Well, it rained", "Sadly, we left", "Luckily, it stopped"],
        ["It cost 1,000 pounds", "We paid 2,500 for it", "About 3,000 came"],
        ["Sales were 1,750,000 tonnes", "Net 2,300 vs 5", "Rose to 9,100,500 from 2,000 bags"],
        ["Shares of &lt;ABC> rose", "Tea &amp;c. fell in May", "No news of &lt;XY> today"],
        ["```", "a stray fence", "and", "more lines"],
        ["[Music] and a talk", "{sic} he said"],
    ],
)
def test_lines_of_prose_are_no_table(lines, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(lines))
    assert read_records(tmp_path / "a.txt").texts == lines
