"""The documents of one step."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import jax
from scipy import sparse


class _WithColumns:
    """A user's own arrays ride beside the tuple's fields, so that it unpacks as without them."""

    _fields: tuple[str, ...]
    columns: dict[str, Any]

    def __new__(cls, *fields: Any, columns: Mapping[str, Any] | None = None, **named: Any) -> Self:
        made = super().__new__(cls, *fields, **named)
        made.columns = dict(columns or {})
        return made

    def __init_subclass__(cls) -> None:
        def flatten(batch: Any) -> tuple[list, None]:
            names = (*cls._fields, "columns")
            return [(jax.tree_util.GetAttrKey(x), getattr(batch, x)) for x in names], None

        def unflatten(_: None, children: Any) -> Any:
            *fields, columns = children
            made: Any = tuple.__new__(cls, fields)  # type: ignore[type-var]
            made.columns = columns
            return made

        jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)

    @classmethod
    def _make(cls, fields: Iterable[Any]) -> Self:
        return cls(*fields)

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**{x: getattr(self, x) for x in (*self._fields, "columns")} | changes)


class _Fields(NamedTuple):
    embeddings: Any
    counts: Any
    mask: Any = None


class Batch(_WithColumns, _Fields):  # type: ignore[misc]
    """Documents for one step, as a pytree. It unpacks into its first three fields.

    Args:
        embeddings: [documents, embedding_size], or None for a model that reads none.
        counts: [documents, vocab_size] word counts. A SciPy sparse matrix is made dense, as the
            decoder's output for these documents is.
        mask: [documents], false for rows that are padding and count for nothing.
        columns: A dict of your own arrays, each [documents, ...], for a reward or a network.

    Examples:
        >>> from scipy import sparse
        >>> Batch(None, sparse.csr_array([[0, 2], [1, 0]])).counts.tolist()
        [[0, 2], [1, 0]]
    """

    def __new__(
        cls,
        embeddings: Any,
        counts: Any,
        mask: Any = None,
        columns: Mapping[str, Any] | None = None,
    ) -> Self:
        counts = counts.toarray() if sparse.issparse(counts) else counts
        return super().__new__(cls, embeddings, counts, mask, columns=columns)


class _GraphFields(NamedTuple):
    embeddings: Any
    counts: Any
    mask: Any
    neighbourhood: Any  # [documents, embedding_size]: the mean embedding around each document


class GraphBatch(_WithColumns, _GraphFields):  # type: ignore[misc]
    """A batch with what the neighbours reward needs."""
