"""The host's side of training: chunks of runs take turns on the device, and are checkpointed."""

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
from rltm_jax.training.checkpoints import Checkpoints, Snapshot
from rltm_jax.training.compiled import Compiled, count_workers
from rltm_jax.training.inputs import Inputs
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


def stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


@dataclasses.dataclass(frozen=True)
class _Chunk:
    """Never changed, so that a checkpoint can read it while the next segment runs."""

    tasks: Sequence[Task]  # the arrays may repeat the last, to fill the compiled width
    runs: Run
    hypers: Hyper
    histories: Sequence[tuple[np.ndarray, ...]]
    held_out: dict[str, Any] | None = None  # set when all its runs have ended

    @property
    def steps_done(self) -> int:
        return sum(len(part) for history in self.histories for part in history)

    def snapshots(self) -> Iterator[tuple[Task, Snapshot]]:
        runs = jax.device_get(self.runs)
        for lane, task in enumerate(self.tasks):
            run = jax.tree.map(lambda x, lane=lane: np.asarray(x[lane]), runs)
            yield task, Snapshot(run, np.concatenate(self.histories[lane]))


@dataclasses.dataclass
class Runner:
    compiled: Compiled
    inputs: Inputs
    checkpoints: Checkpoints | None = None
    checkpoint_seconds: float = 0.0
    on_steps: Callable[[float], None] = lambda _: None

    def run(self, tasks: Sequence[Task], on_outcome: Callable[[Task, Outcome], None]) -> None:
        """Trains each task, from its checkpoint if it has one. Ctrl-C saves before it raises."""
        width, n_workers = len(self.compiled.run_shapes.position), count_workers()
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
                    if self.checkpoints and unsaved and time.monotonic() >= save_at:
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
                if self.checkpoints:
                    log.warning("Saving a checkpoint")
                    landed = (future.result() for future in flying)
                    self._save(unsaved | {chunk.tasks[0].name: chunk for chunk in landed})
                raise

    def _begin(self, tasks: Sequence[Task]) -> _Chunk:
        shapes = self.compiled.run_shapes
        lanes = [*tasks, *[tasks[-1]] * (len(shapes.position) - len(tasks))]
        totals = np.array([task.total_steps for task in lanes], np.int32)
        runs = self.compiled.start(stack([task.key for task in lanes]), totals, self.inputs.train)
        histories = [(np.zeros((0, len(METRICS)), np.float32),)] * len(tasks)
        for lane, task in enumerate(tasks):
            if self.checkpoints and (saved := self.checkpoints.load(task.name, shapes)):
                runs = jax.tree.map(np.array, runs)
                for lanes_of, x in zip(*map(jax.tree.leaves, (runs, saved.run)), strict=True):
                    lanes_of[lane] = x
                histories[lane] = (saved.history,)
        hypers = jax.device_put(stack([task.hyper for task in lanes]))
        return _Chunk(tasks, runs, hypers, histories)

    def _advance(self, chunk: _Chunk) -> _Chunk:
        runs, metrics = self.compiled.advance(chunk.runs, chunk.hypers, self.inputs)
        metrics, before, after, totals, failed = jax.device_get(
            (metrics, chunk.runs.position, runs.position, runs.total_steps, runs.state.failed)
        )
        histories = [
            (*history, metrics[lane, : after[lane] - before[lane]])
            for lane, history in enumerate(chunk.histories)
        ]
        held_out: dict[str, Any] | None = None
        if (failed | (after == totals))[: len(chunk.tasks)].all():
            held_out = {}
            if score := self.compiled.score:
                for prefix, params in (("", runs.state.params), ("best_", runs.best_params)):
                    scores = jax.device_get(score(params, chunk.hypers, self.inputs.test))
                    held_out |= {prefix + name: value for name, value in scores.items()}
        return _Chunk(chunk.tasks, runs, chunk.hypers, histories, held_out)

    def _deliver(self, chunk: _Chunk, on_outcome: Callable[[Task, Outcome], None]) -> None:
        for lane, (task, (run, history)) in enumerate(chunk.snapshots()):
            skipped = task.total_steps - len(history)
            self.on_steps(skipped)
            history = np.pad(history, ((0, skipped), (0, 0)), constant_values=np.nan)
            held_out = {name: value[lane] for name, value in (chunk.held_out or {}).items()}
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
