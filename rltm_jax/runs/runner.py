"""Tasks to trained runs: in chunks that take turns on the devices, or as one pure function."""

import dataclasses
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import jax
import numpy as np

from rltm_jax.core.parts.host import HostErrors, catching_host_errors
from rltm_jax.core.step import State
from rltm_jax.progress import log
from rltm_jax.runs.checkpoints import Checkpoints, Snapshot, checkpointer
from rltm_jax.runs.devices import count_workers, stack, take_run
from rltm_jax.runs.engine import Chunk, Engine
from rltm_jax.runs.feed import Feed
from rltm_jax.runs.loop import advance, is_out_of_patience, score_held_out
from rltm_jax.runs.padding import pad_rows
from rltm_jax.runs.processes import on_first
from rltm_jax.runs.program import Program
from rltm_jax.runs.results import Runs, held_out_figures, result_of
from rltm_jax.runs.start import Task, run_from, start_run

MAX_CHECKPOINT_SHARE = 0.02  # of the time; by judgement


class Progress(NamedTuple):
    """What `train` and `sweep` give their callback after a chunk of one seed's steps.

    Args:
        seed: The seed's number, from 0.
        steps: [steps], the numbers of the steps just taken, from 1.
        metrics: [steps] for each name in the history.
        state: That seed's `State` after them, as NumPy arrays.
        point: In a sweep, the number of the seed's point.

    Examples:
        >>> seen = []
        >>> _ = rltm_jax.train(config, corpus, seeds=1, callback=seen.append)
        >>> int(seen[-1].steps[-1]), seen[-1].metrics["loss"].shape == seen[-1].steps.shape
        (40, True)
    """

    seed: int
    steps: np.ndarray
    metrics: dict[str, np.ndarray]
    state: State
    point: int | None = None


