"""The programs that an accelerator gets, lowered and compiled without one."""

import importlib.util
import json
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from rltm_jax import Encoder, load_config, make_corpus
from rltm_jax.embedding import flax_encoder
from rltm_jax.embedding.pretrained import POOLINGS
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.plan import make_plan
from rltm_jax.runs import compiled, devices
from rltm_jax.runs.engine import Engine

ROOT = Path(__file__).parents[1]
FORBIDDEN = re.compile(r"@\w*callback|stablehlo\.(send|recv|infeed|outfeed)|[x<]f64>")
SCATTERED_TYPE = re.compile(
    r'"stablehlo\.scatter".*?\}\) : .*?-> tensor<(?:\d+x)*(\w+)>', re.DOTALL
)
needs_cuda_compiler = pytest.mark.skipif(
    not any(importlib.util.find_spec(f"jax_cuda{n}_plugin") for n in (12, 13)),
    reason="needs JAX's CUDA plugin, though no GPU",
)


def faults(text):
    """What an accelerator does slowly, not repeatably, or less exactly than was asked."""
    found = [match[0] for match in FORBIDDEN.finditer(text)]
    found += [f"a scatter of {x}" for x in SCATTERED_TYPE.findall(text) if "f" in x]
    for line in re.findall(r"stablehlo.dot_general .*", text):
        if "HIGHEST" not in line and not re.search(r"xb?f16>\) ->", line):
            found.append(line)
    return found


def test_each_kind_of_fault_is_found():
    x = np.ones((2, 2), "f")
    for function in (
        lambda x: jax.pure_callback(np.sin, x, x),
        lambda x: x.at[np.zeros(3, int)].add(1.0),
        lambda x: x @ x,
    ):
        assert faults(jax.jit(function).lower(x).as_text())
    with jax.enable_x64():
        assert faults(jax.jit(jax.numpy.sin).lower(np.ones(2)).as_text())


@pytest.mark.parametrize(
    ("name", "platform", "precision"),
    [("default", "tpu", "float32"), ("paper", "cuda", "bfloat16")],
)
def test_the_scanned_step_lowers_soundly(name, platform, precision, toy, monkeypatch):
    monkeypatch.setattr(devices, "on_cpu", lambda: False)
    config = load_config(name, n_topics=4, precision=precision)
    corpus = make_corpus(toy.texts, config, embeddings=toy.embeddings)
    plan = make_plan(config, corpus)
    engine = Engine(plan.program, Inputs(config, corpus).feed, 3)
    traced = compiled.advance_chunk.trace(*engine.segment_arguments(plan.hyper), engine.padded)
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert "dot_general" in text and faults(text) == []
    assert ("xbf16>" in text) == (precision == "bfloat16")


@pytest.mark.parametrize(
    ("platform", "precision", "length"),
    [("tpu", "bfloat16", 256), ("tpu", "float32", 64), ("cuda", "float16", 1024)],
)
def test_the_encoder_lowers_soundly(platform, precision, length):
    tokens = np.zeros((4, length), np.int32)
    mpnet = {"padding_id": 1, "relative_bias": True} if platform == "tpu" else {}
    head = ((8, "Tanh"), "Normalize")
    encoder = Encoder(pooling=tuple(POOLINGS), head=head, precision=precision, **mpnet)
    params = jax.eval_shape(encoder.init, jax.random.key(0), tokens)["params"]
    mesh = jax.sharding.Mesh(jax.local_devices()[:1], ("rows",))
    traced = flax_encoder.encode_rows.trace(encoder, mesh, params, tokens, tokens)
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert "dot_general" in text and faults(text) == []
    assert ("f16>" in text) == (precision != "float32")


def last_line_of(*command):
    child = subprocess.run([sys.executable, *command], capture_output=True, text=True, cwd=ROOT)
    assert child.returncode == 0, child.stderr
    return json.loads(child.stdout.splitlines()[-1])


@pytest.mark.slow
@needs_cuda_compiler
def test_the_papers_thirty_seeds_take_few_kernels_and_little_traffic(tmp_path):
    figures = last_line_of("benchmarks/accelerator.py", "--compile", tmp_path / "step.txt")
    assert "ENTRY" in (tmp_path / "step.txt").read_text()
    assert figures["seeds"] == 30 and figures["waits_in_loops"] == 0
    assert 50 < figures["kernels"] <= 130 and 1 < figures["gb"] <= 2.0


@pytest.mark.slow
@needs_cuda_compiler
def test_no_program_waits_for_the_host_inside_a_loop():
    programs = last_line_of("tests/every_program.py")
    assert programs.pop("a loop of unknown length")["waits"] > 0
    # That one only ever runs on the host.
    assert [name for name, found in programs.items() if not found] == [
        "rltm_jax.runs.feed._rows_by_shard"
    ]
    for name, found in programs.items():
        assert not found or (found["waits"], faults(found["lowered"])) == (0, []), name
