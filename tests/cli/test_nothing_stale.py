"""No command leaves files that disagree, or writes over a model."""

import shutil

import pytest
from helpers import read_csv

from rltm_jax import InputError, TopicModel
from rltm_jax.disk import publishing


@pytest.fixture
def run(may_run, tmp_path):
    return shutil.copytree(may_run, tmp_path / "run")


def test_a_new_name_reaches_documents_csv_and_no_other_cell(run, rltm):
    before = read_csv(run / "documents.csv")
    assert rltm("topics", run, "--rename", '2==Late, "lost"')[0] == 0
    names = {"0": before[0]["name"], "1": "Billing", "2": '\'=Late, "lost"'}
    after = read_csv(run / "documents.csv")
    blank = {"name": "", "codes": ""}
    assert [row | blank for row in after] == [row | blank for row in before]
    assert all(row["codes"].startswith(row["name"]) for row in after)
    assert all(row["name"] == names[row["topic"]] for row in after if row["topic"] in "12")


def test_no_results_go_into_or_over_a_model(run, model, months, rltm, tmp_path):
    model.save(saved := tmp_path / "saved")
    flags, files = [*months["may"].flags, "--overwrite", "--out"], sorted(tmp_path.rglob("*"))
    for command in (["edit", run, "--input"], ["update", run], ["fit"]):
        status, _, message = rltm(*command, *flags, saved)
        assert status == 2 and "is a saved model" in message
    for part in (run / "model" / "model.json", next((saved / "arrays").iterdir())):
        before = part.read_bytes()
        for command in (["transform", run, *flags], ["report", run, "--overwrite", "--out"]):
            assert "would damage the model" in rltm(*command, part)[2]
        with pytest.raises(InputError, match="would damage the model"):
            model.report(part)
        assert part.read_bytes() == before
    assert sorted(tmp_path.rglob("*")) == files


@pytest.mark.parametrize(("step", "n_done"), [("remove", 2), ("move", 0), ("move", 1), ("move", 3)])
def test_an_edit_that_is_stopped_midway_is_finished_by_the_next_command(
    step, n_done, may_run, run, months, rltm, monkeypatch
):
    calls, real = [], getattr(publishing, step)

    def stop(*paths):
        if any(".outputs" not in str(path) for path in paths):
            if len(calls) == n_done:
                raise KeyboardInterrupt
            calls.append(paths)
        real(*paths)

    with monkeypatch.context() as patched:
        patched.setattr(publishing, step, stop)
        flags = ["--input", *months["may"].flags, "--merge", "0,2", "--overwrite", "--out", run]
        assert rltm("edit", may_run, *flags)[0] == 130
    is_new = '"changes"' in (run / "model" / "model.json").read_text()
    assert not (is_new and (run / "report.html").exists())
    assert "was stopped" in rltm("topics", run)[2] and len(TopicModel.load(run).topics()) == 3
    assert "3 topics in" in (run / "report.html").read_text()
    assert "topic_3" not in read_csv(run / "documents.csv")[0] and not [*run.glob(".outputs*")]
