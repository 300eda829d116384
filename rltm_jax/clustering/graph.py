"""Each document's nearest neighbours, as a graph. docs/method.md describes it."""

import dataclasses
import functools

import jax
import numpy as np
from scipy import sparse

from rltm_jax.clustering.neighbours import find_nearest, project
from rltm_jax.disk.spool import slices
from rltm_jax.text.blocks import in_threads
from rltm_jax.text.weighting import latent_axes, rarity_of, tfidf, unit_rows

NEIGHBOURS = 15  # as in UMAP
WORD_WEIGHT = 0.5  # of the words' cosine beside the embeddings'; tuned on the labelled corpora
COMPARED_WORDS = 64  # a candidate's rarest, which bounds the work for long texts
RANK_DECAY = 2.0  # a link's weight falls by e to this power, from the nearest to the last
STAY = 1e-3  # the weight of a link to itself, for a document whose neighbours were all left out
# These were tuned on the labelled corpora.
REWARD_HOPS = 3  # that make a document's neighbourhood
MEANING_HOPS, WORD_HOPS = 5, 2  # that smooth what is clustered
BROAD_HOPS = 10  # across which the parts of a large theme come to look alike
LATENT_SIZE, LATENT_WEIGHT = 64, 0.45


@dataclasses.dataclass(frozen=True, eq=False)
class Graph:
    """Every array has a row for each document."""

    links: sparse.csr_array  # symmetric weights
    points: np.ndarray  # the vectors on their principal axes
    present: sparse.csr_array  # [documents, words] of 0 and 1
    known_latent: np.ndarray | None = None  # from the graph that this is a part of

    @functools.cached_property
    def latent(self) -> np.ndarray:
        """The documents' words, in a few dimensions."""
        if self.known_latent is not None:
            return self.known_latent
        weighted = tfidf(self.present, rarity_of(self.present))
        latent = weighted @ latent_axes(weighted, LATENT_SIZE)
        return unit_rows(latent - latent.mean(0))

    @functools.cached_property
    def smooth(self) -> np.ndarray:
        """What is clustered: the mean embedding and words around each, with unit length."""
        return self._beside_words(self._by_meaning)

    @functools.cached_property
    def broad(self) -> np.ndarray:
        """The same from further around."""
        return self._beside_words(self.walk(self._by_meaning, BROAD_HOPS - MEANING_HOPS))

    @functools.cached_property
    def _by_meaning(self) -> np.ndarray:
        return self.walk(unit_rows(self.points), MEANING_HOPS)

    @functools.cached_property
    def _by_words(self) -> np.ndarray:
        return LATENT_WEIGHT * unit_rows(self.walk(self.latent, WORD_HOPS))

    def _beside_words(self, by_meaning: np.ndarray) -> np.ndarray:
        return unit_rows(np.hstack([unit_rows(by_meaning), self._by_words]))

    def walk(self, values: np.ndarray, hops: int) -> np.ndarray:
        """For each document, the mean of the values at the end of a random walk from it.

        The host takes milliseconds for a hop. Degrees differ, so a device would loop over them.
        """
        step = self.links.astype(np.float32)
        step.data /= np.repeat(np.maximum(step.sum(1), 1e-9), np.diff(step.indptr))
        walked = np.asarray(values, np.float32)
        for _ in range(hops):
            walked = step @ walked
        return walked

    def among(self, rows: np.ndarray) -> "Graph":
        loops = STAY * sparse.eye_array(len(rows), dtype=np.float32)
        links = sparse.csr_array(self.links[rows][:, rows] + loops)
        return Graph(links, self.points[rows], self.present[rows], self.latent[rows])


def build_graph(vectors: np.ndarray, counts: sparse.csr_array) -> Graph:
    present = sparse.csr_array(counts.sign(), dtype=np.float32)
    with jax.core.eval_context():  # real arrays, also under a user's `jit`
        points = project(vectors)
        cosines, candidates = find_nearest(unit_rows(points))
    return Graph(_link(cosines, candidates, present), points, present)


def _link(
    cosines: np.ndarray, candidates: np.ndarray, present: sparse.csr_array
) -> sparse.csr_array:
    """Of a document's nearest by embedding, links those that are also nearest by their words."""
    n_documents = len(cosines)
    n_kept = min(NEIGHBOURS, max(n_documents // 10, 1))  # a small corpus has small themes
    scores = cosines + WORD_WEIGHT * _word_cosines(tfidf(present, rarity_of(present)), candidates)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :n_kept]
    columns = np.take_along_axis(candidates, order, axis=1).ravel()
    by_rank = np.exp(-RANK_DECAY * np.arange(n_kept, dtype=np.float32) / n_kept)
    weights = np.tile(by_rank, n_documents)
    starts = n_kept * np.arange(n_documents + 1)
    directed = sparse.csr_array((weights, columns, starts), (n_documents, n_documents))
    return sparse.csr_array(directed + directed.T)


def _word_cosines(weighted: sparse.csr_array, candidates: np.ndarray) -> np.ndarray:
    """Each document's words are spread out once, and every candidate's look them up."""
    words, weights = _heaviest(weighted)

    def of_block(part: slice) -> np.ndarray:
        table = weighted[part].toarray()
        places = words[candidates[part]]
        places += (table.shape[1] * np.arange(len(table), dtype=np.int32))[:, None, None]
        return np.einsum("dcw,dcw->dc", table.ravel().take(places), weights[candidates[part]])

    return np.concatenate(list(in_threads(of_block, slices(len(candidates), 128))))


def _heaviest(weighted: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each document's heaviest words and their weights, in rows that zeros fill."""
    lengths = np.diff(weighted.indptr)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    order = np.argsort(2.0 * rows - weighted.data, kind="stable")
    ranks = np.arange(len(rows)) - weighted.indptr[rows]
    kept = ranks < COMPARED_WORDS
    words = np.zeros((len(lengths), min(lengths.max(), COMPARED_WORDS)), np.int32)
    weights = np.zeros(words.shape, np.float32)
    words[rows[kept], ranks[kept]] = weighted.indices[order[kept]]
    weights[rows[kept], ranks[kept]] = weighted.data[order[kept]]
    return words, weights
