"""The program that an accelerator runs. Without one, the CPU runs that program in its place."""

import dataclasses
import re
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from helpers import SMALL, assert_same_run, finish_commands, read_csv, start_commands
from jax.flatten_util import ravel_pytree
from scipy import sparse

from rltm_jax import Batch, Hyper, Spec, count_cooccurrence, init, load_config, make_corpus
from rltm_jax.corpus import encoder
from rltm_jax.metrics.kernels import joint_counts
from rltm_jax.model.counts import project
from rltm_jax.model.products import product
from rltm_jax.runtime import compiled, memory
from rltm_jax.runtime.inputs import Inputs, stack
from rltm_jax.runtime.plan import make_plan
from rltm_jax.training.gradient import loss_and_gradient

FORBIDDEN = re.compile(r"@\w*callback|stablehlo\.(send|recv|infeed|outfeed)|[x<]f64>")


@pytest.fixture
def as_accelerator(monkeypatch):
    monkeypatch.setattr(memory, "on_cpu", lambda: False)


@pytest.mark.parametrize(
    ("name", "platform", "precision"),
    [("default", "tpu", "bfloat16"), ("paper", "tpu", "float32"), ("paper", "cuda", "bfloat16")],
)
def test_the_scanned_step_lowers_without_callbacks_or_float64(
    name, platform, precision, toy, as_accelerator
):
    config = load_config(name, **SMALL, precision=precision)
    corpus = make_corpus(toy.texts, config, embeddings=toy.embeddings)
    plan = make_plan(config, corpus)
    program, inputs = plan.program, Inputs(config, corpus)
    keys, totals = np.zeros((3, 2), np.uint32), np.zeros(3, np.int32)

    def whole(hypers, documents, table):
        runs = compiled.start_chunk(keys, totals, documents, program)
        return compiled.advance_chunk(runs, hypers, documents, table, program)[1]

    arguments = stack([plan.hyper] * 3), inputs.resident(program), inputs.table(program)
    text = jax.export.export(jax.jit(whole), platforms=[platform])(*arguments).mlir_module()
    assert program.dense and "stablehlo.while" in text and not FORBIDDEN.search(text)
    assert ("xbf16>" in text) == (precision == "bfloat16")
    products = re.findall(r"stablehlo.dot_general .*", text)
    assert len(products) > 10
    for line in products:
        assert "HIGHEST" in line or re.search(r"xbf16>\) -> tensor<\w+xf32>", line)


def test_that_check_finds_both():
    calls_back = jax.jit(lambda x: jax.pure_callback(np.sin, x, x))
    assert FORBIDDEN.search(calls_back.lower(np.ones(2, "f")).as_text())
    with jax.enable_x64():
        assert FORBIDDEN.search(jax.jit(jax.numpy.sin).lower(np.ones(2)).as_text())


def test_it_gives_the_cpus_results_and_bfloat16_the_same_topics(
    as_accelerator, rltm, toy, toy_files, tmp_path
):
    fit = ["fit", *toy_files, "--seeds", "4", "--set", "epochs=20", "--out"]
    reference = start_commands([[*fit, tmp_path / "cpu"]])
    for precision in ("float32", "bfloat16"):
        flags = ["--set", f"precision={precision}", "--set", "chunk_size=4"]
        assert rltm(*fit, tmp_path / precision, *flags)[0] == 0
    assert finish_commands(reference)[0] == [0]
    assert_same_run(tmp_path / "float32", tmp_path / "cpu", 4)
    assert_same_run(tmp_path / "bfloat16", tmp_path / "cpu", 4, rtol=0.03)
    rows = [row for row in read_csv(tmp_path / "bfloat16" / "topics.csv") if int(row["rank"]) <= 15]
    found = {frozenset(row["word"] for row in rows if row["topic"] == k) for k in "0123"}
    assert found == set(map(frozenset, toy.topics))


def test_counts_and_cooccurrences_are_exact():
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 2, (70_001, 6)) * rng.integers(1, 70_000, (70_001, 6))
    with jax.default_matmul_precision("bfloat16"):
        assert (jax.jit(project)(counts, np.eye(6, dtype="f")) == counts).all()
    table, present = count_cooccurrence(sparse.csr_array(counts)), np.sign(counts)
    assert (jax.jit(joint_counts)(table, *np.indices((6, 6))) == present.T @ present).all()


def test_bfloat16_rounds_operands_and_not_sums():
    left, right, weights = np.random.default_rng(0).random((3, 300, 300), np.float32)
    a, b, w = (x.astype(jax.numpy.bfloat16).astype(float) for x in (left, right, weights))
    found, backward = jax.vjp(lambda *x: product(*x, "bfloat16"), left, right)
    for ours, expected in zip((found, *backward(weights)), (a @ b, w @ b.T, a.T @ w), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-5)
    assert not np.allclose(found, left @ right, rtol=1e-4)


def test_the_bfloat16_gradient_is_near_the_float32_one():
    rng, spec = np.random.default_rng(0), Spec(n_topics=5, vocab_size=60, embedding_size=8)
    batch = Batch(rng.standard_normal((64, 8), np.float32), rng.poisson(0.5, (64, 60)))
    params, gradient = (
        init(jax.random.key(0), spec).params,
        jax.jit(loss_and_gradient, static_argnums=4),
    )
    exact, rounded = (
        ravel_pytree(gradient(params, batch, jax.random.key(1), Hyper(), one)[1])[0]
        for one in (spec, dataclasses.replace(spec, precision="bfloat16"))
    )
    assert 0 < np.linalg.norm(rounded - exact) < 0.02 * np.linalg.norm(exact)


@pytest.mark.parametrize(("kind", "room"), [("cuda", 3), ("cuda", 0), ("mps", 3)])
def test_the_encoder_makes_do_with_the_gpu_memory_that_is_left(kind, room):
    import torch

    class Crowded:
        device = SimpleNamespace(type=kind)

        def float(self):
            return self

        def to(self, device):
            self.device = SimpleNamespace(type=device)
            return self

        def encode(self, texts, **_):
            if self.device.type == kind and len(texts) > room:
                error = torch.OutOfMemoryError if kind == "cuda" else RuntimeError
                raise error(f"{kind.upper()} out of memory.")
            return [[float(text)] for text in texts]

    model = Crowded()
    ((texts, vectors, _),) = encoder.encode_batches(model, list("0123456789"))
    assert vectors.ravel().tolist() == list(map(float, texts)) == list(range(10))
    assert model.device.type == (kind if room else "cpu")


def test_jax_leaves_pytorch_most_of_a_gpu():
    import torch

    if jax.default_backend() != "gpu" or not torch.cuda.is_available():
        pytest.skip("needs a GPU that both JAX and PyTorch see")
    held = jax.numpy.ones(1 << 20).block_until_ready()
    half = torch.ones(torch.cuda.mem_get_info()[1] // 2, dtype=torch.uint8, device="cuda")
    assert half[-1].item() == 1 and held.sum() == 1 << 20
    del half
    torch.cuda.empty_cache()
