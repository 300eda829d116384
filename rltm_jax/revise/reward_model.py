"""A sample of a file's texts, and an estimate of each one's answer from those that were given."""

import weakref
from collections.abc import Collection
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from rltm_jax.clustering.blocks import dot_rows, normalise
from rltm_jax.clustering.graph import build_graph
from rltm_jax.clustering.neighbours import multiply_rows
from rltm_jax.core.fast.products import exact_product
from rltm_jax.inference.assignment import Assignment, DistinctTexts
from rltm_jax.inference.codes import code_features
from rltm_jax.runs.padding import pad_rows, padded_size
from rltm_jax.text.weighting import rarity_of, tfidf, unit_rows

SAMPLE = 5120  # texts beside any that must be in, which bounds the time of a round
HOPS = 2  # that make a neighbourhood; tuned on the labelled corpora
MOST_ANSWERS = 4096  # that a regression reads, which bounds its memory
TOPIC_BLOCK = 32  # topics are padded to a multiple, so that a few new codes compile nothing
# These were tuned on the corpora of docs/revising.md.
WORD_WEIGHT, RIDGE, CODE_RIDGE = 0.3, 0.1, 1.5
REACH, MOST_REACH = 0.007, 40  # the share and number of texts that one correction is to move


class Pool(NamedTuple):
    """Distinct texts in random order. Each field has a row for each."""

    digests: list[str]
    counts: sparse.csr_array  # these two are scaled as the model reads them
    vectors: np.ndarray
    points: np.ndarray  # centred, and of unit length
    around: np.ndarray  # the mean point of the neighbourhood
    words: sparse.csr_array  # tf-idf

    def places(self, digests: Collection[str]) -> np.ndarray:
        return np.flatnonzero([digest in digests for digest in self.digests])


# Teaching changes nothing in a pool, so rounds on the same texts share one while those are held.
_last_pools: weakref.WeakKeyDictionary[DistinctTexts, Pool] = weakref.WeakKeyDictionary()


def make_pool(
    found: Assignment, needed: Collection[str] = (), others: Assignment | None = None
) -> Pool:
    """With those `needed` texts that the file has, and all of `others`."""
    assert found.distinct is not None
    copies = found.copies
    # A digest is as good as a random number, and does not depend on the order of the file.
    digests = sorted({*sorted(copies)[:SAMPLE], *(x for x in needed if x in copies)})
    last = _last_pools.get(found.distinct)
    if others is None and last is not None and last.digests == digests:
        return last
    counts, vectors = found.take(np.array([copies[digest][0] for digest in digests]))
    if others is not None and others.copies:
        more_counts, more_vectors = others.take(np.array([x[0] for x in others.copies.values()]))
        counts = sparse.vstack([counts, more_counts], format="csr")
        vectors = np.vstack([vectors, more_vectors])
        digests += others.copies
    vectors = np.asarray(vectors, np.float32)
    points = unit_rows(vectors - vectors.mean(0))
    around = build_graph(points, counts).walk(points, HOPS) if len(points) > 1 else points
    pool = Pool(digests, counts, vectors, points, around, tfidf(counts, rarity_of(counts)))
    _last_pools[found.distinct] = pool
    return pool


def pad_table(table: np.ndarray, n_rows: int, fill: float = 0) -> np.ndarray:
    """[rows, topics] in a shape that few others differ from. `fill` is for the spare topics."""
    spare = ((0, 0), (0, -table.shape[1] % TOPIC_BLOCK))
    return pad_rows(np.pad(table.astype(np.float32), spare, constant_values=fill), n_rows)


def _room(n_answers: int) -> int:
    return 512 if n_answers <= 512 else padded_size(n_answers)


@jax.jit
def solve_ridge(gram: Array, targets: Array, n_answers: int, ridge: float) -> Array:
    is_real = jnp.arange(len(gram)) < n_answers
    gram = jnp.where(is_real & is_real[:, None], gram, 0) + ridge * jnp.eye(len(gram))
    with jax.default_matmul_precision("highest"):
        return jax.scipy.linalg.solve(gram, targets, assume_a="pos")


@jax.jit
def regress(
    points: Array, around: Array, linear: Array, places: Array, targets: Array, n_answers: int
) -> Array:
    """The kernel adds `linear` to one of the texts' embeddings and one of their neighbourhoods."""
    kernel = linear + sum(jnp.exp(dot_rows(x, x[places]) - 1) for x in (points, normalise(around)))
    return exact_product(kernel, solve_ridge(kernel[places], targets, n_answers, RIDGE))


def estimate_answers(
    pool: Pool, places: np.ndarray, targets: np.ndarray, prior: np.ndarray | None = None
) -> np.ndarray:
    """[texts, topics] of about 0 to 1. With a `prior`, the answers teach what that gets wrong."""
    places = places[:MOST_ANSWERS]
    targets = targets[:MOST_ANSWERS]
    size = padded_size(len(pool.points))
    room = _room(len(places))
    linear = np.zeros((size, room), np.float32)
    filled = linear[: len(pool.points), : len(places)]
    filled += WORD_WEIGHT * (pool.words @ pool.words[places].toarray().T)
    if prior is not None:
        filled += prior @ prior[places].T
        targets = targets - prior[places]
    padded = regress(
        pad_rows(pool.points, size),
        pad_rows(pool.around, size),
        linear,
        pad_rows(places.astype(np.int32), room),
        pad_table(targets, room),
        len(places),
    )
    found = np.array(padded)[: len(filled), : targets.shape[1]]
    return found if prior is None else found + prior


def reach_of(pool: Pool, places: np.ndarray) -> np.ndarray:
    """From 0 to 1: how far the answers speak for each text.

    It goes by rank, so that an answer moves as many texts where they lie close as where they don't.
    """
    places = places[:MOST_ANSWERS]
    features = np.hstack([pool.points, unit_rows(pool.around)])
    anchors = pad_rows(features[places], _room(len(places)))
    likeness = multiply_rows(features, anchors).T[: len(places)]
    half = np.clip(REACH * len(features), 1, MOST_REACH)
    nearest = np.argsort(-likeness, axis=1)[:, : int(3 * half)]
    weights = np.broadcast_to(0.5 ** np.square(np.arange(nearest.shape[1]) / half), nearest.shape)
    return np.bincount(nearest.ravel(), weights.ravel(), len(features)).clip(max=1)


def fit_code_weights(pool: Pool, places: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """[features, topics]: a ridge regression for each code, since a text may have any of them."""
    places = places[:MOST_ANSWERS]
    targets = targets[:MOST_ANSWERS]
    dense, words = code_features(pool.counts[places], pool.vectors[places])
    n_answers = len(places)
    padded = pad_rows(dense, _room(n_answers))
    gram = multiply_rows(padded, padded)
    gram[:n_answers, :n_answers] += (words @ words.T).toarray()
    duals = solve_ridge(gram, pad_table(targets, len(gram)), n_answers, CODE_RIDGE)
    duals = np.asarray(duals)[:n_answers, : targets.shape[1]]
    return np.vstack([dense.T @ duals, words.T @ duals]).astype(np.float32)
