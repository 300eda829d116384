"""A sweep's runs on disk. They are found by their settings and data, whatever grid asks."""

import dataclasses
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from rltm_jax.disk.atomic import remove, replacing
from rltm_jax.disk.folder import require_own, require_unused
from rltm_jax.disk.json_files import plain, write_json
from rltm_jax.fit.combine_runs import seed_proportions, word_log_probs
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.pipeline import model_of_runs
from rltm_jax.fit.ranking import top_ids
from rltm_jax.fit.resuming import run_settings
from rltm_jax.inference.storage import save_model
from rltm_jax.migrate.checkpoints import upgrade_history
from rltm_jax.migrate.sweeps import StoredPoint, read_sweep_manifest
from rltm_jax.progress import log
from rltm_jax.runs.checkpoints import Checkpoints
from rltm_jax.runs.devices import take_run
from rltm_jax.runs.results import Runs
from rltm_jax.scores.completion import completion_perplexity
from rltm_jax.sweeps.plan import PlannedPoint

TABLES = ["results.csv", "topics.csv", "topics.md", "table.md", "table.tex"]
TABLES += ["comparisons.csv", "ensembles.csv"]
FOLDERS = dict.fromkeys(
    ("runs", "checkpoints", "models"), r"(model-of-)?(point|settings)-\d+-seed-.*"
)
FOLDERS["plots"] = r".*-(curves|scores).*"

Record = dict[str, np.ndarray]


def open_folder(folder: Path, planned: list[PlannedPoint], overwrite: bool) -> list[str]:
    """Enters the points in sweep.json, and returns the names under which their runs are kept."""
    outputs = (*TABLES, *FOLDERS)
    if overwrite:
        require_own(folder, FOLDERS)
        for name in (*outputs, "sweep.json"):
            remove(folder / name)
    elif not (folder / "sweep.json").exists():
        require_unused(folder, outputs)
    manifest = read_sweep_manifest(folder)
    stored = manifest["points"]
    found = _find_stored(planned, stored)
    numbers = {point["name"]: number for number, point in found.items()}
    # Models are named by the points' numbers, so those whose number changes wait in runs/.
    for point in stored:
        if point["number"] != numbers.get(point["name"]):
            _move_models(
                folder, f"models/point-{point['number']}", f"runs/model-of-{point['name']}"
            )
            point["number"] = None
    if n_others := len(stored) - len(found):
        log.info(f"{folder} also holds {n_others} points of other settings or data, which stay")
    for one in planned:
        number = one.point.number
        if number not in found:
            found[number] = StoredPoint(
                name=f"settings-{len(stored)}", number=None, settings={}, data={}
            )
            stored.append(found[number])
        found[number]["number"] = number
        found[number]["settings"] = plain(one.settings)
        found[number]["data"] = one.corpus.fingerprint
    write_json(folder / "sweep.json", dict(manifest))
    for number, point in found.items():
        _move_models(folder, f"runs/model-of-{point['name']}", f"models/point-{number}")
    return [found[one.point.number]["name"] for one in planned]


def _find_stored(planned: list[PlannedPoint], stored: list[StoredPoint]) -> dict[int, StoredPoint]:
    """By a point's number: the same point, or else the longest of fewer epochs that can go on."""
    identities = [_identity(point["settings"]) for point in stored]
    candidates = []
    for one in planned:
        identity = _identity(plain(one.settings))
        epochs = one.settings["epochs"]
        for point, other in zip(stored, identities, strict=True):
            parts = point["data"].keys() & one.corpus.fingerprint.keys()
            if identity != other or any(
                point["data"][x] != one.corpus.fingerprint[x] for x in parts
            ):
                continue
            earlier = point["settings"]["epochs"]
            if earlier == epochs:
                candidates.append((0, one.point.number, point))
            elif None not in (earlier, epochs) and earlier < epochs:
                candidates.append((epochs - earlier, one.point.number, point))
    found: dict[int, StoredPoint] = {}
    for _, number, point in sorted(candidates, key=lambda candidate: candidate[0]):
        if number not in found and point not in found.values():
            found[number] = point
    return found


def _identity(settings: dict[str, Any]) -> dict[str, Any]:
    """A precision that was asked for counts, since it may be an axis."""
    return run_settings(settings) | {"precision": settings["precision"], "final_model": None}


