import io
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import encode, read_csv
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial import distance

from rltm_jax import InputError
from rltm_jax.describe.typical import typical_documents
from rltm_jax.disk import xlsx_files
from rltm_jax.disk.xlsx_files import Sheet, write_xlsx
from rltm_jax.embedding.scaling import Scaled, Scaling
from rltm_jax.inference.assignment import Assignment


def test_search_is_by_cosine_in_one_topic_or_all(model, months, five):
    texts, query = ["", *months["july"].texts], " ".join(five.topics[2][:5])
    centred = encode([query, *texts]) - model.fitted_.scaling.center
    order = np.argsort(distance.cdist(centred[:1], centred[1:], "cosine")[0])
    order, topics = order[order > 0], model.transform(texts).argmax(1)
    found = model.search(query, texts)
    assert found["row"].tolist() == order[:10].tolist() and found["text"][0] == texts[order[0]]
    other = (found["topic"][0] + 1) % 4
    within = model.search(query, texts, topic=other, n=3)["row"]
    assert within.tolist() == order[topics[order] == other][:3].tolist()
    for wrong, cause in (({"topic": 4}, "no topic 4"), ({"n": 0}, "1 or more")):
        with pytest.raises(InputError, match=cause):
            model.search(query, texts, **wrong)
    with pytest.raises(InputError, match="no words"):
        model.search(" ", texts)


def test_the_search_command_cites_ids_and_asks_for_an_encoder(may_run, months, rltm, monkeypatch):
    july = months["july"]
    arguments = ["search", may_run, july.texts[7], "--input", *july.flags, "--top", 2]
    assert "--encoder" in rltm(*arguments)[2]
    monkeypatch.setattr("rltm_jax.inference.new_texts.embed", lambda texts, *_: (encode(texts), 0))
    lines = rltm(*arguments, "--encoder", "stand-in")[1].splitlines()
    assert lines[0].startswith("1.00  row 7, id july-007") and lines[1].strip() == july.texts[7]
    assert len(lines) == 4


def test_a_function_names_topics_from_their_words_and_texts(model):
    before, seen = model.topics(), []

    def name(words, texts):
        seen.append(texts)
        return None if len(seen) == 2 else f" About {words[0]}\n"

    expected = [f"About {words[0]}" for words in before["words"]]
    assert model.rename(name).topics()["name"].tolist() == [expected[0], "Billing", *expected[2:]]
    assert seen[3] == model.typical_documents(10).query("topic == 3")["text"].tolist()
    with pytest.raises(InputError, match="cannot be called 7"):
        model.rename(lambda words, texts: 7)


def test_quotes_are_not_wordings_of_one_sentence():
    kinds = np.repeat([0, 1, 2], [20, 5, 5])
    vectors = np.c_[np.ones(30), np.eye(3)[kinds]] + np.random.default_rng(0).normal(
        0, 0.02, (30, 4)
    )
    documents = Scaled(sparse.eye_array(30, format="csr"), vectors, Scaling(True, None))
    found = Assignment(np.ones((30, 1)), ["a"] * 30, documents)
    direction = vectors.mean(0, keepdims=True) / np.linalg.norm(vectors.mean(0))
    rows = [entry["row"] for entry in typical_documents(found, direction, True)[0]]
    assert kinds[rows[0]] == 0 and sorted(kinds[rows[:3]]) == [0, 1, 2]


@pytest.fixture
def workbook(may_run, months, rltm, tmp_path):
    flags = ["--input", *months["june"].flags, "--out", tmp_path / "a.xlsx"]
    assert rltm("export", may_run, *flags)[0] == 0 and rltm("export", may_run, *flags)[0] == 2
    return tmp_path / "a.xlsx"


