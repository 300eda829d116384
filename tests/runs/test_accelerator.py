"""The program that an accelerator runs. Without one, the CPU runs that program in its place."""

import jax
import numpy as np
import pytest
from helpers import SMALL, SMALL_MLP

from rltm_jax import load_config, make_corpus, top_words, train
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.plan import make_plan
from rltm_jax.runs import devices, feed

SPLIT = ["test", "train", "train", "train", "train"] * 80


def test_it_gives_the_cpus_results_and_bfloat16_the_same_topics(toy, monkeypatch):
    config = load_config(**SMALL, seeds=2, epochs=20, precision="float32")
    corpus = make_corpus(toy.texts, config, embeddings=toy.embeddings, split=SPLIT)
    expected = train(config, corpus)
    monkeypatch.setattr(devices, "on_cpu", lambda: False)
    exact = train(load_config(config, chunk_size=2), corpus)
    rounded = train(load_config(config, precision="bfloat16", feed="blocks"), corpus)
    assert exact.origin.program.dense
    for found, tolerance in ((exact, 1e-3), (rounded, 0.05)):
        np.testing.assert_allclose(found.history["loss"], expected.history["loss"], tolerance)
        np.testing.assert_allclose(found.held_out["loss"], expected.held_out["loss"], tolerance)
    topics = top_words(rounded.state, corpus.vocabulary, 15)[0]
    assert set(map(frozenset, topics)) == set(map(frozenset, toy.topics))


@pytest.mark.slow
def test_holding_the_embeddings_in_bfloat16_changes_nothing(toy, monkeypatch):
    monkeypatch.setattr(devices, "on_cpu", lambda: False)
    config = load_config("paper", **SMALL_MLP, seeds=1, epochs=25, precision="bfloat16")
    corpus = make_corpus(toy.texts, config, embeddings=toy.embeddings)
    documents = Inputs(config, corpus).feed.resident(make_plan(config, corpus).program)
    assert documents.embeddings.dtype == "bfloat16"
    halved = train(config, corpus).history["loss"]
    monkeypatch.setattr(feed, "_only_multiplies_embeddings", lambda _: False)
    np.testing.assert_allclose(halved, train(config, corpus).history["loss"], rtol=1e-5)


def test_blocks_are_gathered_where_jax_is_denied_the_cpu(monkeypatch):
    def local_devices(backend):
        raise RuntimeError(f"Unknown backend {backend}")

    monkeypatch.setattr(jax, "local_devices", local_devices)
    assert devices.on_host(jax.numpy.negative, 2) == -2


def test_jax_leaves_pytorch_most_of_a_gpu():
    torch = pytest.importorskip("torch") if jax.default_backend() == "gpu" else None
    if not torch or not torch.cuda.is_available():
        pytest.skip("needs a GPU that both JAX and PyTorch see")
    held = jax.numpy.ones(1 << 20).block_until_ready()
    half = torch.ones(torch.cuda.mem_get_info()[1] // 2, dtype=torch.uint8, device="cuda")
    assert half[-1].item() == 1 and held.sum() == 1 << 20
    del half
    torch.cuda.empty_cache()
