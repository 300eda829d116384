"""Many divisions of the same documents to the one that they agree on. It draws nothing."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from rltm_jax.clustering.membership import members, renumber, sum_by
from rltm_jax.clustering.merge_tree import Linkage, count_leaves, cut, merge_clusters
from rltm_jax.text.weighting import unit_rows

ROUNDS = 3  # of moving documents to the cluster with most of their votes


def find_consensus(
    divisions: Sequence[np.ndarray], n_topics: int, by_size: float = 0.0
) -> np.ndarray:
    """Documents with like votes make small clusters, and those are merged down to `n_topics`.

    `by_size` is that merging's `Linkage.size`.
    """
    patterns, of_document, sizes = np.unique(
        np.stack(divisions, axis=1), axis=0, return_inverse=True, return_counts=True
    )
    votes = sparse.hstack([members(column).T for column in patterns.T], format="csr")
    weighted = sparse.diags_array(sizes.astype(np.float32)) @ votes

    def settled(clusters: np.ndarray) -> np.ndarray:
        for _ in range(ROUNDS):
            moved = (votes @ unit_rows(sum_by(clusters, weighted)).T).argmax(1)
            if len(np.unique(moved)) < min(n_topics, clusters.max() + 1):
                break
            clusters = renumber(moved)
        return clusters

    leaves = settled(_around_common_patterns(patterns, sizes, count_leaves(n_topics)))
    tree = merge_clusters(sum_by(leaves, weighted), np.bincount(leaves, sizes), Linkage(by_size))
    return settled(cut(tree, n_topics)[leaves])[of_document.ravel()]


def _around_common_patterns(patterns: np.ndarray, sizes: np.ndarray, n_leaves: int) -> np.ndarray:
    """Each pattern's leaf. A leaf's centre is common, and unlike the centres before it."""
    shared = np.zeros(len(patterns), int)  # votes, with the nearest centre so far
    leaves = np.zeros(len(patterns), int)
    for leaf in range(min(n_leaves, len(patterns))):
        centre = patterns[np.argmax(sizes * (patterns.shape[1] - shared) ** 2)]
        with_centre = (patterns == centre).sum(1)
        leaves[with_centre > shared] = leaf
        shared = np.maximum(shared, with_centre)
    return leaves
