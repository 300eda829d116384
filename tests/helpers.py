import csv
import itertools
import json
import math
import os
import subprocess
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

STORED = Path(__file__).with_name("stored")

# One shape for most tests, so that they share their compiled programs.
SMALL = {"n_topics": 4, "batch_size": 100, "chunk_size": 1}
SMALL_MLP = SMALL | {"hidden_sizes": (16,)}  # for the paper's policy, which this setting asks for


class Planted(NamedTuple):
    texts: list
    embeddings: np.ndarray
    labels: np.ndarray
    topics: list


def made_up_words(n):
    return [
        "q" + "".join(x) for x in itertools.islice(itertools.product("bcdfghjklm", repeat=3), n)
    ]


def encode(texts):
    """A stand-in encoder: the mean of a fixed random vector for each word."""

    def vector(word):
        return np.random.default_rng(zlib.crc32(word.encode())).normal(size=24)

    sums = np.array([sum(map(vector, text.lower().split()), np.zeros(24)) for text in texts])
    return (sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)).astype("f")


def planted(n_topics=4, n_documents=400, seed=0):
    """Each document has 16 words of its topic's 15, and 4 of 20 that belong to none."""
    rng = np.random.default_rng(seed)
    words = made_up_words(15 * n_topics + 20)
    topics = [words[15 * k : 15 * k + 15] for k in range(n_topics)]
    labels = rng.permutation(n_documents) % n_topics
    texts = [" ".join([*rng.choice(topics[k], 16), *rng.choice(words[-20:], 4)]) for k in labels]
    return Planted(texts, encode(texts), labels, topics)


def normalise(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def brute_npmi(topic, units, never):
    """`units` are the documents or windows, each a collection of words."""
    units, scores = list(map(set, units)), []
    for a, b in itertools.combinations(topic, 2):
        pa, pb, both = (sum(x <= u for u in units) / len(units) for x in ({a}, {b}, {a, b}))
        defined = 0 < both < 1
        scores.append(math.log(both / pa / pb) / -math.log(both) if defined else both or never)
    return sum(scores) / len(scores)


def start_commands(commands, n_devices=1, cwd=None):
    """On the CPU. `finish_commands` gives the statuses, output and errors."""
    script, listed = Path(__file__).with_name("commands.py"), [list(map(str, x)) for x in commands]
    env = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(n_devices)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, script, json.dumps(listed)]
    return subprocess.Popen(command, env=env, cwd=cwd, **pipes)


def finish_commands(child):
    try:
        printed, messages = child.communicate(timeout=900)
    finally:
        child.kill()
    assert child.returncode == 0, messages
    return json.loads(printed.splitlines()[-1]), printed, messages


def assert_same_run(found, expected, n_seeds, rtol=1e-3):
    """Two run folders' first seeds, to rounding."""
    for name, columns in (("history", ["step", "loss", "kl"]), ("seed_topics", ["weight"])):
        ours, theirs = (pd.read_csv(x / f"{name}.csv") for x in (found, expected))
        np.testing.assert_allclose(
            ours[columns], theirs[columns][theirs["seed"] < n_seeds], rtol=rtol, atol=rtol / 10
        )
    seeds = (json.loads((x / "summary.json").read_text())["seeds"] for x in (found, expected))
    ours, theirs = (pd.DataFrame(x[:n_seeds])[["npmi", "test_loss"]] for x in seeds)
    np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=0.02)
