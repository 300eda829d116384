"""`rltm fit` from records to a folder of results, safely resumable."""

import dataclasses
import platform
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from rltm_jax import __version__, metrics
from rltm_jax.corpus.corpus import count_corpus
from rltm_jax.corpus.records import Records
from rltm_jax.document_table import top_topics, write_documents
from rltm_jax.errors import InputError
from rltm_jax.fitting import Fit, embed_corpus, fit_corpus
from rltm_jax.folder import (
    claim,
    differences,
    require_own,
    require_unused,
    require_writable,
    settings_of,
)
from rltm_jax.progress import log
from rltm_jax.ranking import top_ids
from rltm_jax.report.breakdowns import breakdowns
from rltm_jax.report.page import write_report
from rltm_jax.storage import move, read_versioned, remove, write_csv, write_json
from rltm_jax.topic_table import WORD_COLUMNS, write_topic_words
from rltm_jax.training.checkpoints import Checkpoints
from rltm_jax.training.devices import describe_devices
from rltm_jax.training.loop import METRICS
from rltm_jax.training.processes import entered_on_first, on_first
from rltm_jax.training.recipe import check_switches

FORMAT_VERSION = 1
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


def run_fit(job: FitJob) -> None:
    config, out, texts = job.config, job.out, job.records.texts
    if config.grid:
        raise InputError("This config is a grid of runs. Run it with `rltm sweep`.")
    check_switches(config)
    on_first(lambda: require_writable(out))
    if "label" in job.records.columns and not any(job.records.columns["label"]):
        raise InputError("The label column is empty. Check --label-column.")
    corpus = count_corpus(texts, config, job.embeddings, job.records.columns.get("split"))
    identity = {"settings": settings_of(config), "data": corpus.fingerprint(texts)}
    if on_first(lambda: _is_finished(job, identity)):
        log.info(f"The run in {out} is already finished.")
        return
    corpus = embed_corpus(config, corpus, texts)
    with entered_on_first(claim(out)):
        checkpoints = Checkpoints(out / "checkpoints")
        on_first(lambda: _begin(job, identity, checkpoints.folder))
        fit = fit_corpus(config, corpus, texts, keep_text=job.keep_text, checkpoints=checkpoints)
        on_first(lambda: _finish(job, fit, identity, checkpoints.folder))


def _begin(job: FitJob, identity: dict[str, Any], checkpoints: Path) -> None:
    _is_finished(job, identity)  # again: another run may have come and gone meanwhile
    if not job.resume or not _same_run(checkpoints / "run.json", identity):
        remove(checkpoints)
    write_json(checkpoints / "run.json", {"format_version": FORMAT_VERSION} | identity)


def _finish(job: FitJob, fit: Fit, identity: dict[str, Any], checkpoints: Path) -> None:
    draft = job.out / ".outputs.draft"
    try:
        _write_outputs(draft, job, fit, identity)
        remove(job.out / "summary.json")
        for name in OUTPUTS:
            move(draft / name, job.out / name)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(job.out)) from error
    finally:
        remove(draft)
    remove(checkpoints / "run.json")
    remove(checkpoints)


def _changes(path: Path, identity: dict[str, Any]) -> list[str]:
    earlier = read_versioned(path, FORMAT_VERSION)
    old_settings, old_data = earlier.get("settings", {}), earlier.get("data", {})
    return differences(old_settings, identity["settings"], old_data, identity["data"])


def _same_run(path: Path, identity: dict[str, Any]) -> bool:
    return path.exists() and not _changes(path, identity)


def _is_finished(job: FitJob, identity: dict[str, Any]) -> bool:
    """Refuses a folder that this job may not write to. True if there is nothing left to resume."""
    out, unfinished = job.out, job.out / "checkpoints" / "run.json"
    require_own(out, {"model": r"model\.json|arrays", "checkpoints": r"run\.json|seed-\d+@\d+"})
    if job.overwrite:
        return False
    earlier = unfinished if unfinished.exists() else out / "summary.json"
    if job.resume and earlier.exists():
        if changes := _changes(earlier, identity):
            raise InputError(
                f"The run in {out} cannot be resumed: {'; '.join(changes)}. Repeat its command, "
                "choose another --out, or start afresh with --overwrite."
            )
        return earlier != unfinished
    if any(unfinished.parent.glob("*@*")) and unfinished.exists():
        raise InputError(
            f"{out} holds an unfinished run. Go on with --resume, or start afresh with --overwrite."
        )
    require_unused(out, OUTPUTS)
    return False


def _write_outputs(folder: Path, job: FitJob, fit: Fit, identity: dict[str, Any]) -> None:
    columns, names, corpus = job.records.columns, job.column_names, fit.corpus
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
    for name, params in (("seed", fit.result.state.params), ("best_epoch", fit.result.best_params)):
        rows = _seed_words(np.asarray(params["beta"]), fit, corpus.vocabulary)
        write_csv(folder / f"{name}_topics.csv", ("seed", *WORD_COLUMNS), rows)
    write_csv(folder / "history.csv", ("seed", "step", "epoch", *METRICS), _history(fit))
    summary = {
        "format_version": FORMAT_VERSION,
        "final": final,
        "documents": corpus.tally(),
        "vocabulary_size": len(corpus.vocabulary),
        "timing": {"embed_s": corpus.embed_s} | fit.result.timing,
        "seeds": fit.seeds,
        "config": model.config,
        "versions": {"rltm_jax": __version__, "python": platform.python_version()}
        | {name: version(name) for name in PACKAGES},
        "device": describe_devices(fit.recipe.program.n_devices),
        "topic_counts": overview.get("topic_counts"),
    }
    write_json(folder / "summary.json", summary | identity)


def _seed_words(betas: np.ndarray, fit: Fit, vocabulary: list[str]) -> Iterator[tuple]:
    for seed in np.flatnonzero(~np.asarray(fit.result.state.failed)).tolist():
        for topic, ids in enumerate(top_ids(betas[seed]).tolist()):
            for rank, word in enumerate(ids, 1):
                yield seed, topic, rank, vocabulary[word], float(betas[seed, topic, word])


def _history(fit: Fit) -> Iterator[tuple]:
    for seed, n_steps in enumerate(fit.result.state.step.tolist()):
        values = np.stack([fit.result.history[name][seed, :n_steps] for name in METRICS], axis=1)
        for step, row in enumerate(values.tolist()):
            yield seed, step + 1, step // fit.recipe.steps_per_epoch + 1, *row
