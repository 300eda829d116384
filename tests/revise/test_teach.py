"""Asking, teaching and auditing, with the planted themes as the person."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import SMALL, STORED, encode, read_csv

from rltm_jax import InputError, TopicModel
from rltm_jax.revise.policy_training import (
    HYPER,
    Supervision,
    teaching_batch,
    teaching_spec,
    train_policy,
)
from rltm_jax.revise.reward_model import RIDGE, WORD_WEIGHT, estimate_answers, make_pool

BOOK = np.array(["Money", "Money", "Parcels", "Other", "Parking"])  # joins two planted themes


@pytest.fixture(scope="module")
def taught(may_run, months):
    may, model = months["may"], TopicModel.load(may_run, encoder=encode)
    rows = model.ask(may.texts, n=24)["row"]
    return model.teach(may.texts, {row: BOOK[may.labels[row]] for row in rows})


def test_the_whole_loop_through_a_workbook(may_run, months, rltm, tmp_path):
    may, questions, out = months["may"], tmp_path / "q.xlsx", tmp_path / "taught"
    given = ["--input", *may.flags]

    def answer(path):
        book = openpyxl.load_workbook(path)
        header, *lines = book["Questions"].iter_rows()
        place = [cell.value for cell in header].index("code")
        for cells in lines:
            cells[place].value = BOOK[may.labels[cells[0].value]]
        book.save(path)
        return book

    assert rltm("ask", may_run, *given, "--count", 30, "--out", questions)[0] == 0
    book = answer(questions)
    (offer,) = book["Questions"].data_validations.dataValidation
    assert (offer.formula1, str(offer.sqref)) == ("'Topics'!$A$2:$A$6", "D2:D31")
    assert not offer.showErrorMessage and book["Topics"]["A3"].value == "Billing"
    assert "no random" in rltm("audit", may_run, *given, "--answers", questions)[2]

    flags = ["--answers", questions, "--details", "--no-text", "--out", out]
    status, printed, message = rltm("teach", may_run, *given, *flags)
    assert status == 0 and "400 of 400 texts moved" in printed, message
    written = pd.read_csv(out / "documents.csv")
    assert written["name"].tolist() == written["codes"].tolist() == BOOK[may.labels].tolist()
    assert list(written)[-1] == "codes"
    stored = (out / "model" / "model.json").read_text()
    assert len(json.loads(stored)["model"]["answers"]["given"]) == 30
    assert not any(text in stored for text in may.texts)
    assert "was taught from row" in rltm("audit", out, *given, "--answers", questions)[2]

    sample = tmp_path / "sample.xlsx"
    assert rltm("ask", out, *given, "--random", "--out", sample)[0] == 0
    assert "proposed" not in [cell.value for cell in answer(sample)["Questions"][1]]
    status, printed, message = rltm("audit", out, *given, "--answers", sample)
    assert status == 0 and "right for 100%" in printed, message
    assert 'id="audit"' in (out / "report.html").read_text()
    assert rltm("export", out, *given, "--out", tmp_path / "all.xlsx")[0] == 0
    sheets = pd.read_excel(tmp_path / "all.xlsx", None)
    shares = sheets["Audit"].set_index("name")["share"].to_dict()
    assert shares == pytest.approx({"Money": 0.5, "Parcels": 0.25, "Other": 0.25})
    assert sheets["Topics"]["coded"].tolist() == [200, 100, 100]


def test_a_bad_answer_writes_nothing(may_run, months, rltm, tmp_path):
    (tmp_path / "a.csv").write_text("id,code\nmay-003,Biling\n")
    flags = ["--input", *months["may"].flags, "--answers", tmp_path / "a.csv"]
    status, _, message = rltm("teach", may_run, *flags, "--out", tmp_path / "out")
    assert status == 2 and "(id may-003) looks like a misspelling of 'Billing'" in message
    assert "--new-code Biling" in message and not (tmp_path / "out").exists()


def test_three_corrections_move_their_like_and_little_else(model, months):
    june = months["june"]
    before, names = model.details(june.texts)["topic"], model.topics()["name"].tolist()
    is_like, wrong = june.labels == 4, (before[0] + 1) % 4
    codes = dict.fromkeys(np.flatnonzero(is_like)[-2:], "Parking") | {0: names[wrong].upper()}
    later = model.teach(june.texts, codes)
    after = later.details()["topic"]
    assert after[list(codes)].tolist() == [4, 4, wrong]
    assert later.topics()["name"].tolist() == [*names, "Parking"]
    assert (after[is_like] == 4).sum() >= 5 and (after == before)[~is_like].mean() >= 0.98
    assert sum(x["texts"] for x in later.changes()[-1]["moves"]) == (after != before).sum()


def test_only_writing_where_the_model_is_wrong_drops_no_topic(model, months):
    may = months["may"]
    rows = np.flatnonzero(model.details(may.texts)["name"] != "Billing")[::25]
    later = model.teach(may.texts, dict.fromkeys(rows, "Billing") | {rows[0]: "Fraud"})
    assert later.topics()["name"].tolist() == [*model.topics()["name"], "Fraud"]


def test_no_text_is_asked_twice_nor_are_two_copies(model, months):
    texts = [*months["may"].texts[:390], *[months["may"].texts[0].upper()] * 9, ""]
    first = model.ask(texts, n=20)
    assert first["row"].tolist()[:5] == model.ask(texts, n=5)["row"].tolist()
    assert first["proposed"].nunique() == 4 and 0 in first["row"].values
    first.loc[:9, "code"] = first["proposed"]
    later = model.teach(texts, first)
    assert sorted([*first["row"], *later.ask(n=1000)["row"]]) == list(range(390))
    assert len(later.ask(n=1000, random=True)) == 380  # a sample must not shun what was skipped


def test_rounds_add_up_and_compile_no_training(taught, months, compilations, caplog):
    may, (row, other) = months["may"], list(taught._held.answered)[:2]
    taught.ask(n=5)
    compilations.clear()
    later = taught.teach(codes={row: ["Parking", "money"]})
    later.ask(n=5)
    assert compilations == []
    assert f"replace the earlier ones for row {row}" in caplog.text
    assert later.details()["codes"][[row, other]].tolist() == [
        "Parking; Money",
        BOOK[may.labels[other]],
    ]
    assert len(later.fitted_.answers.given) == 24


@pytest.mark.parametrize("keeps_text", [True, False])
def test_codes_that_a_new_file_lacks_are_not_forgotten(taught, months, keeps_text):
    may, june = months["may"], months["june"]
    model = TopicModel(encoder=encode)
    answers = taught.fitted_.answers.replace(**{} if keeps_text else {"texts": {}})
    model.fitted_ = taught.fitted_.replace(answers=answers, keeps_text=keeps_text)
    texts = [text for text, label in zip(june.texts, june.labels, strict=True) if label != 2]
    rows = np.flatnonzero(june.labels[june.labels != 2] == 4)
    later = model.teach(texts, dict.fromkeys(rows[::3], "Parking"))
    assert (later.details(may.texts)["name"] == BOOK[may.labels]).mean() > 0.97
    assert (later.details()["name"][rows] == "Parking").mean() > 0.7  # a third were answered
    assert len(later.update(may.texts).topics()) == 4


def test_several_codes_are_learned_and_survive_an_edit(model, months, five, tmp_path):
    urgent = " ".join(five.topics[0][:8])
    may, july = (
        [f"{text} {urgent}" if row % 2 else text for row, text in enumerate(months[x].texts)]
        for x in ("may", "july")
    )

    def truth(name):
        labels = enumerate(months[name].labels)
        return [{f"Theme {k}"} | ({"Theme 0"} if row % 2 else set()) for row, k in labels]

    later = model.teach(may, dict(enumerate(truth("may")[:120])))
    later.save(tmp_path / "model")
    edited = TopicModel.load(tmp_path / "model", encoder=encode).edit(may, split={1: 2})
    for each in (later, edited):
        found = ({y[:7] for y in x.split("; ")} for x in each.details(july)["codes"])
        assert np.mean([a == b for a, b in zip(found, truth("july"), strict=True)]) > 0.9
    assert later.topics()["coded"].sum() == later.details()["codes"].str.count("Theme").sum()


def test_without_answers_only_a_second_subject_gives_a_second_code(may_run, months, rltm, tmp_path):
    texts, model = months["july"].texts, TopicModel.load(may_run, encoder=encode)
    single = model.details(texts)
    pairs = [(a, a + 100) for a in range(100) if single["topic"][a] != single["topic"][a + 100]]
    joined = [f"{texts[a]} {texts[b]}" for a, b in pairs]
    found = zip(model.details(joined)["codes"], pairs, strict=True)
    assert np.mean([{*x.split("; ")} == {*single["name"][list(y)]} for x, y in found]) > 0.8
    assert single["codes"].str.contains(";").mean() < 0.1

    pd.DataFrame({"text": joined}).to_csv(tmp_path / "a.csv", index=False)
    np.save(tmp_path / "a.npy", encode(joined))
    flags = [tmp_path / "a.csv", "--embeddings", tmp_path / "a.npy", "--details"]
    out = tmp_path / "run"
    assert rltm("edit", may_run, "--input", *flags, "--out", out)[0] == 0
    assert rltm("topics", out, "--rename", "1=Fees")[0] == 0
    renamed = TopicModel.load(out, encoder=encode).details(joined)["codes"].tolist()
    assert [x["codes"] for x in read_csv(out / "documents.csv")] == renamed


def test_a_fit_starts_from_a_partly_coded_file(months, rltm, tmp_path):
    may = months["may"]
    codes = [7 + label // 2 if row % 10 == 0 else None for row, label in enumerate(may.labels)]
    pd.DataFrame({"text": may.texts, "q1": codes}).to_csv(tmp_path / "a.csv", index=False)
    flags = [tmp_path / "a.csv", *may.flags[1:], "--code-column", "q1", "--seeds", 2, "--details"]
    flags += [f"--set={name}={value}" for name, value in SMALL.items()]
    status, _, message = rltm("fit", *flags, "--out", tmp_path / "run")
    assert status == 0, message
    found = pd.read_csv(tmp_path / "run" / "documents.csv")["name"]
    assert found.tolist() == (7 + may.labels // 2).tolist()


def test_an_audit_corrects_a_count_and_refuses_other_samples(taught, model, months):
    may, names = months["may"], ["Money", "Refunds", "Parcels", "Other"]
    truth = np.array(names)[may.labels]
    truth[list(taught._held.answered)] = BOOK[may.labels][list(taught._held.answered)]
    rows = taught.ask(n=150, random=True)["row"]
    audit = taught.audit(codes={row: truth[row] for row in rows})
    table, predicted = audit.set_index("name"), taught.details()["name"].to_numpy()[rows]
    for name, row in table.iterrows():
        assert row["low"] <= np.mean(truth == name) <= row["high"]
    assert table["high"]["Money"] < 0.4 and table["recall"]["Refunds"] == 0
    precision = np.mean(truth[rows][predicted == "Money"] == "Money")
    assert table["precision"]["Money"] == pytest.approx(precision)
    assert audit.attrs["accuracy"] == pytest.approx(np.mean(truth[rows] == predicted))
    assert taught.edit().fitted_.overview.audit == taught.fitted_.overview.audit

    doubtful = model.details(may.texts)["probability"].nsmallest(50).index
    for each, rows in ((taught, taught.ask(n=40)["row"]), (model, doubtful)):
        with pytest.raises(InputError, match="no random"):
            each.audit(may.texts, {row: truth[row] for row in rows})


def test_the_reward_model_is_kernel_ridge_regression(taught):
    pool, places = make_pool(taught._held), np.arange(0, 400, 9)
    targets = np.random.default_rng(0).random((len(places), 3))
    around = pool.around / np.linalg.norm(pool.around, axis=1, keepdims=True)
    kernel = np.exp(pool.points @ pool.points.T - 1) + np.exp(around @ around.T - 1)
    kernel = (kernel + WORD_WEIGHT * (pool.words @ pool.words.T).toarray())[:, places]
    expected = kernel @ np.linalg.solve(kernel[places] + RIDGE * np.eye(len(places)), targets)
    np.testing.assert_allclose(estimate_answers(pool, places, targets), expected, atol=1e-3)


def test_a_code_with_few_examples_is_warned_of_and_asked_about(model, months, caplog):
    june = months["june"]
    topics = model.details(june.texts)["name"]
    codes = {row: topics[row] for row in np.flatnonzero(june.labels < 4)[:30]}
    codes[np.flatnonzero(june.labels == 4)[0]] = "Parking"
    later = model.teach(june.texts, codes)
    assert "fewer than 5 examples" in caplog.text and ": 'Parking' (1)." in caplog.text
    rows = later.ask(n=16)["row"]
    assert june.labels[rows[::4]].tolist() == [4] * 4
    assert later.ask(n=6)["row"].tolist() == rows.tolist()[:6]
    caplog.clear()
    later.teach(codes=dict.fromkeys(rows[::4], "Parking"))
    assert "examples" not in caplog.text


def test_an_accelerator_learns_the_same_without_scatters_or_open_loops(taught):
    pool = make_pool(taught._held)
    support = 10 * taught.proportions_[[taught._held.copies[x][0] for x in pool.digests]]
    signal = Supervision(support, 0 * support, np.ones(400), np.arange(400) < 24)
    spec = teaching_spec(32, pool.counts.shape[1], 24, "both")
    sparse, dense = (teaching_batch(pool, pool.points, signal, is_cpu) for is_cpu in (True, False))
    expected = train_policy(sparse, HYPER, spec)
    for name, found in train_policy(dense, HYPER, spec).items():
        np.testing.assert_allclose(found, expected[name], atol=0.02)
    program = str(train_policy.trace(dense, HYPER, spec).jaxpr)
    assert "scatter" not in program and "while" not in program


def test_a_model_of_the_first_format_can_be_taught(toy):
    model = TopicModel.load(STORED / "model-1", encoder=encode)
    before = model.transform(toy.texts).argmax(1)
    after = model.teach(toy.texts, {3: "Fraud"}).proportions_.argmax(1)
    assert after[3] == len(model.topics()) and (before == after).mean() > 0.95
