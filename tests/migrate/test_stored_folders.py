"""The run folders, sweeps and checkpoints of every format, as tests/stored has them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import STORED

from rltm_jax import TopicModel, load_config, make_corpus, train

INPUT = ["texts.csv", "--embeddings", "vectors.npy"]
FIT = [*INPUT, "--topics", "3", "--seeds", "2"]
SMALL_NETWORK = ["--set", "hidden_sizes=[8]"]


@pytest.fixture(params=[1, 2, 3])
def version(request, tmp_path, monkeypatch):
    """Works in a copy of that format's folders."""
    shutil.copytree(STORED / f"version-{request.param}", tmp_path, dirs_exist_ok=True)
    for name in ("texts.csv", "vectors.npy"):
        shutil.copy(STORED / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    return request.param


def fit_flags(version):
    return [*FIT, *SMALL_NETWORK] if version == 1 else FIT


def test_a_finished_run_gives_its_proportions_and_names(version, rltm):
    status, _, message = rltm(
        "transform", "finished", *INPUT, "--id-column", "id", "--out", "new.csv"
    )
    assert status == 0, message
    expected = pd.read_csv("finished/documents.csv")
    pd.testing.assert_frame_equal(pd.read_csv("new.csv")[expected.columns], expected)
    assert TopicModel.load("finished").topics()["name"][1] == "A given name"


def test_a_finished_run_keeps_its_quotes_and_breakdowns(version, rltm):
    stored = json.loads(Path("finished/model/model.json").read_text())
    quotes = [topic["typical"][0]["text"] for topic in stored["topics"]]
    model = TopicModel.load("finished")
    assert model.typical_documents(1)["text"].tolist() == quotes
    assert len(model.breakdown("time")) == 3 * 4
    assert len(model.breakdown("group")) == 3 * 3
    assert rltm("report", "finished")[0] == 0
    assert quotes[0] in Path("finished/report.html").read_text()


def test_a_finished_run_is_not_fitted_again(version, rltm):
    status, _, message = rltm("fit", *fit_flags(version), "--out", "finished", "--resume")
    assert status == 0 and "already finished" in message, message


def test_a_sweep_repeats_no_run(version, rltm):
    before = pd.read_csv("sweep/results.csv")
    flags = ["--config", "paper", "--grid", "kl_weight=1,5", "--set", "epochs=5", *SMALL_NETWORK]
    status, _, message = rltm("sweep", "--input", *FIT, *flags, "--out", "sweep")
    assert status == 0 and "Sweep:" not in message, message
    pd.testing.assert_frame_equal(pd.read_csv("sweep/results.csv")[before.columns], before)


def test_an_unfinished_run_goes_on_as_its_release_went_on(version, rltm):
    flags = ["--set", "epochs=400", "--set", "checkpoint_seconds=0", "--resume"]
    status, _, message = rltm("fit", *fit_flags(version), *flags, "--out", "unfinished")
    assert status == 0, message
    assert json.loads(Path("unfinished/summary.json").read_text())["timing"]["resumed_steps"] == 96
    found = pd.read_csv("unfinished/history.csv").query("seed == 0 and step <= 110")
    expected = pd.read_csv("resumed_losses.csv").query("seed == 0 and step <= 110")
    np.testing.assert_allclose(found["loss"], expected["loss"], rtol=1e-3)


@pytest.mark.parametrize("version", [2, 3], indirect=True)
def test_the_checkpoints_of_train_go_on_for_more_epochs(version):
    config = load_config("paper", n_topics=3, hidden_sizes=[8], epochs=8, seeds=2)
    texts = pd.read_csv("texts.csv")["text"]
    corpus = make_corpus(texts, config, embeddings=np.load("vectors.npy"))
    resumed = train(config, corpus, checkpoints="train")
    assert resumed.timing["resumed_steps"] == 2 * 5
    np.testing.assert_allclose(
        resumed.history["loss"], train(config, corpus).history["loss"], rtol=1e-4
    )
