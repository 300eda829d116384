import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import encode, read_csv

from rltm_jax import InputError, TopicModel

STORED = Path(__file__).parents[1] / "stored"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_new_theme_gets_the_next_number(may_run, model, months, five, rltm, tmp_path):
    june, before = months["june"], contents(may_run)
    status, printed, _ = rltm("update", may_run, *june.flags, "--out", tmp_path)
    later, old = TopicModel.load(tmp_path, encoder=encode), model.transform(june.texts).argmax(1)
    topics = np.array([int(row["topic"]) for row in read_csv(tmp_path / "documents.csv")])
    assert status == 0 and contents(may_run) == before
    assert (topics == np.where(june.labels == 4, 4, old)).mean() > 0.98
    np.testing.assert_array_equal(later.transform(june.texts).argmax(1), topics)
    table = later.topics()
    assert table["name"].tolist()[:4] == model.topics()["name"].tolist()
    assert set(table["words"][4]) <= set(five.topics[4]) and len(table["words"][4]) == 10
    assert table["support"].isna().tolist() == [False] * 4 + [True]
    assert later.details(june.texts)["fits"][june.labels == 4].all()

    grown = int(old[june.labels == 0][0])
    assert later.changes()[0]["new"] == [4] and later.changes()[0]["grew"] == [grown]
    assert "is new, with 12%" in printed and re.search(r"grew, and now has 4\d%", printed)
    assert later.typical_documents()["id"].str.startswith("june-").all()
    assert later.breakdown()["period"][0] == "2024-05-27"  # by week, as the fit was told
    assert 'id="files"' in (tmp_path / "report.html").read_text()
    assert later.policy_theta(june.texts[:2]).shape == (2, 4)


def test_more_of_the_same_adds_no_topic_and_does_not_grow_the_model(model, five):
    texts = [text for text, label in zip(five.texts, five.labels, strict=True) if label < 4]
    later = model
    for start in range(800, 1400, 100):
        later = later.update(texts[start : start + 100])
    assert len(later.topics()) == 4 and len(later.fitted_.scorer.revisions) == 1
    assert len(later.changes()) == 6 and not model.changes()
    assert (later.transform(texts).argmax(1) == model.transform(texts).argmax(1)).mean() > 0.99


@pytest.mark.parametrize(("theme", "n_topics"), [(4, 5), (2, 4)])
def test_a_file_of_one_theme_makes_it_forget_nothing(theme, n_topics, model, months):
    june, may = months["june"], months["may"]
    later = model.update(np.array(june.texts)[june.labels == theme])
    assert len(later.topics()) == n_topics and later.topics()["words"].map(len).min() >= 10
    same = later.transform(may.texts).argmax(1) == model.transform(may.texts).argmax(1)
    assert same.mean() > 0.99 and later.details(may.texts)["fits"].mean() > 0.95


@pytest.mark.parametrize("n_texts", [1, 3, 12])
def test_a_tiny_file_adds_no_topic(n_texts, model, months):
    later = model.update([*months["july"].texts[:n_texts], ""])
    assert later.topics()["size"].sum() == n_texts and len(later.topics()) == 4


def test_nothing_is_overwritten(may_run, months, rltm, tmp_path):
    copy, flags = shutil.copytree(may_run, tmp_path / "copy"), months["july"].flags
    before = contents(copy)
    for folder, out in ((copy, copy), (copy / "model", copy), (copy, copy / "model" / "x")):
        status, _, message = rltm("update", folder, *flags, "--out", out, "--overwrite")
        assert status == 2 and "left as it is" in message
    assert "--overwrite" in rltm("update", may_run, *flags, "--out", copy)[2]
    assert contents(copy) == before
    assert rltm("update", may_run, *flags, "--out", copy, "--overwrite")[0] == 0
    assert not (copy / "history.csv").exists() and (copy / "former_names.csv").exists()
    with pytest.raises(InputError, match="blank"):
        TopicModel.load(may_run).update(["", None])


def test_a_model_of_format_1_says_how_to_get_what_it_lacks(toy, five, caplog):
    model = TopicModel.load(STORED / "model-1", encoder=encode)
    assert model.details(toy.texts[:2])["fits"].isna().all() and "rltm edit" in caplog.text
    with pytest.raises(InputError, match=r"model\.edit\(training_texts\)"):
        model.update(toy.texts)
    migrated = model.edit(toy.texts)
    np.testing.assert_array_equal(migrated.transform(toy.texts), model.transform(toy.texts))
    assert migrated.topics()["name"].tolist() == model.topics()["name"].tolist()
    new = [" ".join(np.random.default_rng(i).choice(five.topics[4], 16)) for i in range(60)]
    later = migrated.update(toy.texts + [text.replace("q", "z") for text in new])
    assert later.topics()["size"].tolist()[4:] == [60]
    assert len(later.edit(merge=[0, 1], split={2: 2}, drop=3).topics()) == 4


@pytest.mark.parametrize("version, last_change", [(2, "edit"), (3, "teach"), (4, "teach")])
def test_a_stored_model_gives_what_it_gave(version, last_change):
    model = TopicModel.load(STORED / f"model-{version}", encoder=encode)
    expected = json.loads((STORED / f"model-{version}.json").read_text())
    np.testing.assert_allclose(model.transform(expected["texts"]), expected["shares"], atol=1e-6)
    details = model.details(expected["texts"])
    for column in expected.keys() & {"fits", "codes", "parent"}:
        assert details[column].tolist() == expected[column]
    assert model.topics()["name"].tolist() == expected["names"]
    assert [change["kind"] for change in model.changes()] == ["update", last_change]
    assert len(model.update(expected["texts"]).topics()) == len(expected["names"])


def test_a_new_footer_is_removed_and_is_no_topic(model, months):
    footer = (
        "This message was sent from the Acme portal, and may be confidential. Please reply above."
    )
    texts = [
        f"{text}\n\n{footer}" if row % 3 else text for row, text in enumerate(months["july"].texts)
    ]
    later = model.update(texts)
    assert len(later.topics()) == 4 and "portal" not in later.fitted_.vocabulary
    assert later.fitted_.overview.removed == [
        {"kind": "boilerplate", "example": footer.rstrip("."), "texts": 133}
    ]
    np.testing.assert_allclose(later.transform(months["july"].texts), later.proportions_, atol=1e-9)
