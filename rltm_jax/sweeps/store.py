"""A sweep's finished runs on disk, each in a file of its own."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from rltm_jax.disk.atomic import remove, replacing
from rltm_jax.disk.folder import require_own, require_unused
from rltm_jax.disk.json_files import read_versioned, write_json
from rltm_jax.errors import InputError, option
from rltm_jax.fit.combine_runs import main_topics
from rltm_jax.fit.pipeline import Options, finish_fit
from rltm_jax.fit.ranking import top_ids
from rltm_jax.inference.storage import save_model
from rltm_jax.runs.checkpoints import Checkpoints
from rltm_jax.runs.inputs import Inputs, stack
from rltm_jax.runs.resuming import find_obstacles, identity_of
from rltm_jax.runs.runner import Outcome
from rltm_jax.runs.seeds import as_runs
from rltm_jax.sweeps.plan import Planned, SweepPlan

FORMAT_VERSION = 2
OUTPUTS = (
    *("runs", "checkpoints", "models", "plots", "results.csv", "topics.csv", "topics.md"),
    *("table.md", "table.tex", "comparisons.csv"),
)

OWN_NAMES = dict.fromkeys(("runs", "checkpoints", "models"), r"point-.*")
OWN_NAMES["plots"] = r".*-(curves|scores).*"

Record = dict[str, np.ndarray]


def run_name(one: Planned, seed: int) -> str:
    return f"point-{one.number}-seed-{seed}"


class RunStore:
    def __init__(self, folder: Path, keep_models: bool = False) -> None:
        self.folder, self.keep_models = folder, keep_models
        self.checkpoints = Checkpoints(folder / "checkpoints", keeps_finished=True)

    def first_point(self) -> dict[str, Any] | None:
        """The settings of the sweep that the folder holds, if it holds one."""
        manifest = self.folder / "sweep.json"
        return read_versioned(manifest, FORMAT_VERSION)["points"][0] if manifest.exists() else None

    def open(self, plan: SweepPlan, overwrite: bool) -> None:
        """Checks that the folder's earlier runs belong to the same sweep."""
        folder = self.folder
        manifest = folder / "sweep.json"
        # More seeds or epochs, or a corpus that has since arrived, extend a sweep.
        points = [identity_of(point.config, "seeds") for point in plan.points]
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

    def _model(self, one: Planned, seed: int) -> Path:
        return self.folder / "models" / run_name(one, seed)

    def is_done(self, one: Planned, seed: int) -> bool:
        """What a finished run still lacks is made from its last checkpoint, without a step."""
        if not (record := self.load(one, seed)) or record["failed"]:
            return bool(record)
        lacks_topics = one.data.source.labels is not None and "documents" not in record
        if lacks_topics and self.checkpoints.saved(run_name(one, seed)):
            return False
        return not self.keep_models or self._model(one, seed).exists()

    def save(self, one: Planned, seed: int, outcome: Outcome) -> None:
        run, vocabulary = outcome.run, np.array(one.data.corpus.vocabulary)
        record = {f"test_{name}": value for name, value in outcome.held_out.items()}
        for prefix, params in (("", run.state.params), ("best_", run.best_params)):
            top = top_ids(params["beta"])
            record[f"{prefix}words"] = vocabulary[top]
            record[f"{prefix}weights"] = np.take_along_axis(params["beta"], top, axis=1)
        record |= {"history": outcome.history, "best_epoch": run.best_epoch}
        record |= {"steps": run.state.step, "failed": run.state.failed}
        plan = one.plan.with_embedded(one.data.embedded, runs_held=1)
        inputs = Inputs(plan.config, plan.corpus)
        if not run.state.failed and one.data.source.labels is not None:
            record["documents"] = main_topics(plan, inputs, run.state.params)
        if not run.state.failed and (self.keep_models or self._model(one, seed).exists()):
            runs = as_runs(stack([outcome]), 0, plan.program, {})
            model = finish_fit(plan, inputs, runs, Options(seed=0)).model
            model.overview.final["seed"] = seed
            save_model(model, self._model(one, seed))
        with replacing(self._path(one, seed)) as draft, draft.open("wb") as file:
            np.savez_compressed(file, **record)

    def load(self, one: Planned, seed: int) -> Record | None:
        """None if the run is unfinished, was given more epochs, or has a damaged file."""
        try:
            with np.load(self._path(one, seed), allow_pickle=False) as file:
                return dict(file) if len(file["history"]) == one.plan.total_steps else None
        except (FileNotFoundError, zipfile.BadZipFile, ValueError, EOFError):
            return None


def _changes(earlier: dict, points: list[dict], data: dict[str, dict]) -> list[str]:
    if len(earlier["points"]) != len(points):
        return [f"it has {len(earlier['points'])} points, and this one {len(points)}"]
    changes = []
    for number, (old, new) in enumerate(zip(earlier["points"], points, strict=True)):
        old_data, new_data = earlier["data"].get(str(number), {}), data.get(str(number), {})
        changes += find_obstacles(old, new, old_data, new_data)
    return list(dict.fromkeys(changes))[:5]
