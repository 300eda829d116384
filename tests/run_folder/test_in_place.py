"""A rename or an audit changes all of a folder or none of it, and one at a time."""

import errno
import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from helpers import STORED, read_csv

from rltm_jax import InputError, TopicModel
from rltm_jax.disk.folder import claim


@pytest.fixture
def run(may_run, tmp_path):
    return shutil.copytree(may_run, tmp_path / "run")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("part", [".", "model"])
def test_a_new_name_reaches_the_report_and_documents_csv_and_no_other_cell(part, run, rltm):
    before = read_csv(run / "documents.csv")
    assert rltm("topics", run / part, "--rename", '2==Late, "lost"')[0] == 0
    names = {"1": "Billing", "2": '\'=Late, "lost"'}
    after = read_csv(run / "documents.csv")
    blank = {"name": "", "codes": ""}
    assert [row | blank for row in after] == [row | blank for row in before]
    assert all(row["codes"].startswith(row["name"]) for row in after)
    assert all(row["name"] == names[row["topic"]] for row in after if row["topic"] in names)
    assert "=Late, " in (run / "report.html").read_text()
    assert TopicModel.load(run).typical_documents()["text"].str.len().min() > 0


def test_writing_the_report_again_changes_no_other_file(rltm, tmp_path):
    run = shutil.copytree(STORED / "version-2" / "finished", tmp_path / "run")
    before = contents(run)
    assert rltm("report", run)[0] == 0
    changed = {path.name for path, data in contents(run).items() if data != before.get(path)}
    assert changed - {".lock"} == {"report.html"}


def test_two_renames_at_once_both_hold(run):
    def rename(topic):
        with TopicModel.in_place(run) as model:
            model.rename({topic: f"Name {topic}"})

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(rename, [0, 3]))
    assert TopicModel.load(run).topics()["name"][[0, 3]].tolist() == ["Name 0", "Name 3"]
    assert {"Name 0", "Name 3"} <= set(pd.read_csv(run / "documents.csv")["name"])


def test_an_audit_waits_for_a_writer(run, months, rltm, monkeypatch):
    monkeypatch.setattr("rltm_jax.topic_model.WAIT_SECONDS", 0)
    with claim(run):
        status, _, message = rltm("audit", run, "--input", *months["may"].flags, "--answers=a.csv")
    assert status == 2 and "Another run is writing" in message


def test_a_rename_that_fails_changes_nothing(run, rltm, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (run / ".lock").touch()
    before = contents(run)
    with monkeypatch.context() as patch:
        patch.setattr("rltm_jax.run_folder.in_place.write_csv", fail)
        assert "No space left" in rltm("topics", run, "--rename", "0=New")[2]
    for name in ("Billing", "X; Y"):
        assert rltm("topics", run, "--rename", f"0={name}")[0] == 2
    assert contents(run).items() <= before.items() and before.keys() - contents(run) <= {
        run / ".lock"
    }
    (run / "documents.csv").write_text("row;topic\n0;1\n")
    assert "changed by another program" in rltm("topics", run, "--rename", "0=New")[2]
    assert "New" not in TopicModel.load(run).topics()["name"].tolist()


def test_a_users_files_beside_a_saved_model_are_left_alone(model, tmp_path, rltm):
    model.save(tmp_path / "model")
    mine = [tmp_path / name for name in ("documents.csv", "summary.json", "model/.notes")]
    for path in mine:
        path.write_text("{}")
    assert rltm("topics", tmp_path, "--rename", "0=New")[0] == 0
    assert TopicModel.load(tmp_path).topics()["name"][0] == "New"
    model.save(tmp_path / "model")
    assert [path.read_text() for path in mine] == ["{}"] * 3


def test_no_results_go_into_or_over_a_model(run, model, months, rltm, tmp_path):
    saved = tmp_path / "saved"
    model.save(saved)
    flags = [*months["may"].flags, "--overwrite", "--out"]
    before = contents(tmp_path)
    for command in (["edit", run, "--input"], ["update", run], ["fit"]):
        status, _, message = rltm(*command, *flags, saved)
        assert status == 2 and "is a saved model" in message
    for part in (run / "model" / "model.json", next((saved / "arrays").iterdir())):
        for command in (["transform", run, *flags], ["report", run, "--overwrite", "--out"]):
            assert "would damage the model" in rltm(*command, part)[2]
        with pytest.raises(InputError, match="would damage the model"):
            model.report(part)
    assert contents(tmp_path) == before
