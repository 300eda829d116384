"""The encoder's precision, prompts and files, and the cache of its vectors."""

import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import errors, try_to_load_from_cache

from rltm_jax import InputError, load_config, make_corpus
from rltm_jax.corpus import prompt_of
from rltm_jax.embedding import library_encoder as encoder
from rltm_jax.embedding.cache import EmbeddingCache
from rltm_jax.embedding.vectors import Encoding, embed
from rltm_jax.text.languages import ENGLISH_ENCODER as MINI

TEXTS = [f"Parcel {n} came " + "very " * (n % 3) + "late." for n in range(9)]


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RLTM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_bfloat16_is_near_float32_and_has_entries_of_its_own(empty_cache):
    exact, rounded = (embed(TEXTS, MINI, Encoding(precision=x))[0] for x in encoder.PRECISIONS[:2])
    cosines = (exact * rounded).sum(1) / np.linalg.norm(rounded, axis=1)
    assert cosines.min() > 0.9995 and not np.allclose(exact, rounded, atol=1e-5)
    assert len(list(empty_cache.rglob("*.sqlite"))) == 2


def test_a_released_model_is_encoded_as_it_was():
    stored = {"embed_in_pieces": False, "encoder": "intfloat/e5-small-v2"}
    assert Encoding.of(stored) == Encoding(False, "float32", "")


@pytest.mark.parametrize(
    ("settings", "prompt"),
    [
        ({"encoder": "intfloat/e5-small-v2"}, "query: "),
        ({"encoder": "models/multilingual-e5-large"}, "query: "),
        ({"encoder": "intfloat/e5-small-v2", "encoder_prompt": "passage: "}, "passage: "),
        ({"encoder": "intfloat/e5-small-v2", "encoder_prompt": ""}, ""),
        ({}, ""),
    ],
)
def test_an_encoder_gets_the_prompt_that_it_needs(settings, prompt):
    assert prompt_of(load_config(**settings)) == prompt


def test_the_prompt_goes_before_each_text():
    config = load_config(n_topics=2, encoder_prompt="query: ", encoder_precision="float32")
    texts = [*TEXTS, "Bread and butter.", "Butter and bread."]
    expected = embed([f"query: {text}" for text in texts], MINI)[0]
    np.testing.assert_allclose(make_corpus(texts, config).embeddings, expected, atol=1e-5)


@pytest.mark.parametrize("lost", ["modules.json", "sentence_bert_config.json", "tokenizer.json"])
def test_a_half_present_model_is_completed_or_refused(lost, tmp_path, monkeypatch):
    embed(TEXTS[:1], MINI)
    version = encoder.encoder_version(MINI)
    repository, revision = version.split("@")
    snapshot = Path(try_to_load_from_cache(repository, "modules.json")).parent
    copy = tmp_path / snapshot.parents[1].name / "snapshots" / revision
    shutil.copytree(snapshot, copy, ignore=shutil.ignore_patterns("*.safetensors", lost))
    shutil.copytree(snapshot.parents[1] / "refs", copy.parents[1] / "refs")
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path))

    def download(_, name, **__):
        if not (copy / name).exists():
            if not is_online:
                raise errors.LocalEntryNotFoundError("offline")
            shutil.copy(snapshot / name, copy / name)
        return copy / name

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    is_online = False
    with pytest.raises(InputError, match=f"{lost} is not on disk"):
        embed(TEXTS, MINI)
    is_online = True
    assert encoder.encoder_version(MINI) == version and (copy / lost).exists()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE vectors SET vector = randomblob(length(vector))",
        "UPDATE vectors SET vector = substr(vector, 1, 7)",
        "UPDATE vectors SET vector = NULL",
        "UPDATE vectors SET vector = 'text'",
        "ALTER TABLE vectors DROP COLUMN cut",
        "the whole file",
        "its end",
    ],
)
def test_a_damaged_cache_heals(damage, empty_cache):
    vectors = np.random.default_rng(0).random((len(TEXTS), 384), np.float32)

    def fill():
        cache = EmbeddingCache("an encoder")
        found = list(map(cache.get, TEXTS))
        cache.put(TEXTS, vectors, [False] * len(TEXTS))
        cache.close()
        return cache.path, found

    path, _ = fill()
    if damage.islower():
        path.write_bytes(path.read_bytes()[:5000] if damage == "its end" else b"rubbish" * 999)
    else:
        with sqlite3.connect(path) as database:
            database.execute(damage)
        database.close()
    assert fill()[1] == [None] * len(TEXTS)
    assert (np.array([vector for vector, _ in fill()[1]]) == vectors).all()