@dataclasses.dataclass
class Runner:
    engine: Engine
    on_finished: Callable[[Task, Runs], None]
    on_steps: Callable[[float], None] | None = None
    callback: Callable[[Progress], object] | None = None
    checkpoints: Checkpoints | None = None
    checkpoint_seconds: float = 0.0
    resumed_steps: int = 0
    _unsaved: dict[str, Chunk] = dataclasses.field(default_factory=dict)  # by their first tasks
    _save_at: float = 0.0

    def run(self, tasks: Sequence[Task]) -> None:
        """Trains each task, from its checkpoint if it has one. Ctrl-C saves before it raises."""
        width = self.engine.width
        n_devices = self.engine.program.n_devices
        n_workers = count_workers(n_devices)
        waiting = deque(tasks[start : start + width] for start in range(0, len(tasks), width))
        ready: deque[Chunk] = deque()
        flying: set[Future[Chunk]] = set()
        self._save_at = time.monotonic() + self.checkpoint_seconds
        with catching_host_errors() as errors, ThreadPoolExecutor(n_workers) as pool:
            try:
                while waiting or ready or flying:
                    # The last few chunks take turns, so that no core idles while one is left.
                    window = 2 * n_workers if len(waiting) < n_workers else n_workers
                    while waiting and len(ready) + len(flying) < window:
                        ready.append(self._begin(waiting.popleft(), errors))
                    while ready and len(flying) < n_workers:
                        flying.add(pool.submit(self._advance, ready.popleft(), errors))
                    if n_devices > 1:  # all devices must meet their collectives in one order
                        wait(flying)
                    if self._unsaved and on_first(lambda: time.monotonic() >= self._save_at):
                        self._save_all()
                    for future in wait(flying, return_when=FIRST_COMPLETED).done:
                        chunk = self._land(future)
                        flying.remove(future)
                        self._report(chunk)
                        if chunk.held_out is None:
                            ready.append(chunk)
                        else:
                            self._deliver(chunk)
            except KeyboardInterrupt:
                if self.checkpoints and jax.process_count() == 1:  # the others may have gone
                    log.warning("Saving a checkpoint")
                    for future in flying:
                        self._land(future)
                    self._save_all()
                raise

    def _begin(self, tasks: Sequence[Task], errors: HostErrors) -> Chunk:
        tasks = [task._replace(hyper=task.hyper._replace(job=errors.job)) for task in tasks]
        return self.engine.begin(tasks, [self._resume(task) for task in tasks])

    def _resume(self, task: Task) -> Snapshot | None:
        """Where a run stands, unless it is yet to be started. It may have been given more steps."""
        program = self.engine.program
        saved = None
        if self.checkpoints:
            saved = self.checkpoints.load(task, self.engine.run_shapes, program)
        if saved is not None:
            run = saved.run
            self.resumed_steps += len(saved.history)
            if run.position == run.total_steps and is_out_of_patience(run, task.hyper, program):
                return saved
            total: Any = np.int32(task.total_steps)
            return saved._replace(run=run._replace(total_steps=total))
        if task.state is None:
            return None
        run = jax.device_get(run_from(task.state, task.key, task.total_steps, program))
        return Snapshot(run, np.zeros((0, len(program.columns)), np.float32))

    def _advance(self, chunk: Chunk, errors: HostErrors) -> Chunk:
        chunk = self.engine.advance(chunk)
        errors.raise_first()
        return chunk

    def _land(self, future: Future[Chunk]) -> Chunk:
        chunk = future.result()
        if self.checkpoints:
            self._unsaved[chunk.tasks[0].name] = chunk
        return chunk

    def _report(self, chunk: Chunk) -> None:
        if self.on_steps:
            self.on_steps(sum(len(segments[-1]) for segments in chunk.histories))
        if self.callback is None:
            return
        for task, run, segments in self.engine.on_host(chunk):
            latest = segments[-1]
            if len(latest):
                steps = int(run.position) - len(latest) + 1 + np.arange(len(latest))
                metrics = dict(zip(self.engine.program.columns, latest.T.copy(), strict=True))
                self.callback(Progress(task.seed, steps, metrics, run.state, task.point))

    def _deliver(self, chunk: Chunk) -> None:
        if self.checkpoints and self.checkpoints.keeps_finished:
            self._save(chunk, self.checkpoints)
        for number, (task, run, segments) in enumerate(self.engine.on_host(chunk)):
            if self.on_steps:
                self.on_steps(task.total_steps - int(run.position))
            history = pad_rows(np.concatenate(segments), task.total_steps - task.first_step, np.nan)
            held_out = take_run(jax.device_get(chunk.held_out), number)
            result = result_of(run, history, held_out, task.first_step, self.engine.program)
            self.on_finished(task, stack([result]))

    def _save(self, chunk: Chunk, checkpoints: Checkpoints) -> None:
        for task, run, segments in self.engine.on_host(chunk):
            snapshot = Snapshot(run, np.concatenate(segments))
            checkpoints.save(task.name, snapshot, self.engine.program.spec)
        del self._unsaved[chunk.tasks[0].name]

    def _save_all(self) -> None:
        assert self.checkpoints is not None
        checkpointer()  # so that importing Orbax is not taken for the cost of a save
        started = time.monotonic()
        for chunk in list(self._unsaved.values()):
            self._save(chunk, self.checkpoints)
        if self.checkpoint_seconds:
            pause = (time.monotonic() - started) / MAX_CHECKPOINT_SHARE
            self._save_at = time.monotonic() + max(self.checkpoint_seconds, pause)


def trace_task(task: Task, n_epochs: int, feed: Feed, program: Program) -> Runs:
    """The same run as one `scan` on one device, for a task that holds tracers."""
    program = dataclasses.replace(
        program,
        segment_steps=program.steps_per_epoch,
        n_devices=1,
        splits_batch=False,
        streamed=False,
        npmi_every=0,
    )
    documents = feed.resident(program)
    tables = feed.tables(program)
    if task.state is None:
        clusters = task.clusters() if task.clusters else None
        run = start_run(task.key, task.total_steps, clusters, program)
    else:
        run = run_from(task.state, task.key, task.total_steps, program)
    run, history = jax.lax.scan(
        lambda run, _: advance(run, task.hyper, documents, tables, program), run, length=n_epochs
    )
    held_out = held_out_figures(
        run,
        feed.held_out(program),
        lambda params, block: score_held_out(params, task.hyper, block, program),
    )
    history = history.reshape(-1, len(program.columns))
    return result_of(run, history, held_out, task.first_step, program)
