"""What each recipe gave when it was last changed. No rearrangement of the code may change it."""

import json

import numpy as np
import pytest
from helpers import SMALL, SMALL_MLP, STORED

from rltm_jax import load_config, make_corpus, train

LOSSES = json.loads((STORED / "losses.json").read_text())


def trained(toy, name, **settings):
    config = load_config(name, **settings, epochs=25, precision="float32")
    corpus = make_corpus(toy.texts, config, embeddings=toy.embeddings)
    return train(config, corpus), corpus


@pytest.mark.parametrize(
    ("case", "estimator"), [("paper", "reinforce"), ("paper, pathwise", "pathwise")]
)
def test_the_papers_losses_are_those_recorded(case, estimator, toy):
    result, _ = trained(toy, "paper", **SMALL_MLP, estimator=estimator, seeds=1)
    np.testing.assert_allclose(result.history["loss"][0], LOSSES[case], rtol=1e-5)


def test_the_defaults_losses_and_proportions_are_those_recorded(toy):
    result, corpus = trained(toy, "default", **SMALL, seeds=3)
    np.testing.assert_allclose(result.history["loss"][0], LOSSES["default"], rtol=1e-5)
    found = result.model(corpus).transform(toy.texts[:40], embeddings=toy.embeddings[:40])
    recorded = json.loads((STORED / "proportions.json").read_text())
    # Rounding, which differs among processors, moves them by 2e-4, and one epoch fewer by 0.1.
    np.testing.assert_allclose(found, recorded, atol=1e-3)
