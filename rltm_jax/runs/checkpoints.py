"""Runs on disk. A save is whole or absent, whenever the process dies."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from rltm_jax.core.parts.topic_rewards import recall, remember
from rltm_jax.core.spec import Spec
from rltm_jax.core.step import State
from rltm_jax.disk.arrays import DamagedArrays, checkpointer, load_arrays, save_checkpoint
from rltm_jax.disk.atomic import remove
from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.runs.loop import Run
from rltm_jax.runs.processes import Arrays, arrays_from_first, on_first


class Snapshot(NamedTuple):
    """A run on the host, with the metrics of its steps so far."""

    run: Run
    history: np.ndarray  # [steps, columns]


def flatten(tree: Any) -> Arrays:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): x for path, x in leaves}


def unflatten(arrays: Arrays, like: Any) -> Any:
    return jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in flatten(like)])


def _named(run: Run, spec: Spec) -> dict[str, Any]:
    """AdamW's moments go under names of our own, so that the format does not follow Optax's."""
    named = run._asdict() | run.state._asdict()
    del named["state"]
    if spec.optimizer != "adamw":
        return named | {"opt_state": jax.tree.leaves(run.state.opt_state)}
    opt_state = named.pop("opt_state")
    moments = {name: optax.tree.get(opt_state, name) for name in ("mu", "nu")}
    return named | moments | {"pulls": [x for _, x in sorted(recall(opt_state).items())]}


def _from_named(named: dict[str, Any], like: Run, spec: Spec) -> Run:
    if spec.optimizer != "adamw":
        opt_state = jax.tree.unflatten(jax.tree.structure(like.state.opt_state), named["opt_state"])
    else:
        count = named["step"] * np.int32(spec.estimator_part.updates)
        opt_state = optax.tree.set(
            like.state.opt_state, mu=named["mu"], nu=named["nu"], count=count
        )
        names = sorted(recall(opt_state))
        opt_state = remember(opt_state, dict(zip(names, named["pulls"], strict=True)))
    named = named | {"opt_state": opt_state}
    state = State(*(named[name] for name in State._fields))
    return Run(state, *(named[name] for name in Run._fields[1:]))


class Checkpoints:
    """A folder with one Orbax checkpoint for each run, named `<run>@<position>`.

    Each holds one run as host arrays, so it resumes on any number of devices.
    """

    def __init__(self, folder: Path, keeps_finished: bool = False) -> None:
        self.folder = folder
        self.keeps_finished = keeps_finished  # so that a run can be given more epochs

    def warm_up(self) -> None:
        """Imports Orbax, so that the import is not taken for the cost of a save."""
        checkpointer()

    def positions(self, names: Iterable[str]) -> list[int]:
        return on_first(lambda: [max(self.saved(name), default=0) for name in names])

    def n_topics(self) -> int | None:
        """Of the saved runs, if any of them is whole."""

        def read() -> int | None:
            names = sorted(path.name.split("@")[0] for path in self.folder.glob("[!.]*@*"))
            found = (self._read(name, ["params-beta"]) for name in names)
            return next((len(arrays["params-beta"]) for arrays in found if arrays), None)

        return on_first(read)

    def saved(self, name: str) -> dict[int, Path]:
        try:
            entries = [path for path in self.folder.iterdir() if path.name.startswith(f"{name}@")]
        except FileNotFoundError:  # `glob` would also take a failure to list for an empty folder
            return {}
        return {int(x): path for path in entries if (x := path.name.partition("@")[2]).isdecimal()}

    def save(self, name: str, snapshot: Snapshot, spec: Spec) -> None:
        on_first(lambda: self._write(name, snapshot, spec))

    def _write(self, name: str, snapshot: Snapshot, spec: Spec) -> None:
        earlier, position = self.saved(name), int(snapshot.run.position)
        if position and position not in earlier:
            arrays = flatten(_named(snapshot.run, spec)) | {"history": snapshot.history}
            save_checkpoint(self.folder / f"{name}@{position}", arrays)
            for path in earlier.values():
                remove(path)

    def load(self, name: str, like: Run, spec: Spec) -> Snapshot | None:
        wanted = _named(like, spec)
        if not (arrays := arrays_from_first(lambda: self._read(name, flatten(wanted)))):
            return None
        return Snapshot(_from_named(unflatten(arrays, wanted), like, spec), arrays["history"])

    def _read(self, name: str, keys: Iterable[str]) -> Arrays:
        if not (saved := self.saved(name)):
            return {}
        path = saved[max(saved)]
        remedy = f"If that does not help, delete {path}, and that one run starts again."
        try:
            arrays = load_arrays(path)
            return {key: arrays[key] for key in (*keys, "history")}
        except DamagedArrays:
            log.warning(f"The checkpoint {path} is damaged, so that run loses its steps.")
            remove(path)
            return self._read(name, keys)
        except InputError as error:
            raise InputError(f"{error} {remedy}") from error
        except KeyError as error:
            raise InputError(
                f"The checkpoint {path} lacks the array {error}. Repeat its settings. {remedy}"
            ) from None

    def discard(self, name: str) -> None:
        for path in self.saved(name).values():
            remove(path)
