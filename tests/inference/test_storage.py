"""A model's folder holds no text, and the file of texts serves only its own model."""

import json
import shutil

import numpy as np
import pytest
from helpers import STORED, encode

from rltm_jax.disk.arrays import load_arrays
from rltm_jax.inference.manifest import TEXTS_FILE
from rltm_jax.inference.scoring import score_texts
from rltm_jax.inference.storage import load_model, save_model, save_texts
from rltm_jax.readers.answer_files import read_answers
from rltm_jax.revise.edit import edit_model
from rltm_jax.revise.teach import teach_model
from rltm_jax.text.weighting import unit_rows

STRAY = "zebra quartz violin"


def written(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def quotes(model):
    return [topic.typical for topic in model.topics]


@pytest.fixture(scope="module")
def taught(may_run, months):
    """It has quotes with ids, an answered text, a removed footer and a topic of one text."""
    texts = [*months["may"].texts, STRAY]
    answers = read_answers({400: "Stray"}, texts)
    model, _ = teach_model(load_model(may_run), texts, answers, encoder=encode)
    model.topics[0].typical[0]["id"] = "ann@example.org"
    removed = [{"kind": "boilerplate", "example": "Sent from my desk", "texts": 9}]
    return model.with_overview(removed=removed)


def test_a_model_holds_no_text_and_scores_as_before(taught, months, tmp_path):
    texts = [*months["may"].texts, STRAY]
    save_model(taught, tmp_path / "a")
    stored = written(tmp_path)
    assert not [x for x in [*texts, "ann@example.org", "Sent from my desk"] if x.encode() in stored]
    loaded = load_model(tmp_path / "a")
    assert not any(quotes(loaded)) and loaded.keeps_text
    found, expected = (score_texts(x, texts, encoder=encode) for x in (loaded, taught))
    np.testing.assert_array_equal(found.proportions, expected.proportions)
    assert found.answered == {400: [4]}


def test_no_array_is_one_texts_embedding(taught, tmp_path):
    own = taught.scaling.embeddings(encode([STRAY]))[0]
    assert taught.topics[4].size == 1 and taught.scorer.vectors[4] @ own > 0.999
    save_model(taught, tmp_path / "a")
    arrays = load_arrays(tmp_path / "a" / "arrays").values()
    rows = np.vstack([x[:, :24] for x in arrays if x.shape[1:] in ((24,), (25,))])
    assert (unit_rows(rows.astype("f")) @ own).max() < 0.95


@pytest.mark.parametrize("is_run", [False, True])
def test_the_file_of_texts_gives_them_all_back_also_after_a_rename(is_run, taught, tmp_path):
    folder = tmp_path / "a" / "model" if is_run else tmp_path / "a"
    save_model(taught, folder)
    save_texts(taught, tmp_path / TEXTS_FILE)
    save_model(load_model(folder).renamed({0: "Fees"}), folder)
    shutil.move(tmp_path / TEXTS_FILE, tmp_path / "a")
    loaded = load_model(tmp_path / "a")
    assert quotes(loaded) == quotes(taught)
    assert list(loaded.answers.texts.values()) == [STRAY]
    assert loaded.overview.removed == taught.overview.removed


@pytest.mark.parametrize("fault", ["merged", "other texts", "cut short", "no object"])
def test_a_stale_or_damaged_file_of_texts_is_not_used(fault, may_run, months, tmp_path, caplog):
    model = later = load_model(may_run)
    if fault == "merged":
        later, _ = edit_model(model, months["may"].texts, encoder=encode, merge=[0, 1])
    elif fault == "other texts":
        later, _ = edit_model(model, months["july"].texts, encoder=encode)
    save_model(later, tmp_path / "a")
    save_texts(model, file := tmp_path / "a" / TEXTS_FILE)
    if fault in ("cut short", "no object"):
        file.write_text(file.read_text()[:500] if fault == "cut short" else "[]")
    assert not any(quotes(load_model(tmp_path / "a")))
    assert f"{TEXTS_FILE} is not used" in caplog.text


def test_a_model_that_keeps_no_text_neither_writes_nor_reads_any(taught, tmp_path):
    save_model(taught.replace(keeps_text=False), tmp_path / "a", with_text=True)
    assert not (tmp_path / "a" / TEXTS_FILE).exists()
    save_texts(taught, tmp_path / "a" / TEXTS_FILE)
    loaded = load_model(tmp_path / "a")
    assert not loaded.keeps_text and not any(quotes(loaded))


def test_the_stored_precision_is_what_the_encoder_runs_in(taught, tmp_path, monkeypatch):
    encoding = taught.encoding._replace(precision="float16")
    save_model(taught.replace(encoding=encoding), tmp_path / "a")
    used = []

    def embed(texts, encoder, how):
        used.append(how)
        return encoder(texts), 0

    monkeypatch.setattr("rltm_jax.inference.scoring.embed", embed)
    score_texts(load_model(tmp_path / "a"), [STRAY], encoder=encode, judge=False)
    assert used == [encoding]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_earlier_format_saves_as_todays_and_loses_nothing(version, toy, tmp_path):
    stored = json.loads((STORED / f"model-{version}" / "model.json").read_text())
    old = load_model(STORED / f"model-{version}")
    save_model(old, tmp_path / "a", with_text=True)
    new = load_model(tmp_path / "a")
    assert quotes(new) == [topic["typical"] for topic in stored["topics"]]
    assert new.answers.texts == stored["model"].get("answers", {}).get("texts", {})
    assert (new.topics, new.answers, new.overview) == (old.topics, old.answers, old.overview)
    assert quotes(new)[0][0]["text"] not in (tmp_path / "a" / "model.json").read_text()
    found, expected = (score_texts(x, toy.texts, toy.embeddings) for x in (new, old))
    for field in ("proportions", "fits", "codes"):
        np.testing.assert_array_equal(getattr(found, field), getattr(expected, field))


def test_an_old_model_with_unsafe_names_opens_and_takes_other_names(tmp_path):
    folder = shutil.copytree(STORED / "model-2", tmp_path / "a")
    stored = json.loads((folder / "model.json").read_text())
    for topic, name in zip(stored["topics"], ["a\r=1+1", "X; Y", "Twin", "Twin"], strict=False):
        topic["name"] = name
    (folder / "model.json").write_text(json.dumps(stored))
    names = [topic.name for topic in load_model(folder).renamed({4: "Fees"}).topics]
    assert names == ["a =1+1", "X; Y", "Twin", "Twin", "Fees"]
