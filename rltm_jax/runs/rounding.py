"""The default's shapes, rounded up to a few sizes so that similar corpora share a compilation.

Padding changes no result, and nothing outside the engine sees it.
"""

import dataclasses
from typing import Any

import jax
import numpy as np

from rltm_jax.core.fast.counts import SparseCounts
from rltm_jax.core.metrics import Postings, Table
from rltm_jax.core.spec import PaddedSpec
from rltm_jax.runs.program import Program

# By judgement, between time lost to padding and the number of shapes to compile.
WORDS = 1024  # the vocabulary is padded to a multiple of this
PIECES = 8  # of words for each document, at least; few corpora need more
WORD_AXES = {"beta": -1, "words": -2}  # of the parameters, and of the optimiser's moments


def power_of_two(n: int) -> int:
    return 1 << (int(n) - 1).bit_length()


def can_round(program: Program) -> bool:
    """A user's own part would see the padding, and must not."""
    spec = program.spec
    parts = spec.network, spec.policy or "categorical", spec.optimizer, program.start
    return (
        parts == ("linear", "categorical", "adamw", "graph")
        and all(reward in ("words", "neighbours") for reward in spec.rewards)
        and not (spec.metrics or program.streamed or program.npmi_every)
        and spec.normalization == "layer"
        and not spec.columns
    )


def round_shapes(program: Program) -> Program:
    if not can_round(program):
        return program
    fields: dict[str, Any] = {
        x.name: getattr(program.spec, x.name) for x in dataclasses.fields(program.spec)
    }
    fields["vocab_size"] = -(-program.spec.vocab_size // WORDS) * WORDS
    spec = PaddedSpec(**fields)
    n_documents = power_of_two(program.n_documents)
    batch_size = n_documents if program.steps_per_epoch == 1 else program.batch_size
    return dataclasses.replace(program, spec=spec, n_documents=n_documents, batch_size=batch_size)


def resize(x: Any, size: int, axis: int = 0, fill: int = 0) -> Any:
    """An array cut or padded along an axis."""
    widths = [(0, 0)] * x.ndim
    widths[axis] = (0, max(size - x.shape[axis], 0))
    if x.shape[axis] > size:
        return np.take(x, np.arange(size), axis)
    return x if x.shape[axis] == size else np.pad(x, widths, constant_values=fill)


def resize_vocabulary(tree: Any, vocab_size: int) -> Any:
    """A run's host arrays, for a vocabulary of this size."""

    def of_leaf(path: Any, x: Any) -> Any:
        axis = WORD_AXES.get(getattr(path[-1], "key", ""))
        return x if axis is None else resize(x, vocab_size, axis)

    return jax.tree.map_with_path(of_leaf, tree)


def pad_counts(counts: Any, n_documents: int) -> Any:
    by_document = ("starts", "lengths") if isinstance(counts, SparseCounts) else ("low", "excess")
    arrays = {x: resize(getattr(counts, x), n_documents) for x in (*by_document, "totals")}
    if not isinstance(counts, SparseCounts):
        return counts._replace(**arrays)
    n_pieces = power_of_two(max(len(counts.words), PIECES * n_documents))
    arrays |= {name: resize(getattr(counts, name), n_pieces) for name in ("words", "values")}
    most = counts.vocab_size  # no part that needs a tighter bound gets padded counts
    return counts.replace(**arrays, max_length=most)  # type: ignore[attr-defined]


def pad_table(table: Table, vocab_size: int) -> Table:
    word_counts = resize(table.word_counts, vocab_size)
    if isinstance(table, Postings):
        bits = resize(table.bits, power_of_two(table.bits.shape[1]), 1)
        return table._replace(bits=resize(bits, vocab_size), word_counts=word_counts)
    n_entries = power_of_two(len(table.columns))
    return table._replace(
        row_starts=resize(table.row_starts, vocab_size + 1, fill=table.row_starts[-1]),
        columns=resize(table.columns, n_entries),
        counts=resize(table.counts, n_entries),
        word_counts=word_counts,
    )
