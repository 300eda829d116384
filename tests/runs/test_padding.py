"""Padded shapes give the same runs, and similar corpora one compilation."""

import jax
import numpy as np
from helpers import planted
from hypothesis import given
from hypothesis import strategies as st

from rltm_jax import load_config, make_corpus, train
from rltm_jax.fit.plan import make_plan
from rltm_jax.runs import padding

CONFIG = load_config(n_topics=4, seeds=2, epochs=6, batch_size=100, chunk_size=1)


def corpus_of(n_documents, n_topics=4, **more):
    toy = planted(n_topics, n_documents)
    return make_corpus(toy.texts, CONFIG, embeddings=toy.embeddings, **more)


@given(st.integers(0, 10**7))
def test_padding_is_bounded(n_rows):
    assert n_rows <= padding.padded_size(n_rows) <= max(1.25 * n_rows, n_rows + 1024)


def test_padding_changes_nothing(monkeypatch, tmp_path):
    corpus = corpus_of(400, split=["test", "train", "train", "train", "train"] * 80)
    steady = load_config(CONFIG, learning_rate=0.01, learning_rate_final=1)
    train(load_config(steady, epochs=3), corpus, checkpoints=tmp_path)
    padded = train(steady, corpus, checkpoints=tmp_path)
    assert padding.pad_program(make_plan(steady, corpus).program).spec.vocab_size == 1024
    monkeypatch.setattr(padding, "can_pad", lambda _: False)
    plain = train(steady, corpus)
    assert padded.timing["resumed_steps"] == 24
    for found, expected in zip(*(jax.tree.leaves([*x][:5]) for x in (padded, plain)), strict=True):
        np.testing.assert_allclose(found, expected, rtol=2e-3, atol=2e-3)


def test_a_second_corpus_of_about_the_size_compiles_nothing(compilations):
    first, second = corpus_of(500), corpus_of(410, n_topics=5)
    assert len(first.vocabulary) != len(second.vocabulary)
    train(CONFIG, first)
    compilations.clear()
    result = train(CONFIG, second)
    assert compilations == [] and result.history["loss"].shape == (2, 6 * 5)
