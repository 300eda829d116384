import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import STORED, brute_npmi
from hypothesis import given
from hypothesis import strategies as st

import rltm_jax
from rltm_jax.readers.document_files import read_documents
from rltm_jax.readers.topic_files import read_topic_sets
from rltm_jax.readers.word_vectors import read_word_vectors

TOPICS = [["cat", "dog", "null"], ["tax", "law", "yeti"]]
TEXTS = ["The cat, the DOG.", "cat null dog", "tax law", "law and a dog", "tax"]
FILES = {
    "lines.txt": "cat dog null\r\n\r\ntax law yeti\r\n",
    "named.txt": "Topic 0: cat, dog, null\nTopic 1: tax, law, yeti",
    "keys.txt": "0\t0.25\tcat dog null \n1\t0,5\ttax law yeti \n",
    "keys.tsv": "0\t0.25\tcat dog null \n1\t2.5E-3\ttax law yeti \n",
    "gensim.txt": '0.3*"cat" + 0.2*"dog" + 0.1*"null"\n0.3*"tax" + 0.2*"law" + 0.1*"yeti"',
    "rows.csv": "cat,dog,null\ntax,law,yeti\n",
    "numbered.csv": "topic;word1;word2;word3\n0;cat;dog;null\n1;tax;law;yeti\n",
    "columns.csv": ",Topic 0,Topic 1\n0,cat,tax\n1,dog,law\n2,null,yeti\n",
    "long.csv": "topic,rank,word\n0,2,dog\n1,1,tax\n0,1,cat\n0,10,null\n1,2,law\n1,3,yeti\n",
    "weights.csv": "Topic,Term,Beta\n0,dog,.2\n0,cat,.3\n0,null,.1\n1,tax,.3\n1,law,.2\n1,yeti,0\n",
    "bertopic.csv": "Topic,Representation\n-1,\"['a', 'b']\"\n0,\"['cat', 'dog', 'null']\"\n"
    "1,tax law yeti",
    "lists.json": json.dumps(TOPICS),
    "pairs.json": json.dumps({str(k): [[word, 0.1] for word in t] for k, t in enumerate(TOPICS)}),
    "objects.json": json.dumps({"topics": [{"id": 1, "words": topic} for topic in TOPICS]}),
}


@pytest.mark.parametrize("name", FILES)
def test_other_tools_files(name, tmp_path):
    (tmp_path / name).write_text(FILES[name], "utf-8-sig")
    assert [one.topics for one in read_topic_sets(tmp_path / name)] == [TOPICS]


@pytest.mark.parametrize("rows", ["topic,word\n", "topic,word\n0,\n0,\n", "topic,rank\n0,1\n0,2\n"])
def test_a_table_without_words_is_refused(rows, tmp_path):
    (tmp_path / "a.csv").write_text(rows)
    with pytest.raises(rltm_jax.InputError, match=r"a\.csv"):
        read_topic_sets(tmp_path / "a.csv")


@pytest.fixture(scope="module")
def vectors():
    from gensim.models import KeyedVectors

    keyed = KeyedVectors(5)
    keyed.add_vectors(
        ["Cat", "cat", "dog", "Tax", "law"], np.random.default_rng(0).normal(size=(5, 5))
    )
    return keyed


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.txt", {}),
        ("a.bin", {"binary": True}),
        ("a.bin.gz", {"binary": True}),
        ("glove", {"write_header": False}),
    ],
)
def test_word_vectors_as_gensim_writes_them(name, options, vectors, tmp_path):
    vectors.save_word2vec_format(str(tmp_path / name), **options)
    found = read_word_vectors(tmp_path / name, ["cat", "tax", "yeti"])
    assert list(found) == ["cat", "tax"]
    np.testing.assert_allclose(list(found.values()), vectors[["cat", "Tax"]], rtol=1e-6)


