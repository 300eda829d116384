"""What the benchmarks share: arguments, 20 Newsgroups, clocks and tables."""

import argparse
import platform
import re
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import rltm_jax
from rltm_jax.corpus import Corpus
from rltm_jax.runs.devices import describe_devices
from rltm_jax.runs.memory import count_workers
from rltm_jax.runs.program import dense_weights
from rltm_jax.sweeps.datasets import read_dataset
from rltm_jax.text.languages import ENGLISH_ENCODER


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument(
        "--data-dir",
        type=Path,
        default=Path("../shared/data"),
        help="holds 20newsgroups.jsonl.gz and 20newsgroups.all-MiniLM-L6-v2.npy",
    )
    return made


def newsgroups(data_dir: Path, config: Any = "paper") -> Corpus:
    texts, split, embeddings, *_ = read_dataset(data_dir, "20newsgroups", ENGLISH_ENCODER)
    return rltm_jax.make_corpus(texts, config, embeddings=embeddings, split=split)


def newsgroups_flags(data_dir: Path) -> list[str]:
    stem = data_dir / "20newsgroups"
    return [
        f"{stem}.jsonl.gz",
        f"--embeddings={stem}.{ENGLISH_ENCODER}.npy",
        "--split-column=split",
    ]


def seconds(function: Callable[[], Any]) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def product_rate() -> float:
    """The machine's FLOP/s in a large NumPy product."""
    square = np.ones((3072, 3072), np.float32)
    return 2 * 3072**3 / min(seconds(lambda: square @ square) for _ in range(5))


def product_flops(spec: rltm_jax.Spec) -> int:
    """For one document of the paper's model: three products a weight, but two in a first layer.

    REINFORCE's baseline adds one of the decoder. Those of K by K, and the counts', are left out.
    """
    first_layers = 2 * spec.embedding_size * spec.hidden_sizes[0]
    baseline = (spec.estimator == "reinforce") * spec.n_topics * spec.vocab_size
    return 2 * (3 * dense_weights(spec) - first_layers + baseline)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    print(
        f"{model[1] if model else platform.processor()}; JAX {jax.__version__} on "
        f"{describe_devices(jax.device_count())}, {count_workers()} at a time\n"
    )
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{x:.3g}" if isinstance(x, float) else str(x) for x in row), "|")
