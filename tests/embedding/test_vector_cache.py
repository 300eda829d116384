"""The cache of embeddings: private, bounded, and mended when it is damaged."""

import os
import sqlite3
import stat
from contextlib import closing

import numpy as np
import pytest

from rltm_jax import InputError
from rltm_jax.embedding.cache import EmbeddingCache

TEXTS = [f"text {n}" for n in range(9)]


def store(encoder, texts):
    with closing(EmbeddingCache(encoder)) as cache:
        cache.put(texts, np.ones((len(texts), 384)), [False] * len(texts))
    return cache.path


def cached(encoder, texts):
    with closing(EmbeddingCache(encoder)) as cache:
        return [text for text in texts if cache.get(text)]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_only_its_user_can_read_it_even_if_it_was_open_before(empty_cache):
    path = store("an encoder", TEXTS)
    for _ in range(2):
        assert [stat.S_IMODE(x.stat().st_mode) for x in (path.parent, path)] == [0o700, 0o600]
        path.parent.chmod(0o755)
        path.chmod(0o644)
        assert cached("an encoder", TEXTS) == TEXTS


def test_unused_encoders_and_then_the_oldest_vectors_go_beyond_the_limit(empty_cache, monkeypatch):
    monkeypatch.setenv("RLTM_CACHE_GB", "0.001")
    texts = [f"text {n}" for n in range(900)]
    os.utime(store("unused", texts[:300]), (0, 0))
    store("in use", texts[:100])
    assert len(list(empty_cache.rglob("*.sqlite"))) == 2
    for start in range(100, 900, 200):
        path = store("in use", texts[start : start + 200])
        assert sum(x.stat().st_size for x in path.parent.iterdir()) <= 1e6
    left = cached("in use", texts)
    assert len(left) > 300 and left == texts[-len(left) :] and not cached("unused", texts)
    monkeypatch.setenv("RLTM_CACHE_GB", "lots")
    with pytest.raises(InputError, match="RLTM_CACHE_GB"):
        store("in use", texts)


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
