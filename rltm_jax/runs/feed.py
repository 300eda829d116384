"""A corpus's arrays on the devices, whole or block by block."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from rltm_jax.core.fast.counts import Packed
from rltm_jax.core.interfaces import CountingReward
from rltm_jax.core.metrics import Cooccurrence, Table, Tables
from rltm_jax.disk.spool import row_blocks
from rltm_jax.runs import packing
from rltm_jax.runs.devices import WHOLE, by_block, on_host, place, stack
from rltm_jax.runs.loop import Documents, HeldOut, segment_rows
from rltm_jax.runs.padding import pad_counts, pad_rows, pad_table
from rltm_jax.runs.program import Program
from rltm_jax.scores.cooccurrence import count_in_rows, make_postings

REWARD_SAMPLE = 20_000  # documents that a reward reads, where all would be too costly

Kept = TypeVar("Kept")


class NpmiRows:
    """The rows of some counts on which NPMI is scored. Their pairs are counted once."""

    def __init__(self, counts: sparse.csr_array, rows: np.ndarray) -> None:
        self.counts = counts
        self.rows = rows

    @functools.cached_property
    def pairs(self) -> Cooccurrence:
        return count_in_rows(self.counts, self.rows)


class Feed:
    """Serves any program of one corpus. What stays on the devices is put there once.

    The training documents' `neighbourhood` may be worked out while the step compiles.
    """

    def __init__(
        self,
        training: Documents,
        test: Documents,
        reference: NpmiRows,
        neighbourhood: Future[np.ndarray] | None = None,
    ) -> None:
        self.training = training
        self.test = test
        self.reference = reference
        self._neighbourhood = neighbourhood
        self._kept: dict[tuple, Any] = {}
        self._keeping = threading.Lock()  # or each core would make its own copy

    def _keep(self, name: str, make: Callable[[], Kept], program: Program) -> Kept:
        key = name, program.n_devices, program.dense, program.spec.is_padded
        with self._keeping:
            if key not in self._kept:
                self._kept[key] = place(make(), program, WHOLE)
        return self._kept[key]

    @functools.cached_property
    def _large_words(self) -> np.ndarray:
        return packing.large_words([self.training.counts, self.test.counts])

    def for_segment(
        self, keys: np.ndarray, positions: np.ndarray, program: Program, shapes_only: bool = False
    ) -> Documents:
        """What runs with these shuffling keys read from these positions on."""
        if not program.streamed:
            return self.resident(program, shapes_only)
        training = self.training
        if self._neighbourhood is not None:
            training = training._replace(neighbourhood=self._neighbourhood.result())
        n_epochs = 1 + -(-(program.segment_steps - 1) // program.steps_per_epoch)
        block = functools.partial(self._block, training, program=program, repeats=n_epochs)

        def by_shard(key: np.ndarray, position: np.ndarray) -> Documents:
            rows, keep = on_host(_rows_by_shard, key, position, program)
            return stack(map(block, rows, keep))

        return place(stack(map(by_shard, keys, positions)), program, by_block(program))

    def resident(self, program: Program, shapes_only: bool = False) -> Documents:
        """All training documents. Their shapes need not wait for the neighbourhood."""
        training = self.training
        spec = program.spec
        kind = jnp.bfloat16 if _only_multiplies_embeddings(program) else np.float32

        def counts() -> Packed:
            blocks = (_widen(x, spec.vocab_size) for _, x in row_blocks(training.counts))
            packed: Packed
            if program.dense:
                packed = packing.pack_narrow(blocks, self._large_words)
            else:
                packed = packing.pack_sparse(blocks)
            return pad_counts(packed, program.n_documents) if spec.is_padded else packed

        def embeddings() -> np.ndarray | None:
            if training.embeddings is None:
                return None
            return pad_rows(training.embeddings, program.n_documents).astype(kind, copy=False)

        documents = Documents(
            counts=self._keep("counts", counts, program),
            embeddings=self._keep(f"embeddings in {kind}", embeddings, program),
            columns=self._keep("columns", lambda: training.columns, program),
            size=np.int32(training.counts.shape[0]) if spec.is_padded else None,
        )
        if self._neighbourhood is None:
            return documents
        if shapes_only:
            return documents._replace(neighbourhood=documents.embeddings)
        padded = functools.partial(pad_rows, self._neighbourhood.result(), program.n_documents)
        return documents._replace(neighbourhood=self._keep("neighbourhood", padded, program))

    def _block(
        self, source: Documents, rows: np.ndarray, keep: np.ndarray, program: Program, repeats: int
    ) -> Documents:
        """Its shape serves any such rows, if none is there more than `repeats` times."""
        taken = jax.tree.map(lambda x: x[rows.ravel()], source)
        counts = _widen(taken.counts, program.spec.vocab_size)
        counts.data *= np.repeat(keep.ravel(), np.diff(counts.indptr))
        counts.eliminate_zeros()
        if program.dense:
            return taken._replace(counts=packing.pack_narrow([counts], self._large_words))
        longest = self._longest_first[: -(-keep.size // repeats)]
        packed = packing.pack_in_room(counts, repeats * int(longest.sum()), int(longest[0]))
        return taken._replace(counts=packed)

    @functools.cached_property
    def _longest_first(self) -> np.ndarray:
        pieces = [packing.count_pieces(x.counts) for x in (self.training, self.test)]
        return -np.sort(-np.concatenate(pieces))

    def tables(self, program: Program) -> Tables:
        spec = program.spec

        def for_scoring() -> Table:
            table: Table
            if program.postings:
                table = make_postings(self.reference.counts, self.reference.rows)
            else:
                table = self.reference.pairs
            return pad_table(table, spec.vocab_size) if spec.is_padded else table

        pairs_fit = not (program.postings or program.npmi_every)

        def for_rewards() -> Table:
            counts = self.training.counts
            rows = np.arange(counts.shape[0])
            if pairs_fit:
                return count_in_rows(counts, rows)
            sample = np.random.default_rng(0).permutation(rows)[:REWARD_SAMPLE]
            return make_postings(counts, np.sort(sample))

        scoring = training = None
        if not program.npmi_every:
            scoring = self._keep(f"scoring {pairs_fit}", for_scoring, program)
        if any(isinstance(x, CountingReward) for x in spec.topic_rewards.values()):
            training = self._keep(f"rewards {pairs_fit}", for_rewards, program)
        return Tables(scoring, training)

    def held_out(self, program: Program) -> Iterator[HeldOut]:
        """The test documents, dealt out so that no batch is nearly empty."""
        n_documents = self.test.counts.shape[0]
        size = program.spec.micro_batch_size or program.batch_size
        n_batches = -(-n_documents // size)

        def block(batches: Iterable[int]) -> HeldOut:
            numbers = np.array(batches, np.int32)
            places = numbers[:, None] + n_batches * np.arange(size)
            keep = (places < n_documents) & (numbers[:, None] < n_batches)
            documents = self._block(self.test, places * keep, keep, program, repeats=1)
            return HeldOut(documents, keep, numbers)

        if program.streamed:
            per_block = max(program.segment_steps * program.shard_size // size, 1)
            for first in range(0, n_batches, per_block):
                yield place(block(range(first, first + per_block)), program, WHOLE)
        elif n_batches:
            yield self._keep(f"test by {size}", lambda: block(range(n_batches)), program)


def _widen(counts: sparse.csr_array, vocab_size: int) -> sparse.csr_array:
    shape = counts.shape[0], vocab_size
    return sparse.csr_array((counts.data, counts.indices, counts.indptr), shape)


def _only_multiplies_embeddings(program: Program) -> bool:
    """In bfloat16, so that holding them in it changes nothing, and halves their traffic."""
    spec = program.spec
    is_plain = spec.network == "mlp" and spec.inputs == "embedding" and not spec.skip_path
    by_rewards = [name for name in spec.document_rewards if name != "reward_words"]
    return program.dense and spec.precision == "bfloat16" and is_plain and not by_rewards


@functools.partial(jax.jit, static_argnames="program")
def _rows_by_shard(key: jax.Array, position: jax.Array, program: Program) -> tuple:
    of_shard = functools.partial(segment_rows, key, position, program=program)
    return jax.vmap(of_shard)(jnp.arange(program.n_shards))
