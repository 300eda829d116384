"""The encoder's rate against `SentenceTransformer.encode` with its defaults, at each precision.

Both are loaded and warmed up first. The last row times a new process that embeds ten texts.
"""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from common import parser, print_table, seconds
from sentence_transformers import SentenceTransformer

from rltm_jax.embedding.precision import fast_precision
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.embedding.vectors import Encoding, embed
from rltm_jax.readers.records import read_records
from rltm_jax.text.languages import ENGLISH_ENCODER

TEXTS = {"banking77": 6000, "agnews": 2000, "20newsgroups": 500}  # about 100,000 tokens of each
TURNS = 2  # the two take turns, so that a change in the machine's load falls on both alike
FROM_COLD = (
    "from sentence_transformers import SentenceTransformer as S; S(name).encode(texts)",
    "from rltm_jax.embedding.vectors import embed; embed(texts, name)",
)


def ours(name: str, precision: str, texts: list[str]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RLTM_CACHE"] = folder
        return embed(texts, name, Encoding(precision=precision))[0]


def race(encoders: list[Callable], texts: list[str]) -> tuple[float, float, float, str]:
    times, vectors = np.zeros(2), defaultdict(list)
    encoders[0](texts[:8])
    for some in (texts[::TURNS], [max(texts, key=len)]):  # these compile the shapes
        encoders[1](some)
    for part in (texts[turn::TURNS] for turn in range(TURNS)):
        for n, encode in enumerate(encoders):
            times[n] += seconds(lambda n=n, f=encode, x=part: vectors[n].extend(unit_rows(f(x))))
    return *times, times[0] / times[1], f"{np.vecdot(vectors[0], vectors[1]).min():.6f}"


def from_cold(name: str, code: str) -> float:
    command = [sys.executable, "-c", f"name, texts = {name!r}, list('0123456789'); {code}"]
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"RLTM_CACHE": folder, "HF_HUB_OFFLINE": "1"}
        return seconds(lambda: subprocess.run(command, env=env, check=True, capture_output=True))


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--encoder", default=ENGLISH_ENCODER)
    asking.add_argument("--corpora", nargs="*", default=list(TEXTS), choices=list(TEXTS))
    asking.add_argument("--precisions", nargs="+", default={"float32", fast_precision()})
    asking.add_argument("--scale", type=float, default=1, help="of the numbers of texts")
    asking.add_argument("--no-start", action="store_true", help="leaves the last row out")
    arguments, rows = asking.parse_args(), []
    for precision in sorted(arguments.precisions):
        theirs = SentenceTransformer(arguments.encoder).to(getattr(torch, precision)).encode
        for corpus in arguments.corpora:
            texts = read_records(arguments.data_dir / f"{corpus}.jsonl.gz").texts
            texts = list(dict.fromkeys(filter(None, texts)))  # or ours would skip the copies
            n_texts = round(TEXTS[corpus] * arguments.scale)
            texts = texts[:: max(len(texts) // n_texts, 1)][:n_texts]
            figures = race([theirs, partial(ours, arguments.encoder, precision)], texts)
            rows.append((f"{len(texts):,} of {corpus}, {precision}", *figures))
    if not arguments.no_start:
        times = [from_cold(arguments.encoder, code) for code in FROM_COLD]
        rows.append(("ten texts in a new process", *times, times[0] / times[1], ""))
    header = ["texts", "sentence-transformers, s", "ours, s", "times as fast", "least cosine"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
