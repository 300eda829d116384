"""The encoder's packing, precision, prompts and files, and the cache of its vectors."""

import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import errors, try_to_load_from_cache
from hypothesis import given
from hypothesis import strategies as st

from rltm_jax import InputError, load_config, make_corpus
from rltm_jax.corpus import prompt_of
from rltm_jax.embedding import flax_encoder, packing, vectors
from rltm_jax.embedding.cache import EmbeddingCache
from rltm_jax.embedding.identity import encoder_id, encoder_version
from rltm_jax.embedding.vectors import Encoding, embed, encoder_revision
from rltm_jax.text.languages import ENGLISH_ENCODER as MINI

TEXTS = [f"Parcel {n} came " + "very " * (n % 3) + "late." for n in range(9)]
LONG = "The rocket reached orbit. " * 70 + "Bake the bread with flour and yeast. " * 100


@given(st.lists(st.integers(1, 300), max_size=60), st.integers(1, 3), st.sampled_from([0, 1e9]))
def test_every_text_is_packed_once_and_whole(sizes, n_devices, least_saving):
    ids, seen = [np.arange(size) + 1000 * row for row, size in enumerate(sizes)], []
    batches = list(packing.pack(ids, 256, n_devices, least_saving))
    for batch in batches:
        assert (
            len(batch.tokens) % n_devices == 0 and ((batch.tokens < 0) == (batch.texts < 0)).all()
        )
        for row, number in np.argwhere(batch.sources >= 0):
            seen.append(source := batch.sources[row, number])
            assert batch.tokens[row][batch.texts[row] == number].tolist() == ids[source].tolist()
    assert sorted(seen) == list(range(len(sizes)))
    assert len({batch.tokens.shape for batch in batches}) <= (1 if least_saving else 4)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_vector_does_not_depend_on_what_it_is_packed_with(precision, tmp_path, monkeypatch):
    found = []
    for others in ([], [LONG[:n] for n in (700, 300, 31)]):
        monkeypatch.setenv("RLTM_CACHE", str(tmp_path / str(len(others))))
        found.append(embed(others + TEXTS, MINI, Encoding(precision=precision))[0][len(others) :])
    np.testing.assert_allclose(*found, atol=1e-6)


def test_nothing_is_embedded_twice(empty_cache, monkeypatch):
    texts = ["A short one.", LONG, "", "A short one."]
    found, n_cut = embed(texts, MINI)
    assert n_cut == 1 and not found[2].any() and (found[0] == found[3]).all()
    monkeypatch.setattr(vectors, "load_encoder", None)
    again, n_cut = embed(texts[::-1], f"sentence-transformers/{MINI}")
    assert (again == found[::-1]).all() and n_cut == 1


def test_interrupted_embedding_goes_on_where_it_stopped(empty_cache, monkeypatch):
    texts, stored = [f"Parcel number {n} is late." for n in range(90)], []
    put = EmbeddingCache.put

    def fragile(cache, some, *rest):
        if len(stored) == 1:
            stored.append([])
            raise KeyboardInterrupt
        stored.append(some)
        put(cache, some, *rest)

    monkeypatch.setattr(EmbeddingCache, "put", fragile)
    monkeypatch.setattr(flax_encoder, "ACCELERATOR_BATCH_TOKENS", 512)
    monkeypatch.setattr(vectors, "WINDOW", 80)
    with pytest.raises(KeyboardInterrupt):
        embed(texts, MINI)
    found, _ = embed(texts + texts[:3], MINI)
    assert 0 < len(stored[0]) < 80 and sorted(x for some in stored for x in some) == sorted(texts)
    monkeypatch.setenv("RLTM_CACHE", str(empty_cache / "other"))
    np.testing.assert_allclose(found[::9], embed((texts + texts[:3])[::9], MINI)[0], atol=1e-6)


def test_a_long_text_in_pieces_is_about_all_of_it():
    (cut, bread), _ = embed([LONG, "baking bread"], MINI)
    (whole,), n_cut = embed([LONG], MINI, Encoding(in_pieces=True))
    assert cut @ bread < 0.2 < 0.3 < whole @ bread and n_cut == 0


