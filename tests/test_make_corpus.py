"""What `make_corpus` takes beside texts: a split, a vocabulary, counts, and pandas objects."""

import numpy as np
import pandas as pd
import pytest
from helpers import STORED, encode
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from rltm_jax import InputError, load_config, make_corpus
from rltm_jax.corpus import count_corpus, with_topic_count
from rltm_jax.text.words import count_words

FOOTER = "This letter is private, and whoever gets it by mistake must destroy every copy at once."
WORDS_ONLY = load_config("prodlda", n_topics=2)


@pytest.fixture
def with_other_rows(toy):
    """Held-out rows with words, a phrase, inflections, a footer and copies of their own."""
    others = [f"{text} in Hong Kong, {text[:4]}s\n{FOOTER}" for text in toy.texts[:150]]
    others += [toy.texts[0]] * 150
    order = np.random.default_rng(0).permutation(700)
    order[order < 400] = np.arange(400)
    split = np.array(["train"] * 400 + ["test", "Valid", "dev"] * 100)[order]
    return np.array(toy.texts + others)[order].tolist(), split


@pytest.mark.parametrize("n_topics", [4, None])
def test_held_out_rows_shape_nothing(n_topics, toy, with_other_rows):
    texts, split = with_other_rows
    config = load_config(n_topics=n_topics)
    alone, corpus = count_corpus(toy.texts, config), count_corpus(texts, config, split=split)
    if n_topics is None:  # two topics allow commoner words, so the texts are counted again
        config = load_config(n_topics=2)
        alone, corpus = with_topic_count(alone, config), with_topic_count(corpus, config)
    assert corpus.preprocessing == alone.preprocessing and corpus.vocabulary == alone.vocabulary
    assert (corpus.counts[corpus.train_rows] != alone.counts[alone.train_rows]).nnz == 0
    assert corpus.test_rows.tolist() == np.flatnonzero(split == "test").tolist()
    assert set(split[corpus.validation_rows]) == {"Valid", "dev"}
    assert corpus.tally().items() >= {"train": 400, "validation": 200, "test": 100}.items()
    expected, _ = count_words(
        alone.preprocessing.cleaned(texts), alone.preprocessing, alone.vocabulary
    )
    assert (corpus.counts != expected).nnz == 0


def test_the_papers_protocol_learns_from_all_rows_and_holds_out_one_set(with_other_rows):
    texts, split = with_other_rows
    corpus = count_corpus(texts, load_config("paper"), split=split)
    assert "kong" in corpus.vocabulary
    assert corpus.test_rows.tolist() == np.flatnonzero(split != "train").tolist()
    assert corpus.validation_rows.tolist() == corpus.test_rows.tolist()


def test_the_papers_protocol_gives_the_fingerprint_that_format_3_stored():
    """Runs that were begun with a split can then resume."""
    texts = pd.read_csv(STORED / "texts.csv")["text"].fillna("").tolist()
    split = ["train", "train", "valid", "test"] * 30
    config = load_config(n_topics=3, paper_protocol=True)
    found = count_corpus(texts, config, STORED / "vectors.npy", split).fingerprint()
    assert found["vocabulary"] == "e293662081f79ec7"
    assert found["word counts"] == "3a24f3e97201cdbd"
    assert found["split"] == "7b41a566559a028e"


def test_a_fixed_vocabulary_is_counted_in_its_order(toy, caplog):
    vocabulary = [*toy.topics[1], "the", "ox", "absent"]
    texts = [*toy.texts, "The ox, the ox"]
    corpus = make_corpus(texts, WORDS_ONLY, vocabulary=vocabulary)
    expected = CountVectorizer(vocabulary=vocabulary).transform(texts)
    assert corpus.vocabulary == vocabulary and (corpus.counts != expected).nnz == 0
    assert "1 given terms, such as ['absent']" in caplog.text


