"""The default recipe: the graph start, the neighbours reward and the scorer."""

import json

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, made_up_words
from scipy import special
from sklearn.metrics import adjusted_rand_score

import rltm_jax
from rltm_jax import Batch, InputError, TopicModel, load_config, make_corpus, train
from rltm_jax.core.parts.terms import bind_rewards, prepare_rewards
from rltm_jax.fit.inputs import graph_of, graph_rows

CONFIG = load_config(**SMALL, seeds=3)


def themes(sizes, noise, parts=1, seed=0):
    """Texts of 80 words and their embeddings. The first theme has parts with words of their own."""
    rng, words = np.random.default_rng(seed), np.reshape(made_up_words(80), (8, 10))
    labels = rng.permutation(np.repeat(np.arange(4), sizes))
    part = np.where(
        labels == 0, rng.integers(parts, size=len(labels)), rng.integers(4, size=len(labels))
    )
    texts = [
        " ".join([*rng.choice(words[k], 5), *rng.choice(words[4 + p], 3)])
        for k, p in zip(labels, part, strict=True)
    ]
    vectors = (
        np.eye(24)[labels] + 0.4 * np.eye(24)[4 + part] + noise * rng.normal(size=(len(labels), 24))
    )
    return texts, vectors, labels


@pytest.fixture(scope="module")
def blurred():
    """The embeddings blur the themes, and the words tell them apart."""
    return themes([100] * 4, 0.45, 4)


@pytest.fixture(scope="module")
def model(blurred):
    return TopicModel(config=CONFIG).fit(blurred[0], embeddings=blurred[1])


def test_training_helps(model, blurred, tmp_path):
    texts, vectors, labels = blurred
    start = TopicModel(config=CONFIG, settings={"epochs": 0}).fit(texts, embeddings=vectors)
    before, after = (adjusted_rand_score(labels, x.proportions_.argmax(1)) for x in (start, model))
    assert 0.3 < before < after - 0.2 and after > 0.9
    start.report(tmp_path / "start.html")
    assert "was not trained" in (tmp_path / "start.html").read_text()


def test_a_fit_without_structure_says_so(blurred, caplog, tmp_path):
    faded = TopicModel(config=CONFIG, settings={"neighbour_weight": 0, "rewards": ["neighbours"]})
    faded.fit(blurred[0], embeddings=blurred[1]).report(tmp_path / "a.html")
    assert faded.topics()["weak"].all() and "add `words` to the rewards" in caplog.text
    assert "found no structure" in (tmp_path / "a.html").read_text()


@pytest.mark.slow
def test_the_default_finds_the_labels_of_a_real_corpus(shared_data):
    """A quarter of the posts of five newsgroups, two pairs of which are close in subject."""
    posts = pd.read_json(shared_data / "20newsgroups.jsonl.gz", lines=True)[::4]
    posts = posts[posts["label"].str.contains("rec.sport|rec.autos|rec.motor|sci.space")]
    vectors = np.load(shared_data / "20newsgroups.all-MiniLM-L6-v2.npy")[posts.index]
    found = TopicModel(5, vocab_size=2000).fit_transform(posts["text"], embeddings=vectors)
    assert len(posts) > 1200 and adjusted_rand_score(posts["label"], found.argmax(1)) > 0.7


def test_proportions_come_from_the_policy_and_not_from_the_batch(model, blurred, tmp_path):
    texts, vectors, _ = blurred
    theta = model.policy_theta(texts, vectors)
    assert (theta.argmax(1) == model.proportions_.argmax(1)).all()
    model.save(tmp_path / "model")
    alone = TopicModel.load(tmp_path / "model").transform(texts[7:8], vectors[7:8])
    np.testing.assert_allclose(alone[0], model.proportions_[7], atol=1e-12)


