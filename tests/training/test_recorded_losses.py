"""The first 100 losses that release ce1bedf gave. No rearrangement of the code may change them."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL_MLP

from rltm_jax import load_config, make_corpus, train

RECORDED = Path(__file__).parents[1] / "stored" / "losses.json"
CASES = {
    "paper": ("paper", {}),
    "paper, pathwise": ("paper", {"estimator": "pathwise"}),
    "default": ("kmeans", {}),
}


def losses(case, toy):
    name, settings = CASES[case]
    config = load_config(name, **SMALL_MLP, **settings, epochs=25, precision="float32")
    corpus = make_corpus(toy.texts, config, embeddings=toy.embeddings)
    return train(config, corpus, 1).history["loss"][0]


@pytest.mark.parametrize("case", CASES)
def test_the_losses_are_those_recorded(case, toy):
    np.testing.assert_allclose(losses(case, toy), json.loads(RECORDED.read_text())[case], rtol=1e-5)
