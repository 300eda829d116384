"""The labelled corpora, and runs on them that are kept on disk and scored alike."""

import functools
import time
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock, Timeout
from peers import Job, Topics

from rltm_jax import load_config, make_corpus, metrics
from rltm_jax.corpus.languages import ENGLISH_ENCODER
from rltm_jax.metrics.coherence import npmi_from_counts
from rltm_jax.readers.records import read_records

DEVELOPMENT = ("20newsgroups", "stackoverflow", "tweets")
CONFIRMATION = ("googlenews", "snippets", "movie_reviews")
COLUMNS = ("NPMI", "strict NPMI", "diversity", "ARI", "NMI", "instability", "CPU s")


class Labelled(NamedTuple):
    job: Job
    labels: Sequence[str]


def add_arguments(parser: ArgumentParser, corpora: tuple[str, ...]) -> ArgumentParser:
    parser.add_argument("--corpora", nargs="+", default=corpora)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--out", type=Path, required=True, help="finished runs here are reused")
    return parser


@functools.cache
def labelled(data_dir: Path, name: str) -> Labelled:
    """With the default config's vocabulary, which every model then shares."""
    records = read_records(data_dir / f"{name}.jsonl.gz", label="label")
    labels, given = records.columns["label"], data_dir / f"{name}.{ENGLISH_ENCODER}.npy"
    config = load_config(n_topics=len(set(labels)))
    corpus = make_corpus(records.texts, config, embeddings=given if given.exists() else None)
    return Labelled(Job(corpus, records.texts, config.n_topics), labels)


def run_once(path: Path, model: Callable[..., Topics], data: Labelled, seed: int) -> None:
    """Skips a run that is stored or that another process has begun, so several can share a job."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path.with_suffix(".lock"), timeout=0):
            if not path.exists():
                started = time.process_time()
                topics = model(data.job, seed)
                np.savez(path, seconds=time.process_time() - started, **topics._asdict())
    except Timeout:
        pass


def score(runs: list, data: Labelled) -> list[str]:
    """COLUMNS: means over the runs, but the median time, since a first run also compiles."""
    figures = []
    for run in runs:
        aligned = metrics.alignment(run["documents"], data.labels)
        npmis = np.mean(npmi_from_counts(run["words"][:, :10], data.job.corpus.counts), axis=1)
        figures.append([*npmis, metrics.diversity(run["words"]), aligned["ari"], aligned["nmi"]])
    instability = metrics.instability([run["words"].tolist() for run in runs])
    seconds = np.median([run["seconds"] for run in runs])
    return [*(f"{x:.3f}" for x in (*np.mean(figures, 0), instability)), f"{seconds:.0f}"]