def _move_models(folder: Path, old: str, new: str) -> None:
    for model in sorted(folder.glob(f"{old}-seed-*")):
        (folder / new).parent.mkdir(exist_ok=True)
        model.rename(folder / f"{new}-seed-{model.name.rpartition('-')[2]}")


class RunStore:
    def __init__(self, folder: Path, names: dict[int, str], keep_models: bool) -> None:
        self.folder = folder
        self.names = names  # by the points' numbers
        self.keep_models = keep_models
        self.checkpoints = Checkpoints(folder / "checkpoints", keeps_finished=True)

    def run_name(self, one: PlannedPoint, seed: int) -> str:
        return f"{self.names[one.point.number]}-seed-{seed}"

    def _path(self, one: PlannedPoint, seed: int) -> Path:
        return self.folder / "runs" / f"{self.run_name(one, seed)}.npz"

    def _model(self, one: PlannedPoint, seed: int) -> Path:
        return self.folder / "models" / f"point-{one.point.number}-seed-{seed}"

    def is_done(self, one: PlannedPoint, seed: int) -> bool:
        """What a finished run still lacks is made from its last checkpoint, without a step."""
        record = self.load(one, seed)
        if not record or record["failed"]:
            return bool(record)
        lacking = _extras(one) - record.keys()
        if "proportions" in lacking or (
            lacking and self.checkpoints.saved(self.run_name(one, seed))
        ):
            return False
        return not self.keep_models or self._model(one, seed).exists()

    def save(self, one: PlannedPoint, seed: int, inputs: Inputs, runs: Runs) -> None:
        plan = one.embedded_plan()
        run = take_run(dataclasses.replace(runs, timing={}), 0)
        record: dict[str, Any] = {f"test_{name}": value for name, value in run.held_out.items()}
        for prefix, params in (("", run.state.params), ("best_", run.best_params)):
            top = top_ids(params["beta"])
            record[f"{prefix}words"] = np.array(plan.corpus.vocabulary)[top]
            record[f"{prefix}weights"] = np.take_along_axis(params["beta"], top, axis=1)
        record["history"] = np.stack([run.history[name] for name in plan.program.columns], axis=1)
        record["best_epoch"] = run.best_epoch
        record["steps"] = run.state.step
        record["failed"] = run.state.failed
        extras = set() if run.state.failed else _extras(one)
        if extras & {"documents", "proportions"}:
            shares = seed_proportions(plan, inputs, run.state.params)
            record["documents"] = np.where(plan.corpus.is_blank, -1, shares.argmax(1))
        if "proportions" in extras:
            record["proportions"] = shares.astype(np.float32)
        if "test_completion_perplexity" in extras:
            topic_words = np.exp(word_log_probs(run.state.params, plan.config))
            record["test_completion_perplexity"] = completion_perplexity(
                topic_words, plan.corpus.counts, plan.corpus.test_rows
            )
        if not run.state.failed and (self.keep_models or self._model(one, seed).exists()):
            model = model_of_runs(plan, inputs, runs, None, seed=0).model
            model.overview.final["seed"] = seed
            save_model(model, self._model(one, seed))
        with replacing(self._path(one, seed)) as draft, draft.open("wb") as file:
            np.savez_compressed(file, **record)

    def load(self, one: PlannedPoint, seed: int) -> Record | None:
        """None if the run is unfinished, was given more epochs, or has a damaged file."""
        try:
            with np.load(self._path(one, seed), allow_pickle=False) as file:
                record = dict(file)
        except (FileNotFoundError, zipfile.BadZipFile, ValueError, EOFError):
            return None
        record["history"] = upgrade_history(record["history"], len(one.plan.program.columns))
        return record if len(record["history"]) == one.plan.total_steps else None


def _extras(one: PlannedPoint) -> set[str]:
    """What a run's record holds only if the sweep has a use for it."""
    uses = {
        "documents": one.corpus.labels is not None,
        "proportions": one.point.config.ensemble_size > 0,
        "test_completion_perplexity": len(one.corpus.counted.test_rows) > 0,
    }
    return {name for name, is_used in uses.items() if is_used}
