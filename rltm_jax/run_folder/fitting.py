"""A fit into a folder, which goes on from its checkpoints if it is stopped."""

import os
import platform
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from rltm_jax import __version__
from rltm_jax.corpus import Corpus
from rltm_jax.disk.folder import claim
from rltm_jax.disk.json_files import checksum, read_versioned, write_json
from rltm_jax.errors import InputError, option
from rltm_jax.fit.pipeline import Fit
from rltm_jax.fit.resuming import differences, identity_of
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.storage import load_model
from rltm_jax.inference.topic_table import parents_of
from rltm_jax.metadata import Metadata
from rltm_jax.progress import log
from rltm_jax.run_folder import results
from rltm_jax.runs.checkpoints import Checkpoints
from rltm_jax.runs.processes import enter_on_first, is_first, on_first

DIGEST_LENGTH = 16
PACKAGES = ("jax", "flax", "optax", "orbax-checkpoint", "numpy", "nltk", "sentence-transformers")


class FitFolder:
    """Every process of a distributed fit makes the same calls, and the first touches the disk."""

    def __init__(self, out: Path, resume: bool, overwrite: bool) -> None:
        self.out = out
        self.resume = resume
        self.overwrite = overwrite
        self.checkpoints = Checkpoints(out / "checkpoints")
        self.manifest = out / "checkpoints" / "run.json"
        self.identity: dict[str, Any] = {}  # these two are known once the texts are counted
        self.with_passages = False
        on_first(lambda: results.require_ours(out))

    def resumed_run(self) -> dict[str, Any]:
        """The record of the run that is to go on, or nothing."""
        return on_first(self._earlier_run) if self.resume and not self.overwrite else {}

    def is_finished(
        self, config: ConfigDict, corpus: Corpus, themes: Mapping[str, str], teaching: object
    ) -> bool:
        """Whether nothing is left of this run to resume. It refuses a folder with another run."""
        self.with_passages = bool(config.passages)
        self.identity = identity_of(
            config,
            corpus,
            themes=checksum(list(themes.items()))[:DIGEST_LENGTH],
            codes=checksum(teaching)[:DIGEST_LENGTH] if teaching else "",
        )
        return on_first(self._is_finished)

    def finished_model(self, parents: int | None) -> FittedModel:
        """Refuses to call a run finished that is not what this fit would have written."""
        afresh = f"{option('overwrite', True)} fits it afresh."
        try:
            model = load_model(self.out)
        except InputError as error:
            raise InputError(
                f"The run in {self.out} was finished, but its model cannot be opened; {afresh} "
                f"{error}"
            ) from error
        if parents and len(parents_of(model.topics)) != parents:
            raise InputError(
                f"The run in {self.out} is finished, with other parents. An edit with "
                f"{option('parents')} groups its topics anew."
            )
        expected = set(results.OUTPUTS) - {results.TEXTS_FILE}
        if missing := sorted(name for name in expected if not (self.out / name).exists()):
            log.warning(f"{self.out} has lost {', '.join(missing)}. {afresh}")
        log.info(f"The run in {self.out} is already finished.")
        return model

    @contextmanager
    def training(self, keep_text: bool) -> Iterator[Checkpoints]:
        """Holds the folder meanwhile. A fit that fails before any checkpoint leaves nothing."""
        is_new = not self.out.exists()
        with enter_on_first(claim(self.out)):
            on_first(lambda: self._begin(keep_text))
            try:
                yield self.checkpoints
            finally:
                if is_first() and not self._has_checkpoints():
                    self.checkpoints.clear()
                    if is_new and os.listdir(self.out) == [".lock"]:
                        shutil.rmtree(self.out, ignore_errors=True)

    def finish(self, fit: Fit, model: FittedModel, found: Assignment, metadata: Metadata) -> None:
        def write() -> None:
            tables = {
                "seed_topics.csv": fit.seed_topics(),
                "best_epoch_topics.csv": fit.seed_topics(best_epoch=True),
                "history.csv": fit.history(),
            }
            summary = fit.summary() | {"versions": _versions()} | self.identity
            results.write_results(self.out, model, found, metadata, tables, summary)
            self.checkpoints.clear()

        on_first(write)

    def _has_checkpoints(self) -> bool:
        return any(self.checkpoints.folder.glob("*@*"))

    def _earlier_run(self) -> dict[str, Any]:
        for path in (self.manifest, self.out / "summary.json"):
            if path.exists():
                return read_versioned(path, results.FORMAT_VERSION)
        return {}

    def _is_finished(self) -> bool:
        afresh = f"start afresh with {option('overwrite', True)}"
        if self.resume and not self.overwrite and (earlier := self._earlier_run()):
            if "settings" not in earlier:
                raise InputError(f"{self.out} holds no fit. Choose another {option('out')}.")
            if changes := differences(earlier, self.identity):
                raise InputError(
                    f"The run in {self.out} cannot be resumed: {'; '.join(changes)}. Repeat its "
                    f"settings, choose another {option('out')}, or {afresh}."
                )
            if not self.manifest.exists():
                return True
        elif self._has_checkpoints() and not self.overwrite:
            raise InputError(
                f"{self.out} holds an unfinished run. Go on with {option('resume', True)}, or "
                f"{afresh}."
            )
        goes_on = self.resume and self.manifest.exists()
        results.require_replaceable(self.out, self.with_passages, self.overwrite or goes_on)
        return False

    def _begin(self, keep_text: bool) -> None:
        self._is_finished()  # again: another run may have come and gone
        may_go_on = self.resume and self.manifest.exists()
        if not may_go_on or differences(self._earlier_run(), self.identity):
            self.checkpoints.clear()
        record = {"format_version": results.FORMAT_VERSION, "keep_text": keep_text}
        write_json(self.manifest, record | self.identity)


def _versions() -> dict[str, str | None]:
    found: dict[str, str | None] = {"rltm_jax": __version__, "python": platform.python_version()}
    for package in PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:  # with embeddings given, no encoder need be installed
            found[package] = None
    return found
