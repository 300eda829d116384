"""Embedding texts: packing, precision, prompts, devices and processes."""

import json
import os
import re
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.sharding import Mesh

from rltm_jax import Encoder, load_config, make_corpus
from rltm_jax.corpus import encoding_of
from rltm_jax.embedding import flax_encoder, vectors
from rltm_jax.embedding.cache import EmbeddingCache
from rltm_jax.embedding.pretrained import POOLINGS
from rltm_jax.embedding.vectors import Encoding, embed
from rltm_jax.text.weighting import unit_rows

TEXTS = [f"Parcel {n} came " + "very " * (n % 3) + "late." for n in range(9)]
TEXTS += ["Bread and butter.", "Butter and bread."]
LONG = "The rocket reached orbit. " * 9 + "Bake the bread with flour and yeast. " * 40


@given(st.lists(st.integers(1, 300), max_size=60), st.integers(1, 3), st.sampled_from([0, 1e9]))
def test_every_text_is_packed_once_and_whole(sizes, n_devices, least_saving):
    ids, seen = [np.arange(size) + 1000 * row for row, size in enumerate(sizes)], []
    batches = list(flax_encoder.pack(ids, 256, n_devices, least_saving))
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
def test_a_vector_does_not_depend_on_what_it_is_packed_with(
    precision, tiny_encoder, tmp_path, monkeypatch
):
    found = []
    for others in ([], [LONG[:n] for n in (110, 70, 31)]):
        monkeypatch.setenv("RLTM_CACHE", str(tmp_path / str(len(others))))
        embedded, _ = embed(others + TEXTS, tiny_encoder, Encoding(precision=precision))
        found.append(embedded[len(others) :])
    np.testing.assert_allclose(*found, atol=1e-6)


def test_nothing_is_embedded_twice(tiny_encoder, empty_cache, monkeypatch):
    texts = ["A short one.", LONG, "", "A short one."]
    found, n_cut = embed(texts, tiny_encoder)
    assert n_cut == 1 and not found[2].any() and (found[0] == found[3]).all()
    monkeypatch.setattr(vectors, "load_encoder", None)
    again, n_cut = embed(texts[::-1], tiny_encoder)
    assert (again == found[::-1]).all() and n_cut == 1


def test_interrupted_embedding_goes_on_where_it_stopped(tiny_encoder, empty_cache, monkeypatch):
    texts = [f"Parcel number {n} is late." for n in range(90)]
    stored = []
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
        embed(texts, tiny_encoder)
    texts_again = texts + texts[:3]
    found, _ = embed(texts_again, tiny_encoder)
    assert 0 < len(stored[0]) < 80 and sorted(x for some in stored for x in some) == sorted(texts)
    monkeypatch.setenv("RLTM_CACHE", str(empty_cache / "other"))
    np.testing.assert_allclose(found[::9], embed(texts_again[::9], tiny_encoder)[0], atol=1e-6)


def test_a_long_text_in_pieces_is_about_all_of_it(tiny_encoder):
    cut, ending = unit_rows(embed([LONG, LONG[-148:]], tiny_encoder)[0])
    (whole,), n_cut = embed([LONG], tiny_encoder, Encoding(in_pieces=True))
    assert cut @ ending < 0.6 < 0.9 < unit_rows(whole) @ ending and n_cut == 0


def test_of_a_huge_text_only_some_pieces_are_read_from_its_opening_to_its_end(tiny_encoder):
    (whole,), _ = embed([LONG], tiny_encoder, Encoding(in_pieces=True))
    pieces = vectors._pieces(LONG, vectors._Named(tiny_encoder, Encoding()).model)
    ends = embed([pieces[0], pieces[-1]], tiny_encoder)[0].sum(0)
    (found,), _ = embed([LONG], tiny_encoder, Encoding(in_pieces=True, most_pieces=2))
    np.testing.assert_allclose(unit_rows(found), unit_rows(ends), atol=1e-5)
    assert not np.allclose(found, whole, atol=1e-3)


