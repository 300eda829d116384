"""Sums by cluster, as products with a sparse table of who belongs where."""

import numpy as np
from scipy import sparse


def members(clusters: np.ndarray, n_clusters: int | None = None) -> sparse.csr_array:
    """[clusters, documents] of 0 and 1. A document whose cluster is −1 is in none."""
    rows = np.flatnonzero(clusters >= 0)
    shape = n_clusters or clusters.max() + 1, len(clusters)
    return sparse.csr_array((np.ones(len(rows), np.float32), (clusters[rows], rows)), shape)


def sum_by(
    clusters: np.ndarray,
    values: np.ndarray | sparse.csr_array | None,
    n_clusters: int | None = None,
) -> np.ndarray:
    sums = members(clusters, n_clusters) @ values
    return sums.toarray() if sparse.issparse(sums) else sums


def renumber(clusters: np.ndarray) -> np.ndarray:
    """From 0, with no number for an empty cluster."""
    return (np.cumsum(np.bincount(clusters) > 0) - 1)[clusters]
