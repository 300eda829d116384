"""Nothing of a run is lost, and nothing is left behind."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import STORED, read_csv

from rltm_jax import TopicModel
from rltm_jax.disk.atomic import remove


@pytest.fixture
def run(toy_run, tmp_path):
    return shutil.copytree(toy_run, tmp_path / "run")


@pytest.fixture
def fit(rltm, toy_files, run):
    return lambda *flags: rltm("fit", *toy_files, "--seeds", 2, "--out", run, *flags)


def test_overwriting_keeps_names_answers_and_the_audit(fit, rltm, run, toy, toy_files, tmp_path):
    model = TopicModel.load(run).rename({1: "Billing"})
    taught = model.teach(toy.texts, {7: "Billing", 8: "Fraud"}, toy.embeddings)
    sample = taught.ask(n=30, random=True)
    sample["code"] = taught.details()["name"][sample["row"]].tolist()
    taught.audit(codes=sample)
    taught.write(run, overwrite=True)
    assert read_csv(run / "documents.csv")[8]["name"] == "Fraud"
    status, _, message = fit("--overwrite")
    assert status == 0 and "former_answers.csv" in message
    assert {row["name"] for row in read_csv(run / "former_names.csv")} == {"Billing", "Fraud"}
    assert "Fraud" in pd.read_csv(run / "former_audit.csv")["name"].tolist()
    kept = pd.read_csv(run / "former_sample.csv")
    assert kept.set_index("row")["code"].to_dict() == sample.set_index("row")["code"].to_dict()
    answers = ["--answers", run / "former_answers.csv", "--out", tmp_path / "again"]
    assert rltm("teach", run, "--input", *toy_files[:3], *answers)[0] == 0
    assert read_csv(tmp_path / "again" / "documents.csv")[8]["name"] == "Fraud"

    rltm("topics", run, "--rename", "1=Parking")
    TopicModel.load(run).edit(toy.texts, toy.embeddings).write(run, overwrite=True)
    assert [row["name"] for row in read_csv(run / "former_names-2.csv")] == ["Parking"]
    assert not (run / "history.csv").exists()


def test_a_result_that_is_open_is_named_before_any_training(fit, run, monkeypatch):
    rename = os.rename

    def rename_as_on_windows(source, target):
        if Path(source).name == "documents.csv":
            raise PermissionError(13, "It is being used by another process", str(source))
        rename(source, target)

    monkeypatch.setattr(os, "rename", rename_as_on_windows)
    monkeypatch.setattr("rltm_jax.fit.pipeline.fit_corpus", None)
    status, _, message = fit("--overwrite")
    assert status == 2 and "documents.csv cannot be replaced" in message


@pytest.mark.parametrize("lost", ["model", "model/arrays", "model/arrays/arrays.safetensors"])
def test_a_run_without_its_arrays_is_not_called_finished(lost, fit, run):
    remove(run / lost)
    status, _, message = fit("--resume")
    assert status == 2 and "cannot be opened; --overwrite" in message


@pytest.mark.parametrize("left", [".model.12-12ab34cd.former", ".outputs.whole", ".outputs.moving"])
def test_what_an_earlier_release_left_halfway_is_settled(left, rltm, tmp_path):
    run = shutil.copytree(STORED / "version-3" / "finished", tmp_path / "run")
    names = sorted(set(os.listdir(run)) - {".lock"})
    if left.endswith("former"):
        (run / "model").rename(run / left)
    else:
        (run / left).mkdir()
        for name in names if left.endswith("whole") else ["model", "summary.json"]:
            (run / name).rename(run / left / name)
    assert "A given name" in rltm("topics", run)[1]
    assert sorted(set(os.listdir(run)) - {".lock"}) == names


def test_a_run_with_short_topics_is_scored(rltm, toy_files, toy_run, run):
    stored = json.loads((run / "model" / "model.json").read_text())
    for topic, length in zip(stored["topics"], (0, 1, 3), strict=False):
        topic.update(words=topic["words"][:length], weights=topic["weights"][:length])
    (run / "model" / "model.json").write_text(json.dumps(stored))
    flags = ["--corpus", toy_files[0], "--instability"]
    status, printed, message = rltm("evaluate", run, toy_run, *flags, "--json")
    assert status == 0 and "2 topics have no pair" in message
    short, whole = ([x["npmi"] for x in one["topics"]] for one in json.loads(printed)["sets"])
    assert short[:2] == [0, 0] and short[3] == whole[3] and json.loads(printed)["instability"] == 0
    assert rltm("evaluate", run, *flags[:2])[0] == 0
