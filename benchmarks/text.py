"""The speed of the text's stages, and what predicting embeddings costs in accuracy.

counting  Cleaning and counting 20 Newsgroups, and awkward texts: one piece over and over. Twice
          the length should take twice the time.
encoder   Our encoder against `SentenceTransformer.encode` at each precision, both warmed up. The
          last row times a new process that embeds ten texts.
sampling  The default on 20 Newsgroups with predicted embeddings, and with every post embedded.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from common import parser, print_table, seconds

from rltm_jax import TopicModel, load_config, metrics
from rltm_jax.corpus import Corpus, count_corpus
from rltm_jax.embedding.precision import fast_precision
from rltm_jax.embedding.vectors import Encoding, embed
from rltm_jax.readers.columns import as_texts
from rltm_jax.readers.formats import read_table
from rltm_jax.text.languages import ENGLISH_ENCODER
from rltm_jax.text.weighting import unit_rows
from rltm_jax.text.words import count_terms

PIECES = ("a", "<", "<a b='", "<div>a</b>", "<!--", "&a", "a.", "a-\n", "From: a\n", "On A ")
PIECES += ("a@b.cc ", "\u0301\u0316", "Ã©")
N_TEXTS = {"banking77": 6000, "agnews": 2000, "20newsgroups": 500}  # about 100,000 tokens of each
TURNS = 2  # the encoders take turns, so that a change in the machine's load falls on both alike
FROM_COLD = (
    "from sentence_transformers import SentenceTransformer as S; S(name).encode(texts)",
    "from rltm_jax.embedding.vectors import embed; embed(texts, name)",
)

Encode = Callable[[list[str]], np.ndarray]


def read_column(arguments: argparse.Namespace, corpus: str, column: str = "text") -> list[str]:
    return read_table(arguments.data_dir / f"{corpus}.jsonl.gz")[column].tolist()


def clean_and_count(texts: list[str], corpus: Corpus) -> None:
    cleaned = corpus.preprocessing.cleaned(as_texts(texts))
    count_terms(cleaned, corpus.preprocessing, corpus.vocabulary)


def counting(arguments: argparse.Namespace) -> None:
    texts = read_column(arguments, "20newsgroups")
    learn = partial(count_corpus, texts, load_config(n_topics=20))
    corpus = learn()
    times = [seconds(learn), seconds(partial(clean_and_count, texts, corpus))]
    print_table(["a fit's counting, s", "as new texts, s"], [times])

    rows = []
    for piece in PIECES:
        text = piece * (200_000 // len(piece))
        once = seconds(partial(clean_and_count, [f"</a><a>{text}"], corpus))
        twice = seconds(partial(clean_and_count, [f"</a><a>{text}{text}"], corpus))
        rows.append([ascii(piece), once, twice / once])
    print_table(["piece", "200,000 characters, s", "twice as many, ratio"], rows)


def embed_uncached(name: str, precision: str, texts: list[str]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RLTM_CACHE"] = folder
        return embed(texts, name, Encoding(precision=precision))[0]


def race(theirs: Encode, ours: Encode, texts: list[str]) -> list[float | str]:
    theirs(texts[:8])
    ours(texts[::TURNS])  # these compile the shapes
    ours([max(texts, key=len)])
    times = np.zeros(2)
    least_cosine = 1.0
    for turn in range(TURNS):
        found = []
        for number, encode in enumerate((theirs, ours)):
            started = time.perf_counter()
            found.append(unit_rows(encode(texts[turn::TURNS])))
            times[number] += time.perf_counter() - started
        least_cosine = min(least_cosine, np.vecdot(*found).min())
    return [*times, times[0] / times[1], f"{least_cosine:.6f}"]


def from_cold(name: str, code: str) -> float:
    command = [sys.executable, "-c", f"name, texts = {name!r}, list('0123456789'); {code}"]
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"RLTM_CACHE": folder, "HF_HUB_OFFLINE": "1"}
        return seconds(lambda: subprocess.run(command, env=env, check=True, capture_output=True))


def encoder(arguments: argparse.Namespace) -> None:
    import torch
    from sentence_transformers import SentenceTransformer

    rows = []
    for precision in sorted({"float32", fast_precision()}):
        theirs = SentenceTransformer(arguments.encoder).to(getattr(torch, precision)).encode
        ours = partial(embed_uncached, arguments.encoder, precision)
        for corpus, usual in N_TEXTS.items():
            n_texts = round(usual * arguments.scale)
            # Without copies, which ours would skip.
            texts = list(dict.fromkeys(filter(None, read_column(arguments, corpus))))
            texts = texts[:: max(len(texts) // n_texts, 1)][:n_texts]
            rows.append([f"{len(texts):,} of {corpus}, {precision}", *race(theirs, ours, texts)])
    times = [from_cold(arguments.encoder, code) for code in FROM_COLD]
    rows.append(["ten texts in a new process", *times, times[0] / times[1], ""])
    header = ["texts", "sentence-transformers, s", "ours, s", "times as fast", "least cosine"]
    print_table(header, rows)


def sampling(arguments: argparse.Namespace) -> None:
    texts = read_column(arguments, "20newsgroups")
    labels = read_column(arguments, "20newsgroups", "label")
    rows = []
    for embed_all in (False, True):
        model = TopicModel(20, encoder=arguments.encoder, settings={"embed_all": embed_all})
        proportions = model.fit(texts).proportions_
        has_topic = ~np.isnan(proportions[:, 0])
        scores = metrics.alignment(proportions[has_topic].argmax(1), np.array(labels)[has_topic])
        rows.append(["every post" if embed_all else "a sample", scores["ari"], scores["nmi"]])
    print_table(["embedded", "ARI", "NMI"], rows)


def main() -> None:
    jobs = {"counting": counting, "encoder": encoder, "sampling": sampling}
    asking = parser(__doc__)
    asking.add_argument("job", choices=jobs)
    asking.add_argument("--encoder", default=ENGLISH_ENCODER)
    asking.add_argument("--scale", type=float, default=1, help="of the encoder's numbers of texts")
    arguments = asking.parse_args()
    jobs[arguments.job](arguments)


if __name__ == "__main__":
    main()
