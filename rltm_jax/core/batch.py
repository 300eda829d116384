"""The documents of one step."""

from typing import Any, NamedTuple, Self


class _BatchFields(NamedTuple):
    embeddings: Any
    counts: Any
    mask: Any = None
    columns: Any = None
    neighbourhood: Any = None


class Batch(_BatchFields):
    """Documents for one step: a named tuple, and so a pytree.

    Args:
        embeddings: [documents, embedding_size], or None for a model that reads none.
        counts: [documents, vocab_size] word counts. A SciPy sparse matrix is made dense, as the
            decoder's output for these documents is.
        mask: [documents], false for rows that are padding and count for nothing.
        columns: A dict of your own arrays, each [documents, ...], for a reward or a network.
        neighbourhood: [documents, embedding_size], the mean embedding around each document. Only
            the neighbours reward reads it.

    Examples:
        >>> from scipy import sparse
        >>> Batch(None, sparse.csr_array([[0, 2], [1, 0]])).counts.tolist()
        [[0, 2], [1, 0]]
    """

    __slots__ = ()

    def __new__(
        cls,
        embeddings: Any,
        counts: Any,
        mask: Any = None,
        columns: Any = None,
        neighbourhood: Any = None,
    ) -> Self:
        if hasattr(counts, "toarray"):
            counts = counts.toarray()
        return super().__new__(cls, embeddings, counts, mask, columns, neighbourhood)
