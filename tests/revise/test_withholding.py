"""Taking the text out of a model that was fitted with it."""

import dataclasses

import numpy as np
import pytest
from helpers import STORED, encode

from rltm_jax.describe.privacy import without_text
from rltm_jax.inference.scoring import score_texts
from rltm_jax.inference.storage import load_model, save_model
from rltm_jax.readers.answer_files import read_answers
from rltm_jax.revise.teach import teach_model
from rltm_jax.revise.update import update_model
from rltm_jax.revise.withholding import withhold_text


@pytest.fixture(scope="module")
def named(may_run, months):
    """Three texts name Kowalski, and five a parcel. Topic 4 is of one text."""
    texts = [*months["july"].texts, "zebra quartz violin"]
    texts[:3] = [f"{text} Kowalski" for text in texts[:3]]
    texts[3:8] = [f"{text} parcel" for text in texts[3:8]]
    model, found = update_model(load_model(may_run), texts, encoder=encode)
    model, found = teach_model(model, found, read_answers({200: "Stray"}, texts))
    topics = list(model.topics)
    default = "Kowalski"
    topics[0] = dataclasses.replace(topics[0], name=default, default_name=default, parent="Wide")
    topics[2] = dataclasses.replace(topics[2], parent="Kowalski again")
    topics[3] = dataclasses.replace(topics[3], name="Mine / Kowalski")
    edit = {"kind": "edit", "summary": "", "mapping": [[k] for k in range(5)]}
    model = model.with_overview(changes=[*model.overview.changes, edit])
    return model.replace(topics=topics), found


@pytest.mark.parametrize("has_texts", [False, True])
def test_a_rare_word_is_in_no_file(has_texts, named, tmp_path):
    model, found = named
    assert {"kowalski", "parcel"} <= set(model.vocabulary)
    bare = withhold_text(model, found)[0] if has_texts else without_text(model)
    save_model(bare, tmp_path / "a", with_text=True)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"kowalski" not in stored.lower() and b"zebra" not in stored and b"parcel" in stored
    topics = bare.topics
    assert topics[0].name == ", ".join(topics[0].words[:3]) and topics[0].parent == "Wide"
    assert [topics[k].name for k in (1, 3, 4)] == ["Billing", "Mine / …", "Stray"]
    assert topics[2].parent == topics[2].name
    assert topics[4].words == [] and not bare.word_weights[4].any()
    assert without_text(bare).topics == topics


def test_the_figures_are_those_that_the_bare_model_gives(named):
    bare, after = withhold_text(*named)
    again = score_texts(bare, after.texts, encoder=encode)
    np.testing.assert_allclose(again.proportions, after.proportions, atol=1e-9)
    assert [topic.size for topic in bare.topics] == again.sizes.tolist()
    later, _ = update_model(bare, after.texts, encoder=encode)
    assert "kowalski" not in without_text(later).vocabulary


def test_an_old_model_needs_its_texts_to_find_its_rare_words(toy, caplog):
    model = load_model(STORED / "model-2")
    assert without_text(model).vocabulary == model.vocabulary and "--no-text" in caplog.text
    first = dataclasses.replace(model.topics[0], typical=model.topics[0].typical[:9])
    others = [dataclasses.replace(topic, typical=[]) for topic in model.topics[1:]]
    quotes = [quote["text"].split() for quote in first.typical]
    common = [word for word in first.words if sum(word in quote for quote in quotes) >= 5]
    shown = without_text(model.replace(topics=[first, *others])).topics[0].words
    assert shown == common and 0 < len(common) < len(first.words)
    texts = toy.texts[:12]
    bare, _ = withhold_text(model, score_texts(model, texts, encoder=encode))
    uses = [sum(word in text.split() for text in texts) for word in model.vocabulary]
    assert [bool(word) for word in bare.shown_vocabulary] == [n >= 5 for n in uses]
