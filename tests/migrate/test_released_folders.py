"""What each release stored from real texts, as ../shared/released has it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rltm_jax import TopicModel

INPUT = ["texts.csv", "--embeddings", "vectors.npy"]
FIT = [*INPUT, "--topics", "5", "--seeds", "2"]


@pytest.fixture(autouse=True)
def released(shared_data, tmp_path, monkeypatch):
    source = shared_data.with_name("released")
    shutil.copytree(source, tmp_path / "copy", copy_function=shutil.copyfile)
    for folder in (tmp_path, *tmp_path.rglob("*/")):
        folder.chmod(0o755)
    monkeypatch.chdir(tmp_path / "copy")


def stored_topics(folder):
    return json.loads(Path(folder, "model", "model.json").read_text())["topics"]


@pytest.mark.parametrize(
    ("folder", "arguments", "table"),
    [
        ("finished", [*INPUT, "--id-column", "id"], "finished/documents.csv"),
        ("version-2/fitted", ["texts.csv", "--id-column", "id"], "version-2/fitted/documents.csv"),
        ("version-2/updated", ["texts.csv", "--details"], "version-2/updated.csv"),
        ("version-3/fitted", ["texts.csv", "--id-column", "id"], "version-3/fitted/documents.csv"),
        ("version-3/taught", ["texts.csv", "--details"], "version-3/taught.csv"),
        ("version-3/passages", ["version-3/long.csv"], "version-3/passages/documents.csv"),
        ("version-3/predicted", ["version-3/posts.csv"], "version-3/predicted.csv"),
    ],
)
def test_a_model_gives_the_table_that_it_gave(folder, arguments, table, rltm):
    status, _, message = rltm("transform", folder, *arguments, "--out", "new.csv")
    assert status == 0, message
    expected = pd.read_csv(table)
    pd.testing.assert_frame_equal(pd.read_csv("new.csv")[expected.columns], expected, atol=1e-3)


@pytest.mark.parametrize("folder", ["finished", "version-2/fitted", "version-3/fitted"])
def test_names_quotes_and_breakdowns_outlast_saving_again(folder, rltm):
    topics = stored_topics(folder)
    first = TopicModel.load(folder)
    first.save("again", with_text=True)
    again = TopicModel.load("again")
    assert again.topics()["name"].tolist() == [topic["name"] for topic in topics]
    quotes = [topic["typical"][0]["text"] for topic in topics]
    assert again.typical_documents(1)["text"].tolist() == quotes
    for by in ("time", "group"):
        assert len(first.breakdown(by)) > len(topics)
        pd.testing.assert_frame_equal(again.breakdown(by), first.breakdown(by))
    assert rltm("report", folder)[0] == 0


def test_parents_are_kept():
    parents = [topic["parent"] for topic in stored_topics("version-3/fitted")]
    assert TopicModel.load("version-3/fitted").topics()["parent"].tolist() == parents


def test_a_revised_model_takes_more_changes():
    texts = pd.read_csv("texts.csv")["text"]
    model = TopicModel.load("version-2/updated")
    later = model.edit(texts, merge=[0, 1]).update(texts[:100])
    later.export("later.xlsx")
    assert later.topics()["name"].tolist()[1:5] == model.topics()["name"].tolist()[2:6]


@pytest.mark.parametrize("folder", ["sweep", "version-3/sweep"])
def test_a_sweep_repeats_no_run(folder, rltm):
    before = pd.read_csv(f"{folder}/results.csv")
    flags = ["--grid", "kl_weight=1,5", "--set", "epochs=5", "--set", "hidden_sizes=[8]"]
    status, _, message = rltm(
        "sweep", "--config", "paper", "--input", *FIT, *flags, "--out", folder
    )
    assert status == 0 and "Sweep:" not in message, message
    pd.testing.assert_frame_equal(pd.read_csv(f"{folder}/results.csv")[before.columns], before)


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["unfinished", "version-2/unfinished", "version-3/unfinished"])
def test_an_unfinished_run_goes_on(folder, rltm):
    saved = [int(path.name.split("@")[1]) for path in Path(folder).glob("checkpoints/seed-*")]
    flags = ["--set", "epochs=3000", "--set", "checkpoint_seconds=1", "--resume"]
    status, _, message = rltm("fit", *FIT, *flags, "--out", folder)
    assert status == 0, message
    summary = json.loads(Path(folder, "summary.json").read_text())
    assert summary["timing"]["resumed_steps"] == sum(saved)
    step = min(saved)
    losses = pd.read_csv(f"{folder}/history.csv").groupby("step")["loss"].mean()
    before, after = losses[step - 30 : step], losses[step : step + 30]
    assert np.mean(after) == pytest.approx(np.mean(before), rel=0.05)
