"""The measurements of docs/reproduction.md and of the scores.

hoyle: Hoyle et al.'s protocol on labelled corpora, beside Gibbs LDA. It needs tomotopy.
coherence: 100 sets of 20 topics scored on 20 Newsgroups, beside gensim.
nytimes: one epoch of the New York Times' shape. It needs Linux and 8 GB of disk.
"""

import tempfile
import threading
import time
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd
from common import newsgroups, parser, print_table, seconds
from synthetic import synthetic

import rltm_jax
from rltm_jax import metrics
from rltm_jax.corpus import Corpus
from rltm_jax.scores.ensembles import Solution, score_ensembles, score_runs
from rltm_jax.sweeps.datasets import read_dataset
from rltm_jax.text.languages import ENGLISH_ENCODER

GIBBS_SWEEPS = 1000


def gibbs_lda(corpus: Corpus, n_topics: int, seed: int) -> Solution:
    """Its priors are drawn as the config's rates are: from half to twice the usual ones."""
    import tomotopy

    alpha, eta = [0.1, 0.01] * 2 ** np.random.default_rng(seed).uniform(-1, 1, 2)
    model = tomotopy.LDAModel(k=n_topics, alpha=alpha, eta=eta, seed=seed)
    model.burn_in = 200  # and then α is optimised every 10 sweeps
    vocabulary = np.array(corpus.vocabulary)
    rows = np.flatnonzero(corpus.has_words)
    for row in rows:
        counts = corpus.counts[[row]]
        model.add_doc(vocabulary[counts.indices].repeat(counts.data).tolist())
    model.train(GIBBS_SWEEPS, workers=1)
    proportions = np.full((len(corpus.is_blank), n_topics), np.nan)
    proportions[rows] = [document.get_topic_dist() for document in model.docs]
    topics = [[word for word, _ in model.get_topic_words(k, 50)] for k in range(n_topics)]
    return Solution(topics, proportions)


def hoyle(arguments: Namespace) -> None:
    """Both models get the same counts of the same words."""
    config = rltm_jax.load_config("hoyle")
    rows = []
    for name in arguments.corpora:
        raw = read_dataset(arguments.data_dir, name, ENGLISH_ENCODER)
        corpus = rltm_jax.make_corpus(raw.texts, config, embeddings=raw.embeddings)
        with tempfile.TemporaryDirectory() as out:
            rltm_jax.sweep(config, out, corpus=corpus, labels=raw.labels)
            ours = pd.read_csv(Path(out, "ensembles.csv")).drop(columns=["corpus", "runs"])
        rows += [{"corpus": name, "model": "ours"} | row for row in ours.to_dict("records")]
        runs = [gibbs_lda(corpus, config.n_topics, seed) for seed in range(len(config.grid))]
        size = config.ensemble_size
        lda = {"corpus": name, "model": "Gibbs LDA", "n_topics": config.n_topics}
        rows.append(lda | {"ensemble_size": 1} | score_runs(runs, raw.labels))
        rows.append(lda | {"ensemble_size": size} | score_ensembles(runs, raw.labels, size))
    print_table(list(rows[0]), [list(row.values()) for row in rows])


def coherence(arguments: Namespace) -> None:
    """gensim gets all sets at once, and its dictionary is built off the clock."""
    from gensim.corpora import Dictionary
    from gensim.models import CoherenceModel

    corpus = newsgroups(arguments.data_dir)
    raw = read_dataset(arguments.data_dir, "20newsgroups", ENGLISH_ENCODER)
    space = corpus.preprocessing.spacer()
    clean = corpus.preprocessing.cleaner()
    documents = [list(filter(None, map(clean, space(text).split()))) for text in raw.texts]
    # Topics as a model might find them: ten of each newsgroup's hundred most telling words.
    rng = np.random.default_rng(0)
    labels = np.array(raw.labels)
    shares = [corpus.counts[labels == x].sum(0) / corpus.counts.sum(0) for x in np.unique(labels)]
    pools = np.array(corpus.vocabulary)[np.argsort(shares)[:, -100:]]
    topics = [rng.choice(pool, 10, replace=False).tolist() for _ in range(100) for pool in pools]
    options = {"texts": documents, "dictionary": Dictionary(documents), "window_size": 10}

    def compare(some: list[list[str]]) -> tuple:
        ours = seconds(lambda: metrics.npmi(some, documents, window=10))
        gensim = seconds(CoherenceModel(topics=some, coherence="c_npmi", **options).get_coherence)
        return len(some) // 20, ours, gensim, gensim / ours

    header = ["sets", "metrics.npmi, s", "gensim's c_npmi, s", "times as fast"]
    print_table(header, [compare(topics[:20]), compare(topics)])


def watch_memory(readings: list[int]) -> None:
    """Bytes that no file backs."""
    while True:
        lines = (line.split() for line in Path("/proc/self/status").read_text().splitlines())
        readings.append(1024 * sum(int(x[1]) for x in lines if x[0] in ("RssAnon:", "RssShmem:")))
        time.sleep(0.02)


def nytimes(arguments: Namespace) -> None:
    readings: list[int] = []
    threading.Thread(target=watch_memory, args=(readings,), daemon=True).start()
    corpus = synthetic(arguments.documents, 480, 10_283, 300)
    result = rltm_jax.train(rltm_jax.load_config("nytimes", epochs=1), corpus)
    assert not result.state.failed.any()
    rows = [
        ("documents", f"{arguments.documents:,}"),
        ("distinct words in each", corpus.counts.nnz / arguments.documents),
        ("compiling, s", result.timing["compile_s"]),
        ("the epoch, with its NPMI, s", result.timing["train_s"]),
        ("peak memory that no file backs, GB", max(readings) / 1e9),
    ]
    print_table(["what", "figure"], rows)


def main() -> None:
    measurements = {function.__name__: function for function in (hoyle, coherence, nytimes)}
    asking = parser(__doc__)
    asking.add_argument("measurement", choices=measurements)
    asking.add_argument("--corpora", nargs="+", default=["tweets", "reuters"], help="for hoyle")
    asking.add_argument("--documents", type=int, default=1_800_000, help="for nytimes")
    arguments = asking.parse_args()
    measurements[arguments.measurement](arguments)


if __name__ == "__main__":
    main()
