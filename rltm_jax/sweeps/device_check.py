"""Whether this machine's devices give a CPU's results, and how fast they are."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from rltm_jax.config import load_config
from rltm_jax.corpus import make_corpus
from rltm_jax.embedding.flax_encoder import FlaxEncoder
from rltm_jax.embedding.identity import encoder_version
from rltm_jax.embedding.precision import fast_precision
from rltm_jax.embedding.pretrained import Pretrained
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.runs.devices import native_precision
from rltm_jax.scores.agreement import alignment
from rltm_jax.sweeps.random_encoder import WIDTH, planted_texts, write_random_encoder
from rltm_jax.topic_model import TopicModel
from rltm_jax.training import Result, train

PAPER_TEXTS = {"n_texts": 2048, "length": 100, "n_topics": 20}
DEFAULT_TEXTS = {"n_texts": 400, "length": 16, "n_topics": 4}
TIMED_EPOCHS = 50
COMPARED_EPOCHS = 3
ENCODER_LAYERS = 2  # all layers run the same program
# By judgement, a few times the operands' rounding. NPMI jumps when a top word changes.
TOLERANCES = {
    "float32": {"loss": 1e-3, "kl": 1e-3, "npmi": 0.02, "vectors": 1e-4},
    "float16": {"vectors": 3e-3},
    "bfloat16": {"loss": 2e-2, "kl": 2e-2, "npmi": 0.05, "vectors": 2e-2},
}
PROPORTIONS_TOLERANCE = 1e-3
MISPLACED = 0.05  # a CPU misplaces no text

Arrays = Mapping[str, np.ndarray]


class Finding(NamedTuple):
    what: str
    difference: float
    tolerance: float
    reference: str = "the CPU's"

    @property
    def is_right(self) -> bool:
        return bool(self.difference <= self.tolerance)  # false for NaN


def run_trials() -> tuple[list[str], Arrays, Arrays]:
    """Sentences on the devices' speed, their results, and a CPU's."""
    texts = planted_texts(**DEFAULT_TEXTS)[0]
    n_seeds = jax.device_count() if jax.default_backend() == "cpu" else load_config("paper").seeds
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_random_encoder(folder / "encoder", texts, ENCODER_LAYERS)
        paper = _train_paper(n_seeds, TIMED_EPOCHS)
        vectors, embed_seconds = _embed(folder, texts, fast_precision())
        started = time.perf_counter()
        model = TopicModel(DEFAULT_TEXTS["n_topics"])
        proportions = model.fit_transform(texts, embeddings=vectors)
        fit_seconds = time.perf_counter() - started
        model.save(folder / "model")
        np.save(folder / "vectors.npy", vectors)
        # In a process of its own, which the user's JAX_PLATFORMS cannot hinder.
        variables = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": os.pathsep.join(sys.path)}
        subprocess.run(
            [sys.executable, "-m", __name__, name, str(n_seeds)], env=variables, check=True
        )
        with np.load(folder / "expected.npz") as file:
            expected = dict(file)
    speeds = [
        f"a step of {n_seeds} seeds, with {native_precision(jax.local_devices()[0])} products: "
        f"{1e3 * paper.timing['train_s'] / paper.timing['steps']:.2f} ms",
        f"{len(texts)} short texts: {1e3 * embed_seconds:.0f} ms in a small encoder with "
        f"{fast_precision()} products, and {fit_seconds:.1f} s to compile and fit the default",
    ]
    found = {name: np.asarray(values) for name, values in paper.history.items()}
    return speeds, found | {"vectors": vectors, "proportions": proportions}, expected


def compare(found: Arrays, expected: Arrays) -> list[Finding]:
    """The loss and the KL differ by a share of their size, and the vectors of their length."""
    tolerances = TOLERANCES[native_precision(jax.local_devices()[0])]
    findings = []
    for name in ("loss", "kl", "npmi"):
        differences = found[name][:, : expected[name].shape[1]] - expected[name]
        scale = 1 if name == "npmi" else expected[name]
        findings.append(Finding(name, np.abs(differences / scale).max(), tolerances[name]))
    distance = np.linalg.norm(found["vectors"] - expected["vectors"], axis=1).max()
    planted = planted_texts(**DEFAULT_TEXTS)[1]
    purity = alignment(found["proportions"].argmax(1), planted)["purity"]
    difference = np.abs(found["proportions"] - expected["proportions"]).max()
    return [
        *findings,
        Finding("the encoder's vectors", distance, TOLERANCES[fast_precision()]["vectors"]),
        Finding("the texts' topics", 1 - purity, MISPLACED, "the planted ones"),
        Finding("the model's proportions", difference, PROPORTIONS_TOLERANCE),
    ]


def _train_paper(n_seeds: int, epochs: int) -> Result:
    texts = planted_texts(**PAPER_TEXTS)[0]
    vectors = unit_rows(np.random.default_rng(0).standard_normal((len(texts), WIDTH), np.float32))
    config = load_config("paper", epochs=epochs, npmi_every=1)
    return train(config, make_corpus(texts, config, embeddings=vectors), n_seeds)


def _embed(folder: Path, texts: list[str], precision: str) -> tuple[np.ndarray, float]:
    """Past the cache, which would answer for the device. The seconds are those of a second pass."""
    name = str(folder / "encoder")
    encoder = FlaxEncoder(Pretrained(name, encoder_version(name)), precision)
    for _ in range(2):
        started = time.perf_counter()
        rows, vectors, _ = map(np.concatenate, zip(*encoder.batches(texts, ""), strict=True))
    return unit_rows(vectors[np.argsort(rows)]), time.perf_counter() - started


def _write_expected(folder: Path, n_seeds: int) -> None:
    texts = planted_texts(**DEFAULT_TEXTS)[0]
    model = TopicModel.load(folder / "model")
    history = _train_paper(n_seeds, COMPARED_EPOCHS).history
    np.savez(
        folder / "expected.npz",
        vectors=_embed(folder, texts, "float32")[0],
        proportions=model.transform(texts, embeddings=folder / "vectors.npy"),
        loss=history["loss"],
        kl=history["kl"],
        npmi=history["npmi"],
    )


if __name__ == "__main__":
    _write_expected(Path(sys.argv[1]), int(sys.argv[2]))
