"""Runs on disk. A save is whole or absent, whenever the process dies."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from rltm_jax.disk.arrays import checkpointer, load_arrays, save_arrays
from rltm_jax.disk.atomic import remove, replacing
from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.runtime.processes import Arrays, arrays_from_first, on_first
from rltm_jax.training.loop import Run


class Snapshot(NamedTuple):
    """A run on the host, with the metrics of its steps so far."""

    run: Run
    history: np.ndarray  # [position, METRICS]


def flatten(tree: Any) -> Arrays:
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="-"): x for path, x in leaves}


def unflatten(arrays: Arrays, like: Any) -> Any:
    return jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in flatten(like)])


def _named(run: Run) -> dict[str, Any]:
    """The run under names of our own, so that the format does not follow Optax's layout."""
    moments = {name: optax.tree.get(run.state.opt_state, name) for name in ("mu", "nu")}
    named = run._asdict() | run.state._asdict() | moments
    return {name: value for name, value in named.items() if name not in ("state", "opt_state")}


class Checkpoints:
    """A folder with one Orbax checkpoint for each run, named `<run>@<position>`.

    Each holds one run as host arrays, so it resumes on any number of devices.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.retired: set[str] = set()

    def warm_up(self) -> None:
        """Imports Orbax, so that the import is not taken for the cost of a save."""
        checkpointer()

    def positions(self, names: Iterable[str]) -> list[int]:
        return on_first(lambda: [max(self.saved(name), default=0) for name in names])

    def saved(self, name: str) -> dict[int, Path]:
        return {int(path.name.split("@")[1]): path for path in self.folder.glob(f"{name}@*")}

    def save(self, name: str, snapshot: Snapshot) -> None:
        on_first(lambda: self._write(name, snapshot))

    def _write(self, name: str, snapshot: Snapshot) -> None:
        earlier, position = self.saved(name), int(snapshot.run.position)
        if position and position not in earlier and name not in self.retired:
            with replacing(self.folder / f"{name}@{position}") as draft:
                save_arrays(draft, flatten(_named(snapshot.run)) | {"history": snapshot.history})
            for path in earlier.values():
                remove(path)

    def load(self, name: str, like: Run) -> Snapshot | None:
        if not (arrays := arrays_from_first(lambda: self._read(name, like))):
            return None
        named = unflatten(arrays, _named(like))
        moments = {"mu": named.pop("mu"), "nu": named.pop("nu"), "count": named["step"]}
        named["opt_state"] = optax.tree.set(like.state.opt_state, **moments)
        state = type(like.state)(*(named.pop(name) for name in like.state._fields))
        return Snapshot(Run(state, **named), arrays["history"])

    def _read(self, name: str, like: Run) -> Arrays:
        if not (saved := self.saved(name)):
            return {}
        try:
            arrays = load_arrays(saved[max(saved)])
            return {key: arrays[key] for key in (*flatten(_named(like)), "history")}
        except (InputError, KeyError):
            log.warning(f"The checkpoint {saved[max(saved)]} is damaged; that run starts again.")
            self.discard(name)
            return {}

    def discard(self, name: str) -> None:
        for path in self.saved(name).values():
            remove(path)

    def retire(self, name: str) -> None:
        """For a run whose result is stored elsewhere."""
        self.retired.add(name)
        self.discard(name)
