"""The sample of a file's distinct texts that questions and teaching draw on."""

import weakref
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.clustering.graph import build_graph
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.inference.assignment import Assignment, DistinctTexts
from rltm_jax.text.weighting import rarity_of, tfidf

SAMPLE = 5120  # texts beside any that must be in, which bounds the time of a round
HOPS = 2  # that make a neighbourhood; tuned on the labelled corpora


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
