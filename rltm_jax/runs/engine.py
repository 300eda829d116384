"""A chunk of runs on the devices: its compiled programs, and what the host feeds them."""

import gc
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax
import numpy as np

from rltm_jax.core.hyper import Hyper
from rltm_jax.runs import compiled
from rltm_jax.runs.clusters import Clusters, blank_clusters
from rltm_jax.runs.devices import by_run, fetch, place, sharding
from rltm_jax.runs.inputs import Inputs, place_clusters, stack
from rltm_jax.runs.loop import Run
from rltm_jax.runs.plan import Plan
from rltm_jax.runs.rounding import resize_vocabulary, round_shapes
from rltm_jax.runs.scoring import score_top_words

# On a CPU, the default's programs take about as long to compile as to run.
_QUICKLY: dict[str, Any] = {"xla_llvm_disable_expensive_passes": True}
_ROUGHLY: dict[str, Any] = _QUICKLY | {"xla_backend_optimization_level": 0}


class Ahead(NamedTuple):
    """The documents of the segment that is expected next."""

    positions: np.ndarray
    documents: Future


class Segment(NamedTuple):
    runs: Run
    histories: list[np.ndarray]  # for each run, [steps taken, columns]
    has_ended: np.ndarray
    ahead: Ahead | None


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Tracing makes many objects, and each full collection would walk the whole corpus."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Engine:
    """Making one compiles its programs, side by side."""

    @_undisturbed()
    def __init__(self, plan: Plan, inputs: Inputs, width: int) -> None:
        self.program, self.inputs, self.width = plan.program, inputs, width
        program = self._compiled_for = round_shapes(plan.program)
        self._gatherer = ThreadPoolExecutor(1)
        keys, zeros = np.zeros((width, 2), np.uint32), np.zeros(width, np.int32)
        hypers = self.place(stack([plan.hyper] * width))
        is_given = program.start == "graph"
        sample = (
            self.place(stack([blank_clusters(program.spec)] * width))
            if is_given
            else inputs.for_start(keys, program)
        )
        start = compiled.start_chunk.lower(*self.place((keys, zeros)), sample, program)
        layout = sharding(program, by_run(program))
        self.run_shapes: Run = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=layout), start.out_info
        )
        is_brief = program.spec.is_padded and not program.dense
        with ThreadPoolExecutor(2) as pool:  # XLA compiles without the interpreter's lock
            started = pool.submit(start.compile, _ROUGHLY if is_brief else None)
            data = inputs.segment_like(keys, program), inputs.tables(program)
            advance = compiled.advance_chunk.lower(self.run_shapes, hypers, *data, program)
            advanced = pool.submit(advance.compile, _QUICKLY if is_brief else None)
            if (block := next(iter(inputs.held_out(program)), None)) is not None:
                params = self.run_shapes.state.params
                self._score = compiled.score_chunk.lower(params, hypers, block, program).compile()
            self._start, self._advance = started.result(), advanced.result()

    def place(self, stacked: Any) -> Any:
        return place(stacked, self.program, by_run(self.program))

    def pad(self, run: Run) -> Run:
        """A run on the host, in the shapes that were compiled."""
        spec = self._compiled_for.spec
        return resize_vocabulary(run, spec.vocab_size) if spec.is_padded else run

    def each(self, runs: Run) -> Iterator[Run]:
        """A chunk's runs on the host, without padding."""
        fetched = fetch(runs)
        if self._compiled_for.spec.is_padded:
            fetched = resize_vocabulary(fetched, self.program.spec.vocab_size)
        for run in range(self.width):
            yield jax.tree.map(lambda x, run=run: np.asarray(x[run]), fetched)

    def start(self, keys: np.ndarray, totals: np.ndarray, clusters: Clusters | None = None) -> Run:
        """`clusters` replace those that the graph start would find."""
        if clusters is None:
            given = self.inputs.for_start(keys, self._compiled_for)
        else:
            given = place_clusters([clusters] * self.width, self._compiled_for)
        return self._start(*self.place((keys, totals)), given)

    def advance(self, runs: Run, hypers: Hyper, ahead: Ahead | None = None) -> Segment:
        program, gather = self._compiled_for, self.inputs.for_segment
        keys, before, totals = fetch((runs.shuffle_key, runs.position, runs.total_steps))
        is_expected = ahead is not None and np.array_equal(ahead.positions, before)
        documents = ahead.documents.result() if is_expected else gather(keys, before, program)  # type: ignore[union-attr]
        after, ahead = np.minimum(before + program.segment_length(before), totals), None
        if program.streamed and (after < totals).any():
            ahead = Ahead(after, self._gatherer.submit(gather, keys, after, program))
        runs, metrics = self._advance(runs, hypers, documents, self.inputs.tables(program))
        metrics, after, failed = fetch((metrics, runs.position, runs.state.failed))
        histories = [np.array(x[:n]) for x, n in zip(metrics, after - before, strict=True)]
        if program.npmi_every:
            is_due = (after - before == program.steps_to_scoring(before)) & ~failed
            runs = self._score_topics(runs, hypers, histories, is_due) if is_due.any() else runs
        return Segment(runs, histories, failed | (after == fetch(runs.total_steps)), ahead)

    def _score_topics(
        self, runs: Run, hypers: Hyper, histories: list[np.ndarray], is_due: np.ndarray
    ) -> Run:
        top_ids = fetch(compiled.top_words_chunk(runs.state.params["beta"], self.program))
        npmi = np.full(self.width, np.nan, np.float32)
        for run in np.flatnonzero(is_due):
            scores = score_top_words(top_ids[run], self.inputs.corpus.counts)
            for name, score in scores.items():
                histories[run][-1, self.program.columns.index(name)] = score
            npmi[run] = scores["npmi"]
        if not (ends := is_due & (fetch(runs.position) % self.program.steps_per_epoch == 0)).any():
            return runs
        return compiled.keep_best_chunk(runs, hypers, *self.place((npmi, ends)), self.program)

    def held_out(self, runs: Run, hypers: Hyper) -> dict[str, np.ndarray]:
        def score(params: Any, block: Any) -> Any:
            return fetch(self._score(params, hypers, block))

        return compiled.held_out_figures(runs, self.inputs.held_out(self._compiled_for), score)
