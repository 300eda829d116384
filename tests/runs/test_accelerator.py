"""The program that an accelerator runs. Without one, the CPU runs that program in its place."""

import dataclasses
import functools
import itertools
import re
import sys

import jax
import numpy as np
import pytest
from helpers import assert_same_run, brute_npmi, finish_commands, read_csv, start_commands
from jax.flatten_util import ravel_pytree
from scipy import sparse

from rltm_jax import (
    Batch,
    Encoder,
    Hyper,
    Spec,
    TopicModel,
    count_cooccurrence,
    init,
    load_config,
    make_corpus,
)
from rltm_jax.core.fast.counts import dense_counts, project, project_transposed, take_rows
from rltm_jax.core.fast.products import product
from rltm_jax.core.gradient import loss_and_gradient
from rltm_jax.core.metrics import joint_counts, topic_npmi
from rltm_jax.embedding import flax_encoder
from rltm_jax.embedding.pretrained import POOLINGS
from rltm_jax.runs import compiled, inputs, memory
from rltm_jax.runs.lowered import scatter_updates, step_costs
from rltm_jax.runs.packing import large_words, pack_narrow
from rltm_jax.runs.plan import make_plan
from rltm_jax.scores.cooccurrence import make_postings
from rltm_jax.sweeps import device_check
from rltm_jax.sweeps.synthetic import synthetic

FORBIDDEN = re.compile(r"@\w*callback|stablehlo\.(send|recv|infeed|outfeed)|[x<]f64>")


@pytest.fixture
def as_accelerator(monkeypatch):
    monkeypatch.setattr(memory, "on_cpu", lambda: False)


@pytest.mark.parametrize(
    ("name", "platform", "precision"),
    [("default", "tpu", "bfloat16"), ("kmeans", "tpu", "float32"), ("paper", "cuda", "bfloat16")],
)
def test_the_scanned_step_lowers_without_callbacks_or_float64(
    name, platform, precision, toy, as_accelerator
):
    config = load_config(name, n_topics=4, precision=precision)
    corpus = make_corpus(toy.texts, config, embeddings=toy.embeddings)
    plan = make_plan(config, corpus)
    program, feed = plan.program, inputs.Inputs(config, corpus)
    keys, totals = np.zeros((3, 2), np.uint32), np.zeros(3, np.int32)

    def whole(hypers, documents, table):
        runs = compiled.start_chunk(keys, totals, feed.for_start(keys, program), program)
        return compiled.advance_chunk(runs, hypers, documents, table, program)[1]

    arguments = inputs.stack([plan.hyper] * 3), feed.resident(program), feed.tables(program)
    text = jax.export.export(jax.jit(whole), platforms=[platform])(*arguments).mlir_module()
    assert program.dense and "stablehlo.while" in text and not FORBIDDEN.search(text)
    assert scatter_updates(text) < 1000
    assert ("xbf16>" in text) == (precision == "bfloat16")
    assert count_sound_products(text) > 10


def count_sound_products(text):
    """Each is true float32, or sums half-precision operands in float32."""
    products = re.findall(r"stablehlo.dot_general .*", text)
    for line in products:
        assert "HIGHEST" in line or re.search(r"xb?f16>\) -> tensor<\w+xf32>", line)
    return len(products)


@pytest.mark.parametrize(
    ("platform", "precision", "length"),
    [("tpu", "bfloat16", 256), ("tpu", "float32", 64), ("cuda", "float16", 1024)],
)
def test_the_encoder_lowers_without_callbacks_float64_or_scatters(platform, precision, length):
    head, tokens = ((8, "Tanh"), "Normalize"), np.zeros((4, length), np.int32)
    mpnet = {"padding_id": 1, "relative_bias": True} if platform == "tpu" else {}
    encoder = Encoder(pooling=tuple(POOLINGS), head=head, precision=precision, **mpnet)
    params = jax.eval_shape(encoder.init, jax.random.key(0), tokens)["params"]
    mesh = jax.sharding.Mesh(jax.local_devices()[:1], ("rows",))
    traced = flax_encoder.encode_rows.trace(encoder, mesh, params, tokens, tokens)
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert not FORBIDDEN.search(text) and not scatter_updates(text)
    assert count_sound_products(text) >= 8 and ("f16>" in text) == (precision != "float32")


def test_every_jitted_function_of_a_default_fit_lowers(toy, monkeypatch):
    """Each with the arguments that a fit gives it."""
    jitted, calls, model = type(jax.jit(abs)), {}, TopicModel(4, seeds=2)
    modules = [x for name, x in sys.modules.copy().items() if name.startswith("rltm_jax.")]
    found = [(x, name, f) for x in modules for name, f in vars(x).items() if type(f) is jitted]
    wanted = {f for *_, f in found if re.search(r"\.(clustering|inference)\.", f.__module__)}

    def record(function, *arguments, **named):
        if function not in calls:
            calls[function] = function.trace(*arguments, **named)
        return function(*arguments, **named)

    for module, name, function in found:
        if function in wanted:
            monkeypatch.setattr(module, name, functools.partial(record, function))
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")  # only a CPU scores in float64
    wide = np.tile(toy.embeddings, 6)  # or the neighbours' search would need no projection
    model.fit(toy.texts, embeddings=wide).details(toy.texts, wide)
    assert set(calls) == wanted and len(wanted) >= 8
    for traced, platform in itertools.product(calls.values(), ("cuda", "tpu")):
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        assert not FORBIDDEN.search(text) and "f16>" not in text, traced.fun_name
        count_sound_products(text)