def test_the_workbook_describes_its_input(workbook, model, months):
    june, book = months["june"], openpyxl.load_workbook(workbook)
    assert book.sheetnames == ["Summary", "Topics", "Texts", "By period", "By group", "Trends"]
    for sheet in book:
        assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", sheet.dimensions)
        assert {cell.data_type for row in sheet for cell in row} <= {"s", "n", "b"}
    sheets = pd.read_excel(workbook, None, keep_default_na=False)
    rows, expected = sheets["Texts"], model.details(june.texts)
    assert all(rows[name].tolist() == expected[name].tolist() for name in ("topic", "name", "fits"))
    assert rows["message"].tolist() == june.texts and rows["stars"].dtype == int
    assert set(rows["input_topic"]) == {"=1+1", "#N/A"}
    assert sheets["Topics"]["texts"].tolist() == np.bincount(rows["topic"]).tolist()
    assert sheets["Topics"]["quote 1"].str.contains(r"\[june-\d+\]$").all()
    shares = pd.DataFrame(model.transform(june.texts)).groupby(rows["input_topic"]).mean()
    np.testing.assert_allclose(sheets["By group"]["share"], shares.loc["=1+1"], atol=1e-4)
    assert (
        book["Texts"].column_dimensions["J"].width > 5 * book["Texts"].column_dimensions["A"].width
    )


def test_libreoffice_reads_text_as_text(workbook, tmp_path):
    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice's soffice on the PATH")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    third_sheet = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false,false,false,3"
    command = ["soffice", profile, "--headless", "--convert-to", third_sheet, workbook]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=300)
    assert {row["input_topic"] for row in read_csv(tmp_path / "a-Texts.csv")} == {"=1+1", "#N/A"}


def test_transform_writes_a_real_workbook_also_from_a_pipe(
    may_run, months, rltm, tmp_path, monkeypatch
):
    file, *flags = months["july"].flags
    rltm("transform", may_run, file, *flags, "--details", "--out", tmp_path / "a.csv")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(file.read_bytes())))
    rltm("transform", may_run, "-", *flags, "--details", "--out", tmp_path / "a.XLSX")
    found, expected = pd.read_excel(tmp_path / "a.XLSX"), pd.read_csv(tmp_path / "a.csv")
    pd.testing.assert_frame_equal(*(x.drop(columns="input_topic") for x in (found, expected)))


def test_export_from_python_with_and_without_text(model, months, tmp_path):
    july = months["july"]
    later = model.edit(july.texts).compare(group=july.labels, ids=[f"{n:03}" for n in range(200)])
    later.export(tmp_path / "a.xlsx", columns=pd.DataFrame({"label": july.labels}))
    sheets = pd.read_excel(tmp_path / "a.xlsx", None, dtype=object)
    assert sheets["Texts"].loc[7, ["id", "text"]].tolist() == ["007", july.texts[7]]
    assert "By group" in sheets and "label" in sheets["Texts"]
    later.export(tmp_path / "a.xlsx", with_text=False)
    cells = str([x.to_dict() for x in pd.read_excel(tmp_path / "a.xlsx", None).values()])
    assert not any(text in cells for text in july.texts)
    with pytest.raises(InputError, match=r"End it with \.xlsx"):
        later.export(tmp_path / "a.csv")
    with pytest.raises(InputError, match="3 rows, and the texts 200"):
        later.export(tmp_path / "b.xlsx", columns={"a": [1, 2, 3]})


@settings(max_examples=15)
@given(st.lists(st.text("=+-@#'\"<&\\é😀 1a\n", min_size=1), min_size=1))
def test_any_text_comes_back_as_it_was(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "any.xlsx"
    write_xlsx(path, [Sheet("A", ["=head"], ([text] for text in texts))])
    cells = [cell for (cell,) in openpyxl.load_workbook(path).active]
    assert [(cell.value, cell.data_type) for cell in cells] == [(x, "s") for x in ("=head", *texts)]


def test_past_excels_limits_it_says_so(tmp_path, monkeypatch, caplog):
    write_xlsx(tmp_path / "a.xlsx", [Sheet("A", ["a"], [["😀" * 20_000], ["a\x00b"]])])
    _, (long,), (odd,) = openpyxl.load_workbook(tmp_path / "a.xlsx").active.values
    assert len(long.encode("utf-16-le")) <= 2 * 32_767 and odd == "a\ufffdb"
    assert "1 cells were cut" in caplog.text
    monkeypatch.setattr(xlsx_files, "MAX_ROWS", 3)
    before = (tmp_path / "a.xlsx").read_bytes()
    with pytest.raises(InputError, match="3 rows, and an Excel sheet has room for 2"):
        write_xlsx(tmp_path / "a.xlsx", [Sheet("A", ["a"], [[1], [2], [3]])])
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
