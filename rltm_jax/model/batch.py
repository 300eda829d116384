"""The documents of one step."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from scipy import sparse


class _Fields(NamedTuple):
    embeddings: Any
    counts: Any
    mask: Any = None


class Batch(_Fields):
    """Documents for one step, as a pytree.

    Args:
        embeddings: [documents, embedding_size], or None for a model that reads none.
        counts: [documents, vocab_size] word counts. A SciPy sparse matrix is made dense, as the
            decoder's output for these documents is.
        mask: [documents], false for rows that are padding and count for nothing.

    Examples:
        >>> from scipy import sparse
        >>> Batch(None, sparse.csr_array([[0, 2], [1, 0]])).counts.tolist()
        [[0, 2], [1, 0]]
    """

    __slots__ = ()

    def __new__(cls, embeddings: Any, counts: Any, mask: Any = None) -> Self:
        counts = counts.toarray() if sparse.issparse(counts) else counts
        return super().__new__(cls, embeddings, counts, mask)

    @classmethod
    def _make(cls, fields: Iterable[Any]) -> Self:  # type: ignore[override]
        return cls(*fields)  # so that `_replace` converts too


class GraphBatch(NamedTuple):
    """A batch with what the neighbours reward needs."""

    embeddings: Any
    counts: Any
    mask: Any
    neighbourhood: Any  # [documents, embedding_size]: the mean embedding around each document