def test_the_command_scores_and_names_missing_words(rltm, vectors, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "topics.txt").write_text(FILES["lines.txt"].upper())
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    vectors.save_word2vec_format("vectors.txt")
    flags = ["--corpus", "texts.txt", "--window", 2, "--word-vectors", "vectors.txt"]
    status, printed, message = rltm("evaluate", "topics.txt", *flags, "--json")
    assert status == 0 and "never meeting: yeti" in message
    (scores,) = json.loads(printed)["sets"]
    documents = [text.lower().replace(",", "").strip(".").split() for text in TEXTS]
    windows = [d[i : i + 2] for d in documents for i in range(max(len(d) - 1, 1))]
    for prefix, units in (("", documents), ("window_", windows)):
        for name, never in (("npmi", 0), ("npmi_strict", -1)):
            assert scores[prefix + name] == pytest.approx(
                np.mean([brute_npmi(t, units, never) for t in TOPICS])
            )
    cosines = vectors.similarity("cat", "dog"), vectors.similarity("Tax", "law")
    assert scores["vector_coherence"] == pytest.approx(np.mean(cosines), abs=1e-6)
    assert rltm_jax.evaluate(TOPICS, TEXTS, window=2)["window_npmi"] == scores["window_npmi"]
    assert "inverse_rbo" in rltm("evaluate", "topics.txt", *flags)[1]


PHRASES = [["new york", "don't", "c++"], ["ice cream", "covid-19", "5g"]]
INFO = pd.DataFrame(
    {"Topic": [-1, 0, 1], "Count": [9, 5, 4], "Representation": [["the", "and", "of"], *PHRASES]}
)
WEIGHTED = {str(k): [[word, 0.1] for word in t] for k, t in enumerate(INFO["Representation"], -1)}
WITH_PHRASES = {
    "info.csv": INFO.to_csv(),
    "columns.json": INFO.to_json(),
    "records.json": INFO.to_json(orient="records"),
    "saved.json": json.dumps({"topic_representations": WEIGHTED, "topics": [0, 1, -1]}),
    "weighted.csv": pd.DataFrame({k: map(tuple, t) for k, t in WEIGHTED.items()}).to_csv(),
    "printed.txt": "\n".join(f"{k}: {list(map(tuple, t))}" for k, t in WEIGHTED.items()),
    "commas.txt": "\n".join(map(", ".join, PHRASES)),
}


@pytest.mark.parametrize("name", WITH_PHRASES)
def test_phrases_stay_whole_and_outliers_are_no_topic(name, tmp_path):
    (tmp_path / name).write_text(WITH_PHRASES[name])
    assert [one.topics for one in read_topic_sets(tmp_path / name)] == [PHRASES]


DOC_TOPICS = {
    "dense": "0\ta\t0.25\t0.75\t0.0\n1\tb c\t0.0\t0.125\t0.875\n",
    "pairs": "#doc name topic proportion ...\n0\ta\t1\t0.75\t0\t0.25\t2\t0.0\t\n"
    "1\tb c\t2\t0.875\t1\t0.125\t0\t0.0\t\n",
    "above a threshold": "0 a 1 0,75 0 0,25 \n1 b 2 0,875 1 0,125 \n",
}


@pytest.mark.parametrize("name", DOC_TOPICS)
def test_mallets_doc_topics(name, tmp_path):
    (tmp_path / "a.txt").write_text(DOC_TOPICS[name])
    topics, proportions = read_documents(tmp_path / "a.txt", 2)
    assert topics == ["1", "2"] and proportions.tolist() == [[0.25, 0.75, 0], [0, 0.125, 0.875]]


def test_outlying_documents_have_no_topic(tmp_path):
    (tmp_path / "a.csv").write_text("Document,Topic\na b,0\nc d,-1\ne f,1\n")
    assert read_documents(tmp_path / "a.csv", 3) == (["0", "", "1"], None)


