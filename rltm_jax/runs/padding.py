"""Arrays and programs rounded up to a few shapes, so that similar corpora share a compilation.

Padding changes no result.
"""

import dataclasses
from typing import Any, TypeVar

import jax
import numpy as np
from jax.typing import ArrayLike

from rltm_jax.core.fast.counts import Packed, SparseCounts
from rltm_jax.core.metrics import Postings, Table
from rltm_jax.core.spec import PaddedSpec
from rltm_jax.runs.program import Program

# By judgement, between time lost to padding and the number of shapes to compile.
BLOCK = 1024  # rows, or words of the vocabulary
SMALL_BLOCK = 256
PIECES = 8  # of words for each document, at least; few corpora need more
WORD_AXES = {"beta": -1, "words": -2}  # of the parameters, and of the optimiser's moments

Tree = TypeVar("Tree")


def pad_rows(x: ArrayLike, size: int, fill: float = 0, axis: int = 0) -> Any:
    """A host array, filled up to this size along an axis."""
    x = np.asarray(x)
    if x.shape[axis] == size:
        return x
    widths = [(0, 0)] * x.ndim
    widths[axis] = (0, size - x.shape[axis])
    return np.pad(x, widths, constant_values=fill)


def padded_size(n_rows: int) -> int:
    """At most a quarter more, or one block."""
    if n_rows <= SMALL_BLOCK:
        return SMALL_BLOCK
    step = max(_power_of_two(n_rows + 1) // 8, BLOCK)
    return -(-n_rows // step) * step


def _power_of_two(n: int) -> int:
    return 1 << (int(n) - 1).bit_length()


def can_pad(program: Program) -> bool:
    """Only the default's parts know of padding. A user's own must not see it."""
    spec = program.spec
    parts = (spec.network, spec.policy, spec.optimizer, spec.normalization)
    return (
        parts == ("linear", "categorical", "adamw", "layer")
        and all(reward in ("words", "neighbours") for reward in spec.rewards)
        and program.starts_from_clusters
        and not (spec.metrics or spec.columns or program.streamed or program.npmi_every)
    )


def pad_program(program: Program) -> Program:
    if not can_pad(program):
        return program
    fields = {x.name: getattr(program.spec, x.name) for x in dataclasses.fields(program.spec)}
    fields["vocab_size"] = -(-program.spec.vocab_size // BLOCK) * BLOCK
    n_documents = _power_of_two(program.n_documents)
    batch_size = n_documents if program.steps_per_epoch == 1 else program.batch_size
    return dataclasses.replace(
        program, spec=PaddedSpec(**fields), n_documents=n_documents, batch_size=batch_size
    )


def resize_vocabulary(runs: Tree, vocab_size: int) -> Tree:
    """Runs on the host, cut or padded to a vocabulary of this size."""

    def resize(path: tuple, x: np.ndarray) -> np.ndarray:
        axis = WORD_AXES.get(getattr(path[-1], "key", ""))
        if axis is None:
            return x
        kept = x.take(np.arange(min(x.shape[axis], vocab_size)), axis)
        return pad_rows(kept, vocab_size, axis=axis)

    return jax.tree.map_with_path(resize, runs)


def pad_counts(counts: Packed, n_documents: int) -> Packed:
    if not isinstance(counts, SparseCounts):
        return counts._replace(
            low=pad_rows(counts.low, n_documents),
            excess=pad_rows(counts.excess, n_documents),
            totals=pad_rows(counts.totals, n_documents),
        )
    n_pieces = _power_of_two(max(len(counts.words), PIECES * n_documents))
    return SparseCounts(
        words=pad_rows(counts.words, n_pieces),
        values=pad_rows(counts.values, n_pieces),
        starts=pad_rows(counts.starts, n_documents),
        lengths=pad_rows(counts.lengths, n_documents),
        totals=pad_rows(counts.totals, n_documents),
        vocab_size=counts.vocab_size,
        max_length=counts.vocab_size,  # no part that needs a tighter bound gets padded counts
    )


def pad_table(table: Table, vocab_size: int) -> Table:
    word_counts = pad_rows(table.word_counts, vocab_size)
    if isinstance(table, Postings):
        bits = pad_rows(table.bits, _power_of_two(table.bits.shape[1]), axis=1)
        return table._replace(bits=pad_rows(bits, vocab_size), word_counts=word_counts)
    n_entries = _power_of_two(len(table.columns))
    return table._replace(
        row_starts=pad_rows(table.row_starts, vocab_size + 1, fill=table.row_starts[-1]),
        columns=pad_rows(table.columns, n_entries),
        counts=pad_rows(table.counts, n_entries),
        word_counts=word_counts,
    )
