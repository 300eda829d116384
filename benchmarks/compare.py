"""Our default beside its peers, or without each of its ingredients, on the labelled corpora.

The peers need the `peers` extra. Times are CPU seconds, so pin each process to one core:

    taskset -c 0 python benchmarks/compare.py --out runs/compare
    python benchmarks/compare.py --out runs/compare --ingredients --corpora tweets
"""

import contextlib
import functools
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from common import LABELLED, WHOLE_DOCUMENTS, parser, print_table, read_corpus
from filelock import FileLock, Timeout
from peers import MODELS, Job, ours
from scipy import sparse

from rltm_jax import load_config, make_corpus, metrics
from rltm_jax.clustering.membership import renumber, sum_by
from rltm_jax.config import CORPUS_SETTINGS
from rltm_jax.fit.ranking import top_ids, word_relevance
from rltm_jax.inference.kernels import TAIL
from rltm_jax.scores.coherence import npmi_from_counts

COLUMNS = ("runs", "ARI", "NMI", "NPMI, c-TF-IDF", "NPMI, our ranking", "instability", "CPU s")

# Each is a change of settings, or of a constant that is named by its module.
INGREDIENTS: dict[str, dict[str, Any]] = {
    "default": {},
    "no training": {"epochs": 0},
    "no neighbours reward": {"neighbour_weight": 0},
    "no words reward": {"rewards": ["neighbours"]},
    "a policy that reads no words": {"inputs": "embedding"},
    "a k-means start": {"start": "kmeans"},
    "no words in the graph": {"clustering.graph.WORD_WEIGHT": 0},
    "links of equal weight": {"clustering.graph.RANK_DECAY": 0},
    "no words in what is clustered": {"clustering.graph.LATENT_WEIGHT": 0},
    "one tree": {"clustering.divisions.TREES": 1},
    "always equal sizes": {"clustering.divisions.MOST_STRAIN": 1},
    "never equal sizes": {"clustering.divisions.MOST_STRAIN": -1},
    "twelve runs": {"seeds": 12},
    "no phrases or inflections": {"phrases": False, "merge_inflections": False},
    "all copies": {"limit_copies": False},
    "the exact estimator": {"estimator": "exact"},
}


@functools.cache
def labelled(data_dir: Path, name: str) -> tuple[Job, np.ndarray]:
    """With the default config's vocabulary, which every model then shares."""
    data = read_corpus(data_dir, name)
    config = load_config(n_topics=len(set(data.labels)))
    corpus = make_corpus(data.texts, config, embeddings=data.vectors)
    return Job(corpus, config.n_topics), data.labels


def changed(job: Job, seed: int, changes: dict[str, Any]) -> dict[str, Any]:
    settings = {name: x for name, x in changes.items() if "." not in name}
    if settings.keys() & CORPUS_SETTINGS.keys():
        config = load_config(n_topics=job.n_topics, **settings)
        corpus = make_corpus(job.corpus.texts, config, embeddings=job.corpus.embeddings)
        job = job._replace(corpus=corpus)
    with contextlib.ExitStack() as patches:
        for name in changes.keys() - settings.keys():
            patches.enter_context(mock.patch(f"rltm_jax.{name}", changes[name]))
        return ours(job, seed, **settings)


def runs_of(arguments: Namespace, name: str, title: str, model: Callable[..., dict]) -> list[dict]:
    """Skips a run that is stored or that another process has begun, so several can share a job."""
    paths = [arguments.out / f"{name}-{title}-{seed}.npz" for seed in range(arguments.runs)]
    arguments.out.mkdir(parents=True, exist_ok=True)
    for seed, path in enumerate(paths):
        with contextlib.suppress(Timeout), FileLock(path.with_suffix(".lock"), timeout=0):
            if not path.exists() and not arguments.stored:
                job, _ = labelled(arguments.data_dir, name)
                if name in WHOLE_DOCUMENTS and model is ours:
                    job = job._replace(corpus=make_corpus(job.corpus.texts))
                started = time.process_time()
                found = model(job, seed)
                np.savez(path, seconds=time.process_time() - started, **found)
    return [dict(np.load(path)) for path in paths if path.exists()]


def class_tfidf(counts: sparse.csr_array, clusters: np.ndarray) -> np.ndarray:
    """BERTopic's weights: a word's share of its cluster, times log(1 + mean size / its count)."""
    by_cluster = sum_by(clusters, counts)
    sizes = np.maximum(by_cluster.sum(1, keepdims=True), 1)
    return by_cluster / sizes * np.log1p(sizes.mean() / np.maximum(by_cluster.sum(0), 1))


def our_ranking(counts: sparse.csr_array, clusters: np.ndarray) -> np.ndarray:
    n_topics = clusters.max() + 1
    n_documents, n_words = counts.shape
    shares = np.eye(n_topics)[clusters] * (1 - TAIL) + TAIL / n_topics
    return word_relevance(shares, counts, np.arange(n_documents), np.zeros(n_words))


def spread(values: Sequence[float]) -> str:
    """The mean ± half the range."""
    mean = f"{np.mean(values):.3f}"
    return f"{mean} ± {np.ptp(values) / 2:.3f}" if len(values) > 1 else mean


def score(runs: list[dict], job: Job, labels: np.ndarray) -> list[str]:
    """COLUMNS. Words are ranked on the even rows, and their strict NPMI is that in the odd rows."""
    counts = job.corpus.counts
    figures = []
    words = []
    for run in runs:
        aligned = metrics.alignment(run["documents"], labels)
        seen = renumber(run["documents"][::2] + 1)
        tops = [top_ids(rank(counts[::2], seen), 10) for rank in (class_tfidf, our_ranking)]
        npmis = [npmi_from_counts(top, counts[1::2])[1].mean() for top in tops]
        figures.append([aligned["ari"], aligned["nmi"], *npmis])
        words.append(top_ids(our_ranking(counts, renumber(run["documents"] + 1))).tolist())
    instability = f"{metrics.instability(words):.3f}" if len(runs) > 1 else ""
    seconds = min(run["seconds"] for run in runs)  # a first run also compiles
    return [str(len(runs)), *map(spread, np.transpose(figures)), instability, f"{seconds:.0f}"]


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--corpora", nargs="+", default=LABELLED)
    asking.add_argument("--ingredients", action="store_true", help="in place of the peers")
    asking.add_argument("--models", nargs="+", choices=list(MODELS | INGREDIENTS))
    asking.add_argument("--runs", type=int, default=2)
    asking.add_argument("--out", type=Path, required=True, help="finished runs here are reused")
    asking.add_argument("--stored", action="store_true", help="score those, and run nothing")
    arguments = asking.parse_args()
    variants = {name: functools.partial(changed, changes=x) for name, x in INGREDIENTS.items()}
    titles = arguments.models or (INGREDIENTS if arguments.ingredients else MODELS)
    rows = []
    for name in arguments.corpora:
        for title in titles:
            if runs := runs_of(arguments, name, title, (variants | MODELS)[title]):
                rows.append((name, title, *score(runs, *labelled(arguments.data_dir, name))))
    print_table(["corpus", "model", *COLUMNS], rows)


if __name__ == "__main__":
    main()
