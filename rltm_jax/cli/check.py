"""`rltm check`: whether this machine's devices give a CPU's results, and how fast they are."""

import itertools
import os
import platform
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from importlib.metadata import distributions
from pathlib import Path

import jax
import numpy as np

import rltm_jax
from rltm_jax.cli.printing import show
from rltm_jax.embedding.precision import fast_precision
from rltm_jax.errors import InputError
from rltm_jax.runs.devices import describe_devices, native_precision, warn_of_unseen_gpu
from rltm_jax.scores.agreement import alignment

PACKAGES = ("jax", "libtpu", "flax", "optax", "orbax", "numpy", "tokenizers", "torch", "sentence")
VARIABLES = ("JAX_", "XLA_", "CUDA_VISIBLE")
N_TEXTS = 1024  # one batch of the paper's
N_TOPICS = 4
WORDS = ["q" + "".join(letters) for letters in itertools.product("bdgkptvz", repeat=3)]
TIMED_STEPS = 100
COMPARED_STEPS = 6
# By judgement, a few times the operands' rounding. NPMI jumps when a top word changes.
TOLERANCES = {
    "float32": {"loss": 1e-3, "kl": 1e-3, "npmi": 0.02, "vectors": 1e-4},
    "float16": {"vectors": 3e-3},
    "bfloat16": {"loss": 2e-2, "kl": 2e-2, "npmi": 0.05, "vectors": 2e-2},
}

Arrays = dict[str, np.ndarray]


def check(_: Namespace) -> None:
    names = {f"{x.name} {x.version}" for x in distributions() if str(x.name).startswith(PACKAGES)}
    variables = [f"{name}={x}" for name, x in os.environ.items() if name.startswith(VARIABLES)]
    show(f"rltm_jax {rltm_jax.__version__}, Python {platform.python_version()}")
    show(f"system: {platform.platform()}")
    show(f"packages: {', '.join(sorted(names))}")
    show(f"environment: {' '.join(variables) or 'nothing set'}")
    show(f"devices: {describe_devices(jax.device_count())}")
    warn_of_unseen_gpu()
    are_right = []
    for what, (difference, tolerance) in _compare(*run_trials()).items():
        are_right.append(difference <= tolerance)  # false for NaN
        verdict = "ok" if are_right[-1] else "MISMATCH"
        show(f"{what}: {verdict}, off by {difference:.1e} where {tolerance:.0e} is allowed")
    if not all(are_right):
        raise InputError(
            "These devices do not give the CPU's results. Put the lines above in a bug report, "
            "and meanwhile train with JAX_PLATFORMS=cpu."
        )


def run_trials() -> tuple[Arrays, Arrays]:
    """The devices' results, and a CPU's."""
    n_seeds = jax.device_count() if jax.default_backend() == "cpu" else 30  # as in the paper
    texts, tokens, _ = planted_texts()
    vectors = _encode(tokens, fast_precision())
    paper = _train_paper(n_seeds, TIMED_STEPS)
    step = paper.timing["train_s"] / TIMED_STEPS
    show(f"a step of {n_seeds} seeds on {len(WORDS)} words: {1e3 * step:.2f} ms")
    started = time.perf_counter()
    model = rltm_jax.TopicModel(N_TOPICS)
    proportions = model.fit_transform(texts, embeddings=vectors)
    show(f"the default on {N_TEXTS} texts, with compiling: {time.perf_counter() - started:.1f} s")
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        np.save(Path(folder, "vectors.npy"), vectors)
        # In a process of its own, which the user's JAX_PLATFORMS cannot hinder.
        variables = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-m", __name__, folder, str(n_seeds)]
        subprocess.run(command, env=variables, check=True)
        with np.load(Path(folder, "expected.npz")) as expected:
            return paper.history | {"vectors": vectors, "proportions": proportions}, dict(expected)


def _compare(found: Arrays, expected: Arrays) -> dict[str, tuple[float, float]]:
    """Each difference, and its tolerance. Those of the loss and the KL are relative."""
    tolerances = TOLERANCES[native_precision(jax.local_devices()[0])]
    results = {}
    for name in ("loss", "kl", "npmi"):
        differences = found[name][:, :COMPARED_STEPS] - expected[name]
        scale = 1 if name == "npmi" else expected[name]
        results[name] = np.abs(differences / scale).max(), tolerances[name]
    distance = np.linalg.norm(found["vectors"] - expected["vectors"], axis=1).max()
    purity = alignment(found["proportions"].argmax(1), planted_texts()[2])["purity"]
    difference = np.abs(found["proportions"] - expected["proportions"]).max()
    return results | {
        "the encoder's vectors": (distance, TOLERANCES[fast_precision()]["vectors"]),
        "the planted topics": (1 - purity, 0.05),
        "the model's proportions": (difference, 1e-3),
    }


def planted_texts() -> tuple[list[str], np.ndarray, np.ndarray]:
    """Made-up texts, their words' numbers, and their topics. Each topic has words of its own."""
    rng = np.random.default_rng(0)
    topics = rng.integers(N_TOPICS, size=N_TEXTS)
    tokens = N_TOPICS * rng.integers(len(WORDS) // N_TOPICS, size=(N_TEXTS, 16)) + topics[:, None]
    return [" ".join(WORDS[token] for token in row) for row in tokens], tokens, topics


def _encode(tokens: np.ndarray, precision: str) -> np.ndarray:
    """With the default encoder's sizes and random weights, so that it needs no network."""
    encoder = rltm_jax.Encoder(len(WORDS), n_layers=1, precision=precision)
    params = jax.jit(encoder.init)(jax.random.key(0, impl="threefry2x32"), tokens[:1])
    return np.asarray(jax.jit(encoder.apply)(params, tokens))


def _train_paper(n_seeds: int, n_steps: int) -> "rltm_jax.Result":
    config = rltm_jax.load_config("paper", epochs=n_steps, npmi_every=1)
    vectors = np.random.default_rng(0).normal(0, 0.05, (N_TEXTS, 384))
    corpus = rltm_jax.make_corpus(planted_texts()[0], config, embeddings=vectors)
    return rltm_jax.train(config, corpus, n_seeds)


def _write_expected(folder: Path, n_seeds: int) -> None:
    texts, tokens, _ = planted_texts()
    model = rltm_jax.TopicModel.load(folder / "model")
    np.savez(
        folder / "expected.npz",
        vectors=_encode(tokens, "float32"),
        proportions=model.transform(texts, embeddings=folder / "vectors.npy"),
        **_train_paper(n_seeds, COMPARED_STEPS).history,
    )


if __name__ == "__main__":
    _write_expected(Path(sys.argv[1]), int(sys.argv[2]))