def test_terms_are_matched_as_people_write_them():
    texts = {
        "I don’t write C++ in New\nYork.": ["new york", "don't", "c++"],
        "York is new, and Don writes C.": [],
        "Ice-cream, COVID-19 and 5G": ["ice cream", "covid-19", "5g"],
        "19 g of ice in New York, not covid": ["new york"],
        "We don't have 5g in New": ["don't", "5g"],
        "York has ice cream": ["ice cream"],
    }
    scores = rltm_jax.evaluate(PHRASES, list(texts))
    assert scores["missing_words"] == []
    expected = [brute_npmi(topic, texts.values(), -1) for topic in PHRASES]
    assert [topic["npmi_strict"] for topic in scores["topics"]] == pytest.approx(expected)
    joined = rltm_jax.evaluate([["new_york", "don't", "c++"]], list(texts))
    assert joined["npmi_strict"] == pytest.approx(expected[0])


def test_a_phrase_earns_nothing_from_its_own_words():
    topics = [["new york", "york"], ["new york", "york city"], ["new york", "new jersey"]]
    scores = rltm_jax.evaluate(topics, ["New York City and New Jersey", "Elsewhere"])
    assert [topic["npmi"] for topic in scores["topics"]] == [0, 0, 1]


@given(
    st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=12), min_size=1, max_size=5),
    st.integers(2, 5),
)
def test_phrases_in_windows_match_brute_force(documents, window):
    topics = [["a b", "c"], ["a", "b c"], ["a a", "b", "c c c"], ["a b c", "b b"]]
    units = []
    for words in documents:
        for start in range(max(len(words) - window + 1, 1)):
            places = range(start, min(start + window, len(words)))
            units.append({" ".join(words[i : i + n]) for i in places for n in (1, 2, 3)})
    found = rltm_jax.metrics.npmi(topics, documents, window=window, strict=True)
    np.testing.assert_allclose(found, [brute_npmi(t, units, -1) for t in topics], atol=1e-9)


def test_words_are_stemmed_once():
    texts = ["Universities agreed to experiments", "A university agrees", "An experimental cat"]
    units = [{"university", "agree", "experiment"}, {"university", "agree"}, set()]
    expected = brute_npmi(["university", "agree", "experiment"], units, -1)
    for topic in (["university", "agreeing", "experiment"], ["univers", "agre", "experi"]):
        scores = rltm_jax.evaluate([topic], texts, stem=True)
        assert scores["npmi_strict"] == pytest.approx(expected) and not scores["missing_words"]


def test_a_sweep_is_scored_point_by_point(rltm, tmp_path):
    shutil.copytree(STORED / "version-3" / "sweep", folder := tmp_path / "sweep")
    command = ["evaluate", folder, "--corpus", STORED / "texts.csv", "--instability"]
    status, printed, message = rltm(*command, "--json")
    assert status == 0, message
    scores, words = json.loads(printed), pd.read_csv(folder / "topics.csv")
    topics = words.groupby(["point", "seed", "topic"])["word"].agg(list)
    npmis = pd.read_csv(folder / "results.csv").groupby("point")["npmi"].mean()
    assert len(scores["sets"]) == 4 and len(scores["points"]) == 2 and "instability" not in scores
    for number, point in enumerate(scores["points"]):
        runs = [topics[number, seed].tolist() for seed in (0, 1)]
        assert point["instability"] == rltm_jax.metrics.instability(runs)
        assert point["npmi"] == pytest.approx(npmis[number], abs=1e-6)
    assert "point 1" in rltm(*command)[1]
    (folder / "topics.csv").unlink()
    assert "is not finished" in rltm(*command)[2]


def test_labels_are_matched_with_the_texts_by_index(tmp_path):
    (tmp_path / "a.csv").write_text("row,topic\n0,0\n1,0\n2,1\n3,1\n4,1\n")
    texts, labels = pd.Series(TEXTS), pd.Series(list("aabbb"))[::-1]
    scores = rltm_jax.evaluate(TOPICS, texts, labels=labels, documents=[tmp_path / "a.csv"])
    assert scores["ari"] == 1
    assert rltm_jax.metrics.alignment(pd.Series([0, 0, 1, 1, 1]), labels)["ari"] == 1
    with pytest.raises(rltm_jax.InputError, match="each document's topic"):
        rltm_jax.evaluate(TOPICS, texts, labels=labels)
