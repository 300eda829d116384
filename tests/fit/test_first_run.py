"""What a fit with no flags must get right."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, encode, made_up_words, planted
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from rltm_jax import InputError, TopicModel, load_config, make_corpus
from rltm_jax.clustering.topic_count import LINKAGE
from rltm_jax.embedding.vectors import Encoding, embed
from rltm_jax.fit import inputs
from rltm_jax.fit.combine_runs import _kept_topics
from rltm_jax.fit.plan import make_plan
from rltm_jax.fit.ranking import own_words
from rltm_jax.text.non_answers import is_non_answer

ANY_COUNT = {name: value for name, value in SMALL.items() if name != "n_topics"}


def blurred(texts):
    """An encoder under which the topics are a close call, so that any change would show."""
    return encode(texts) + 0.8 * encode([text.replace(" ", "") for text in texts])


def test_the_order_of_the_rows_changes_nothing(toy, monkeypatch):
    monkeypatch.setattr("rltm_jax.text.collocations.SAMPLE_TOKENS", 2000)  # so that all sample
    monkeypatch.setattr("rltm_jax.fit.inputs.CPU_GRAPH", (300, 0.1, 300))
    texts = [" ".join(text.split()[-7:]) for text in toy.texts]
    order = np.random.default_rng(0).permutation(len(texts))
    first = TopicModel(encoder=blurred, settings=ANY_COUNT).fit(texts)
    second = TopicModel(encoder=blurred, settings=ANY_COUNT).fit([texts[row] for row in order])
    assert adjusted_rand_score(toy.labels, first.proportions_.argmax(1)) < 0.95
    np.testing.assert_allclose(second.proportions_, first.proportions_[order], atol=1e-9)
    pd.testing.assert_frame_equal(second.topics(), first.topics())
    assert second.details()["fits"].tolist() == first.details()["fits"][order].tolist()


def test_one_word_answers_that_are_all_different_find_their_topics():
    labels = np.arange(60) % 4
    vectors = np.eye(24)[labels] + 0.1 * np.random.default_rng(0).normal(size=(60, 24))
    model = TopicModel().fit(made_up_words(60), embeddings=vectors)
    assert adjusted_rand_score(labels, model.proportions_.argmax(1)) == 1
    assert not model.topics()["weak"].any() and min(map(len, model.topics()["words"])) == 10


def test_texts_that_are_all_the_same_are_refused():
    with pytest.raises(InputError, match="the same words"):
        TopicModel(encoder=encode).fit(["fine service"] * 30)


def test_a_text_without_a_shared_word_is_trained_on_but_not_under_the_papers_config(toy):
    texts = [*toy.texts[:398], "lonely", "singular"]
    default = make_corpus(
        texts, load_config(**SMALL, limit_copies=False), embeddings=toy.embeddings
    )
    assert not default.has_words[398:].any() and len(default.train_rows) == 400
    paper = load_config("paper", min_documents=2)
    assert len(make_corpus(texts, paper, embeddings=toy.embeddings).train_rows) == 398


@pytest.mark.parametrize(
    "text", ["N/A", "n.a.", "No.", "None!", "no comment", "I don't know", "Nada"]
)
def test_a_non_answer_is_known_however_it_is_typed(text):
    assert is_non_answer(text) and is_non_answer(f" {text.upper()} ")


@pytest.mark.parametrize("text", ["No parking", "Nothing works", "no, it broke", "Nan", "Not safe"])
def test_a_short_complaint_is_an_answer(text):
    assert not is_non_answer(text)


def test_non_answers_are_set_aside_and_counted(toy, tmp_path):
    texts = [*toy.texts, *["No", "none", "N/A", "Nothing to add."] * 25]
    model = TopicModel(encoder=encode, settings=SMALL).fit(texts)
    assert np.isnan(model.proportions_[400:]).all() and np.isnan(model.transform(["NONE"])).all()
    assert model.topics()["share"].tolist() == [0.25] * 4
    assert model.fitted_.overview.documents["non_answers"] == 100
    model.report(tmp_path / "report.html")
    assert "were non-answers" in (tmp_path / "report.html").read_text()


def test_a_cased_encoder_gets_a_shouted_text_as_it_is_usually_written():
    seen = []
    texts = ["LA ENTREGA NO LLEGÓ", "The VPN of HR is down", "MY iPHONE 12 IS BROKEN"]
    embed(texts, lambda x: seen.extend(x) or encode(x), Encoding(lowers_capitals=True))
    assert seen == ["La entrega no llegó", "The VPN of HR is down", "My iphone 12 is broken"]


def test_a_theme_of_most_texts_keeps_the_words_that_they_all_have():
    toy = planted(4, 400)
    rows = np.flatnonzero(toy.labels > 0)[:150]
    rng = np.random.default_rng(0)
    story = [" ".join(["flood", *rng.choice(toy.topics[0], 5)]) for _ in range(250)]
    model = TopicModel(encoder=encode, settings=SMALL).fit(story + [toy.texts[x] for x in rows])
    largest = model.topics().iloc[0]
    assert largest["size"] == 250 and largest["words"][0] == "flood" and "lood" in largest["name"]


def test_a_code_that_is_dealt_out_at_random_is_no_topics_word():
    rng = np.random.default_rng(0)
    topics = np.arange(160) % 5
    codes = np.eye(8)[rng.integers(8, size=160)]
    own = np.repeat(np.eye(5)[topics], 6, axis=1) * (rng.random((160, 30)) < 0.4)
    counts = sparse.csr_array(np.hstack([codes, own]))
    found = own_words(np.ones((5, 38)), topics, counts, made_up_words(38))
    assert [sorted(ids) for ids in found] == np.arange(8, 38).reshape(5, 6).tolist()


def test_a_few_long_documents_are_cut_into_passages_unless_that_is_refused(toy):
    documents = ["\n\n".join(f"{x} {x} {x}." for x in toy.texts[n::20]) for n in range(20)]
    model = TopicModel(encoder=encode, settings=SMALL).fit(documents)
    assert model.proportions_.shape == (20, 4) and model.topics()["size"].tolist() == [100] * 4
    whole = TopicModel(encoder=encode, settings=SMALL, passages=False).fit(documents)
    assert whole.topics()["size"].sum() == 20


def test_only_a_chosen_number_of_topics_drops_a_tiny_one(toy):
    config = load_config(**SMALL)
    plan = make_plan(config, make_corpus(toy.texts, config, embeddings=toy.embeddings))
    proportions = np.eye(4)[np.repeat(np.arange(4), [100, 4, 291, 5])]
    assert _kept_topics(plan, proportions).tolist() == [2, 0, 3, 1]
    assert _kept_topics(plan._replace(linkage=LINKAGE), proportions).tolist() == [2, 0, 3]


@pytest.mark.parametrize(
    ("n_texts", "on_cpu", "size"),
    [
        (5000, True, 20_000),
        (500_000, True, 50_000),
        (10**7, True, 100_000),
        (10**7, False, 200_000),
    ],
)
def test_the_graph_grows_with_the_corpus_and_the_device(n_texts, on_cpu, size, monkeypatch):
    monkeypatch.setattr("rltm_jax.runs.devices.on_cpu", lambda: on_cpu)
    assert inputs.graph_size(load_config(), SimpleNamespace(train_rows=range(n_texts))) == size


def test_later_commands_compile_nothing(toy, compilations, tmp_path):
    fresh = TopicModel(encoder=encode, settings=SMALL).fit(toy.texts)
    compilations.clear()
    for texts in (toy.texts[:3], toy.texts * 3):
        fresh.details(texts)
        fresh.search(toy.texts[0], texts)
        fresh.export(tmp_path / f"{len(texts)}.xlsx", texts=texts)
    assert compilations == []
