"""Default names, on texts whose subjects are plain."""

import itertools
import re

import numpy as np
from helpers import SMALL, encode, made_up_words

from rltm_jax import TopicModel, load_config
from rltm_jax.corpus import preprocessing_of
from rltm_jax.text.name_phrases import PhraseFinder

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
    assert (model.details()["name"] == [*SUBJECTS] * 100).mean() > 0.99
    assert not {"think", "need"} & {x for words in model.topics(2)["words"] for x in words}


def test_a_name_keeps_the_negation_that_its_texts_have():
    rng = np.random.default_rng(0)
    subjects = [
        (["room", "bathroom", "lobby"], ["was not clean", "wasn't very clean", "is never clean"]),
        (["login", "link", "code"], ["does not work", "doesn't work", "will no longer work"]),
        (["guide", "driver", "cook"], ["was friendly", "is very friendly", "seemed friendly"]),
        (["bill", "fee", "rent"], ["is expensive", "was too expensive", "got expensive"]),
    ]
    texts = [
        f"{rng.choice(things)} {rng.choice(remarks)}, {word}"
        for word, (things, remarks) in zip(made_up_words(400), itertools.cycle(subjects))
    ]
    vectors = np.eye(24)[np.arange(400) % 4] + 0.1 * rng.normal(size=(400, 24))
    model = TopicModel(settings=SMALL | {"limit_copies": False}).fit(texts, embeddings=vectors)
    dirty, broken, *others = model.details()["name"][:4].str.lower()
    assert re.search(r"(not|n't|never).* clean", dirty) and re.search(r"(no|n't).* work", broken)
    assert not any(re.search(r"\b(not|no|never)\b", name) for name in others)


def test_a_negated_phrase_takes_in_no_rare_word():
    texts = [f"they never {name} refund" for name in made_up_words(9)]
    finder = PhraseFinder(preprocessing_of(load_config()), ["refund"])
    assert [phrase.text for phrase in finder.find(texts)] == ["never refund"]
