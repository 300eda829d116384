"""A corpus as a config reads it: its rows, their scaling, their graph, and the arrays to feed."""

import functools
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from ml_collections import ConfigDict

from rltm_jax.clustering.graph import REWARD_HOPS, Graph, build_graph
from rltm_jax.corpus import Corpus
from rltm_jax.disk.spool import join, row_blocks, slices, stack_counts
from rltm_jax.embedding.scaling import Scaled, Scaling
from rltm_jax.runs import devices
from rltm_jax.runs.feed import Feed, NpmiRows
from rltm_jax.runs.loop import Documents

SAMPLE = 20_000  # documents on which runs are compared; by judgement
# The graph's documents: at least so many, or this share of all, up to a bound. The search for
# neighbours grows with their square, and the host's work with their number. By judgement.
CPU_GRAPH = 20_000, 0.1, 100_000
ACCELERATOR_GRAPH = 100_000, 0.2, 200_000

# What is costly, and the same for every config, is made once for a corpus.
_graphs: weakref.WeakKeyDictionary[Corpus, dict[int, Graph]] = weakref.WeakKeyDictionary()
_references: weakref.WeakKeyDictionary[Corpus, NpmiRows] = weakref.WeakKeyDictionary()
_building = threading.Lock()


def graph_size(config: ConfigDict, corpus: Corpus) -> int:
    least, share, most = CPU_GRAPH if devices.on_cpu() else ACCELERATOR_GRAPH
    return config.graph_size or int(np.clip(share * len(corpus.train_rows), least, most))


def graph_rows(config: ConfigDict, corpus: Corpus) -> np.ndarray:
    """No seed picks them, so that all runs and all points of a sweep share one graph."""
    return sample_of(corpus.in_order(corpus.train_rows), graph_size(config, corpus), seed=0)


def sample_of(rows: np.ndarray, size: int, seed: int) -> np.ndarray:
    """They keep their order."""
    return rows[np.sort(np.random.default_rng(seed).permutation(len(rows))[:size])]


def graph_of(config: ConfigDict, corpus: Corpus) -> Graph:
    """Of the centred embeddings of `graph_rows`."""
    assert corpus.embeddings is not None
    size = graph_size(config, corpus)
    with _building:
        known = _graphs.setdefault(corpus, {})
        if size not in known:
            rows = graph_rows(config, corpus)
            vectors = np.asarray(corpus.embeddings[rows], np.float32)
            vectors -= vectors.mean(0, dtype=np.float64).astype(np.float32)
            known[size] = build_graph(vectors, corpus.counts[rows])
        return known[size]


def training_rows(config: ConfigDict, corpus: Corpus) -> np.ndarray:
    """Only the graph's documents have neighbours. The policy carries over to the others."""
    if "neighbours" in config.rewards:
        return graph_rows(config, corpus)
    return corpus.train_rows


def reference_rows(config: ConfigDict, corpus: Corpus) -> np.ndarray:
    """Where NPMI is counted in training. It picks the best epoch and seed, and stops a run."""
    if config.paper_protocol:
        return np.flatnonzero(corpus.has_words)
    if len(corpus.validation_rows):
        return corpus.validation_rows
    return np.flatnonzero(corpus.has_words & ~corpus.is_held_out)


def input_settings(config: ConfigDict) -> tuple:
    """Configs that agree in these can share their `Inputs`."""
    has_neighbours = "neighbours" in config.rewards
    return config.binary_counts, config.center_embeddings, config.graph_size, has_neighbours


class Inputs:
    """Serves every plan of one corpus and the same `input_settings`."""

    def __init__(self, config: ConfigDict, corpus: Corpus) -> None:
        self.config = config
        self.corpus = corpus
        self.train_rows = training_rows(config, corpus)
        center = None
        if config.center_embeddings and corpus.embeddings is not None:
            rows = corpus.in_order(corpus.train_rows)
            sums = [corpus.embeddings[rows[x]].sum(0, dtype=np.float64) for x in slices(len(rows))]
            center = (np.sum(sums, 0) / len(rows)).astype(np.float32)
        scaling = Scaling(config.binary_counts, center)
        self.scaled = Scaled(corpus.counts, corpus.embeddings, scaling, corpus.n_terms)

    @property
    def graph(self) -> Graph:
        return graph_of(self.config, self.corpus)

    @functools.cached_property
    def graph_rows(self) -> np.ndarray:
        return graph_rows(self.config, self.corpus)

    @functools.cached_property
    def graph_documents(self) -> Documents:
        return self.documents(self.graph_rows)

    @functools.cached_property
    def neighbourhood(self) -> np.ndarray:
        """The mean embedding around each of the graph's documents."""
        return self.graph.walk(self.graph_documents.embeddings, REWARD_HOPS)

    def documents(self, rows: np.ndarray) -> Documents:
        """Many lie on disk, as their corpus does. Each has only itself for its neighbourhood."""
        corpus = self.corpus
        blocks = (self.scaled.scaling.counts(x) for _, x in row_blocks(corpus.counts, rows))
        embeddings = None
        if corpus.embeddings is not None:
            scale = self.scaled.scaling.embeddings
            embeddings = join(scale(corpus.embeddings[rows[part]]) for part in slices(len(rows)))
        return Documents(
            counts=stack_counts(blocks),
            embeddings=embeddings,
            neighbourhood=embeddings if "neighbours" in self.config.rewards else None,
            columns={name: values[rows] for name, values in corpus.columns.items()},
        )

    @functools.cached_property
    def feed(self) -> Feed:
        corpus = self.corpus
        around = None
        if "neighbours" in self.config.rewards:
            training = self.graph_documents
            around = ThreadPoolExecutor(1).submit(lambda: self.neighbourhood)
        else:
            training = self.documents(self.train_rows)
        rows = reference_rows(self.config, corpus)
        if corpus not in _references or not np.array_equal(_references[corpus].rows, rows):
            _references[corpus] = NpmiRows(corpus.counts, rows)
        return Feed(training, self.documents(corpus.test_rows), _references[corpus], around)
