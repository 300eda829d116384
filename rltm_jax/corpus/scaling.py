"""What is done to counts and embeddings before a model reads them, in training and after."""

from typing import NamedTuple

import numpy as np
from scipy import sparse


def unit_rows(x: np.ndarray) -> np.ndarray:
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-12)


class Scaling(NamedTuple):
    binary_counts: bool
    center: np.ndarray | None  # if given, embeddings are centred on it and scaled to unit length

    def counts(self, counts: sparse.csr_array) -> sparse.csr_array:
        return counts.sign() if self.binary_counts else counts

    def embeddings(self, embeddings: np.ndarray) -> np.ndarray:
        return embeddings if self.center is None else unit_rows(embeddings - self.center)