def test_batches_spread_over_devices_and_pytorch_is_never_imported(empty_cache):
    script = f"""
import sys, numpy as np, rltm_jax
from rltm_jax.embedding import flax_encoder
encode, seen = flax_encoder.encode_rows, []
flax_encoder.encode_rows = lambda *x: seen.append(encode(*x)) or seen[-1]
config = rltm_jax.load_config(n_topics=2, encoder_precision=None)
texts = {[*TEXTS, "Bread and butter.", "Butter and bread."]}
np.save(sys.argv[1], rltm_jax.make_corpus(texts, config).embeddings)
assert [len(x.addressable_shards[1].data) / len(x) for x in seen] == [0.5]
assert not {{"torch", "transformers", "sentence_transformers"}} & set(sys.modules)
"""
    empty_cache.mkdir()
    changes = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2", "HF_HUB_OFFLINE": "1"}
    changes["RLTM_CACHE"] = str(empty_cache / "other")
    expected, saved = embed(TEXTS, MINI)[0], empty_cache / "found.npy"
    subprocess.run([sys.executable, "-c", script, saved], env=os.environ | changes, check=True)
    assert np.vecdot(np.load(saved)[: len(TEXTS)], expected).min() > 0.999


def test_a_changed_folder_is_another_encoder_and_has_no_revision(tmp_path):
    (tmp_path / "weights").write_text("one")
    before = encoder_id(str(tmp_path))
    (tmp_path / "weights").write_text("other")
    assert encoder_id(str(tmp_path)) != before and encoder_revision(str(tmp_path)) is None


def test_bfloat16_is_near_float32_and_has_entries_of_its_own(empty_cache):
    exact, rounded = (embed(TEXTS, MINI, Encoding(precision=x))[0] for x in ("float32", "bfloat16"))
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


@pytest.fixture
def mirror(tmp_path, monkeypatch, empty_cache):
    """A copy of the default encoder's download, and a hub that has it at one revision."""
    embed(TEXTS[:1], MINI)
    source = Path(try_to_load_from_cache(f"sentence-transformers/{MINI}", "modules.json")).parent
    copy = tmp_path / source.parents[1].name / "snapshots" / source.name
    shutil.copytree(source, copy, copy_function=lambda x, to: os.symlink(Path(x).resolve(), to))
    shutil.copytree(source.parents[1] / "refs", copy.parents[1] / "refs")
    hub = SimpleNamespace(copy=copy, is_online=False, lacks=())

    def download(_, name, revision, **__):
        if hub.is_online and revision == source.name and name not in hub.lacks:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).symlink_to((source / name).resolve())
            return copy / name
        answer = OSError()
        answer.response = SimpleNamespace(status_code=404) if hub.is_online else None
        raise errors.LocalEntryNotFoundError("not here") from answer

    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    vectors.load_encoder.cache_clear()
    yield hub
    vectors.load_encoder.cache_clear()


@pytest.mark.parametrize(
    "lost",
    [
        *("modules.json", "sentence_bert_config.json", "tokenizer.json", "tokenizer_config.json"),
        *("config_sentence_transformers.json", "1_Pooling/config.json", "model.safetensors"),
    ],
)
def test_a_half_present_model_is_completed_or_refused(lost, mirror):
    (mirror.copy / lost).unlink()
    with pytest.raises(InputError, match=f"{lost} is not on disk"):
        embed(TEXTS, MINI)
    mirror.is_online = True
    assert embed(TEXTS, MINI)[0].shape == (9, 384) and (mirror.copy / lost).exists()


def test_a_file_that_a_mirror_lacks_is_asked_for_once(mirror):
    mirror.is_online, mirror.lacks = True, ["config_sentence_transformers.json"]
    (mirror.copy / mirror.lacks[0]).unlink()
    version, mirror.is_online = encoder_version(MINI), False
    assert encoder_version(MINI) == version


def test_a_stored_revision_is_loaded_whatever_the_latest_is(mirror):
    stored, latest = mirror.copy.name, mirror.copy.with_name("f" * 40)
    expected = embed(TEXTS[:1], MINI)[0]
    mirror.copy.rename(latest)
    (latest / "1_Pooling" / "config.json").unlink()
    (latest / "1_Pooling" / "config.json").write_text('{"pooling_mode": "cls"}')
    (latest.parents[1] / "refs" / "main").write_text(latest.name)
    assert encoder_revision(MINI) == latest.name
    assert np.abs(embed(TEXTS[:1], MINI)[0] - expected).max() > 0.01
    with pytest.raises(InputError, match=f"{stored}.*the hub cannot be reached"):
        embed(TEXTS, MINI, Encoding(revision=stored))
    mirror.is_online = True
    found = embed([TEXTS[0] + " "], MINI, Encoding(revision=stored))[0]  # which is not cached
    np.testing.assert_allclose(found, expected, atol=1e-6)
    with pytest.raises(InputError, match="no such revision"):
        embed(TEXTS, MINI, Encoding(revision="0" * 40))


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
