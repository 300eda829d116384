"""A corpus as the model reads it: scaled, split, and on the devices, whole or block by block."""

import functools
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict
from scipy import sparse

from rltm_jax.clustering.graph import REWARD_HOPS, graph_of
from rltm_jax.core.interfaces import CountingReward
from rltm_jax.core.metrics import Cooccurrence, Table, Tables
from rltm_jax.corpus import Corpus
from rltm_jax.disk.spool import join, row_blocks, slices
from rltm_jax.embedding.scaling import Scaled, Scaling
from rltm_jax.runs import packing, rounding
from rltm_jax.runs.batches import Documents, batch_rows
from rltm_jax.runs.clusters import Clusters
from rltm_jax.runs.devices import WHOLE, by_block, by_run, place, sharding
from rltm_jax.runs.loop import HeldOut
from rltm_jax.runs.program import SAMPLE, Program
from rltm_jax.runs.start import sample_rows
from rltm_jax.runs.starts import GraphStarts, needs_neighbours, training_rows
from rltm_jax.scores.cooccurrence import count_in_rows, make_postings


def scaled_of(config: ConfigDict, corpus: Corpus) -> Scaled:
    center, vectors, rows = None, corpus.embeddings, corpus.train_rows
    if config.center_embeddings and vectors is not None:
        sums = [vectors[rows[part]].sum(0, dtype=np.float64) for part in slices(len(rows))]
        center = (np.sum(sums, 0) / len(rows)).astype(np.float32)
    return Scaled(corpus.counts, vectors, Scaling(config.binary_counts, center), corpus.n_terms)


def input_settings(config: ConfigDict) -> tuple:
    """Configs that agree in these can share their `Inputs`."""
    return (
        config.binary_counts,
        config.center_embeddings,
        config.graph_size,
        needs_neighbours(config),
    )


