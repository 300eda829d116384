"""Terms that few texts have, against counting the texts by hand."""

import dataclasses
import json
import random
import re

import numpy as np
import pytest
from feedback import counted, remarks

from rltm_jax import InputError
from rltm_jax.text.rare_terms import with_new_terms, with_rare_terms, without_rare_terms
from rltm_jax.text.words import count_terms


def stored_words(preprocessing, vocabulary):
    stored = dataclasses.asdict(preprocessing) | {"stop_words": (), "vocabulary": vocabulary}
    return set(re.findall("[a-z]+", json.dumps(list(stored.values()))))


def test_a_name_a_spelling_and_a_pasted_phrase_go_and_the_rest_is_counted_as_before():
    texts = remarks()
    texts[:2] = [f"{text} Okonkwo" for text in texts[:2]]
    texts[4] += " tents"
    texts[8:13] = [f"{text} Stoves" for text in texts[8:13]]
    texts += ["Ask Zelda Quirke about my fern", "ASK ZELDA QUIRKE ABOUT MY FERN"] * 4
    corpus = counted(texts)
    secrets = {"okonkwo", "tents", "zelda", "quirke"}
    assert secrets <= stored_words(corpus.preprocessing, corpus.vocabulary)
    preprocessing, vocabulary = without_rare_terms(corpus.preprocessing, corpus.vocabulary)
    left = stored_words(preprocessing, vocabulary)
    assert secrets.isdisjoint(left) and {"stoves", "tent"} <= left
    expected = corpus.counts.toarray() * np.equal(vocabulary, corpus.vocabulary)
    expected[4, vocabulary.index("tent")] -= 1
    counts, _ = count_terms(
        [*texts, " ".join(set(vocabulary) - {*corpus.vocabulary})], preprocessing, vocabulary
    )
    np.testing.assert_array_equal(counts.toarray(), [*expected, 0 * expected[0]])


@pytest.mark.parametrize("seed", range(6))
def test_every_word_that_is_left_is_in_five_different_texts(seed):
    rng = random.Random(seed)
    stems = [f"{a}{b}" for a in "bcdfgh" for b in ("arn", "olt", "ilk")]
    words = [stem + ending for stem in stems for ending in ("", "s")]
    texts = [" ".join([text, *rng.sample(words, rng.randrange(3))]) for text in remarks(120, seed)]
    texts += rng.choices(texts, k=60)
    corpus = counted(texts)
    left = stored_words(*without_rare_terms(corpus.preprocessing, corpus.vocabulary))
    n_texts = {word: sum(word in text.split() for text in set(texts)) for word in words}
    for stem in stems:
        forms = {stem, f"{stem}s"}
        assert bool(forms & left) == any(n_texts[form] >= 5 for form in forms)
    assert all(n_texts[word] >= 5 for word in left.intersection(corpus.preprocessing.forms))


def test_a_model_that_has_not_noted_its_rare_terms_needs_its_texts():
    corpus = counted([*remarks(), "Okonkwo has a tent", "Okonkwo has tents"])
    unknown = dataclasses.replace(corpus.preprocessing, rare_terms=None)
    assert with_new_terms(unknown, ["kayak"], ["kayak"]).rare_terms is None
    with pytest.raises(InputError, match="fewer than 5 texts"):
        without_rare_terms(unknown, corpus.vocabulary)
    assert with_rare_terms(unknown, corpus.vocabulary, corpus.cleaned) == corpus.preprocessing


def test_an_updates_new_terms_are_judged_by_its_texts_and_the_old_ones_are_not():
    preprocessing = counted([*remarks(), "Okonkwo has a tent", "Okonkwo has a rope"]).preprocessing
    texts = [f"kayak {n}" for n in range(5)] + ["canoe"] * 9
    later = with_new_terms(preprocessing, ["kayak", "canoe"], texts)
    assert later.rare_terms == ("canoe", "okonkwo")
