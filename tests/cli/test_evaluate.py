import json

import numpy as np
import pytest
from helpers import brute_npmi

import rltm_jax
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
    assert list(read_topic_sets(tmp_path / name).values()) == [TOPICS]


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


def test_a_run_scores_as_its_summary_says(rltm, toy_files, tmp_path):
    flags = ["--config", "paper", "--seeds", 2, "--set", "epochs=20", "--label-column", "label"]
    assert rltm("fit", *toy_files, *flags, "--out", tmp_path)[0] == 0
    final = json.loads((tmp_path / "summary.json").read_text())["final"]
    corpus = ["--corpus", toy_files[0], "--json"]
    (scores,) = json.loads(rltm("evaluate", tmp_path, *corpus, "--label-column", "label")[1])[
        "sets"
    ]
    for name in ("npmi", "npmi_strict", "diversity", "quality", "inverse_rbo", "ari", "purity"):
        assert scores[name] == pytest.approx(final[name])
    seeds = json.loads(rltm("evaluate", tmp_path / "seed_topics.csv", *corpus, "--instability")[1])
    assert seeds["instability"] == pytest.approx(final["seed_instability"])
