"""Whether this machine's devices give a CPU's results, and how fast they are."""

import dataclasses
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from rltm_jax.config import load_config
from rltm_jax.embedding.flax_encoder import FlaxEncoder
from rltm_jax.embedding.identity import encoder_version
from rltm_jax.embedding.precision import fast_precision
from rltm_jax.embedding.pretrained import Pretrained
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.runs.devices import native_precision
from rltm_jax.runs.engine import Engine
from rltm_jax.runs.inputs import Inputs, stack
from rltm_jax.runs.memory import on_cpu
from rltm_jax.runs.plan import make_plan
from rltm_jax.runs.seeds import seed_keys
from rltm_jax.sweeps.random_encoder import planted_texts, write_random_encoder
from rltm_jax.sweeps.synthetic import synthetic
from rltm_jax.topic_model import TopicModel

SHAPE = 2048, 100, 2000, 20  # documents, their mean length, words and topics
STEPS = 6
COMPARED = ("loss", "kl", "npmi")
# Of the loss and the KL as shares of their size, and of NPMI, which jumps when a top word changes.
TOLERANCES = {"float32": (1e-3, 1e-3, 0.02), "bfloat16": (2e-2, 2e-2, 0.05)}
PAPER_SEEDS = 30
TEXTS = 400, 16, 4  # for the default config: their number, their mean length, and topics
ENCODER_LAYERS = 2  # all layers run the same program
# Of the vectors, as a share of their length: by judgement, a few times the operands' rounding.
VECTOR_TOLERANCES = {"float32": 1e-4, "float16": 3e-3, "bfloat16": 2e-2}
MISPLACED, PROPORTIONS_TOLERANCE = 0.05, 1e-3  # by judgement; a CPU misplaces no text


class Trial(NamedTuple):
    history: np.ndarray  # [seeds, steps, COMPARED]
    n_seeds: int
    step_seconds: float  # for all of them


class DefaultTrial(NamedTuple):
    precision: str  # the encoder's
    vectors: np.ndarray
    proportions: np.ndarray
    embed_seconds: float  # once compiled
    fit_seconds: float  # with compiling


class Finding(NamedTuple):
    what: str
    difference: float
    tolerance: float
    reference: str = "the CPU's"

    @property
    def is_right(self) -> bool:
        return bool(self.difference <= self.tolerance)  # false for NaN


def trial(precision: str, is_reference: bool = False) -> Trial:
    """The paper's step. The reference reads sparse counts and a table of pairs; this does not."""
    n_seeds = 1 if is_reference else jax.device_count() if on_cpu() else PAPER_SEEDS
    config = load_config("paper", precision=precision, devices=1 if is_reference else None)
    plan = make_plan(config, synthetic(*SHAPE))
    how: dict[str, Any] = {"dense": not is_reference, "postings": not is_reference}
    program = dataclasses.replace(plan.program, segment_steps=STEPS, npmi_every=0, **how)
    width = -(-n_seeds // program.n_devices) * program.n_devices
    engine = Engine(plan._replace(program=program), Inputs(plan.config, plan.corpus), width)
    keys = np.asarray(seed_keys(0, 1)).repeat(width, 0)  # every device must give the same
    runs = engine.start(keys, np.full(width, STEPS, np.int32))
    hypers = engine.place(stack([plan.hyper] * width))
    histories, started = engine.advance(runs, hypers).histories, time.perf_counter()
    engine.advance(runs, hypers)
    columns = [program.columns.index(name) for name in COMPARED]
    return Trial(np.stack(histories)[..., columns], width, (time.perf_counter() - started) / STEPS)


def compare(found: np.ndarray, expected: np.ndarray, precision: str) -> Iterator[Finding]:
    for place, name in enumerate(COMPARED):
        scale = 1 if name == "npmi" else np.abs(expected[..., place])
        difference = np.max(np.abs(found[..., place] - expected[..., place]) / scale)
        yield Finding(name, float(difference), TOLERANCES[precision][place])


def _embed(folder: Path, texts: list[str], precision: str) -> tuple[np.ndarray, float]:
    """Past the cache, which would answer for the device. The seconds are those of a second pass."""
    name = str(folder / "encoder")
    encoder = FlaxEncoder(Pretrained(name, encoder_version(name)), precision)
    for _ in range(2):
        started = time.perf_counter()
        rows, vectors, _ = map(np.concatenate, zip(*encoder.batches(texts, ""), strict=True))
    return unit_rows(vectors[np.argsort(rows)]), time.perf_counter() - started


def default_trial(folder: Path) -> DefaultTrial:
    """From raw text to a model, which is left in the folder with its vectors."""
    texts, precision = planted_texts(*TEXTS)[0], fast_precision()
    vectors, embed_seconds = _embed(folder, texts, precision)
    started = time.perf_counter()
    model = TopicModel(TEXTS[-1])
    proportions = model.fit_transform(texts, embeddings=vectors)
    fit_seconds = time.perf_counter() - started
    model.save(folder / "model")
    np.save(folder / "vectors.npy", vectors)
    return DefaultTrial(precision, vectors, proportions, embed_seconds, fit_seconds)


def compare_default(found: DefaultTrial, expected: Any) -> Iterator[Finding]:
    distance = np.linalg.norm(found.vectors - expected["vectors"], axis=1).max()
    yield Finding("the encoder's vectors", float(distance), VECTOR_TOLERANCES[found.precision])
    planted, topics = planted_texts(*TEXTS)[1], found.proportions.argmax(1)
    n_placed = sum(np.bincount(planted[topics == topic]).max() for topic in np.unique(topics))
    yield Finding("the texts' topics", 1 - n_placed / len(topics), MISPLACED, "the planted ones")
    difference = np.abs(found.proportions - expected["proportions"]).max()
    yield Finding("the model's proportions", float(difference), PROPORTIONS_TOLERANCE)


def check_devices() -> tuple[str, Trial, DefaultTrial, list[Finding]]:
    """The reference runs meanwhile in a process of its own, which JAX_PLATFORMS cannot hinder."""
    precision = native_precision(jax.local_devices()[0])
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": os.pathsep.join(sys.path)}
    with tempfile.TemporaryDirectory() as name:
        folder, command = Path(name), [sys.executable, "-m", __name__, name]
        write_random_encoder(folder / "encoder", planted_texts(*TEXTS)[0], ENCODER_LAYERS)
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as child:
            paper, default = trial(precision), default_trial(folder)
            child.communicate(b"the model is saved")
        if child.returncode:
            return precision, paper, default, [Finding("the CPU's own run", np.nan, 0)]
        with np.load(folder / "expected.npz") as expected:
            findings = compare(paper.history, expected["history"], precision)
            return precision, paper, default, [*findings, *compare_default(default, expected)]


def _write_reference(folder: Path) -> None:
    history, texts = trial("float32", is_reference=True).history, planted_texts(*TEXTS)[0]
    vectors = _embed(folder, texts, "float32")[0]
    if sys.stdin.read():
        proportions = TopicModel.load(folder / "model").transform(texts, folder / "vectors.npy")
        np.savez(folder / "expected.npz", history=history, vectors=vectors, proportions=proportions)


if __name__ == "__main__":
    _write_reference(Path(sys.argv[1]))
