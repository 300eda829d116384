"""A sweep's finished runs on disk, each in a file of its own."""

import zipfile
from pathlib import Path

import numpy as np

from rltm_jax.disk.atomic import remove, replacing
from rltm_jax.disk.folder import differences, require_own, require_unused, settings_of
from rltm_jax.disk.json_files import read_versioned, write_json
from rltm_jax.errors import InputError, option
from rltm_jax.experiments.plan import Plan, Planned
from rltm_jax.runtime.runner import Outcome
from rltm_jax.topics.ranking import top_ids

FORMAT_VERSION = 1
OUTPUTS = (
    *("runs", "checkpoints", "plots", "results.csv", "topics.csv", "topics.md"),
    *("table.md", "table.tex"),
)

OWN_NAMES = {"runs": r"point-.*", "checkpoints": r"point-.*", "plots": r".*-(curves|scores).*"}

Record = dict[str, np.ndarray]


def run_name(one: Planned, seed: int) -> str:
    return f"point-{one.number}-seed-{seed}"


class RunStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def open(self, plan: Plan, overwrite: bool) -> None:
        """Checks that the folder's earlier runs belong to the same sweep."""
        folder = self.folder
        manifest = folder / "sweep.json"
        # More seeds, or a corpus that has since arrived, extend a sweep.
        points = [settings_of(point.config, "seeds") for point in plan.points]
        data = {str(one.number): one.data.fingerprint for one in plan.planned}
        if overwrite:
            require_own(folder, OWN_NAMES)
            for name in OUTPUTS:
                remove(folder / name)
        elif manifest.exists():
            earlier = read_versioned(manifest, FORMAT_VERSION)
            if changes := _changes(earlier, points, data):
                raise InputError(
                    f"{folder} holds another sweep: {'; '.join(changes)}. Repeat its settings to "
                    f"resume it, choose another {option('out')}, or replace it with "
                    f"{option('overwrite', True)}."
                )
            data = earlier["data"] | data
        else:
            require_unused(folder, OUTPUTS)
        write_json(manifest, {"format_version": FORMAT_VERSION, "points": points, "data": data})

    def _path(self, one: Planned, seed: int) -> Path:
        return self.folder / "runs" / f"{run_name(one, seed)}.npz"

    def save(self, one: Planned, seed: int, outcome: Outcome) -> None:
        run, vocabulary = outcome.run, np.array(one.data.corpus.vocabulary)
        record = {f"test_{name}": value for name, value in outcome.held_out.items()}
        for prefix, params in (("", run.state.params), ("best_", run.best_params)):
            top = top_ids(params["beta"])
            record[f"{prefix}words"] = vocabulary[top]
            record[f"{prefix}weights"] = np.take_along_axis(params["beta"], top, axis=1)
        record |= {"history": outcome.history, "best_epoch": run.best_epoch}
        record |= {"steps": run.state.step, "failed": run.state.failed}
        with replacing(self._path(one, seed)) as draft, draft.open("wb") as file:
            np.savez_compressed(file, **record)

    def load(self, one: Planned, seed: int) -> Record | None:
        """None if the run is not finished, or if its file is damaged: it then runs again."""
        try:
            with np.load(self._path(one, seed), allow_pickle=False) as file:
                return dict(file)
        except (FileNotFoundError, zipfile.BadZipFile, ValueError, EOFError):
            return None


def _changes(earlier: dict, points: list[dict], data: dict[str, dict]) -> list[str]:
    if len(earlier["points"]) != len(points):
        return [f"it has {len(earlier['points'])} points, and this one {len(points)}"]
    changes = []
    for number, (old, new) in enumerate(zip(earlier["points"], points, strict=True)):
        old_data, new_data = earlier["data"].get(str(number), {}), data.get(str(number), {})
        changes += differences(old, new, old_data, new_data)
    return list(dict.fromkeys(changes))[:5]
