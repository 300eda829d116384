"""Choosing the number of topics."""

import json
from unittest.mock import Mock

import numpy as np
import pytest
from helpers import SMALL, encode, made_up_words, planted

from rltm_jax import InputError, TopicModel, configure, load_config, make_corpus, plots
from rltm_jax.clustering.topic_count import choose_count
from rltm_jax.fit.inputs import graph_of

AUTO = load_config(n_topics="auto")


def mixtures(n_topics):
    """Drawn as LDA has it: topics of uneven size that share words, and noisy embeddings."""
    rng, words = np.random.default_rng(n_topics), np.array(made_up_words(1000))
    topics = rng.dirichlet(np.full(1000, 0.02), n_topics)
    shares = rng.dirichlet(rng.uniform(0.5, 1.5, n_topics) / n_topics, 900)
    texts = [" ".join(rng.choice(words, 40, p=0.8 * x @ topics + 0.0002)) for x in shares]
    return texts, shares @ rng.normal(size=(n_topics, 64)) + 0.7 * rng.normal(size=(900, 64))


@pytest.mark.parametrize("n_topics", [5, 12, 30])
@pytest.mark.parametrize("make", [lambda k: planted(k, 40 * k)[:2], mixtures])
def test_auto_is_within_a_quarter_of_the_truth(n_topics, make):
    texts, embeddings = make(n_topics)
    graph = graph_of(AUTO, make_corpus(texts, AUTO, embeddings=embeddings))
    choice = choose_count(graph, np.arange(len(graph.points)), 0)
    assert abs(choice["chosen"] - n_topics) <= n_topics / 4


def test_a_rare_theme_that_would_come_back_earns_a_topic():
    texts, embeddings, labels, _ = planted(5, 10_000)
    rows = np.r_[np.flatnonzero(labels < 4), np.flatnonzero(labels == 4)[:16]]
    corpus = make_corpus([texts[row] for row in rows], AUTO, embeddings=embeddings[rows])
    graph = graph_of(AUTO, corpus)
    assert choose_count(graph, np.arange(len(graph.points)), 0)["chosen"] == 5


def test_auto_fits_says_why_and_shows_the_curve(rltm, toy, toy_files, tmp_path):
    command = ["fit", *toy_files[:3], "--out", tmp_path]
    command += [f"--set={name}={value}" for name, value in SMALL.items() if name != "n_topics"]
    status, printed, _ = rltm(*command)
    choice = json.loads((tmp_path / "summary.json").read_text())["topic_counts"]
    assert status == 0 and choice["chosen"] == 4 and "bear out 4 topics" in printed
    assert choice["reason"] in (tmp_path / "report.html").read_text()
    assert "already finished" in rltm(*command, "--resume")[2]
    model, given = TopicModel.load(tmp_path), TopicModel(settings=SMALL, encoder=encode)
    assert sorted(model.topics()["size"]) == sorted(given.fit(toy.texts).topics()["size"])
    assert plots.topic_counts(model).axes[0].lines[-1].get_ydata().tolist() == choice["score"]
    with pytest.raises(InputError, match="was given"):
        plots.topic_counts(given)


def test_a_resumed_run_keeps_the_number_that_it_chose(rltm, toy_files, tmp_path, monkeypatch):
    command = ["fit", *toy_files[:3], "--topics", "auto", "--seeds", "2", "--out", tmp_path]
    command += [f"--set={name}={value}" for name, value in SMALL.items() if name != "n_topics"]
    with monkeypatch.context() as patched:
        patched.setattr("rltm_jax.fit.pipeline.combine_runs", Mock(side_effect=KeyboardInterrupt))
        assert rltm(*command, "--set", "checkpoint_seconds=0")[0] == 130
    monkeypatch.setattr("rltm_jax.clustering.topic_count.COUNTS", (2, 3))  # as another release may
    status, printed, _ = rltm(*command, "--resume")
    assert status == 0 and "had 4, and keeps them" in printed
    assert len(TopicModel.load(tmp_path).topics()) == 4


def test_auto_is_refused_where_it_cannot_work(toy):
    with pytest.raises(InputError, match="reads embeddings"):
        TopicModel("auto", config="prodlda").fit(toy.texts)


def test_train_takes_twenty_topics_where_a_fit_would_choose(toy):
    spec, _ = configure(AUTO, make_corpus(toy.texts, AUTO, embeddings=toy.embeddings))
    assert spec.n_topics == 20
