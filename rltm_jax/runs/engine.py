"""A chunk of runs on the devices: its compiled programs, and what the host feeds them."""

import dataclasses
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.objective import Totals
from rltm_jax.runs import compiled
from rltm_jax.runs.checkpoints import Snapshot
from rltm_jax.runs.devices import Tree, by_run, fetch, place, sharding, stack, take_run
from rltm_jax.runs.feed import Feed
from rltm_jax.runs.loop import Documents, HeldOut, Run
from rltm_jax.runs.padding import pad_program, pad_rows, resize_vocabulary
from rltm_jax.runs.program import Program
from rltm_jax.runs.results import held_out_figures
from rltm_jax.runs.start import Clusters, Task, blank_clusters
from rltm_jax.scores.coherence import npmi_from_counts


@dataclasses.dataclass(frozen=True)
class Chunk:
    """Never changed, so that a checkpoint can read it while the next segment runs."""

    tasks: Sequence[Task]  # the arrays may hold idle runs as well, to fill the compiled width
    runs: Run
    hypers: Hyper
    histories: Sequence[tuple[np.ndarray, ...]]  # for each task, [steps, columns] of each segment
    held_out: dict[str, Any] | None = None  # set when all its runs have ended
    ahead: Future[Documents] | None = None  # for the next segment, if they are streamed


