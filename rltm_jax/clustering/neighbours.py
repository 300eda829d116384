"""Each document's nearest neighbours, as a graph. docs/method.md describes it."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.clustering.kmeans import kmeans, sums_by
from rltm_jax.corpus import Corpus
from rltm_jax.disk.spool import slices
from rltm_jax.embedding.scaling import unit_rows

NEIGHBOURS, CANDIDATES = 15, 50
WORD_WEIGHT = 0.5  # of the words' cosine, beside that of the embeddings
COMPARED_WORDS = 64  # of a candidate: its rarest
GROUP = 16
BLOCK = 256  # documents compared with all others at once
SEARCHED_WHOLE, CELLS, NEAR_CELLS = 8000, 64, 14
REWARD_HOPS = 3


class Graph(NamedTuple):
    """Of a bounded sample of the training documents. Every array has a row for each."""

    rows: np.ndarray  # their numbers in the corpus, ascending
    links: sparse.csr_array  # symmetric weights
    centred: np.ndarray  # the embeddings less their mean
    present: sparse.csr_array  # [documents, words] of 0 and 1

    def walked(self, values: np.ndarray, hops: int) -> np.ndarray:
        """For each document, the mean of the values at the end of a random walk from it."""
        step = sparse.diags_array(1 / np.maximum(self.links.sum(1), 1e-9)) @ self.links
        for _ in range(hops):
            values = step @ values
        return values


_graphs: weakref.WeakKeyDictionary[Corpus, dict[int, Graph]] = weakref.WeakKeyDictionary()
_building = threading.Lock()


def graph_rows(corpus: Corpus, size: int) -> np.ndarray:
    """No seed picks them, so that all runs and all points of a sweep share one graph."""
    return np.sort(np.random.default_rng(0).permutation(corpus.train_rows)[:size])


def graph_of(corpus: Corpus, size: int) -> Graph:
    """It is built once for a corpus."""
    with _building:
        if size not in (known := _graphs.setdefault(corpus, {})):
            known[size] = _build(corpus, graph_rows(corpus, size))
        return known[size]


def _build(corpus: Corpus, rows: np.ndarray) -> Graph:
    assert corpus.embeddings is not None
    vectors = np.asarray(corpus.embeddings[rows], np.float32)
    present = sparse.csr_array(corpus.counts[rows].sign(), dtype=np.float32)
    centred = vectors - vectors.mean(0, dtype=np.float64).astype(np.float32)
    return Graph(rows, link(unit_rows(centred), present), centred, present)


def link(points: np.ndarray, present: sparse.csr_array) -> sparse.csr_array:
    """Of a document's nearest by embedding, links those that are also nearest by their words."""
    n_documents = len(points)
    n_candidates = min(CANDIDATES, n_documents - 1)
    n_kept = min(NEIGHBOURS, max(n_documents // 10, 1))  # a small corpus has small themes
    weighted = _tfidf(present)
    words, weights = _heaviest(weighted)

    def nearest(rows: np.ndarray, among: np.ndarray, others: np.ndarray) -> np.ndarray:
        cosines, own = points[rows] @ others.T, np.arange(len(rows))
        cosines[own, np.searchsorted(among, rows)] = -np.inf
        places = largest(cosines, n_candidates)
        candidates = among[places]
        # Each document's words are spread out once, and every candidate's look them up.
        shared = weighted[rows].toarray()[own[:, None, None], words[candidates]]
        by_words = np.einsum("dcw,dcw->dc", shared, weights[candidates])
        scores = np.take_along_axis(cosines, places, axis=1) + WORD_WEIGHT * by_words
        order = np.argsort(-scores, axis=1, kind="stable")[:, :n_kept]
        return np.take_along_axis(candidates, order, axis=1)

    def link_cell(cell: tuple[np.ndarray, np.ndarray]) -> None:
        (rows, among), others = cell, points[cell[1]]
        for part in slices(len(rows), BLOCK):
            columns[rows[part]] = nearest(rows[part], among, others)

    columns = np.empty((n_documents, n_kept), int)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(link_cell, _cells(points)))
    strengths = np.tile(np.exp(-2 * np.arange(n_kept, dtype=np.float32) / n_kept), n_documents)
    starts = n_kept * np.arange(n_documents + 1)
    directed = sparse.csr_array((strengths, columns.ravel(), starts), (n_documents, n_documents))
    return sparse.csr_array(directed + directed.T)


def _cells(points: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Documents that lie together, each lot with those among which their neighbours are sought.

    Those are the documents for which the lot's centre is one of the nearest few.
    """
    everyone = np.arange(len(points))
    if len(points) <= SEARCHED_WHOLE:
        return [(rows, everyone) for rows in np.array_split(everyone, 2)]
    cells = kmeans(points, CELLS, np.random.default_rng(0))
    cosines = points @ unit_rows(sums_by(cells, points)).T
    ranks = np.argsort(np.argsort(-cosines, axis=1), axis=1)
    is_near = (ranks < NEAR_CELLS) | (cells[:, None] == np.arange(cosines.shape[1]))
    found = (np.flatnonzero(near) for near in is_near.T)
    return [
        (np.flatnonzero(cells == cell), among if len(among) > 4 * CANDIDATES else everyone)
        for cell, among in enumerate(found)
    ]


def largest(values: np.ndarray, n: int) -> np.ndarray:
    """The columns of each row's n largest values, in no order.

    They lie in the n groups of columns with the largest maxima, so only those are searched.
    """
    n_groups = values.shape[1] // GROUP
    if n_groups <= 2 * n:
        return np.argpartition(values, -n, axis=1)[:, -n:]
    maxima = values[:, : GROUP * n_groups].reshape(len(values), GROUP, n_groups).max(1)
    groups = np.argpartition(maxima, -n, axis=1)[:, -n:]
    columns = (groups[..., None] + n_groups * np.arange(GROUP)).reshape(len(values), -1)
    rest = np.tile(np.arange(GROUP * n_groups, values.shape[1]), (len(values), 1))
    columns = np.hstack([columns, rest])
    found = np.argpartition(np.take_along_axis(values, columns, axis=1), -n, axis=1)[:, -n:]
    return np.take_along_axis(columns, found, axis=1)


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


def _tfidf(present: sparse.csr_array) -> sparse.csr_array:
    rarity = 1 + np.log(present.shape[0] / np.maximum(present.sum(0), 1))
    weighted = present @ sparse.diags_array(rarity)
    lengths = np.sqrt(np.maximum(weighted.power(2).sum(1), 1e-12))
    return sparse.csr_array(sparse.diags_array(1 / lengths) @ weighted, dtype=np.float32)