def test_a_step_scatters_little_and_passes_over_its_batch_few_times(as_accelerator):
    config = load_config("paper", precision="bfloat16", batch_size=256, hidden_sizes=[8], devices=1)
    costs = step_costs(make_plan(config, synthetic(512, 100, 4000, 20)), 2)
    assert costs["scatter_updates"] <= 2 * 20 * 10  # the top words, for diversity
    assert costs["bytes"] < 20 * (2 * 256 * 4000 * 4)


def test_scattered_updates_are_counted():
    spread = jax.jit(lambda x, places: x.at[places].add(1.0) + x.at[places[0]].set(2.0))
    assert scatter_updates(spread.lower(np.ones((9, 5)), np.ones((3, 2), int)).as_text()) == 40


def test_narrow_counts_multiply_exactly():
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 2, (40, 30)) * rng.integers(1, 256, (40, 30))
    counts[rng.integers(40, size=9), rng.integers(5, size=9)] = rng.integers(256, 99_999, 9)
    blocks, keep = [sparse.csr_array(x) for x in np.split(counts, 2)], np.arange(40) % 7 > 0
    narrow = take_rows(pack_narrow(blocks, large_words(blocks)), np.arange(40)[::-1], keep)
    counts = counts[::-1] * keep[:, None]
    assert (dense_counts(narrow) == counts).all() and (narrow.totals == counts.sum(1)).all()
    by_word, by_document = rng.random((30, 4), np.float32), rng.random((40, 4), np.float32)
    found, backward = jax.vjp(jax.jit(lambda x: project(narrow, x)), by_word)
    np.testing.assert_allclose(found, counts @ by_word, rtol=1e-6)
    for transposed in (*backward(by_document), jax.jit(project_transposed)(narrow, by_document)):
        np.testing.assert_allclose(transposed, counts.T @ by_document, rtol=1e-6)


def test_npmi_from_postings_is_that_by_brute_force():
    counts = np.random.default_rng(0).poisson(0.2, (77, 12))
    documents, topics = [np.flatnonzero(x) for x in counts if x.any()], np.arange(12).reshape(3, 4)
    found = jax.jit(topic_npmi)(topics, make_postings(sparse.csr_array(counts)))
    expected = [[brute_npmi(topic, documents, never) for topic in topics] for never in (0, -1)]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_blocks_are_gathered_where_jax_is_denied_the_cpu(monkeypatch):
    def local_devices(backend):
        raise RuntimeError(f"Unknown backend {backend}")

    monkeypatch.setattr(jax, "local_devices", local_devices)
    assert inputs._on_host(jax.numpy.negative, 2) == -2


def test_rltm_check_passes_and_fails_on_a_mismatch(rltm, monkeypatch):
    compare, compare_default, seen = device_check.compare, device_check.compare_default, []
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(device_check, "compare", lambda *x: seen.append(x) or compare(*x))
    monkeypatch.setattr(
        device_check,
        "compare_default",
        lambda found, cpus: seen.append((found, dict(cpus))) or compare_default(found, cpus),
    )
    status, printed, _ = rltm("check")
    assert status == 0 and printed.count(": ok") == 6 and f"jax {jax.__version__}" in printed
    (history, expected, precision), (default, cpus) = seen
    rng, shares = np.random.default_rng(0), default.proportions
    for what, findings in (
        ("loss", compare(1.05 * history, expected, precision)),
        ("loss", compare(np.nan * history, expected, precision)),
        ("vectors", compare_default(default._replace(vectors=1.03 * default.vectors), cpus)),
        ("topics", compare_default(default._replace(proportions=rng.permutation(shares)), cpus)),
        ("proportions", compare_default(default._replace(proportions=0.99 * shares), cpus)),
    ):
        result = precision, device_check.Trial(None, 1, 0.1), default, list(findings)
        monkeypatch.setattr("rltm_jax.cli.check.check_devices", lambda result=result: result)
        status, printed, _ = rltm("check")
        assert status and f"{what}: MISMATCH" in printed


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
        flags += ["--set", "feed=blocks"] * (precision == "bfloat16")
        assert rltm(*fit, tmp_path / precision, *flags)[0] == 0
    assert finish_commands(reference)[0] == [0]
    assert_same_run(tmp_path / "float32", tmp_path / "cpu", 4)
    assert_same_run(tmp_path / "bfloat16", tmp_path / "cpu", 4, rtol=0.05)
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


def test_jax_leaves_pytorch_most_of_a_gpu():
    torch = pytest.importorskip("torch") if jax.default_backend() == "gpu" else None
    if not torch or not torch.cuda.is_available():
        pytest.skip("needs a GPU that both JAX and PyTorch see")
    held = jax.numpy.ones(1 << 20).block_until_ready()
    half = torch.ones(torch.cuda.mem_get_info()[1] // 2, dtype=torch.uint8, device="cuda")
    assert half[-1].item() == 1 and held.sum() == 1 << 20
    del half
    torch.cuda.empty_cache()