PROCESS = """
import json, sys, jax, numpy as np
address, number, encoder, texts, out = json.loads(sys.argv[1])
jax.distributed.initialize(address, 2, number, coordinator_bind_address=address)
import rltm_jax
from rltm_jax.embedding import flax_encoder
encode, shares = flax_encoder.encode_rows, set()

def watched(*arguments):
    found = encode(*arguments)
    shares.add(len(found.addressable_shards[1].data) / len(found))
    return found

flax_encoder.encode_rows = watched
config = rltm_jax.load_config(n_topics=2, encoder=encoder, encoder_precision="float32")
np.save(out, rltm_jax.make_corpus(texts, config).embeddings)
assert shares == {0.5}
assert not {"torch", "transformers", "sentence_transformers"} & set(sys.modules)
"""


def test_processes_share_the_texts_and_devices_the_batches_without_pytorch(
    tiny_encoder, tmp_path, monkeypatch
):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    texts = [*TEXTS, "", TEXTS[1], "More bread."]
    children = []
    for number in range(2):
        given = [address, number, tiny_encoder, texts, str(tmp_path / f"{number}.npy")]
        env = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
        env["RLTM_CACHE"] = str(tmp_path / str(number))
        children.append(
            subprocess.Popen([sys.executable, "-c", PROCESS, json.dumps(given)], env=env)
        )
    try:
        assert [child.wait(300) for child in children] == [0, 0]
    finally:
        for child in children:
            child.kill()
    expected, _ = embed(texts, tiny_encoder)
    embedded = []
    for number in range(2):
        np.testing.assert_allclose(np.load(tmp_path / f"{number}.npy"), expected, atol=1e-5)
        monkeypatch.setenv("RLTM_CACHE", str(tmp_path / str(number)))
        cache = EmbeddingCache(f"{vectors.encoder_version(tiny_encoder)} float32")
        embedded.append({text for text in texts if cache.get(text)})
        cache.close()
    assert embedded[0] ^ embedded[1] == set(texts) - {""} and min(map(len, embedded)) >= 5


def test_bfloat16_is_near_float32_and_has_entries_of_its_own(tiny_encoder, empty_cache):
    exact = embed(TEXTS, tiny_encoder, Encoding(precision="float32"))[0]
    rounded = embed(TEXTS, tiny_encoder, Encoding(precision="bfloat16"))[0]
    assert np.vecdot(unit_rows(exact), unit_rows(rounded)).min() > 0.9995
    assert not np.allclose(exact, rounded, atol=1e-5)
    assert len(list(empty_cache.rglob("*.sqlite"))) == 2


@pytest.mark.parametrize("length", [64, 1024])
def test_the_program_has_no_loop_of_unknown_length_and_no_branch(length):
    """On a GPU, either would wait for the host. A scan's length is known."""
    encoder = Encoder(n_positions=length, pooling=tuple(POOLINGS))
    tokens = jax.ShapeDtypeStruct((2, length), np.int32)
    params = jax.eval_shape(encoder.init, jax.random.key(0), tokens)["params"]
    mesh = Mesh(np.array(jax.devices()[:1]), ("rows",))
    program = str(flax_encoder.encode_rows.trace(encoder, mesh, params, tokens, tokens).jaxpr)
    assert "scan[" in program and not re.search(r"\b(while|cond|\w*callback)\[", program)


def test_a_corpus_has_the_precision_that_was_used(tiny_encoder, monkeypatch):
    monkeypatch.setattr("rltm_jax.embedded_corpus.fast_precision", lambda: "bfloat16")
    corpus = make_corpus(TEXTS, load_config(n_topics=2, encoder=tiny_encoder))
    assert corpus.encoding.precision == "bfloat16"
    expected, _ = embed(TEXTS, tiny_encoder, Encoding(precision="bfloat16"))
    np.testing.assert_array_equal(corpus.embeddings, expected)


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
    assert encoding_of(load_config(**settings)).prompt == prompt


def test_the_prompt_goes_before_each_text(tiny_encoder):
    config = load_config(
        n_topics=2, encoder=tiny_encoder, encoder_prompt="query: ", encoder_precision="float32"
    )
    expected = embed([f"query: {text}" for text in TEXTS], tiny_encoder)[0]
    np.testing.assert_allclose(make_corpus(TEXTS, config).embeddings, expected, atol=1e-5)
