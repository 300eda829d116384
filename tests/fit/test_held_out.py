"""Test rows shape nothing, and validation rows choose the best epoch."""

import jax
import numpy as np
import pytest
from helpers import SMALL, SMALL_MLP, brute_npmi, planted

from rltm_jax import load_config, make_corpus, top_words, train
from rltm_jax.fit.pipeline import fit_corpus

PAPER = load_config("paper", **SMALL_MLP, seeds=1, epochs=25, learning_rate=0.01)


def test_a_fit_is_the_same_whatever_its_test_rows_say(toy):
    """In one corpus they are all of one topic, with a phrase that no other text has."""
    config = load_config(**SMALL, seeds=2, epochs=20, patience=2)
    split = np.array(["test", "train", "train", "train", "train"] * 80)
    is_test = split == "test"
    one_topic = np.flatnonzero(toy.labels == 3)[:80]
    texts = np.array(toy.texts, object)
    texts[is_test] = [f"{toy.texts[row]} {' '.join(toy.topics[0][:9])}" for row in one_topic]
    embeddings = toy.embeddings.copy()
    embeddings[is_test] = toy.embeddings[one_topic]
    first, second = (
        fit_corpus(config, make_corpus(x, config, embeddings=y, split=split), parents=2)
        for x, y in ((toy.texts, toy.embeddings), (texts, embeddings))
    )
    for found, expected in zip(
        *(jax.tree.leaves([*fit.runs][:4]) for fit in (first, second)), strict=True
    ):
        np.testing.assert_array_equal(found, expected)
    assert first.runs.held_out["loss"][0] != second.runs.held_out["loss"][0]
    np.testing.assert_array_equal(first.model.word_weights, second.model.word_weights)
    for ours, theirs in zip(first.model.topics, second.model.topics, strict=True):
        assert (ours.name, ours.words, ours.support) == (theirs.name, theirs.words, theirs.support)
    np.testing.assert_array_equal(*(x.assignment.proportions[~is_test] for x in (first, second)))
    assert first.model.detector.threshold == second.model.detector.threshold


@pytest.mark.parametrize(
    ("paper_protocol", "second", "scored"),
    [(False, "validation", ["validation"]), (False, "test", ["train"]), (True, "test", None)],
)
def test_the_rows_on_which_npmi_picks_the_best_epoch(paper_protocol, second, scored):
    toy = planted(n_documents=500)
    split = ["test", second] * 50 + ["train"] * 400
    config = load_config(PAPER, paper_protocol=paper_protocol, npmi_every=4)
    corpus = make_corpus(toy.texts, config, embeddings=toy.embeddings, split=split)
    result = train(config, corpus)
    texts = [x.split() for x, y in zip(toy.texts, split, strict=True) if y in (scored or split)]
    topics = top_words(result.best_params, corpus.vocabulary)[0]
    npmi = result.by_epoch()["npmi"][0]
    assert result.best_epoch[0] == 1 + npmi.argmax()
    assert npmi.max() == pytest.approx(np.mean([brute_npmi(x, texts, 0) for x in topics]), abs=1e-5)
