"""Runs on disk. A save is whole or absent, whenever the process dies."""

import functools
import logging
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from rltm_jax.core.parts.topic_rewards import recall, remember
from rltm_jax.core.spec import Spec
from rltm_jax.core.step import State
from rltm_jax.disk.arrays import DamagedArrays, load_arrays, write_checksum
from rltm_jax.disk.atomic import remove, replacing
from rltm_jax.errors import InputError
from rltm_jax.migrate.checkpoints import upgrade_history
from rltm_jax.progress import log
from rltm_jax.runs.loop import Run
from rltm_jax.runs.processes import Arrays, arrays_from_first, on_first
from rltm_jax.runs.program import Program
from rltm_jax.runs.start import Task

MANIFEST = "run.json"  # what the runs are of
ORBAX_OVERHEAD = 8192  # bytes for an array beside its values; generous, by judgement


class Snapshot(NamedTuple):
    """A run on the host, with the metrics of its steps so far."""

    run: Run
    history: np.ndarray  # [steps, columns]


class Checkpoints:
    """A folder with the last two Orbax checkpoints of each run, named `<run>@<position>`.

    Each holds one run as host arrays, so it resumes on any number and kind of devices.
    """

    def __init__(self, folder: Path, keeps_finished: bool = False) -> None:
        self.folder = folder
        self.keeps_finished = keeps_finished  # so that a run can be given more epochs
        self._whole: dict[str, int] = {}  # each run's position that was last read or written

    def saved(self, name: str) -> dict[int, Path]:
        """By position, the latest first."""
        found = self._list(re.escape(name))
        return dict(sorted(((int(x.name.split("@")[-1]), x) for x in found), reverse=True))

    def _list(self, names: str) -> list[Path]:
        try:
            paths = list(self.folder.iterdir())
        except FileNotFoundError:  # `glob` would also take a failure to list for an empty folder
            return []
        return [x for x in paths if re.fullmatch(f"{names}@[0-9]+", x.name) and x.is_dir()]

    def steps_done(self, tasks: Iterable[Task]) -> list[int]:
        """Those of each task that need not be taken again."""

        def of_task(task: Task) -> int:
            usable = [x for x in self.saved(task.name) if x <= task.total_steps]
            return int(max(usable, default=task.first_step) - task.first_step)

        return on_first(lambda: [of_task(task) for task in tasks])

    def n_topics(self) -> int | None:
        """Of the saved seeds, if any of them is whole."""

        def read() -> int | None:
            for path in self._list("seed-[0-9]+"):
                with suppress(InputError):
                    return len(load_arrays(path)["params-beta"])
            return None

        return on_first(read)

    def save(self, name: str, snapshot: Snapshot, spec: Spec) -> None:
        """Later ones are those of the same run with more epochs, and stay."""
        position = int(snapshot.run.position)

        def write() -> None:
            previous = self._whole.get(name, 0)
            if position == previous:
                return
            arrays = flatten(_named(snapshot.run, spec)) | {"history": snapshot.history}
            save_checkpoint(self.folder / f"{name}@{position}", arrays)
            self._whole[name] = position
            for earlier, path in self.saved(name).items():
                if earlier < previous:
                    remove(path)

        on_first(write)

    def load(self, task: Task, like: Run, program: Program) -> Snapshot | None:
        wanted = _named(like, program.spec)
        arrays = arrays_from_first(lambda: self.read(task.name, flatten(wanted), task.total_steps))
        if not arrays:
            return None
        leaves = [arrays[name] for name in flatten(wanted)]
        named = jax.tree.unflatten(jax.tree.structure(wanted), leaves)
        history = upgrade_history(arrays["history"], len(program.columns))
        return Snapshot(_from_named(named, like, program.spec), history)

    def read(self, name: str, keys: Iterable[str], last_step: int) -> Arrays:
        """These arrays of the latest checkpoint up to that step that is whole, if there is one."""
        self._whole.pop(name, None)
        usable = [(x, path) for x, path in self.saved(name).items() if x <= last_step]
        for number, (position, path) in enumerate(usable, 1):
            is_last = number == len(usable)
            outcome = "starts again" if is_last else f"goes on from step {usable[number][0]:,}"
            remedy = f"If that does not help, delete {path}, and that one run {outcome}."
            try:
                arrays = load_arrays(path)
            except DamagedArrays:
                log.warning(f"The checkpoint {path} is damaged, so that run {outcome}.")
                remove(path)
            except InputError as error:  # the fault may pass, so nothing is deleted
                if is_last:
                    raise InputError(f"{error} {remedy}") from error
                log.warning(f"The checkpoint {path} cannot be read, so that run {outcome}.")
            else:
                if missing := [key for key in keys if key not in arrays]:
                    raise InputError(
                        f"The checkpoint {path} lacks the array {missing[0]!r}. Repeat its "
                        f"settings. {remedy}"
                    )
                self._whole[name] = position
                return arrays
        return {}

    def clear(self) -> None:
        """Removes the seeds' checkpoints, and the folder unless it holds anything else."""
        remove(self.folder / MANIFEST)
        for path in self._list("seed-[0-9]+"):
            remove(path)
        with suppress(OSError):
            self.folder.rmdir()


