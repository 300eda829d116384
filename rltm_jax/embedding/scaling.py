"""What is done to counts and embeddings before a model reads them, in training and after."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.disk.spool import row_blocks
from rltm_jax.text.weighting import unit_rows


class Scaling(NamedTuple):
    binary_counts: bool
    center: np.ndarray | None  # if given, embeddings are centred on it and scaled to unit length

    def counts(self, counts: sparse.csr_array) -> sparse.csr_array:
        return counts.sign() if self.binary_counts else counts

    def embeddings(self, embeddings: np.ndarray) -> np.ndarray:
        return embeddings if self.center is None else unit_rows(embeddings - self.center)


class Scaled(NamedTuple):
    """A corpus's arrays, which may lie on disk. Rows are scaled as they are read."""

    counts: sparse.csr_array
    embeddings: np.ndarray | None
    scaling: Scaling
    n_terms: Any = None  # each text's distinct terms, with those that the vocabulary lacks

    def take(self, rows: np.ndarray) -> tuple[sparse.csr_array, np.ndarray | None]:
        return self.scaling.counts(sparse.csr_array(self.counts[rows])), self.vectors(rows)

    def vectors(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.embeddings is None else self.scaling.embeddings(self.embeddings[rows])

    def blocks(
        self, rows: np.ndarray | None = None
    ) -> Iterator[tuple[sparse.csr_array, np.ndarray | None]]:
        for some, counts in row_blocks(self.counts, rows):
            yield self.scaling.counts(counts), self.vectors(some)
