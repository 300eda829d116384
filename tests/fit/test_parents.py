"""Topics under wider themes."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, made_up_words
from sklearn.metrics import adjusted_rand_score

from rltm_jax import InputError, TopicModel

WIDER = np.array([0, 1, 1, 0])


@pytest.fixture(scope="module")
def nested():
    """Four themes in two pairs, each of which shares some words and a direction."""
    rng, words = np.random.default_rng(0), np.reshape(made_up_words(60), (6, 10))
    labels = rng.permutation(400) % 4
    texts = [
        " ".join([*rng.choice(words[k], 8), *rng.choice(words[4 + WIDER[k]], 4)]) for k in labels
    ]
    vectors = np.eye(24)[labels] + np.eye(24)[4 + WIDER[labels]] + rng.normal(0, 0.15, (400, 24))
    model = TopicModel(seeds=2, settings=SMALL, parents=2).fit(texts, embeddings=vectors)
    return model, texts, vectors, labels


def test_parents_are_the_wider_themes_and_have_subtotals(nested, tmp_path):
    model, _, _, labels = nested
    details, years = model.details(), 2023 + WIDER[labels]
    assert adjusted_rand_score(labels, details["topic"]) == 1
    assert adjusted_rand_score(WIDER[labels], details["parent"]) == 1
    model = model.edit().compare(time=years)
    sums = model.breakdown().groupby(["parent", "period"])["share"].sum()
    found = model.breakdown(parents=True).set_index(["name", "period"])["share"]
    np.testing.assert_allclose(found[sums.index], sums, atol=1e-4)
    risen = model.trends(parents=True).query("change == 'rose'")
    assert risen["name"].tolist() == [details["parent"][years.argmax()]]
    model.export(tmp_path / "a.xlsx")
    sheet = pd.read_excel(tmp_path / "a.xlsx", "Parents")
    assert sheet["parent's texts"].fillna(sheet["texts"]).tolist() == [200, 100, 100] * 2
    model.report(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert page.index("The largest themes") < page.index("The largest topics")


def test_parents_outlast_renaming_saving_and_edits(nested, tmp_path):
    model, texts, vectors, _ = nested
    model.edit().rename({model.topics()["parent"][0]: "Money"}).save(tmp_path / "model")
    split = TopicModel.load(tmp_path / "model").edit(texts, vectors, split={0: 2})
    assert (split.topics()["parent"] == "Money").sum() == 3
    assert split.edit(parents=3).topics()["parent"].nunique() == 3
    with pytest.raises(InputError, match="fewer than the 4 topics"):
        model.edit(parents=4)


def test_a_split_topic_stays_whole_in_the_findings(model, months, tmp_path):
    split = model.edit(months["may"].texts, split={1: 2})
    table = split.topics()
    assert table.groupby("parent")["size"].sum()["Billing"] == 100 and len(table) == 5
    split.report(tmp_path / "a.html")
    assert re.search(r"Billing</b> has 2\d%, in 2 topics", (tmp_path / "a.html").read_text())


def test_a_merged_topic_is_named_for_all_of_it(model, months):
    name = model.rename({2: "Parcels"}).edit(months["may"].texts, merge=[1, 2]).topics()["name"][1]
    assert sorted(name.split(" / ")) == ["Billing", "Parcels"]
