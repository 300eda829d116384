"""Which words stand for a topic."""

import numpy as np
import pytest
from helpers import SMALL
from scipy import sparse

from rltm_jax import TopicModel, TopicReward, load_config, make_corpus
from rltm_jax.fit.ranking import company, word_relevance
from rltm_jax.text.phrases import phrase_shares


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


def test_a_fit_keeps_the_words_that_a_reward_taught_it(toy):
    """Ranked by the texts alone, about half of the top words would have even numbers."""
    reward = TopicReward("even", lambda ids: ids % 2 == 0, top=5)
    settings = SMALL | {"rewards": ["words", "neighbours", reward]}
    model = TopicModel(seeds=2, settings=settings).fit(toy.texts, embeddings=toy.embeddings)
    leading = [words[:5] for words in model.topics()["words"]]
    assert all(any(set(words) <= set(topic) for topic in toy.topics) for words in leading)
    assert np.mean([model.fitted_.vocabulary.index(x) % 2 == 0 for x in np.ravel(leading)]) > 0.9