def stack(trees: Iterable[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


@functools.partial(jax.jit, static_argnames="program")
def _segment_rows(shuffle_key: Any, position: Any, program: Program) -> Any:
    """[shards, steps, documents] of rows, and of whether they are more than padding."""
    of_steps = jax.vmap(functools.partial(batch_rows, program=program), (None, 0, None))
    positions = position + np.arange(program.segment_steps)
    return jax.vmap(of_steps, (None, None, 0))(shuffle_key, positions, jnp.arange(program.n_shards))


def _on_host(function: Callable, *arguments: Any) -> Any:
    """On an accelerator it would queue behind the very segment that it is meant to overlap."""
    try:
        host = jax.local_devices(backend="cpu")[0]
    except RuntimeError:  # JAX_PLATFORMS leaves the CPU out
        host = None
    with jax.default_device(host):
        return jax.device_get(function(*arguments))


def place_clusters(each: Iterable[Clusters], program: Program) -> Clusters:
    clusters = stack(each)
    counts = rounding.resize(clusters.counts, program.spec.vocab_size, axis=-1, fill=-1)
    return place(clusters._replace(counts=counts), program, by_run(program))


_tables: weakref.WeakKeyDictionary[Corpus, Cooccurrence] = weakref.WeakKeyDictionary()


def _pairs_of(corpus: Corpus) -> Cooccurrence:
    if corpus not in _tables:
        _tables[corpus] = count_in_rows(corpus.counts, np.flatnonzero(corpus.has_words))
    return _tables[corpus]


class Inputs:
    """Serves any program of one corpus and scaling. What stays on the devices is put there once."""

    def __init__(
        self, config: ConfigDict, corpus: Corpus, anchors: np.ndarray | None = None
    ) -> None:
        self.corpus, self.scaled = corpus, scaled_of(config, corpus)
        self.train_rows, self.test_rows = training_rows(config, corpus), corpus.test_rows
        self.config, self._anchors = config, anchors
        self._longest_first = -np.sort(-packing.count_pieces(corpus.counts))
        self._kept: dict[tuple, Any] = {}
        self._keeping = threading.Lock()  # or each core would make its own copy

    @functools.cached_property
    def starts(self) -> GraphStarts:
        return GraphStarts(self.corpus, self.config.graph_size, self.scaled, self._anchors)

    @functools.cached_property
    def _neighbourhoods(self) -> np.ndarray:
        graph = graph_of(self.corpus, self.config.graph_size)
        return graph.walk(self.scaled.vectors(self.train_rows), REWARD_HOPS)  # type: ignore[arg-type]

    def take(self, rows: np.ndarray) -> tuple[sparse.csr_array, np.ndarray | None]:
        """Counts, and vectors as in `Documents`. Outside the graph, a text has only itself."""
        counts = self.scaled.scaling.counts(sparse.csr_array(self.corpus.counts[rows]))
        return counts, self._vectors(rows)

    def _vectors(self, rows: np.ndarray) -> Any:
        vectors = self.scaled.vectors(rows)
        if vectors is None or not needs_neighbours(self.config):
            return vectors
        places = np.searchsorted(self.train_rows[:-1], rows)
        is_linked = self.train_rows[places] == rows
        around = np.where(is_linked[:, None], self._neighbourhoods[places], vectors)
        return np.hstack([vectors, around])

    def _keep(self, name: Any, make: Callable[[], Any], program: Program) -> Any:
        key = name, program.n_devices, program.dense, program.spec.is_padded
        with self._keeping:
            if key not in self._kept:
                self._kept[key] = place(make(), program, WHOLE)
        return self._kept[key]

    def _count_blocks(self, rows: np.ndarray | None = None) -> Iterable[sparse.csr_array]:
        return (self.scaled.scaling.counts(x) for _, x in row_blocks(self.corpus.counts, rows))

    @functools.cached_property
    def _large_words(self) -> np.ndarray:
        return packing.large_words(self._count_blocks())

    def _block(
        self, rows: np.ndarray, keep: np.ndarray, program: Program, repeats: int = 1
    ) -> Documents:
        """Its shape serves any such rows, if none is there more than `repeats` times."""
        counts, vectors = packing.spread_out(*self.take(rows[keep]), keep.ravel())
        counts.resize(keep.size, program.spec.vocab_size)
        columns = {name: x[rows.ravel()] for name, x in self.corpus.columns.items()}
        if program.dense:
            return Documents(
                vectors, packing.pack_narrow([counts], self._large_words), None, columns
            )
        room = repeats * int(self._longest_first[: -(-keep.size // repeats)].sum())
        packed = packing.pack_in_room(counts, room, int(self._longest_first[0]))
        return Documents(vectors, packed, None, columns)

    def _resident(self, vectors: Any, program: Program) -> Documents:
        spec, size = program.spec, np.int32(len(self.train_rows))

        def counts() -> Any:
            blocks = (
                sparse.csr_array((x.data, x.indices, x.indptr), (x.shape[0], spec.vocab_size))
                for x in self._count_blocks(self.train_rows)
            )
            if program.dense:
                packed: Any = packing.pack_narrow(blocks, self._large_words)
            else:
                packed = packing.pack_sparse(blocks)
            return rounding.pad_counts(packed, program.n_documents) if spec.is_padded else packed

        def columns() -> dict[str, np.ndarray]:
            return {name: x[self.train_rows] for name, x in self.corpus.columns.items()}

        kept, own = self._keep("counts", counts, program), self._keep("columns", columns, program)
        return Documents(vectors, kept, size if spec.is_padded else None, own)

    def resident(self, program: Program) -> Documents:
        def vectors() -> np.ndarray | None:
            if self.corpus.embeddings is None:
                return None
            blocks = (self._vectors(self.train_rows[x]) for x in slices(len(self.train_rows)))
            joined = join(x.astype(np.float32, copy=False) for x in blocks)
            return rounding.resize(joined, program.n_documents)

        return self._resident(self._keep("vectors", vectors, program), program)

    def tables(self, program: Program) -> Tables:
        def count() -> Table:
            rows = self.corpus.train_rows
            if not (program.postings or program.npmi_every):  # its pairs are known to fit
                return count_in_rows(self.corpus.counts, rows)
            some = np.sort(np.random.default_rng(0).permutation(rows)[:SAMPLE])
            return make_postings(sparse.csr_array(self.corpus.counts[some]))

        is_read = any(isinstance(x, CountingReward) for x in program.spec.topic_rewards.values())
        key = "training", program.postings or program.npmi_every > 0
        return Tables(self._table(program), self._keep(key, count, program) if is_read else None)

    def _table(self, program: Program) -> Table | None:
        """Over train and test together, as the paper has it."""
        corpus, spec = self.corpus, program.spec

        def make() -> Table:
            table = make_postings(corpus.counts) if program.postings else _pairs_of(corpus)
            return rounding.pad_table(table, spec.vocab_size) if spec.is_padded else table

        return None if program.npmi_every else self._keep(program.postings, make, program)

    def for_start(self, keys: np.ndarray, program: Program) -> Any:
        if program.start == "random":
            return None
        if program.start == "graph":
            made = {key.tobytes(): key for key in keys}  # idle runs repeat a key
            found = {name: self.starts.of(key, program.spec.n_topics) for name, key in made.items()}
            return place_clusters([found[key.tobytes()] for key in keys], program)
        if not program.streamed:
            return self.resident(program)
        samples = (self.train_rows[_on_host(sample_rows, key, program)] for key in keys)
        blocks = stack(self._block(rows, np.ones(len(rows), bool), program) for rows in samples)
        return place(blocks, program, by_run(program))

    def for_segment(self, keys: np.ndarray, positions: np.ndarray, program: Program) -> Documents:
        """What runs with these shuffling keys read from these positions on."""
        if not program.streamed:
            return self.resident(program)
        epochs = 1 + -(-(program.segment_steps - 1) // program.steps_per_epoch)

        def of_run(key: np.ndarray, position: np.ndarray) -> Documents:
            rows, keep = _on_host(_segment_rows, key, position, program)
            block = functools.partial(self._block, program=program, repeats=epochs)
            return stack(map(block, self.train_rows[rows], keep))

        return place(stack(map(of_run, keys, positions)), program, by_block(program))

    def segment_like(self, keys: np.ndarray, program: Program) -> Documents:
        """What `for_segment` gives, or its shapes where that would wait for the graph."""
        if program.streamed or not needs_neighbours(self.config):
            return self.for_segment(keys, np.zeros(len(keys), np.int32), program)
        shape = program.n_documents, 2 * program.spec.embedding_size
        vectors = jax.ShapeDtypeStruct(shape, np.float32, sharding=sharding(program, WHOLE))
        return self._resident(vectors, program)

    def held_out(self, program: Program) -> Iterable[HeldOut]:
        """The test documents, dealt out so that no batch is nearly empty."""
        size = program.spec.micro_batch_size or program.batch_size
        n_batches = -(-len(self.test_rows) // size)
        per_block = max(program.segment_steps * program.shard_size // size, 1)

        def block(first: int, count: int) -> HeldOut:
            numbers = np.arange(first, first + count, dtype=np.int32)
            places = numbers[:, None] + n_batches * np.arange(size)
            keep = (places < len(self.test_rows)) & (numbers[:, None] < n_batches)
            return HeldOut(self._block(self.test_rows[places * keep], keep, program), keep, numbers)

        if not n_batches:
            return []
        if not program.streamed:
            return [self._keep(("test", size), lambda: block(0, n_batches), program)]
        firsts = range(0, n_batches, per_block)
        return (place(block(first, per_block), program, WHOLE) for first in firsts)