def test_a_fixed_vocabulary_may_have_phrases_capitals_and_any_form_of_a_word():
    texts = ["New York printers, a new printer", "printers in new york", "Paris: bank of America"]
    vocabulary = ["new_york", "new", "printer", "Paris", "bank of america"]
    corpus = count_corpus(texts, load_config(n_topics=2), vocabulary=vocabulary)
    assert corpus.counts.toarray().tolist() == [[1, 1, 2, 0, 0], [1, 0, 1, 0, 0], [0, 0, 0, 1, 1]]
    letters = make_corpus(["mp3 mp tape", "tape"], WORDS_ONLY, vocabulary=["mp3", "tape"])
    assert letters.counts.toarray().tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize(
    "dress", [sparse.coo_matrix, np.float64, pd.DataFrame, np.ndarray.tolist, sparse.csr_array]
)
def test_counts_in_place_of_texts(dress, toy):
    config = load_config("paper", n_topics=4, paper_protocol=False)
    given = {"embeddings": toy.embeddings, "split": ["train", "train", "val", "test"] * 100}
    expected = make_corpus(toy.texts, config, **given)
    counts = dress(expected.counts.toarray())
    corpus = make_corpus(counts, config, vocabulary=expected.vocabulary, **given)
    assert (corpus.counts != expected.counts).nnz == 0 and corpus.counts.dtype == np.int32
    assert corpus.fingerprint() | {"texts": ""} == expected.fingerprint() | {"texts": ""}
    assert sorted(corpus.texts[-1].split()) == sorted(toy.texts[-1].split())
    again, _ = count_words(toy.texts, corpus.preprocessing, corpus.vocabulary)
    assert (again != corpus.counts).nnz == 0


def test_counts_with_other_words_are_another_corpus():
    first, second = (
        make_corpus(counts, WORDS_ONLY, vocabulary=["a", "b"]).fingerprint()
        for counts in ([[1, 0], [0, 1]], [[0, 1], [1, 0]])
    )
    assert first != second


@pytest.mark.parametrize(
    ("counts", "arguments", "cause"),
    [
        (np.eye(2), {}, "needs `vocabulary`"),
        (np.eye(3), {"vocabulary": ["a", "b"]}, r"shape \(3, 3\).* 2 terms"),
        (np.eye(2), {"vocabulary": ["a", "a"]}, "'a' 2 times"),
        (np.eye(2), {"vocabulary": ["a", None]}, "blank"),
        (np.eye(2) / 2, {"vocabulary": ["a", "b"]}, "whole numbers"),
        (-np.eye(2), {"vocabulary": ["a", "b"]}, "whole numbers"),
        (np.eye(2) * np.nan, {"vocabulary": ["a", "b"]}, "whole numbers"),
        (np.eye(2), {"vocabulary": ["a", "b"], "config": "paper"}, "reads embeddings"),
        (np.eye(2), {"vocabulary": ["a", "b"], "split": ["train", "later"]}, "row 1 is 'later'"),
        (np.eye(2), {"vocabulary": ["a", "b"], "split": ["train", "test"]}, "Too few"),
    ],
)
def test_bad_counts_are_refused(counts, arguments, cause):
    with pytest.raises(InputError, match=cause):
        make_corpus(counts, **{"config": WORDS_ONLY} | arguments)


def test_pandas_objects_are_matched_by_their_index(toy):
    table = pd.DataFrame({"text": toy.texts, "label": toy.labels, "split": ["train", "test"] * 200})
    vectors = pd.DataFrame(encode(toy.texts))
    shuffled = table.sample(frac=1, random_state=0)
    corpus = make_corpus(
        shuffled["text"],
        "paper",
        embeddings=vectors,
        split=table["split"],
        columns=table[["label"]],
    )
    np.testing.assert_array_equal(corpus.embeddings, toy.embeddings[shuffled.index])
    assert corpus.is_test.tolist() == (shuffled["split"] == "test").tolist()
    assert corpus.columns["label"].tolist() == shuffled["label"].tolist()
    with pytest.raises(InputError, match="index of the embeddings"):
        make_corpus(table["text"], "paper", embeddings=vectors.set_axis(vectors.index + 1))