class Engine:
    """Steps `width` runs at once. Nothing outside it sees the padding of their shapes."""

    def __init__(self, program: Program, feed: Feed, width: int) -> None:
        self.program = program
        self.padded = pad_program(program)
        self.feed = feed
        self.width = width
        self._gatherer = ThreadPoolExecutor(1)
        self._lowered_start = compiled.start_chunk.lower(*self._start_arguments([]), self.padded)
        layout = sharding(program, by_run(program))
        self.run_shapes: Run = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=layout),
            self._lowered_start.out_info,
        )

    def segment_arguments(self, hyper: Hyper) -> tuple:
        """Of the shapes that `advance_chunk` is given, before the program `padded`."""
        keys = np.zeros((self.width, 2), np.uint32)
        positions = np.zeros(self.width, np.int32)
        documents = self.feed.for_segment(keys, positions, self.padded, shapes_only=True)
        hypers = self._place(stack([hyper] * self.width))
        return self.run_shapes, hypers, documents, self.feed.tables(self.padded)

    def compile(self, hyper: Hyper) -> None:
        """Its programs, side by side: XLA compiles without the interpreter's lock."""
        program = self.padded
        options = compiled.compiler_options(program)
        with ThreadPoolExecutor(2) as pool:
            start = pool.submit(self._lowered_start.compile, compiled.start_options(program))
            runs, hypers, documents, tables = self.segment_arguments(hyper)
            lowered = compiled.advance_chunk.lower(runs, hypers, documents, tables, program)
            advance = pool.submit(lowered.compile, options)
            block = next(self.feed.held_out(program), None)
            if block is not None:
                lowered = compiled.score_chunk.lower(runs.state.params, hypers, block, program)
                self._score = lowered.compile(options)
            self._start = start.result()
            self._advance = advance.result()

    def _place(self, stacked: Tree) -> Tree:
        return place(stacked, self.program, by_run(self.program))

    def _resize(self, runs: Run, program: Program) -> Run:
        is_padded = self.padded.spec.is_padded
        return resize_vocabulary(runs, program.spec.vocab_size) if is_padded else runs

    def _filled(self, some: Sequence[Tree], filler: Tree) -> Tree:
        return stack([*some, *[filler] * (self.width - len(some))])

    def _start_arguments(self, tasks: Sequence[Task]) -> tuple:
        keys = self._filled([task.key for task in tasks], np.zeros(2, np.uint32))
        totals = self._filled([np.int32(task.total_steps) for task in tasks], np.int32(0))
        if not self.program.starts_from_clusters:
            return self._place((keys, totals, None))
        blank = blank_clusters(self.program.spec)
        given = [task.clusters() if task.clusters else blank for task in tasks]
        means, counts = self._filled(given, given[-1] if given else blank)
        counts = pad_rows(counts, self.padded.spec.vocab_size, fill=-1, axis=-1)
        return self._place((keys, totals, Clusters(means, counts)))

    def begin(self, tasks: Sequence[Task], snapshots: Sequence[Snapshot | None]) -> Chunk:
        """Each task from its snapshot, or from its start where that is None."""
        resumed = {number: x for number, x in enumerate(snapshots) if x is not None}
        no_steps = np.zeros((0, len(self.program.columns)), np.float32)
        histories = [(no_steps if x is None else x.history,) for x in snapshots]
        hypers = self._place(self._filled([task.hyper for task in tasks], tasks[-1].hyper))
        if len(resumed) == len(tasks):
            last = resumed[len(tasks) - 1].run
            each = [last._replace(total_steps=last.position)] * self.width
        else:
            fresh = [x._replace(clusters=None) if n in resumed else x for n, x in enumerate(tasks)]
            runs = self._start(*self._start_arguments(fresh))
            if not resumed:
                return Chunk(tasks, runs, hypers, histories)
            each = self._each(runs)
        for number, snapshot in resumed.items():
            each[number] = snapshot.run
        return Chunk(tasks, self._place(self._resize(stack(each), self.padded)), hypers, histories)

    def _each(self, runs: Run) -> list[Run]:
        fetched = self._resize(fetch(runs), self.program)
        return [jax.tree.map(np.asarray, take_run(fetched, n)) for n in range(self.width)]

    def on_host(self, chunk: Chunk) -> Iterator[tuple[Task, Run, tuple[np.ndarray, ...]]]:
        """Each task, with its run and its segments' histories."""
        return zip(chunk.tasks, self._each(chunk.runs), chunk.histories, strict=False)

    def advance(self, chunk: Chunk) -> Chunk:
        """By one segment."""
        program = self.padded
        runs = chunk.runs
        keys, before, totals = fetch((runs.shuffle_key, runs.position, runs.total_steps))
        if chunk.ahead is None:
            documents = self.feed.for_segment(keys, before, program)
        else:
            documents = chunk.ahead.result()
        # A run that stops short of this has ended, and reads no more.
        expected = np.minimum(program.segment_end(before), totals)
        ahead = None
        if program.streamed and (expected < totals).any():
            ahead = self._gatherer.submit(self.feed.for_segment, keys, expected, program)
        runs, metrics = self._advance(runs, chunk.hypers, documents, self.feed.tables(program))
        metrics, after, failed = fetch((metrics, runs.position, runs.state.failed))
        latest = [np.array(x[:n]) for x, n in zip(metrics, after - before, strict=True)]
        if program.npmi_every:
            is_due = (after - before == program.steps_to_scoring(before)) & ~failed
            if is_due.any():
                runs = self._score_topics(runs, chunk.hypers, latest, is_due)
        histories = [(*old, new) for old, new in zip(chunk.histories, latest, strict=False)]
        has_ended = failed | (after == fetch(runs.total_steps))
        held_out = self._held_out(runs, chunk.hypers) if has_ended.all() else None
        return Chunk(chunk.tasks, runs, chunk.hypers, histories, held_out, ahead)

    def _score_topics(
        self, runs: Run, hypers: Hyper, histories: list[np.ndarray], is_due: np.ndarray
    ) -> Run:
        """On the host, into the last step of each history that is due."""
        top_ids = fetch(compiled.top_words_chunk(runs.state.params["beta"], self.program))
        columns = [self.program.columns.index(x) for x in ("npmi", "npmi_strict", "diversity")]
        reference = self.feed.reference
        scores = np.full(self.width, np.nan, np.float32)
        for run in np.flatnonzero(is_due):
            npmi, strict = npmi_from_counts(top_ids[run], reference.counts, reference.rows)
            diversity = len(np.unique(top_ids[run])) / top_ids[run].size
            histories[run][-1, columns] = npmi.mean(), strict.mean(), diversity
            scores[run] = npmi.mean()
        return compiled.keep_best_chunk(runs, hypers, *self._place((scores, is_due)), self.program)

    def _held_out(self, runs: Run, hypers: Hyper) -> dict[str, Any]:
        def score(params: Params, block: HeldOut) -> Totals:
            return fetch(self._score(params, hypers, block))

        return held_out_figures(runs, self.feed.held_out(self.padded), score)
