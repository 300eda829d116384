"""The labelled corpora, and runs on them that are kept on disk and scored alike."""

import functools
import time
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock, Timeout
from peers import Job
from scipy import sparse

from rltm_jax import load_config, make_corpus, metrics
from rltm_jax.clustering.membership import renumber, sum_by
from rltm_jax.fit.ranking import top_ids, word_relevance
from rltm_jax.inference.kernels import TAIL
from rltm_jax.readers.records import read_records
from rltm_jax.scores.coherence import npmi_from_counts
from rltm_jax.text.languages import ENGLISH_ENCODER

CORPORA = (
    *("20newsgroups", "stackoverflow", "tweets", "banking77", "snippets"),
    *("agnews", "googlenews", "clinc150", "reuters", "insurance"),
)
COLUMNS = ("runs", "ARI", "NMI", "NPMI, c-TF-IDF", "NPMI, our ranking", "instability", "CPU s")


class Labelled(NamedTuple):
    job: Job
    labels: Sequence[str]


def add_arguments(parser: ArgumentParser, corpora: tuple[str, ...]) -> ArgumentParser:
    parser.add_argument("--corpora", nargs="+", default=corpora)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--out", type=Path, required=True, help="finished runs here are reused")
    parser.add_argument("--stored", action="store_true", help="score those, and run nothing")
    return parser


@functools.cache
def labelled(data_dir: Path, name: str) -> Labelled:
    """With the default config's vocabulary, which every model then shares."""
    records = read_records(data_dir / f"{name}.jsonl.gz", label="label")
    labels, given = records.columns["label"], data_dir / f"{name}.{ENGLISH_ENCODER}.npy"
    config = load_config(n_topics=len(set(labels)))
    corpus = make_corpus(records.texts, config, embeddings=given if given.exists() else None)
    return Labelled(Job(corpus, config.n_topics), labels)


def runs_of(arguments: Any, name: str, title: str, model: Callable[..., dict]) -> list[dict]:
    """Skips a run that is stored or that another process has begun, so several can share a job."""
    paths = [arguments.out / f"{name}-{title}-{seed}.npz" for seed in range(arguments.runs)]
    arguments.out.mkdir(parents=True, exist_ok=True)
    for seed, path in enumerate(paths):
        try:
            with FileLock(path.with_suffix(".lock"), timeout=0):
                if not path.exists() and not arguments.stored:
                    job, started = labelled(arguments.data_dir, name).job, time.process_time()
                    found = model(job, seed)
                    np.savez(path, seconds=time.process_time() - started, **found)
        except Timeout:
            pass
    return [dict(np.load(path)) for path in paths if path.exists()]


def class_tfidf(counts: sparse.csr_array, clusters: np.ndarray) -> np.ndarray:
    """BERTopic's weights: a word's share of its cluster, times log(1 + mean size / its count)."""
    by_cluster = sum_by(clusters, counts)
    sizes = np.maximum(by_cluster.sum(1, keepdims=True), 1)
    return by_cluster / sizes * np.log1p(sizes.mean() / np.maximum(by_cluster.sum(0), 1))


def our_ranking(counts: sparse.csr_array, clusters: np.ndarray) -> np.ndarray:
    n_topics, (n_documents, n_words) = clusters.max() + 1, counts.shape
    shares = np.eye(n_topics)[clusters] * (1 - TAIL) + TAIL / n_topics
    return word_relevance(shares, counts, np.arange(n_documents), np.zeros(n_words))


def spread(values: Sequence[float]) -> str:
    """The mean ± half the range."""
    return f"{np.mean(values):.3f}" + f" ± {np.ptp(values) / 2:.3f}" * (len(values) > 1)


def score(runs: list[dict], data: Labelled) -> list[str]:
    """COLUMNS. Words are ranked on the even rows, and their strict NPMI is that in the odd rows."""
    counts, figures, words = data.job.corpus.counts, [], []
    for run in runs:
        aligned, seen = (
            metrics.alignment(run["documents"], data.labels),
            renumber(run["documents"][::2] + 1),
        )
        tops = (top_ids(rank(counts[::2], seen), 10) for rank in (class_tfidf, our_ranking))
        npmis = (npmi_from_counts(top, counts[1::2])[1].mean() for top in tops)
        figures.append([aligned["ari"], aligned["nmi"], *npmis])
        words.append(top_ids(our_ranking(counts, renumber(run["documents"] + 1))).tolist())
    instability = f"{metrics.instability(words):.3f}" if len(runs) > 1 else ""
    seconds = min(run["seconds"] for run in runs)  # a first run also compiles
    return [str(len(runs)), *map(spread, np.transpose(figures)), instability, f"{seconds:.0f}"]
