"""Each document's nearest neighbours, as a graph. docs/method.md describes it."""

import threading
import weakref
from typing import NamedTuple

import jax
import numpy as np
from scipy import sparse

from rltm_jax.clustering.neighbours import find_nearest, project
from rltm_jax.clustering.walks import walk
from rltm_jax.corpus import Corpus
from rltm_jax.disk.spool import slices
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.text.weighting import rarity_of, tfidf

NEIGHBOURS = 15  # as in UMAP
WORD_WEIGHT = 0.5  # of the words' cosine beside the embeddings'; tuned on the labelled corpora
COMPARED_WORDS = 64  # a candidate's rarest, which bounds the work for long texts
RANK_DECAY = 2.0  # a link's weight falls by e to this power, from the nearest to the last
REWARD_HOPS = 3  # that make a document's neighbourhood; tuned on the labelled corpora


class Graph(NamedTuple):
    """Every array has a row for each document."""

    links: sparse.csr_array  # symmetric weights
    points: np.ndarray  # the vectors on their principal axes
    present: sparse.csr_array  # [documents, words] of 0 and 1

    def walk(self, values: np.ndarray, hops: int) -> np.ndarray:
        with jax.core.eval_context():  # real arrays, also under a user's `jit`
            return walk(self.links, values, hops)

    def among(self, rows: np.ndarray) -> "Graph":
        return Graph(self.links[rows][:, rows], self.points[rows], self.present[rows])


def build_graph(vectors: np.ndarray, counts: sparse.csr_array) -> Graph:
    present = sparse.csr_array(counts.sign(), dtype=np.float32)
    with jax.core.eval_context():
        points = project(vectors)
        return Graph(_link(*find_nearest(unit_rows(points)), present), points, present)


_graphs: weakref.WeakKeyDictionary[Corpus, dict[int, Graph]] = weakref.WeakKeyDictionary()
_building = threading.Lock()


def graph_rows(corpus: Corpus, size: int) -> np.ndarray:
    """No seed picks them, so that all runs and all points of a sweep share one graph."""
    return np.sort(np.random.default_rng(0).permutation(corpus.train_rows)[:size])


def graph_of(corpus: Corpus, size: int) -> Graph:
    """Of the centred embeddings of `graph_rows`. It is built once for a corpus."""
    assert corpus.embeddings is not None
    with _building:
        if size not in (known := _graphs.setdefault(corpus, {})):
            rows = graph_rows(corpus, size)
            vectors = np.asarray(corpus.embeddings[rows], np.float32)
            vectors -= vectors.mean(0, dtype=np.float64).astype(np.float32)
            known[size] = build_graph(vectors, corpus.counts[rows])
        return known[size]


def _link(
    cosines: np.ndarray, candidates: np.ndarray, present: sparse.csr_array
) -> sparse.csr_array:
    """Of a document's nearest by embedding, links those that are also nearest by their words."""
    n_documents = len(cosines)
    n_kept = min(NEIGHBOURS, max(n_documents // 10, 1))  # a small corpus has small themes
    scores = cosines + WORD_WEIGHT * _word_cosines(tfidf(present, rarity_of(present)), candidates)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :n_kept]
    columns = np.take_along_axis(candidates, order, axis=1).ravel()
    strengths = np.exp(-RANK_DECAY * np.arange(n_kept, dtype=np.float32) / n_kept)
    starts = n_kept * np.arange(n_documents + 1)
    entries = np.tile(strengths, n_documents), columns, starts
    directed = sparse.csr_array(entries, (n_documents, n_documents))
    return sparse.csr_array(directed + directed.T)


def _word_cosines(weighted: sparse.csr_array, candidates: np.ndarray) -> np.ndarray:
    """Each document's words are spread out once, and every candidate's look them up."""
    words, weights = _heaviest(weighted)

    def of_block(part: slice) -> np.ndarray:
        table, others = weighted[part].toarray(), candidates[part]
        places = words[others]
        places += (table.shape[1] * np.arange(len(table), dtype=np.int32))[:, None, None]
        return np.einsum("dcw,dcw->dc", table.ravel().take(places), weights[others])

    return np.concatenate(list(map(of_block, slices(len(candidates), 128))))


def _heaviest(weighted: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each document's heaviest words and their weights, in rows that zeros fill."""
    lengths = np.diff(weighted.indptr)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    order = np.argsort(2.0 * rows - weighted.data, kind="stable")
    ranks = np.arange(len(rows)) - weighted.indptr[rows]
    kept, shape = ranks < COMPARED_WORDS, (len(lengths), min(lengths.max(), COMPARED_WORDS))
    words, weights = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    words[rows[kept], ranks[kept]] = weighted.indices[order[kept]]
    weights[rows[kept], ranks[kept]] = weighted.data[order[kept]]
    return words, weights
