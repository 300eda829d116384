import numpy as np
import pytest
from helpers import SMALL_MLP, encode, read_csv
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

from rltm_jax import InputError, TopicModel
from rltm_jax.inference.kernels import Revision
from rltm_jax.inference.scorer import LinearScores
from rltm_jax.revise.edit import Edits, branches_of


def test_the_command_prints_the_mapping_and_leaves_the_rest(may_run, model, months, rltm, tmp_path):
    flags = ["--input", *months["may"].flags, "--out", tmp_path, "--merge", "0,3", "--split", "2:2"]
    status, printed, _ = rltm("edit", may_run, *flags)
    lines = [line.split()[:2] for line in printed.splitlines()[1:6]]
    assert status == 0 and lines == [["0", "0"], ["1", "1"], ["2", "2"], ["2", "3"], ["3", "0"]]
    old, new = (read_csv(folder / "documents.csv") for folder in (may_run, tmp_path))
    assert {(a["topic"], b["topic"]) for a, b in zip(old, new, strict=True)} == {*map(tuple, lines)}
    later = TopicModel.load(tmp_path, encoder=encode)
    kept = ["name", "size", "support", "words"]
    assert later.topics().loc[1, kept].tolist() == model.topics().loc[1, kept].tolist()
    assert later.topics()["support"].isna().tolist() == [True, False, True, True]
    assert later.changes()[0]["summary"] == "Edit: merged 0, 3; split 2 into 2."
    assert later.transform(months["may"].texts).argmax(1).tolist() == [int(x["topic"]) for x in new]
    page = (tmp_path / "report.html").read_text()
    assert (
        "support does not apply" in page
        and "merged 2 topics into 0 · " in page
        and 'id="time"' in page
    )


def test_a_split_undoes_a_merge_also_for_unseen_texts(model, months):
    merged = model.edit(months["may"].texts, merge=[1, 2])
    assert "Billing" in merged.topics()["name"][1] and merged.topics()["size"][1] == 200
    split = merged.edit(split={1: 2})
    july = months["july"]
    assert adjusted_rand_score(july.labels, split.transform(july.texts).argmax(1)) > 0.95
    assert split.topics()["name"][[1, 3]].str.startswith(f"{merged.topics()['name'][1]}: ").all()


def test_a_dropped_topics_texts_fit_no_topic(model, months):
    texts = months["july"].texts
    old, new = model.details(texts), model.edit(months["may"].texts, drop=0).details(texts)
    stays = old["topic"] > 0
    assert (new["name"] == old["name"])[stays].all() and new["fits"][stays].mean() > 0.9
    assert new["fits"][~stays].mean() < 0.2


def test_a_banned_word_leaves_words_and_names_and_moves_no_text(model, months):
    may, word = months["may"], model.topics()["name"][0].split()[0].strip(",").lower()
    later = model.edit(may.texts, extra_stop_words=[word.upper()])
    np.testing.assert_array_equal(later.proportions_, model.transform(may.texts))
    for one in (later, later.update(months["july"].texts), later.edit(merge=[0, 2])):
        one.compare(group=["a"] * len(one.proportions_))
        assert word not in str(one.topics(50).to_dict()).lower()
        assert word not in one.breakdown("group")["words"].sum()
    assert later.topics()["name"][1:].tolist() == model.topics()["name"][1:].tolist()


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"merge": [1]}, "two topics or more"),
        ({"merge": [1, 9]}, "no topic 9"),
        ({"drop": -1}, "no topic -1"),
        ({"merge": "1,2"}, "whole numbers"),
        ({"merge": [0, 1], "drop": 1}, "only one of these"),
        ({"drop": [0, 1, 2]}, "fewer than 2"),
        ({"split": {0: 1}}, "two parts"),
        ({"split": {0: 90}}, "too few for 90"),
        ({"split": 2}, "maps topics"),
        ({"n_topics": 6}, "6 topics out of 4"),
    ],
)
def test_a_wrong_edit_names_its_cause(edit, cause, model, months):
    with pytest.raises(InputError, match=cause):
        model.edit(months["may"].texts, months["may"].embeddings, **edit)


@given(st.integers(0, 999), st.integers(2, 12))
def test_a_cut_is_scipys(seed, n_topics):
    tree = hierarchy.linkage(np.random.default_rng(seed).normal(size=(12, 3)), "average")
    expected = hierarchy.cut_tree(tree, n_topics)[:, 0]
    found = branches_of(Edits.of(None, None, None, n_topics, ()), 12, tree)
    assert found == sorted(np.flatnonzero(expected == k).tolist() for k in range(n_topics))


@given(st.integers(0, 999))
def test_no_revision_takes_a_text_from_a_topic_that_stays(seed):
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.permutation(7)[:4].tolist()
    branches = branches_of(Edits.of([a, b], {c: 3}, d, None, ()), 7, [])
    parents = np.array([np.isin(range(7), some) for some in branches])
    revision = Revision(parents, parents.argmax(1), rng.normal(size=(len(parents), 6)))
    scores = rng.normal(size=(200, 7))
    new = LinearScores.given(scores).evaluate(rng.normal(size=(200, 5)), (revision,)).argmax(1)
    scores[:, d] = -np.inf
    assert parents[new, scores.argmax(1)].all()


def test_a_model_without_embeddings_merges_and_says_what_it_cannot_do(toy, tmp_path):
    model = TopicModel(config="prodlda", seeds=1, settings=SMALL_MLP | {"epochs": 5}).fit(toy.texts)
    model.edit(n_topics=3).save(tmp_path / "m")
    assert TopicModel.load(tmp_path / "m").transform(toy.texts).shape == (400, 3)
    for refused in (
        lambda: model.edit(split={0: 2}),
        lambda: model.update(toy.texts),
        lambda: model.search("qbbb"),
    ):
        with pytest.raises(InputError, match="reads only words"):
            refused()


def test_a_merge_keeps_the_words_of_a_topic_that_the_last_file_lacked(model, months, five):
    july = months["july"]
    topics = model.transform(july.texts).argmax(1)
    a, b = (np.bincount(topics[july.labels == label]).argmax() for label in (0, 1))
    later = model.update(np.array(july.texts)[july.labels != 1]).edit(merge=[a, b])
    words = set(later.topics(25)["words"][min(a, b)])
    assert all(len(words & set(five.topics[label])) >= 10 for label in (0, 1))


def test_banning_all_of_a_topics_words_is_an_edit(model, months):
    for banned in (model.topics(50)["words"][0], model.fitted_.vocabulary):
        table = model.edit(months["may"].texts, extra_stop_words=banned).topics()
        assert not set(banned) & set(table["words"].sum()) and table["name"][1] == "Billing"
    assert table["name"][0] == "No words"