def test_two_texts_joined_read_as_a_mixture(model, blurred):
    texts, vectors, labels = blurred
    first, second = np.flatnonzero(labels == 0), np.flatnonzero(labels == 1)
    joined = [f"{texts[a]} {texts[b]}" for a, b in zip(first, second, strict=True)]
    shares = model.transform(joined, (vectors[first] + vectors[second]) / 2)
    own = [model.proportions_[rows].mean(0).argmax() for rows in (first, second)]
    assert np.median(shares[:, own].min(1)) > 0.25
    assert np.median(model.proportions_.max(1)) > 0.8


def test_a_large_theme_stays_whole_and_small_ones_apart():
    texts, vectors, labels = themes([1900, 34, 33, 33], 0.1, 4)
    found = TopicModel(config=CONFIG).fit_transform(texts, embeddings=vectors)
    assert adjusted_rand_score(labels, found.argmax(1)) > 0.95


def test_the_neighbours_reward_matches_numpy(blurred):
    corpus = make_corpus(blurred[0], CONFIG, embeddings=blurred[1])
    (spec, hyper), batch = rltm_jax.configure(CONFIG, corpus), rltm_jax.make_batch(CONFIG, corpus)
    params = jax.tree.map(lambda x: x[0], train(CONFIG, corpus, 1).state.params)
    links, head = graph_of(CONFIG, corpus).links.toarray(), params["policy"]["logits"]
    back = np.argsort(graph_rows(CONFIG, corpus))
    links = links[back][:, back]
    around = np.linalg.matrix_power(links / links.sum(1, keepdims=True), 3) @ batch.embeddings
    shares = special.softmax(0.3 * (around @ head["embeddings"].T + head["bias"]), 1)
    masked = jax.device_put(batch._replace(mask=np.ones(400)))
    found = jax.jit(
        lambda x: bind_rewards(prepare_rewards(x, spec), masked, hyper, spec)[1].alone(4)
    )
    np.testing.assert_allclose(found(params), np.log(shares + 0.02), atol=1e-4)
    with pytest.raises(InputError, match="make_batch"):
        rltm_jax.loss(params, Batch(*batch[:2]), jax.random.key(0), hyper, spec)


def test_the_default_runs_under_jit_with_a_traced_key(blurred):
    config = load_config(CONFIG, epochs=5)
    corpus = make_corpus(blurred[0], config, embeddings=blurred[1])

    def losses(key):
        return train(config, corpus, 2, key=key).history["loss"]

    np.testing.assert_allclose(
        jax.jit(losses)(jax.random.key(1)), losses(jax.random.key(1)), rtol=1e-3
    )


def test_a_bounded_graph_and_the_same_files_twice(rltm, tmp_path):
    texts, vectors, labels = themes([200] * 4, 0.2, 4)
    pd.DataFrame({"text": texts, "label": labels}).to_csv(tmp_path / "in.csv")
    np.save(tmp_path / "in.npy", vectors)
    command = [
        "fit",
        tmp_path / "in.csv",
        "--embeddings",
        tmp_path / "in.npy",
        "--topics=4",
        "--seeds=3",
    ]
    command += ["--label-column=label", "--set=graph_size=400", "--set=chunk_size=1"]
    command += ["--set=batch_size=100", "--out"]
    assert rltm(*command, tmp_path / "a")[0] == rltm(*command, tmp_path / "b")[0] == 0
    for name in ("topics.csv", "documents.csv", "history.csv", "report.html", "model/model.json"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    summary = json.loads((tmp_path / "a" / "summary.json").read_text())
    assert summary["documents"]["train"] == summary["documents"]["beyond_graph"] == 400
    assert summary["final"]["ari"] > 0.95


@pytest.mark.parametrize("start", ["kmeans", "graph"])
def test_a_start_from_clusters_has_the_planted_topics(start, toy):
    config = load_config(**SMALL, seeds=2, start=start, epochs=0)
    corpus = make_corpus(toy.texts, config, embeddings=toy.embeddings)
    for topics in rltm_jax.top_words(train(config, corpus).state, corpus.vocabulary, 15):
        assert set(map(frozenset, topics)) == set(map(frozenset, toy.topics))
