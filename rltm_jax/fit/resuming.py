"""Whether stored runs are those that a config and a corpus ask for."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array
from ml_collections import ConfigDict

from rltm_jax.config import make_spec
from rltm_jax.core.hyper import SCHEDULED
from rltm_jax.core.identity import identify
from rltm_jax.core.settings import declared
from rltm_jax.core.step import State
from rltm_jax.corpus import Corpus
from rltm_jax.disk.folder import claim
from rltm_jax.disk.json_files import checksum, plain, read_versioned, write_json
from rltm_jax.errors import InputError
from rltm_jax.fit.plan import USUAL_WIDTH, Plan
from rltm_jax.job_settings import MachineSettings, SweepSettings
from rltm_jax.migrate.checkpoints import former_label, upgrade_own_parts
from rltm_jax.migrate.configs import upgrade_settings
from rltm_jax.runs.checkpoints import MANIFEST, Checkpoints
from rltm_jax.runs.processes import enter_on_first, on_first

FORMAT_VERSION = 2  # of the manifest that `train` keeps beside its checkpoints
# These decide how or where a run is carried out, and not what it computes.
EXECUTION_SETTINGS = {*declared(MachineSettings), *declared(SweepSettings)}
# Checkpoints are float32 on every device, and the counts' digest says if the texts read the same.
NOT_COMPARED = ("precision", "text_rules")
GIVEN = "key, state or traced values"

Identity = dict[str, dict[str, Any]]


def identity_of(config: ConfigDict, corpus: Corpus, **digests: str) -> Identity:
    """All that decides what a run computes, as JSON."""
    spec = make_spec(
        config,
        n_topics=config.n_topics or 2,
        vocab_size=len(corpus.vocabulary),
        embedding_size=USUAL_WIDTH if corpus.embeddings is None else corpus.embeddings.shape[1],
        columns=corpus.columns,
    )
    settings = {name: x for name, x in config.items() if name not in EXECUTION_SETTINGS}
    return {"settings": plain(identify(settings, spec)), "data": corpus.fingerprint() | digests}


def differences(
    stored: Mapping[str, Any], identity: Identity, ignored: Collection[str] = ()
) -> list[str]:
    """A phrase for each setting and each part of the data that differs, from any stored format."""
    new = identity["settings"]
    old = upgrade_settings(upgrade_own_parts(stored.get("settings", new), new))
    found = [
        f"{name} was {old[name]} and is now {new[name]}"
        for name in new
        if old[name] != new[name] and name not in (*NOT_COMPARED, *ignored)
    ]
    data = identity["data"]
    parts = [name for name, x in stored.get("data", {}).items() if data.get(name, x) != x]
    if parts:
        found.append(f"the input data differ in their {', '.join(parts)}")
    return found


def depends_on_epochs(settings: Mapping[str, Any]) -> bool:
    """Whether a schedule does, so that a run of other length takes other steps from its start."""
    constant = {"topic_reward_start": 0, "topic_cooling": 1}
    for name in SCHEDULED:
        constant |= {f"{name}_warmup": 0, f"{name}_final": 1}
    return any(settings[name] != value for name, value in constant.items())


def run_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Runs of one seed and corpus that agree in these share their checkpoints."""
    free = {*EXECUTION_SETTINGS, *NOT_COMPARED, "seeds"}
    if not depends_on_epochs(settings):
        free.add("epochs")
    return {name: value for name, value in settings.items() if name not in free}


@contextmanager
def open_checkpoints(
    folder: str | os.PathLike | None,
    plan: Plan,
    key: Array | None,
    traced: dict[str, Any],
    state: State | None,
) -> Iterator[Checkpoints | None]:
    """Locks a folder of the runs that `train` makes of these, with any seeds and epochs."""
    if folder is None:
        yield None
        return

    def digest(label_schedule: Callable[[Any], str]) -> str:
        labels = [
            label_schedule(x) if callable(x) else sha256(np.asarray(x).tobytes()).hexdigest()
            for x in jax.tree.leaves((key, traced, state))
        ]
        return checksum([sorted(traced), labels])

    given = digest(lambda schedule: identify({"": schedule}, plan.program.spec)[""])
    identity = identity_of(plan.config, plan.corpus, **{GIVEN: given})
    epochs = plan.config.epochs

    def enter(folder: Path) -> str:
        manifest = folder / MANIFEST
        if manifest.exists():
            stored = read_versioned(manifest, FORMAT_VERSION)
            if stored["data"].get(GIVEN) == digest(former_label):
                stored["data"][GIVEN] = given
            found = differences(stored, identity, ignored=("seeds", "epochs"))
            before = stored["settings"]["epochs"]
            if not found and epochs != before and depends_on_epochs(plan.hyper._asdict()):
                if epochs < before:  # these are other runs, and the longer ones stay
                    return enter(folder / f"epochs-{epochs}")
                found = [f"its {before} epochs cannot be extended, as a schedule depends on them"]
            if found:
                raise InputError(
                    f"{folder} holds checkpoints of other runs: {'; '.join(found)}. Repeat their "
                    "settings, or give `checkpoints` another folder."
                )
        elif any(folder.glob("[!.]*")):
            raise InputError(f"{folder} holds other files. Give `checkpoints` a folder of its own.")
        write_json(manifest, {"format_version": FORMAT_VERSION} | identity)
        return str(folder)

    with enter_on_first(claim(Path(folder))):
        yield Checkpoints(Path(on_first(lambda: enter(Path(folder)))), keeps_finished=True)
