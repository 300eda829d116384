"""Default names, on texts whose subjects are plain."""

import itertools

import numpy as np
from helpers import SMALL, encode

from rltm_jax import TopicModel

SUBJECTS = {
    "Verify my identity": ["how do I verify my identity", "please verify my identity"],
    "Long term care": ["what is long term care", "the price of long term care"],
    "Exchange rate": ["the exchange rate is wrong", "which exchange rate applies"],
    "Lost parcel": ["where is my lost parcel", "about a lost parcel"],
}


def test_a_name_is_a_whole_phrase_that_is_true_of_its_texts():
    rng, asides = np.random.default_rng(0), ["I think", "I need it", "today", "thanks", "hello"]
    texts = [
        f"{rng.choice(asides)}, {rng.choice(wordings)}? Case {number}."
        for number, wordings in zip(range(400), itertools.cycle(SUBJECTS.values()))
    ]
    texts[:40:4] = [f"{text} I use Apple Pay." for text in texts[:40:4]]  # a tenth of a topic
    model = TopicModel(seeds=2, settings=SMALL | {"clean": False}).fit(
        texts, embeddings=encode(texts)
    )
    assert model.details()["name"].tolist() == [*SUBJECTS] * 100
    assert not {"think", "need"} & {x for words in model.topics(2)["words"] for x in words}
