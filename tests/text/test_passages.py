"""Long documents: how they are cut, and a model of their passages."""

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, encode
from hypothesis import given
from hypothesis import strategies as st

from rltm_jax import InputError, TopicModel
from rltm_jax.text.passages import LONGEST, Passages, are_few_and_long, cut_text

PIECES = ["A word", "Dr. Who", ". ", "? ", "\n", "\n\n", " ", "漢字" * 60, "。", "and so on " * 40]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_passages_hold_all_of_a_text_in_order(text):
    spans = list(cut_text(text))
    assert "".join("".join(text[a:b] for a, b in spans).split()) == "".join(text.split())
    assert (np.diff(np.ravel(spans)) >= 0).all()
    assert all(b - a <= 2 * LONGEST for a, b in spans)


def test_cuts_fall_at_paragraphs_and_then_at_sentences():
    sentence = "The parcel that Mr. Smith sent\nhas still not come to our house in the town. "
    short, long = (sentence * 3).strip(), (sentence * 20).strip()
    found = list(Passages([f"A heading\n\n{short}\n{long}\n\nThe end.", ""]))
    half = (sentence * 10).strip()
    assert found == [f"A heading\n\n{short}", half, f"{half}\n\nThe end.", ""]


@pytest.fixture(scope="module")
def speeches(five):
    """Forty of ten paragraphs, whose themes are known. The later twenty dwell on the first."""
    rng = np.random.default_rng(0)
    themes = rng.integers(4, size=(40, 10))
    themes[20:, :3] = 0

    def paragraph(theme):
        rows = rng.choice(np.flatnonzero(five.labels == theme), 3)
        return " ".join(five.texts[row] for row in rows) + "."

    return ["\n\n".join(map(paragraph, some)) for some in themes], themes


@pytest.fixture(scope="module")
def by_passages(speeches):
    return TopicModel(seeds=2, settings=SMALL, encoder=encode, passages=True).fit(speeches[0])


def test_a_document_is_the_mix_of_its_passages(by_passages, speeches, tmp_path):
    (texts, themes), table = speeches, by_passages.details(by_passage=True)
    topic_of = table.groupby(themes.ravel())["topic"].agg(lambda x: x.mode()[0]).to_numpy()
    assert table["topic"].tolist() == topic_of[themes].ravel().tolist()
    assert [texts[x.row][x.start : x.end] for x in table.itertuples()] == table["text"].tolist()
    expected = by_passages.transform(table["text"]).reshape(40, 10, 4).mean(1)  # of equal length
    np.testing.assert_allclose(by_passages.proportions_, expected, atol=1e-6)
    by_passages.save(tmp_path / "model")
    loaded = TopicModel.load(tmp_path / "model", encoder=encode)
    found = loaded.transform(["", *texts])
    assert np.isnan(found[0]).all()
    np.testing.assert_allclose(found[1:], by_passages.proportions_, atol=1e-9)
    with pytest.raises(InputError, match="passages"):
        loaded.transform(texts, encode(texts))


def test_quotes_search_questions_and_updates_go_by_passage(by_passages, speeches, tmp_path):
    texts, paragraphs = speeches[0], [text.split("\n\n") for text in speeches[0]]
    hits, questions = by_passages.search(paragraphs[7][4]), by_passages.ask(n=5)
    assert hits.loc[0, ["row", "passage"]].tolist() == [7, 4]
    for table in (hits, questions, by_passages.typical_documents()):
        assert [paragraphs[x.row][x.passage] for x in table.itertuples()] == table["text"].tolist()
    taught = by_passages.teach(codes=questions.assign(code=["Mine", *[None] * 4]))
    row, passage = questions.loc[0, ["row", "passage"]]
    assert taught.details(by_passage=True)["name"][10 * row + passage] == "Mine"
    later = by_passages.update(texts[:30]).edit(merge=[0, 1])
    assert later.proportions_.shape == (30, 3) and later.topics()["size"].sum() == 300
    later.export(tmp_path / "a.xlsx")
    sheets = pd.read_excel(tmp_path / "a.xlsx", None, engine="openpyxl")
    assert (len(sheets["Texts"]), len(sheets["Passages"])) == (30, 300)


def test_a_trend_counts_documents(by_passages, speeches):
    """Two speeches are no evidence, however many paragraphs they have."""
    paragraphs = np.array("\n\n".join(speeches[0]).split("\n\n"))
    themes = speeches[1].ravel()
    model = by_passages.edit()
    earlier, later = paragraphs[themes == 0][:60], paragraphs[themes == 1][:60]
    many = model.compare(texts=[*earlier, *later], time=[2023] * 60 + [2024] * 60)
    assert "rose" in many.trends()["change"].tolist()
    two = model.compare(texts=["\n\n".join(earlier), "\n\n".join(later)], time=[2023, 2024])
    assert two.trends()["change"].isna().all()


def test_the_command_writes_both_tables(speeches, rltm, tmp_path, monkeypatch):
    texts, out = speeches[0], tmp_path / "run"
    pd.DataFrame({"id": [f"s{n}" for n in range(40)], "text": texts}).to_csv(tmp_path / "in.csv")
    np.save(tmp_path / "in.npy", encode(list(Passages(texts))))
    given = tmp_path / "in.csv", "--embeddings", tmp_path / "in.npy"
    flags = [f"--set={name}={value}" for name, value in SMALL.items()]
    flags += ["--passages", "--id-column=id", "--seeds=2"]
    status, _, message = rltm("fit", *given, *flags, "--out", out)
    assert status == 0, message
    documents, passages = (pd.read_csv(out / f"{name}.csv") for name in ("documents", "passages"))
    means = passages.filter(like="topic_").groupby(passages["id"], sort=False).mean()
    np.testing.assert_allclose(documents.filter(like="topic_"), means, atol=1e-4)
    assert "400 passages of 40 texts" in (out / "report.html").read_text()
    assert rltm("transform", out, *given, "--id-column=id", "--out", tmp_path / "a.csv")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv"), documents)


def test_passages_are_taken_for_few_long_documents(speeches):
    long = [text * 2 for text in speeches[0]]
    assert are_few_and_long(long)
    assert not any(
        map(are_few_and_long, (Passages(long), long * 30, [""], [x[:500] for x in long]))
    )
