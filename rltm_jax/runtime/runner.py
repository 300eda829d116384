"""The host's side of training: chunks of runs take turns on the devices, and are checkpointed."""

import dataclasses
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import jax
import numpy as np

from rltm_jax.model.spec import Hyper
from rltm_jax.progress import log
from rltm_jax.runtime.checkpoints import Checkpoints, Snapshot
from rltm_jax.runtime.devices import fetch
from rltm_jax.runtime.engine import Ahead, Engine
from rltm_jax.runtime.inputs import stack
from rltm_jax.runtime.memory import count_workers
from rltm_jax.runtime.processes import on_first
from rltm_jax.training.loop import METRICS, Run

MAX_CHECKPOINT_SHARE = 0.02  # of the time


class Task(NamedTuple):
    """One run to do."""

    name: str
    key: np.ndarray  # Threefry key data
    hyper: Hyper
    total_steps: int


class Outcome(NamedTuple):
    run: Run
    history: np.ndarray  # [total_steps, METRICS]; NaN once the run has failed or stopped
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

    def snapshots(self) -> Iterator[tuple[Task, Snapshot]]:
        runs = fetch(self.runs)
        for lane, task in enumerate(self.tasks):
            run = jax.tree.map(lambda x, lane=lane: np.asarray(x[lane]), runs)
            yield task, Snapshot(run, np.concatenate(self.histories[lane]))


@dataclasses.dataclass
class Runner:
    engine: Engine
    checkpoints: Checkpoints | None = None
    checkpoint_seconds: float = 0.0
    on_steps: Callable[[float], None] = lambda _: None

    def run(self, tasks: Sequence[Task], on_outcome: Callable[[Task, Outcome], None]) -> None:
        """Trains each task, from its checkpoint if it has one. Ctrl-C saves before it raises."""
        width, n_devices = self.engine.width, self.engine.program.n_devices
        n_workers = count_workers(n_devices)
        waiting = deque(tasks[start : start + width] for start in range(0, len(tasks), width))
        ready: deque[_Chunk] = deque()
        flying: dict[Future, _Chunk] = {}
        unsaved: dict[str, _Chunk] = {}
        save_at = time.monotonic() + self.checkpoint_seconds
        with ThreadPoolExecutor(n_workers) as pool:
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
                        self.on_steps(chunk.steps_done - flying.pop(future).steps_done)
                        if self.checkpoints:
                            unsaved[chunk.tasks[0].name] = chunk
                        if chunk.held_out is None:
                            ready.append(chunk)
                        else:
                            self._deliver(chunk, on_outcome)
            except KeyboardInterrupt:
                if self.checkpoints and jax.process_count() == 1:  # the others may have gone
                    log.warning("Saving a checkpoint")
                    landed = (future.result() for future in flying)
                    self._save(unsaved | {chunk.tasks[0].name: chunk for chunk in landed})
                raise

    def _begin(self, tasks: Sequence[Task]) -> _Chunk:
        engine = self.engine
        lanes = [*tasks, *[tasks[-1]] * (engine.width - len(tasks))]
        totals = np.array([task.total_steps for task in lanes], np.int32)
        totals[len(tasks) :] = 0
        runs = engine.start(stack(task.key for task in lanes), totals)
        histories = [(np.zeros((0, len(METRICS)), np.float32),)] * len(tasks)
        resumed = None
        for lane, task in enumerate(tasks):
            if self.checkpoints and (saved := self.checkpoints.load(task.name, engine.run_shapes)):
                resumed = resumed or jax.tree.map(np.array, fetch(runs))
                for lanes_of, x in zip(*map(jax.tree.leaves, (resumed, saved.run)), strict=True):
                    lanes_of[lane] = x
                histories[lane] = (saved.history,)
        hypers = engine.place(stack(task.hyper for task in lanes))
        return _Chunk(tasks, engine.place(resumed) if resumed else runs, hypers, histories)

    def _advance(self, chunk: _Chunk) -> _Chunk:
        runs, parts, has_ended, ahead = self.engine.advance(chunk.runs, chunk.hypers, chunk.ahead)
        histories = [(*old, new) for old, new in zip(chunk.histories, parts, strict=False)]
        held_out = self.engine.held_out(runs, chunk.hypers) if has_ended.all() else None
        return _Chunk(chunk.tasks, runs, chunk.hypers, histories, held_out, ahead)

    def _deliver(self, chunk: _Chunk, on_outcome: Callable[[Task, Outcome], None]) -> None:
        for lane, (task, (run, history)) in enumerate(chunk.snapshots()):
            skipped = task.total_steps - len(history)
            self.on_steps(skipped)
            history = np.pad(history, ((0, skipped), (0, 0)), constant_values=np.nan)
            held_out = {name: np.asarray(x)[lane] for name, x in (chunk.held_out or {}).items()}
            on_outcome(task, Outcome(run, history, held_out))

    def _save(self, unsaved: dict[str, _Chunk]) -> float:
        """Returns the seconds that it took."""
        assert self.checkpoints is not None
        self.checkpoints.warm_up()
        started = time.monotonic()
        for chunk in unsaved.values():
            for task, snapshot in chunk.snapshots():
                self.checkpoints.save(task.name, snapshot)
        unsaved.clear()
        return time.monotonic() - started
