"""What worked with a release works still, and what a release stored opens still."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import read_csv
from interface import interface

from rltm_jax import TopicModel
from rltm_jax.runtime.engine import Engine

RELEASED = json.loads((Path(__file__).with_name("stored") / "interface-ce1bedf.json").read_text())
COMMON = ["texts.csv", "--embeddings", "vectors.npy", "--topics", "5", "--seeds", "2"]


def test_every_released_name_takes_its_released_arguments():
    today = interface()["signatures"]
    for name, released in RELEASED["signatures"].items():
        by_position = [x for x in released if x[1] == "POSITIONAL_OR_KEYWORD"]
        assert today[name][: len(by_position)] == by_position, name
        assert [x for x in released if x not in today[name]] == [], name
        assert all(x[2] is not None for x in today[name] if x not in released), name


def test_every_released_flag_and_setting_is_there():
    today = interface()
    for command, flags in RELEASED["flags"].items():
        assert set(flags) <= set(today["flags"][command])
    assert RELEASED["paper"].items() <= today["paper"].items()


@pytest.fixture
def released(shared_data, tmp_path, monkeypatch):
    shutil.copytree(
        shared_data.with_name("released"), tmp_path / "copy", copy_function=shutil.copyfile
    )
    for folder in (tmp_path, *tmp_path.rglob("*/")):
        folder.chmod(0o755)
    monkeypatch.chdir(tmp_path / "copy")


def test_a_released_run_gives_its_proportions_names_and_breakdowns(released, rltm):
    assert (
        rltm("transform", "finished", *COMMON[:3], "--id-column", "id", "--out", "new.csv")[0] == 0
    )
    pd.testing.assert_frame_equal(pd.read_csv("new.csv"), pd.read_csv("finished/documents.csv"))
    stored, model = (
        json.loads(Path("finished/model/model.json").read_text()),
        TopicModel.load("finished"),
    )
    assert model.topics()["name"].tolist() == [topic["name"] for topic in stored["topics"]]
    model.save("again")
    for name in ("time", "group"):
        assert TopicModel.load("again").fitted_.overview[name] == stored["model"]["overview"][name]
    assert rltm("report", "finished")[0] == 0
    assert "already finished" in rltm("fit", *COMMON, "--out", "finished", "--resume")[2]


def test_a_released_sweep_repeats_no_run(released, rltm, monkeypatch):
    monkeypatch.setattr(Engine, "__init__", None)
    before = read_csv("sweep/results.csv")
    flags = ["--grid", "kl_weight=1,5", "--set", "epochs=5", "--set", "hidden_sizes=[8]"]
    assert rltm("sweep", "--config", "paper", "--input", *COMMON, *flags, "--out", "sweep")[0] == 0
    assert read_csv("sweep/results.csv") == before


def test_a_released_unfinished_run_goes_on(released, rltm):
    flags = ["--set", "epochs=3000", "--set", "checkpoint_seconds=1", "--resume"]
    status, _, message = rltm("fit", *COMMON, *flags, "--out", "unfinished")
    summary = json.loads(Path("unfinished/summary.json").read_text())
    assert status == 0 and summary["timing"]["resumed_steps"] == 2048 + 1312, message
    assert summary["config"]["start"] == "kmeans"
    losses = pd.read_csv("unfinished/history.csv").query("seed == 0")["loss"]
    assert np.mean(losses[2049:2079]) == pytest.approx(np.mean(losses[2016:2046]), rel=0.02)
