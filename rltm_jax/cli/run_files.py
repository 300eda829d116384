"""The files that `rltm fit` writes."""

import dataclasses
import platform
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from rltm_jax import __version__, metrics
from rltm_jax.disk.csv_files import write_csv
from rltm_jax.disk.json_files import write_json
from rltm_jax.readers.records import Records
from rltm_jax.report.page import write_report
from rltm_jax.runtime.devices import describe_devices
from rltm_jax.topics.breakdowns import breakdowns
from rltm_jax.topics.document_table import top_topics, write_documents
from rltm_jax.topics.fitting import Fit
from rltm_jax.topics.ranking import top_ids
from rltm_jax.topics.topic_table import WORD_COLUMNS, write_topic_words

FORMAT_VERSION = 2

# summary.json comes last: it marks a run as finished.
OUTPUTS = (
    *("model", "topics.csv", "seed_topics.csv", "best_epoch_topics.csv", "documents.csv"),
    *("history.csv", "report.html", "summary.json"),
)

PACKAGES = ("jax", "flax", "optax", "orbax-checkpoint", "numpy", "nltk", "sentence-transformers")


@dataclasses.dataclass(frozen=True)
class FitJob:
    config: ConfigDict
    records: Records
    out: Path
    source: str  # the input's name
    embeddings: Path | None = None
    times: np.ndarray | None = None
    column_names: dict[str, str] = dataclasses.field(default_factory=dict)  # by role
    keep_text: bool = True
    resume: bool = False
    overwrite: bool = False


def write_outputs(folder: Path, job: FitJob, fit: Fit, identity: dict[str, Any]) -> None:
    columns, names, corpus = job.records.columns, job.column_names, fit.plan.corpus
    final = dict(fit.model.overview["final"])
    if "label" in columns and any(map(all, zip(columns["label"], job.records.texts, strict=True))):
        final |= metrics.alignment(top_topics(fit.proportions), columns["label"])
    by = breakdowns(fit.proportions, job.times, columns.get("group"), columns.get("label"))
    overview = fit.model.overview | by | {"final": final, "source": job.source, "columns": names}
    model = dataclasses.replace(fit.model, overview=overview)
    model.save(folder / "model")
    write_report(folder / "report.html", model.topics, overview, model.config)
    write_topic_words(folder / "topics.csv", model.topics)
    write_documents(folder / "documents.csv", fit.proportions, names.get("id"), columns.get("id"))
    for name, params in (("seed", fit.runs.state.params), ("best_epoch", fit.runs.best_params)):
        rows = _seed_words(np.asarray(params["beta"]), fit, corpus.vocabulary)
        write_csv(folder / f"{name}_topics.csv", ("seed", *WORD_COLUMNS), rows)
    write_csv(
        folder / "history.csv", ("seed", "step", "epoch", *fit.plan.program.columns), _history(fit)
    )
    summary = {
        "format_version": FORMAT_VERSION,
        "final": final,
        "documents": overview["documents"],
        "vocabulary_size": len(corpus.vocabulary),
        "timing": {"embed_s": corpus.embed_s} | fit.runs.timing,
        "seeds": fit.seeds,
        "config": model.config,
        "versions": {"rltm_jax": __version__, "python": platform.python_version()}
        | {name: _version(name) for name in PACKAGES},
        "device": describe_devices(fit.plan.program.n_devices),
        "topic_counts": overview.get("topic_counts"),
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
