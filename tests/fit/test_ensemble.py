"""Merging seeds, ranking words, and choosing the number of topics."""

import json
from unittest.mock import Mock

import numpy as np
import pytest
from helpers import SMALL, encode, made_up_words, planted
from scipy import sparse

from rltm_jax import InputError, TopicModel, load_config, make_corpus, plots, train
from rltm_jax.clustering.topic_count import choose_count
from rltm_jax.fit import ensemble
from rltm_jax.fit.ranking import company, word_relevance
from rltm_jax.inference.scorer import RewardScorer
from rltm_jax.text.phrases import phrase_shares

AUTO = load_config(n_topics="auto")


@pytest.mark.parametrize("seed", range(10))
def test_no_swap_improves_the_chosen_columns(seed):
    scores = np.random.default_rng(seed).random((60, 12), np.float32) ** 4
    chosen = ensemble.best_columns(scores, np.arange(4)).tolist()
    swaps = [[*chosen[:i], j, *chosen[i + 1 :]] for i in range(4) for j in range(12)]
    best = max(scores[:, swap].max(1).sum() for swap in swaps)
    assert len(set(chosen)) == 4 and scores[:, chosen].max(1).sum() == pytest.approx(best, abs=2e-3)


@pytest.mark.parametrize("has_vectors", [True, False])
def test_seeds_that_each_miss_a_topic_merge_into_all_of_them(has_vectors):
    truth = np.arange(400) % 4
    embeddings = np.eye(4)[truth] if has_vectors else None
    counts, members = sparse.csr_array(np.eye(4)[truth]), []
    for found in ([0, 1, 2, 2], [1, 2, 3, 3], [3, 0, 2, 2]):
        vectors = np.eye(4)[found]
        members.append(
            RewardScorer(np.log(0.01 + 0.96 * vectors), vectors if has_vectors else None, 1)
        )
    merged = ensemble.merge_scorers(members, counts, embeddings)
    words = merged.log_probs.argmax(1)
    assert sorted(words) == [0, 1, 2, 3]


def test_a_signature_is_no_topics_top_word(toy):
    rng, signature = np.random.default_rng(0), ["gadget", "works", "harbour", "road", "exampleton"]
    bodies = [[*text.split(), *rng.permutation(text.split())] for text in toy.texts]
    signed = (toy.labels == 0) & (rng.random(400) < 0.9)
    texts = [" ".join(body + signature * int(s)) for body, s in zip(bodies, signed, strict=True)]
    corpus = make_corpus(texts, load_config(n_topics=4), embeddings=toy.embeddings)
    shares = phrase_shares(texts, corpus.preprocessing, corpus.vocabulary)
    is_signature = np.isin(corpus.vocabulary, signature)
    assert shares[is_signature] == pytest.approx(1 - 1 / signed.sum())
    assert shares[~is_signature].max() < 0.25
    model = TopicModel(seeds=4, settings=SMALL).fit(texts, embeddings=toy.embeddings)
    assert all(any(set(words) <= set(x) for x in toy.topics) for words in model.topics()["words"])
    unaware = word_relevance(model.proportions_, corpus.counts, corpus.train_rows, 0 * shares)
    assert is_signature[unaware.argmax(1)].any()
    assert not phrase_shares([" ".join(signature), "a"] * 9, corpus.preprocessing, signature).any()


def test_company_matches_brute_force():
    rng = np.random.default_rng(0)
    counts, weights = rng.poisson(0.15, (50, 30)), rng.random((2, 30))
    for found, row in zip(company(weights, sparse.csr_array(counts)), weights, strict=True):
        for word in range(30):
            met = [sum(x[word] and x[v] and 1 for x in counts) for v in np.argsort(row)[-10:]]
            assert found[word] == pytest.approx(np.mean([n / (n + 0.5) for n in met]) ** 2)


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
    choice = choose_count(make_corpus(texts, AUTO, embeddings=embeddings), AUTO)
    assert abs(choice["chosen"] - n_topics) <= n_topics / 4


def test_auto_fits_says_why_and_shows_the_curve(rltm, toy, toy_files, tmp_path):
    command = ["fit", *toy_files[:3], "--topics", "auto", "--seeds", "4", "--out", tmp_path]
    command += [f"--set={name}={value}" for name, value in SMALL.items() if name != "n_topics"]
    status, printed, _ = rltm(*command)
    choice = json.loads((tmp_path / "summary.json").read_text())["topic_counts"]
    assert status == 0 and choice["chosen"] == 4 and "4 topics have the highest" in printed
    assert choice["reason"] in (tmp_path / "report.html").read_text()
    assert "already finished" in rltm(*command, "--resume")[2]
    model, given = TopicModel.load(tmp_path), TopicModel(seeds=4, settings=SMALL, encoder=encode)
    assert model.topics().equals(given.fit(toy.texts).topics())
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
    with pytest.raises(InputError, match="Give a number"):
        train(AUTO, make_corpus(toy.texts, AUTO, embeddings=toy.embeddings))
