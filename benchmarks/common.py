"""What the benchmarks share: arguments, corpora, clocks and tables."""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

import rltm_jax
from rltm_jax.corpus import Corpus
from rltm_jax.embedding.vectors import embed
from rltm_jax.runs.devices import count_workers, describe_devices
from rltm_jax.runs.program import dense_weights
from rltm_jax.sweeps.datasets import read_dataset
from rltm_jax.text.languages import ENGLISH_ENCODER

LABELLED = (
    *("20newsgroups", "stackoverflow", "tweets", "banking77", "snippets", "agnews", "googlenews"),
    *("clinc150", "reuters", "insurance", "complaints", "ohsumed", "biographies"),
)
WHOLE_DOCUMENTS = ("biographies",)  # which the default reads in its own way


class Texts(NamedTuple):
    texts: list[str]
    vectors: np.ndarray
    codes: list[list[str]]

    def take(self, rows: Any) -> "Texts":
        texts = [self.texts[row] for row in rows]
        return Texts(texts, self.vectors[rows], [self.codes[row] for row in rows])

    @property
    def labels(self) -> np.ndarray:
        return np.array([codes[0] for codes in self.codes])


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument(
        "--data-dir",
        type=Path,
        default=Path("../shared/data"),
        help="holds each corpus as NAME.jsonl.gz, and any vectors as NAME.all-MiniLM-L6-v2.npy",
    )
    return made


def read_corpus(data_dir: Path, name: str) -> Texts:
    """A labelled corpus, with the vectors that lie beside it or else the default encoder's."""
    table = pd.read_json(data_dir / f"{name}.jsonl.gz", lines=True, dtype=False)
    texts = table["text"].tolist()
    given = data_dir / f"{name}.{ENGLISH_ENCODER}.npy"
    vectors = np.load(given).astype("f") if given.exists() else embed(texts, ENGLISH_ENCODER)[0]
    codes = table["codes"] if "codes" in table else [[label] for label in table["label"]]
    return Texts(texts, vectors, [[f"code {code}" for code in some] for some in codes])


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


def rltm(*arguments: object) -> tuple[float, float]:
    """The command's seconds, and its peak memory in GB."""
    command = [sys.executable, "-m", "rltm_jax", *map(str, arguments)]
    started = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    unit = 1e-9 if sys.platform == "darwin" else 1024e-9
    return time.perf_counter() - started, usage.ru_maxrss * unit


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
