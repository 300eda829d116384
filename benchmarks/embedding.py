"""Embedding 2,000 posts, against `SentenceTransformer.encode` with its defaults."""

import os
import tempfile
import time
from collections import defaultdict

import numpy as np
from common import newsgroups_flags, parser, print_table
from sentence_transformers import SentenceTransformer

from rltm_jax.embedding.precision import fast_precision
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.embedding.vectors import Encoding, embed
from rltm_jax.readers.records import read_records
from rltm_jax.text.languages import ENGLISH_ENCODER

PART = 500  # the cases take turns, so that a change in the machine's load falls on all alike


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--posts", type=int, default=2000)
    asking.add_argument("--backends", nargs="*", default=[], help="onnx, openvino: if installed")
    arguments = asking.parse_args()
    texts = read_records(newsgroups_flags(arguments.data_dir)[0]).texts[::9][: arguments.posts]
    cases = {
        "`SentenceTransformer.encode`": SentenceTransformer(ENGLISH_ENCODER).encode,
    }
    for precision in dict.fromkeys(("float32", fast_precision())):
        how = Encoding(precision=precision)
        cases[f"ours, {precision}"] = lambda some, how=how: embed(some, ENGLISH_ENCODER, how)[0]
    for name in arguments.backends:
        model = SentenceTransformer(ENGLISH_ENCODER, backend=name)
        cases[f"{name}, batches of 4"] = lambda some, model=model: model.encode(some, batch_size=4)
    times, vectors = defaultdict(float), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RLTM_CACHE"] = folder
        for encode in cases.values():
            encode(["This loads the encoder. " * 50])
        for start in range(0, len(texts), PART):
            for name, encode in cases.items():
                started = time.perf_counter()
                vectors[name].extend(unit_rows(encode(texts[start : start + PART])))
                times[name] += time.perf_counter() - started
    first = next(iter(cases))
    rows = [
        (name, t, times[first] / t, f"{np.vecdot(vectors[name], vectors[first]).min():.6f}")
        for name, t in times.items()
    ]
    print_table(["how", "s", "times as fast", "least cosine"], rows)


if __name__ == "__main__":
    main()
