"""The files that `rltm fit` writes."""

import dataclasses
import platform
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from rltm_jax import __version__
from rltm_jax.cli.input_flags import Input
from rltm_jax.cli.results import FORMAT_VERSION, describe_input, write_model_files
from rltm_jax.disk.csv_files import write_csv
from rltm_jax.disk.json_files import write_json
from rltm_jax.fit.pipeline import Fit
from rltm_jax.fit.ranking import top_ids
from rltm_jax.inference.topic_table import WORD_COLUMNS
from rltm_jax.readers.answer_files import Entries
from rltm_jax.runs.devices import describe_devices

PACKAGES = ("jax", "flax", "optax", "orbax-checkpoint", "numpy", "nltk", "sentence-transformers")


class Teaching(NamedTuple):
    """The codes that the input has, and how they are to be read."""

    entries: Entries
    new_codes: list[str]
    keep_topics: bool | None


@dataclasses.dataclass(frozen=True)
class FitJob:
    config: ConfigDict
    given: Input
    out: Path
    embeddings: Path | None = None
    themes: dict[str, str] | None = None
    teaching: Teaching | None = None
    parents: int | None = None
    keep_text: bool = True
    resume: bool = False
    overwrite: bool = False


def write_outputs(folder: Path, job: FitJob, fit: Fit, identity: dict[str, Any]) -> None:
    model, corpus = describe_input(fit.model, fit.assignment, job.given), fit.plan.corpus
    overview = model.overview
    write_model_files(folder, model, fit.assignment, job.given)
    for name, params in (("seed", fit.runs.state.params), ("best_epoch", fit.runs.best_params)):
        rows = _seed_words(np.asarray(params["beta"]), fit, corpus.vocabulary)
        write_csv(folder / f"{name}_topics.csv", ("seed", *WORD_COLUMNS), rows)
    write_csv(
        folder / "history.csv", ("seed", "step", "epoch", *fit.plan.program.columns), _history(fit)
    )
    summary = {
        "format_version": FORMAT_VERSION,
        "final": overview.final,
        "documents": overview.documents,
        "vocabulary_size": len(corpus.vocabulary),
        "timing": {"embed_s": corpus.embed_s} | fit.runs.timing,
        "seeds": fit.seeds.figures,
        "config": model.config,
        "versions": {"rltm_jax": __version__, "python": platform.python_version()}
        | {name: _version(name) for name in PACKAGES},
        "device": describe_devices(fit.plan.program.n_devices),
        "topic_counts": overview.topic_counts,
        "themes": overview.themes or None,
    }
    write_json(folder / "summary.json", summary | identity)


def _version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:  # with embeddings given, no encoder need be installed
        return None


def _seed_words(betas: np.ndarray, fit: Fit, vocabulary: list[str]) -> Iterator[tuple]:
    for seed in np.flatnonzero(~np.asarray(fit.runs.state.failed)).tolist():
        for topic, ids in enumerate(top_ids(betas[seed]).tolist()):
            for rank, word in enumerate(ids, 1):
                yield seed, topic, rank, vocabulary[word], float(betas[seed, topic, word])


def _history(fit: Fit) -> Iterator[tuple]:
    for seed, n_steps in enumerate(fit.runs.state.step.tolist()):
        values = np.stack(
            [fit.runs.history[name][seed, :n_steps] for name in fit.plan.program.columns], axis=1
        )
        for step, row in enumerate(values.tolist()):
            yield seed, step + 1, step // fit.plan.program.steps_per_epoch + 1, *row
