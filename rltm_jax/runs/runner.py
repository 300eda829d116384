"""The host's side of training: chunks of runs take turns on the devices, and are checkpointed."""

import dataclasses
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import zip_longest
from typing import Any, NamedTuple

import jax
import numpy as np

from rltm_jax.core.hyper import Hyper
from rltm_jax.core.parts.host import HostErrors, catching_host_errors
from rltm_jax.core.step import State
from rltm_jax.progress import log
from rltm_jax.runs.checkpoints import Checkpoints, Snapshot
from rltm_jax.runs.clusters import Clusters
from rltm_jax.runs.engine import Ahead, Engine
from rltm_jax.runs.inputs import stack
from rltm_jax.runs.loop import Run, is_out_of_patience
from rltm_jax.runs.memory import count_workers
from rltm_jax.runs.processes import on_first
from rltm_jax.runs.start import run_from

MAX_CHECKPOINT_SHARE = 0.02  # of the time; by judgement


class Task(NamedTuple):
    """One run to do."""

    name: str
    key: np.ndarray  # Threefry key data
    hyper: Hyper
    total_steps: int
    seed: int = 0
    state: State | None = None  # to go on from, in place of the program's start
    clusters: Clusters | None = None  # to start from; such a task has a chunk to itself


class Progress(NamedTuple):
    """What `train` gives its callback after a chunk of one seed's steps.

    Args:
        seed: The seed's number, from 0.
        steps: [steps], the numbers of the steps just taken, from 1.
        metrics: [steps] for each name in the history.
        state: That seed's `State` after them, as NumPy arrays.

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


class Outcome(NamedTuple):
    run: Run
    history: np.ndarray  # [steps, columns]; NaN once the run has failed or stopped
    held_out: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class _Chunk:
    """Never changed, so that a checkpoint can read it while the next segment runs."""

    tasks: Sequence[Task]  # the arrays may hold idle runs as well, to fill the compiled width
    runs: Run
    hypers: Hyper
    histories: Sequence[tuple[np.ndarray, ...]]
    held_out: dict[str, Any] | None = None  # set when all its runs have ended
    ahead: Ahead | None = None

    @property
    def steps_done(self) -> int:
        return sum(len(part) for history in self.histories for part in history)

    def snapshots(self, engine: Engine) -> Iterator[tuple[Task, Snapshot]]:
        for task, run, parts in zip(
            self.tasks, engine.each(self.runs), self.histories, strict=False
        ):
            yield task, Snapshot(run, np.concatenate(parts))


@dataclasses.dataclass
class Runner:
    engine: Engine
    checkpoints: Checkpoints | None = None
    checkpoint_seconds: float = 0.0
    on_steps: Callable[[float], None] = lambda _: None
    callback: Callable[[Progress], Any] | None = None
    errors: HostErrors = dataclasses.field(init=False)

    def run(self, tasks: Sequence[Task], on_outcome: Callable[[Task, Outcome], None]) -> None:
        """Trains each task, from its checkpoint if it has one. Ctrl-C saves before it raises."""
        width, n_devices = self.engine.width, self.engine.program.n_devices
        n_workers = count_workers(n_devices)
        waiting = deque(tasks[start : start + width] for start in range(0, len(tasks), width))
        ready: deque[_Chunk] = deque()
        flying: dict[Future, _Chunk] = {}
        unsaved: dict[str, _Chunk] = {}
        save_at = time.monotonic() + self.checkpoint_seconds
        with catching_host_errors() as self.errors, ThreadPoolExecutor(n_workers) as pool:
            try:
                while waiting or ready or flying:
                    # The last few chunks take turns, so that no core idles while one is left.
                    window = 2 * n_workers if len(waiting) < n_workers else n_workers
                    while waiting and len(ready) + len(flying) < window:
                        ready.append(self._begin(waiting.popleft()))
                    while ready and len(flying) < n_workers:
                        flying[pool.submit(self._advance, ready[0])] = ready[0]
                        ready.popleft()
                    if n_devices > 1:  # all devices must meet their collectives in one order
                        wait(flying)
                    is_time = time.monotonic() >= save_at
                    if self.checkpoints and unsaved and on_first(is_time.__bool__):
                        pause = self._save(unsaved) / MAX_CHECKPOINT_SHARE
                        pause = max(self.checkpoint_seconds, pause) * bool(self.checkpoint_seconds)
                        save_at = time.monotonic() + pause
                    for future in wait(flying, return_when=FIRST_COMPLETED).done:
                        chunk = future.result()
                        if self.checkpoints:  # first, or a Ctrl-C in between would lose it
                            unsaved[chunk.tasks[0].name] = chunk
                        self.on_steps(chunk.steps_done - flying.pop(future).steps_done)
                        if self.callback:
                            self._report(chunk, self.callback)
                        if chunk.held_out is None:
                            ready.append(chunk)
                        else:
                            if self.checkpoints and self.checkpoints.keeps_finished:
                                name = chunk.tasks[0].name
                                self._save({name: unsaved.pop(name)})
                            self._deliver(chunk, on_outcome)
            except KeyboardInterrupt:
                if self.checkpoints and jax.process_count() == 1:  # the others may have gone
                    log.warning("Saving a checkpoint")
                    landed = (future.result() for future in flying)
                    self._save(unsaved | {chunk.tasks[0].name: chunk for chunk in landed})
                raise

    def _begin(self, tasks: Sequence[Task]) -> _Chunk:
        engine = self.engine
        filled = [*tasks, *[tasks[-1]] * (engine.width - len(tasks))]
        totals = np.array([task.total_steps for task in filled], np.int32)
        totals[len(tasks) :] = 0
        found = [self._resume(task) for task in tasks]
        histories = [(self._no_history() if x is None else x.history,) for x in found]
        if all(found):
            last = found[-1].run  # type: ignore[union-attr]
            others: Iterable[Run] = [last._replace(total_steps=last.position)] * len(filled)
        else:
            runs = engine.start(stack(task.key for task in filled), totals, tasks[0].clusters)
            others = engine.each(runs)
        if any(found):
            each = (x.run if x else other for x, other in zip_longest(found, others))
            runs = engine.place(engine.pad(stack(each)))
        return _Chunk(
            tasks,
            runs,
            engine.place(stack(x.hyper._replace(job=self.errors.job) for x in filled)),
            histories,
        )

    def _no_history(self) -> np.ndarray:
        return np.zeros((0, len(self.engine.program.columns)), np.float32)

    def _resume(self, task: Task) -> Snapshot | None:
        """Where a run stands, unless it is yet to be started. It may have been given more steps."""
        program, like = self.engine.program, self.engine.run_shapes
        if saved := self.checkpoints and self.checkpoints.load(task.name, like, program.spec):
            run = saved.run
            if not (
                run.position == run.total_steps and is_out_of_patience(run, task.hyper, program)
            ):
                run = run._replace(total_steps=np.int32(task.total_steps))  # type: ignore[arg-type]
            return Snapshot(run, program.widen(saved.history))
        if task.state is None:
            return None
        run = run_from(task.state, task.key, task.total_steps, program)  # type: ignore[arg-type]
        return Snapshot(jax.device_get(run), self._no_history())

    def _report(self, chunk: _Chunk, callback: Callable[[Progress], Any]) -> None:
        runs, columns = self.engine.each(chunk.runs), self.engine.program.columns
        for task, run, parts in zip(chunk.tasks, runs, chunk.histories, strict=False):
            if len(latest := parts[-1]):
                steps = int(run.position) - len(latest) + 1 + np.arange(len(latest))
                metrics = dict(zip(columns, latest.T.copy(), strict=True))
                callback(Progress(task.seed, steps, metrics, run.state))

    def _advance(self, chunk: _Chunk) -> _Chunk:
        runs, parts, has_ended, ahead = self.engine.advance(chunk.runs, chunk.hypers, chunk.ahead)
        histories = [(*old, new) for old, new in zip(chunk.histories, parts, strict=False)]
        held_out = self.engine.held_out(runs, chunk.hypers) if has_ended.all() else None
        self.errors.raise_first()
        return _Chunk(chunk.tasks, runs, chunk.hypers, histories, held_out, ahead)

    def _deliver(self, chunk: _Chunk, on_outcome: Callable[[Task, Outcome], None]) -> None:
        for number, (task, (run, history)) in enumerate(chunk.snapshots(self.engine)):
            skipped = task.total_steps - int(run.position)
            self.on_steps(skipped)
            history = np.pad(history, ((0, skipped), (0, 0)), constant_values=np.nan)
            held_out = {name: np.asarray(x)[number] for name, x in (chunk.held_out or {}).items()}
            on_outcome(task, Outcome(run, history, held_out))

    def _save(self, unsaved: dict[str, _Chunk]) -> float:
        """Returns the seconds that it took."""
        assert self.checkpoints is not None
        self.checkpoints.warm_up()
        started = time.monotonic()
        for chunk in unsaved.values():
            for task, snapshot in chunk.snapshots(self.engine):
                self.checkpoints.save(task.name, snapshot, self.engine.program.spec)
        unsaved.clear()
        return time.monotonic() - started
