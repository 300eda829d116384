"""Every byte of every file is searched for what a folder without text must not hold."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, STORED, encode

from rltm_jax import InputError, TopicModel
from rltm_jax.cli import main

SURNAME = "zoltanovic"  # in two answers
LONE_SITE = "Lighthouse"  # of one respondent
SECRETS = [SURNAME, LONE_SITE, "my neighbour"]
INPUT = ["survey.csv", "--embeddings", "survey.npy"]
FIT = [*INPUT, "--seeds", "2", *(f"--set={name}={value}" for name, value in SMALL.items())]
FIT += ["--text-column", "answer", "--id-column", "email", "--group-column", "site", "--details"]


def found_in(path, phrases):
    """The names of the files, or parts of workbooks, that hold any of the phrases."""
    contents = {}
    for file in [path] if path.is_file() else path.rglob("*"):
        if file.suffix == ".xlsx":
            with zipfile.ZipFile(file) as book:
                contents |= {f"{file.name}:{x}": book.read(x) for x in book.namelist()}
        elif file.is_file():
            contents[file.name] = file.read_bytes()
    wanted = [phrase.lower().encode() for phrase in phrases]
    return {name for name, data in contents.items() if any(x in data.lower() for x in wanted)}


@pytest.fixture(scope="module")
def survey(toy):
    answers = list(toy.texts)
    for row in (3, 4):
        answers[row] += f" {SURNAME}" * 8
    answers[5] = "#N/A"
    return pd.DataFrame(
        {
            "email": [f"person{row}@example.org" for row in range(400)],
            "answer": answers,
            "comment": [f"ask my neighbour at number {row}" for row in range(400)],
            "site": [LONE_SITE, *["North", "South"] * 199, "North"],
        }
    )


@pytest.fixture(scope="module")
def private(survey):
    """The opening words of each answer, and the secrets."""
    return [*SECRETS, *(text[:30] for text in survey["answer"] if len(text) > 30)]


@pytest.fixture(scope="module")
def fitted(survey, tmp_path_factory):
    """`open` was fitted with its texts and then taught, and `closed` without them."""
    folder = tmp_path_factory.mktemp("survey")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        survey.to_csv("survey.csv", index=False)
        np.save("survey.npy", encode(survey["answer"]))
        pd.DataFrame({"row": [3, 9], "code": ["0", "1"]}).to_csv("codes.csv", index=False)
        assert main(["fit", *FIT, "--out", "open"]) == 0
        assert main(["fit", *FIT, "--out", "closed", "--no-text"]) == 0
        teach = ["teach", "open", "--input", *INPUT, "--answers", "codes.csv", "--details"]
        assert main([*teach, "--out", "taught"]) == 0
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fitted, tmp_path / "copy"))


def assert_safe(folder, private):
    assert found_in(Path(folder), private) == set()
    assert found_in(Path(folder), ["@example.org"]) == {"documents.csv"}
    table = pd.read_csv(Path(folder, "documents.csv"))
    assert {"email", "site"} == set(table.filter(regex="email|answer|comment|site"))
    assert table["site"].isna().tolist() == [True] + [False] * 399


def test_by_default_the_model_holds_no_text_and_one_file_beside_it_does(private):
    texts = private[len(SECRETS) :]
    assert found_in(Path("taught"), texts) == {"quoted_texts.json", "report.html", "documents.csv"}
    assert found_in(Path("taught/model"), ["@example.org"]) == set()
    assert "model.json" in found_in(Path("open"), [SURNAME])
    model = TopicModel.load("taught")
    model.save("saved", with_text=True)
    assert found_in(Path("saved"), texts) == {"quoted_texts.json"}
    assert TopicModel.load("saved").typical_documents().equals(model.typical_documents())
    model.save("saved")
    assert found_in(Path("saved"), texts) == set()


def test_a_fit_without_text_is_safe_to_hand_over(private, rltm):
    assert_safe("closed", private)
    assert rltm("transform", "closed", *INPUT, "--details", "--out", "again.csv")[0] == 0
    again, stored = pd.read_csv("again.csv"), pd.read_csv("closed/documents.csv")
    pd.testing.assert_frame_equal(again, stored[again.columns])
    assert found_in(Path("again.csv"), private) == set()


@pytest.mark.parametrize(
    "command",
    [
        "edit closed --merge 0,1 --input",
        "update closed",
        "teach closed --answers codes.csv --input",
        "edit taught --no-text --input",
    ],
)
def test_later_models_remember(command, private, rltm):
    status, printed, message = rltm(*command.split(), *INPUT, "--details", "--out", "later")
    assert status == 0 and "hold no text" in printed, message
    assert_safe("later", private)


@pytest.mark.parametrize("source", [["closed"], ["taught", "--no-text"]])
def test_a_workbook_without_text(source, private, rltm):
    status, _, message = rltm(
        "export", *source, "--input", *INPUT, "--formula=site", "--out=a.xlsx"
    )
    assert status == 0, message
    assert found_in(Path("a.xlsx"), private) == set()
    assert {"email", "site"} <= set(pd.read_excel("a.xlsx", "Texts"))


def test_report_takes_the_texts_out_of_the_whole_folder_for_good(private, rltm):
    assert rltm("report", "taught", "--no-text", "--out", "page.html")[0] == 0
    assert found_in(Path("page.html"), [*private, "@example.org"]) == set()
    assert Path("taught/quoted_texts.json").exists()

    assert rltm("topics", "taught", "--rename", "0=Billing")[0] == 0
    assert rltm("fit", *FIT, "--out", "taught", "--overwrite")[0] == 0
    assert "former_answers.csv" in found_in(Path("taught"), [SURNAME])
    Path("taught/notes.txt").write_text("mine")
    status, printed, _ = rltm("report", "taught", "--no-text")
    assert status == 0 and "notes.txt" in printed
    assert_safe("taught", private)
    assert pd.read_csv("taught/former_answers.csv")["row"].tolist() == [3, 9]

    assert rltm("ask", "taught", "--input", *INPUT, "--random", "--out", "sample.csv")[0] == 0
    sample = pd.read_csv("sample.csv")
    sample["code"] = pd.read_csv("taught/documents.csv")["name"][sample["row"]].tolist()
    sample.to_csv("sample.csv", index=False)
    assert rltm("audit", "taught", "--input", *INPUT, "--answers", "sample.csv")[0] == 0
    assert_safe("taught", private)


def test_resuming_a_finished_run_without_text_takes_them_out(private, rltm):
    assert rltm("fit", *FIT, "--out", "open", "--resume", "--no-text")[0] == 0
    assert_safe("open", private)


def test_python_remembers(survey, private):
    model = TopicModel.load("closed", encoder=encode)
    assert model.keep_text is False
    later = model.update(survey["answer"], ids=survey["answer"], group=survey["site"])
    Path("out").mkdir()
    later.export("out/a.xlsx", columns=survey)
    later.report("out/a.html")
    later.write("out/run")
    later.save("out/model")
    assert found_in(Path("out"), [*private, "@example.org"]) == set()
    with pytest.raises(InputError, match="keeps no text"):
        later.save("other", with_text=True)


def test_a_folders_file_names_are_ids_but_not_without_text(survey, rltm):
    Path("letters").mkdir()
    for row, text in enumerate(survey["answer"]):
        Path(f"letters/from-person-{row:03}.txt").write_text(text)
    model = TopicModel.load("open")
    model.fitted_ = model.fitted_.with_overview(flags={})  # so that no column is remembered
    model.save("plain")
    edit = ["edit", "plain", "--input", "letters", *INPUT[1:]]
    assert rltm(*edit, "--out", "named")[0] == 0
    assert pd.read_csv("named/documents.csv")["file"][7] == "from-person-007.txt"
    assert rltm(*edit, "--out", "nameless", "--no-text")[0] == 0
    assert rltm("report", "named", "--no-text")[0] == 0
    for folder in ("named", "nameless"):
        assert found_in(Path(folder), ["from-person"]) == set()


@pytest.mark.parametrize("version", [1, 2, 3])
def test_the_texts_leave_a_folder_of_an_earlier_format(version, rltm):
    run = shutil.copytree(STORED / f"version-{version}" / "finished", Path("old"))
    texts = pd.read_csv(STORED / "texts.csv")["text"]
    before = pd.read_csv(run / "documents.csv")
    before.assign(text=texts, codes=texts).to_csv(run / "documents.csv", index=False)
    stored = json.loads((run / "model" / "model.json").read_text())
    stored["topics"][0]["words"][-1] = SURNAME
    (run / "model" / "model.json").write_text(json.dumps(stored))
    with (run / "seed_topics.csv").open("a") as file:
        file.write(f"0,0,51,{SURNAME},0.1\n")
    assert "model.json" in found_in(run, texts)
    status, _, message = rltm("report", run, "--no-text")
    assert status == 0 and found_in(run, [*texts, SURNAME]) == set(), message
    after = pd.read_csv(run / "documents.csv")
    pd.testing.assert_frame_equal(after[before.columns], before)
    assert set(after["name"][after["topic"] == 1]) == {"A given name"}
