"""Search, quotes, and the tables that have a row for each text."""

import numpy as np
import pandas as pd
import pytest
from helpers import encode
from made_up import assigned
from scipy import sparse
from scipy.spatial import distance

from rltm_jax import InputError
from rltm_jax.describe import tables
from rltm_jax.describe.typical import typical_documents
from rltm_jax.embedding.scaling import Scaled, Scaling
from rltm_jax.inference.assignment import Assignment


def test_search_is_by_cosine_in_one_topic_or_all(toy_model, toy):
    texts = ["", *toy.texts[:199]]
    query = " ".join(toy.topics[2][:5])
    centred = encode([query, *texts]) - toy_model.fitted_.scaling.center
    order = np.argsort(distance.cdist(centred[:1], centred[1:], "cosine")[0])
    order = order[order > 0]
    found = toy_model.search(query, texts)
    assert found["row"].tolist() == order[:10].tolist() and found["text"][0] == texts[order[0]]
    other = (found["topic"][0] + 1) % 4
    within = toy_model.search(query, texts, topic=other, n=3)["row"]
    topics = toy_model.transform(texts).argmax(1)
    assert within.tolist() == order[topics[order] == other][:3].tolist()
    for wrong, cause in (({"topic": 4}, "no topic 4"), ({"n": 0}, "1 or more")):
        with pytest.raises(InputError, match=cause):
            toy_model.search(query, texts, **wrong)
    with pytest.raises(InputError, match="no words"):
        toy_model.search(" ", texts)


def test_quotes_are_not_wordings_of_one_sentence():
    kinds = np.repeat([0, 1, 2], [20, 5, 5])
    noise = np.random.default_rng(0).normal(0, 0.02, (30, 4))
    vectors = np.c_[np.ones(30), np.eye(3)[kinds]] + noise
    documents = Scaled(sparse.eye_array(30, format="csr"), vectors, Scaling(True, None))
    found = Assignment(np.ones((30, 1)), ["a"] * 30, documents)
    direction = vectors.mean(0, keepdims=True) / np.linalg.norm(vectors.mean(0))
    rows = [entry["row"] for entry in typical_documents(found, direction)[0]]
    assert kinds[rows[0]] == 0 and sorted(kinds[rows[:3]]) == [0, 1, 2]


def test_documents_come_in_blocks_with_names_and_the_inputs_columns(toy_model, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_ROWS", 2)
    proportions = np.array([[0.1, 0.9, 0, 0], [np.nan] * 4, [0.3, 0, 0, 0.7]])
    found = Assignment(proportions, fits=np.array([True, False, False]), codes=proportions > 0.2)
    own = pd.DataFrame({"ID": list("abc"), "Name": list("xyz")}, index=[7, 0, 3])
    blocks = list(tables.document_blocks(toy_model.fitted_, found, {"id": list("abc")}, own))
    table = pd.concat(blocks)
    assert list(table) == [
        *("row", "topic", "probability", *tables.topic_columns(4)),
        *("id", "name", "fits", "input_Name", "codes"),
    ]
    names = toy_model.topics()["name"]
    assert len(blocks) == 2 and table.loc[1, ["topic", "name", "fits", "codes"]].isna().all()
    expected = [2, 3, 0.7, 0.3, 0, 0, 0.7, "c", names[3], False, "z", f"{names[3]}; {names[0]}"]
    assert table.loc[2].tolist() == expected


def test_a_random_sample_hides_the_models_answer(toy_model):
    found = assigned([2, 0, 1])
    asked = tables.questions_table(toy_model.fitted_, found, [2, 0], False, {"code": list("abc")})
    assert list(asked) == ["row", "text", "proposed", "code", "input_code"]
    assert asked.loc[0].tolist() == [2, "text 2", toy_model.topics()["name"][1], "", "c"]
    sample = tables.questions_table(toy_model.fitted_, found, [2, 0], True)
    assert list(sample) == ["row", "text", "code", "chosen"]
    assert not sample.isin(toy_model.topics()["name"].tolist()).any(axis=None)