def flatten(tree: Any) -> Arrays:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): x for path, x in leaves}


def _named(run: Run, spec: Spec) -> dict[str, Any]:
    """AdamW's moments go under names of our own, so that the format does not follow Optax's."""
    named = run._asdict() | run.state._asdict()
    del named["state"]
    opt_state = named.pop("opt_state")
    if spec.optimizer != "adamw":
        return named | {"opt_state": jax.tree.leaves(opt_state)}
    moments = {name: optax.tree.get(opt_state, name) for name in ("mu", "nu")}
    return named | moments | {"pulls": [x for _, x in sorted(recall(opt_state).items())]}


def _from_named(named: dict[str, Any], like: Run, spec: Spec) -> Run:
    opt_state = like.state.opt_state
    if spec.optimizer != "adamw":
        opt_state = jax.tree.unflatten(jax.tree.structure(opt_state), named["opt_state"])
    else:
        count = named["step"] * np.int32(spec.estimator_part.updates)
        opt_state = optax.tree.set(opt_state, mu=named["mu"], nu=named["nu"], count=count)
        names = sorted(recall(opt_state))
        opt_state = remember(opt_state, dict(zip(names, named["pulls"], strict=True)))
    named = named | {"opt_state": opt_state}
    named["state"] = State(**{name: named[name] for name in State._fields})
    return Run(**{name: named[name] for name in Run._fields})


@functools.cache
def checkpointer() -> Any:
    import orbax.checkpoint as ocp  # which takes seconds

    logging.getLogger("absl").setLevel(logging.CRITICAL)  # what it logs, it also raises
    # The arrays are the host's own, so a save must not wait for other processes.
    own = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=own, active_processes={own})
    handler = ocp.PyTreeCheckpointHandler(
        use_ocdbt=True, use_zarr3=False, multiprocessing_options=alone
    )
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def save_checkpoint(path: Path, arrays: Arrays) -> None:
    with replacing(path) as draft:
        # When Orbax meets a full disk, its threads print tracebacks. A trial write fails cleanly.
        with tempfile.TemporaryFile(dir=draft.parent) as trial:
            for array in arrays.values():
                trial.write(bytes(array.nbytes + ORBAX_OVERHEAD))
        try:
            checkpointer().save(draft, arrays)
        except ValueError as error:  # how TensorStore reports a full disk, with pages in brackets
            raise OSError(None, str(error).split(" [")[0]) from error
        for marker in draft.glob("commit_success.txt"):
            marker.write_text("")  # Orbax puts the writer's own path there
        write_checksum(draft)
