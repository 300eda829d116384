"""`rltm fit` from records to a folder of results, safely resumable."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rltm_jax.cli.results import FORMAT_VERSION, replacing_outputs, require_ours
from rltm_jax.cli.run_files import FitJob, write_outputs
from rltm_jax.corpus import count_corpus, reads_embeddings
from rltm_jax.disk.atomic import remove
from rltm_jax.disk.folder import (
    claim,
    differences,
    require_unused,
    require_writable,
)
from rltm_jax.disk.json_files import checksum, read_versioned, write_json
from rltm_jax.disk.publishing import OUTPUTS, outputs_in
from rltm_jax.errors import InputError
from rltm_jax.fit.pipeline import Fit, Options, fit_corpus
from rltm_jax.inference.storage import load_model
from rltm_jax.inference.topic_table import parents_of
from rltm_jax.migrate.configs import upgrade_settings
from rltm_jax.progress import log
from rltm_jax.revise.teach import check_codes, teach_model
from rltm_jax.runs.checkpoints import Checkpoints
from rltm_jax.runs.plan import check_switches
from rltm_jax.runs.processes import enter_on_first, on_first
from rltm_jax.runs.resuming import identity_of


def run_fit(job: FitJob) -> None:
    config, out, texts = job.config, job.out, job.given.records.texts
    if config.grid:
        raise InputError("This config is a grid of runs. Run it with `rltm sweep`.")
    check_switches(config)
    on_first(lambda: require_writable(out))
    if job.given.columns.labels is not None and not any(job.given.columns.labels):
        raise InputError("The label column is empty. Check --label-column.")
    split = job.given.records.columns.get("split")
    corpus = count_corpus(texts, config, job.embeddings, split)
    data = corpus.fingerprint() | {"themes": checksum([*(job.themes or {}).items()])[:16]}
    data |= {"codes": checksum(job.teaching)[:16]} if job.teaching else {"codes": ""}
    if job.teaching:  # what is wrong with the codes should show before any long work
        if not reads_embeddings(config):
            raise InputError("--code-column needs embeddings. Fit with the default config.")
        check_codes(job.teaching.entries, corpus.texts, job.themes or (), job.teaching.new_codes)
    identity = {"settings": identity_of(config), "data": data}
    if on_first(lambda: _is_finished(job, identity)):
        log.info(f"The run in {out} is already finished.")
        return
    checkpoints = Checkpoints(out / "checkpoints")
    goes_on = job.resume and on_first(lambda: _same_run(checkpoints.folder / "run.json", identity))
    with ExitStack() as claimed:

        def open_checkpoints() -> Checkpoints:
            claimed.enter_context(enter_on_first(claim(out)))
            on_first(lambda: _begin(job, identity, checkpoints.folder))
            return checkpoints

        options = Options(
            themes=job.themes,
            parents=job.parents,
            keep_text=job.keep_text,
            source=job.given.source,
            open_checkpoints=open_checkpoints,
            begun_with=checkpoints.n_topics() if goes_on and not config.n_topics else None,
        )
        fit = fit_corpus(config, corpus, options)
        on_first(lambda: _finish(job, fit, identity, checkpoints.folder))


def stored_settings(out: Path) -> dict[str, Any] | None:
    for path in (out / "checkpoints" / "run.json", out / "summary.json"):
        if path.exists():
            return read_versioned(path, FORMAT_VERSION).get("settings")
    return None


def _begin(job: FitJob, identity: dict[str, Any], checkpoints: Path) -> None:
    _is_finished(job, identity)  # again: another run may have come and gone meanwhile
    if not job.resume or not _same_run(checkpoints / "run.json", identity):
        remove(checkpoints)
    write_json(checkpoints / "run.json", {"format_version": FORMAT_VERSION} | identity)


def _finish(job: FitJob, fit: Fit, identity: dict[str, Any], checkpoints: Path) -> None:
    if job.teaching:
        entries, new_codes, keep_topics = job.teaching
        model, found = teach_model(
            fit.model,
            fit.assignment,
            entries,
            keep_topics=keep_topics,
            new_codes=new_codes,
            unseen_topics=True,
        )
        fit = fit._replace(model=model, assignment=found)
        log.info(model.overview.changes[-1]["summary"])
    with replacing_outputs(job.out) as draft:
        write_outputs(draft, job, fit, identity)
    remove(checkpoints / "run.json")
    remove(checkpoints)


def _check_finished(job: FitJob) -> None:
    """Refuses to call a run finished that is not what this command would have written."""
    try:
        topics = load_model(job.out).topics
    except InputError as error:
        raise InputError(
            f"The run in {job.out} was finished, but its model cannot be opened; --overwrite fits "
            f"it afresh. {error}"
        ) from error
    if not job.keep_text and any(entry["text"] for topic in topics for entry in topic.typical):
        raise InputError(
            f"The run in {job.out} is finished, and its model and report quote documents, which "
            "--no-text cannot undo. Put --overwrite in place of --resume to fit it without them."
        )
    if job.parents and len(parents_of(topics)) != job.parents:
        raise InputError(
            f"The run in {job.out} is finished, with other parents. `rltm edit --parents` groups "
            "its topics anew."
        )
    if missing := [name for name in OUTPUTS if not (job.out / name).exists()]:
        log.warning(f"{job.out} has lost {', '.join(missing)}. --overwrite fits it afresh.")


def _changes(path: Path, identity: dict[str, Any]) -> list[str]:
    earlier = read_versioned(path, FORMAT_VERSION)
    old_settings, old_data = earlier.get("settings", {}), earlier.get("data", {})
    old_settings = upgrade_settings(old_settings)
    return differences(old_settings, identity["settings"], old_data, identity["data"])


def _same_run(path: Path, identity: dict[str, Any]) -> bool:
    return path.exists() and not _changes(path, identity)


def _is_finished(job: FitJob, identity: dict[str, Any]) -> bool:
    """Refuses a folder that this job may not write to. True if there is nothing left to resume."""
    out, unfinished = job.out, job.out / "checkpoints" / "run.json"
    require_ours(out)
    if job.overwrite:
        return False
    earlier = unfinished if unfinished.exists() else out / "summary.json"
    if job.resume and earlier.exists():
        if changes := _changes(earlier, identity):
            raise InputError(
                f"The run in {out} cannot be resumed: {'; '.join(changes)}. Repeat its command, "
                "choose another --out, or start afresh with --overwrite."
            )
        if earlier != unfinished:
            _check_finished(job)
        return earlier != unfinished
    if any(unfinished.parent.glob("*@*")) and unfinished.exists():
        raise InputError(
            f"{out} holds an unfinished run. Go on with --resume, or start afresh with --overwrite."
        )
    require_unused(out, outputs_in(out, job.config.passages))
    return False
