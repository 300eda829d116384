"""Corpora that do not fit: spooled to disk, fed in blocks, and scored on the host."""

import dataclasses
import itertools
import json
import mmap

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL
from scipy import sparse

from rltm_jax import InputError, count_cooccurrence, load_config, make_corpus, train
from rltm_jax.disk import spool
from rltm_jax.fit import npmi_method
from rltm_jax.fit.plan import explain, make_plan, resolve

CONFIG = load_config(**SMALL, seeds=3, epochs=20)
SPLIT = ["test", "train", "train", "train", "train"] * 80


@pytest.fixture
def tiny_memory(monkeypatch):
    for name, value in {"IN_MEMORY_BYTES": 500, "BLOCK_ROWS": 70, "BLOCK_ENTRIES": 900}.items():
        monkeypatch.setattr(spool, name, value)


@pytest.fixture(scope="module")
def corpus(toy):
    return make_corpus(toy.texts, CONFIG, embeddings=toy.embeddings, split=SPLIT)


def is_mapped(array):
    return isinstance(array, mmap.mmap) or (array.base is not None and is_mapped(array.base))


def test_a_spooled_corpus_is_the_same_corpus(corpus, toy, tiny_memory):
    large = make_corpus(iter(toy.texts), CONFIG, embeddings=toy.embeddings, split=SPLIT)
    assert all(map(is_mapped, (large.embeddings, large.counts.data, large.counts.indices)))
    assert large.vocabulary == corpus.vocabulary and (large.embeddings == toy.embeddings).all()
    assert (large.counts != corpus.counts).nnz == 0
    table, present = count_cooccurrence(large.counts), corpus.counts.sign().toarray()
    found = sparse.csr_array((table.counts, table.columns, table.row_starts)).toarray()
    assert (found == np.triu(present.T @ present)).all()


def test_a_fit_from_disk_in_blocks_gives_the_same_results(rltm, toy_files, tmp_path, request):
    fit = ["fit", *toy_files, "--seeds", "3", "--set", "epochs=20", "--label-column", "label"]
    assert rltm(*fit, "--out", tmp_path / "whole")[0] == 0
    request.getfixturevalue("tiny_memory")
    status, _, message = rltm(*fit, "--out", tmp_path / "blocks", "--set", "feed=blocks")
    assert status == 0 and "fed in blocks" in message
    for name in ("history.csv", "seed_topics.csv", "topics.csv", "documents.csv"):
        ours, theirs = (pd.read_csv(tmp_path / x / name) for x in ("blocks", "whole"))
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-3, atol=5e-4)
    whole, blocks = (json.loads((x / "summary.json").read_text()) for x in tmp_path.iterdir())
    pd.testing.assert_frame_equal(
        pd.DataFrame(whole["seeds"]), pd.DataFrame(blocks["seeds"]), rtol=1e-3
    )
    assert whole["data"] == blocks["data"]


def test_scores_on_the_host_are_those_of_the_step(corpus):
    # At a lower rate the top words stay the same, and rounding would pick the best epoch.
    config = load_config(CONFIG, patience=3, epochs=60, beta_rate_factor=0.5)
    each, some = (train(load_config(config, npmi_every=every), corpus) for every in (1, 3))
    assert (some.best_epoch == each.best_epoch).all() and (some.state.step == each.state.step).all()
    assert each.state.step.max() < 240
    np.testing.assert_allclose(some.best_params["beta"], each.best_params["beta"], atol=1e-5)
    is_scored = np.tile([False, False, True, True], 60)  # every third step, and an epoch's last
    for name in ("npmi", "npmi_strict", "diversity"):
        expected = np.where(is_scored, each.history[name], np.nan)
        np.testing.assert_allclose(some.history[name], expected, atol=1e-5)


def random_corpus(like, n_documents, length, vocab_size):
    rng, nothing = np.random.default_rng(0), np.zeros(n_documents, bool)
    counts = sparse.random_array((n_documents, vocab_size), density=length / vocab_size, rng=rng)
    return dataclasses.replace(
        like,
        counts=sparse.csr_array(counts.sign(), dtype=np.int32),
        vocabulary=list(range(vocab_size)),
        embeddings=rng.standard_normal((n_documents, 24), np.float32),
        **dict.fromkeys(("is_blank", "is_test", "is_validation", "is_spare_copy"), nothing),
    )


@pytest.mark.slow
def test_npmi_at_50000_words_and_300_topics(corpus):
    large = random_corpus(corpus, 300, 2000, 50_000)
    settings = {"n_topics": 300, "batch_size": 150, "epochs": 1, "estimator": "pathwise"}
    result = train(load_config("paper", hidden_sizes=(), npmi_every=1, **settings), large, 1)
    top = np.argpartition(-result.state.params["beta"][0], 10)[:, :10]
    holders = np.split(large.counts.tocsc().indices, large.counts.tocsc().indptr[1:-1])

    def npmi(a, b):
        both = len({*holders[a]} & {*holders[b]})
        return both and np.log(300 * both / len(holders[a]) / len(holders[b])) / np.log(300 / both)

    expected = np.mean([npmi(*pair) for words in top for pair in itertools.combinations(words, 2)])
    assert np.isfinite(result.history["npmi"]).all()
    assert result.history["npmi"][0, -1] == pytest.approx(expected, abs=1e-6)


def test_costly_npmi_is_computed_less_often_and_the_run_says_so(corpus, monkeypatch):
    large = random_corpus(corpus, 2000, 100, 5000)
    config = resolve(load_config("paper", batch_size=64), large)
    assert make_plan(config, large).program.npmi_every == 0
    monkeypatch.setattr(npmi_method, "MAX_PAIRS", 1000)
    assert make_plan(config, large).program.postings
    monkeypatch.setattr(npmi_method, "posting_bytes", lambda _: 1e15)
    program = make_plan(config, large).program
    assert 1 < program.npmi_every <= program.steps_per_epoch
    assert f"every {program.npmi_every} steps" in explain(program)[-1]


@pytest.mark.parametrize(
    ("setting", "remedy"),
    [
        ("hidden_sizes=[900000,900000]", "hidden_sizes"),
        ("epochs=500000000", "Lower epochs"),
        ("memory_gb=0.1", "Raise memory_gb"),
    ],
)
def test_a_job_that_cannot_fit_is_refused_before_embedding(
    setting, remedy, rltm, toy_files, tmp_path, monkeypatch
):
    monkeypatch.setattr("rltm_jax.fit.pipeline.with_embeddings", None)
    status, _, message = rltm(
        "fit", toy_files[0], "--config=paper", "--set", setting, "--out", tmp_path / "run"
    )
    assert status == 2 and "GB" in message and remedy in message
    assert not (tmp_path / "run").exists()


def test_the_library_refuses_it_too(corpus):
    with pytest.raises(InputError, match="hidden_sizes"):
        train(load_config("paper", hidden_sizes=(900_000, 900_000)), corpus)
