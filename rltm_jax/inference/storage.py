"""A model to its folder and back, and its texts to a file apart. docs/formats.md describes both."""

import dataclasses
import hashlib
import os
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rltm_jax import __version__
from rltm_jax.disk.arrays import Arrays, load_arrays, save_arrays
from rltm_jax.disk.atomic import replacing
from rltm_jax.disk.json_files import checksum, read_versioned, write_json
from rltm_jax.embedding.prediction import Predictor
from rltm_jax.embedding.scaling import Scaling
from rltm_jax.embedding.vectors import Encoding
from rltm_jax.errors import InputError
from rltm_jax.inference.answers import Answers, CodedSample
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.kernels import Revision
from rltm_jax.inference.manifest import FORMAT_VERSION, TEXTS_FILE, model_folder, read_manifest
from rltm_jax.inference.outliers import Centroids, OutlierDetector
from rltm_jax.inference.overview import Overview
from rltm_jax.inference.scorer import PolicyScorer, RewardScorer, Scorer
from rltm_jax.inference.withholding import without_quotes, without_single_vectors
from rltm_jax.migrate.models import finish_migrating
from rltm_jax.migrate.text import read_preprocessing
from rltm_jax.progress import log

Part = TypeVar("Part", Predictor, Revision, Centroids)


def save_model(model: FittedModel, folder: Path, with_text: bool = False) -> None:
    """It holds no text, unless `with_text` puts the file of texts inside it."""
    bare = without_single_vectors(without_quotes(model))
    arrays = _arrays_of(bare)
    sample = bare.answers.sample
    fixed = {
        "written_by": __version__,
        "config": bare.config,
        "preprocessing": dataclasses.asdict(bare.preprocessing),
        "encoder": bare.encoder,
        "encoder_id": bare.encoder_id,
        "encoding": bare.encoding._asdict(),
        "readout": {name: x for name, x in vars(bare.scorer.fitted).items() if np.isscalar(x)},
        "arrays": _digest(arrays),
        "overview": bare.overview.to_stored(),
        "vocabulary": bare.vocabulary,
        "banned": bare.banned,
        "keeps_text": bare.keeps_text,
        "answers": vars(bare.answers) | {"sample": sample._asdict() if sample else None},
    }
    content = {
        "format_version": FORMAT_VERSION,
        "checksum": checksum(fixed),
        "model": fixed,
        "topics": [dataclasses.asdict(topic) for topic in bare.topics],
    }
    with replacing(folder) as draft:
        save_arrays(draft / "arrays", arrays)
        write_json(draft / "model.json", content)
        if with_text and model.keeps_text:
            save_texts(model, draft / TEXTS_FILE)


def save_texts(model: FittedModel, path: Path) -> None:
    """All that `save_model` leaves out."""
    content = {
        "format_version": FORMAT_VERSION,
        "model": _identity(model),
        "quotes": [topic.typical for topic in model.topics],
        "answered": model.answers.texts,
        "removed": model.overview.removed,
    }
    write_json(path, content)


def load_model(path: str | os.PathLike) -> FittedModel:
    """With the file of texts, if that is in the model's folder, or beside a run's model."""
    folder = model_folder(path)
    topics, fixed = read_manifest(folder)
    arrays = load_arrays(folder / "arrays")
    if _digest(arrays) != fixed["arrays"]:
        raise InputError(f"The arrays in {folder} are damaged. Restore them, or fit again.")
    arrays, fixed = finish_migrating(arrays, fixed)
    detector = None
    if centroids := _part(Centroids, "centroids", arrays):
        detector = OutlierDetector(centroids, **_under("detector", arrays))
    sample = fixed["answers"]["sample"]
    model = FittedModel(
        config=fixed["config"],
        vocabulary=fixed["vocabulary"],
        preprocessing=read_preprocessing(fixed["preprocessing"]),
        scaling=Scaling(fixed["config"]["binary_counts"], arrays.get("center")),
        encoder=fixed["encoder"],
        encoder_id=fixed["encoder_id"],
        encoding=Encoding(**fixed["encoding"]),
        scorer=_scorer(arrays, fixed["readout"]),
        word_weights=arrays["word_weights"],
        params=_under("params", arrays),
        topics=topics,
        overview=Overview.from_stored(fixed["overview"]),
        predictor=_part(Predictor, "predictor", arrays),
        detector=detector,
        banned=tuple(fixed["banned"]),
        keeps_text=fixed["keeps_text"],
        answers=Answers(**fixed["answers"] | {"sample": sample and CodedSample(**sample)}),
        code_weights=arrays.get("code_weights"),
    )
    file = folder / TEXTS_FILE
    if not file.exists() and folder.resolve().name == "model":
        file = folder.resolve().with_name(TEXTS_FILE)
    return _with_texts(model, file) if model.keeps_text and file.exists() else model


def _with_texts(model: FittedModel, path: Path) -> FittedModel:
    """A model is whole without them, so a file that cannot be used does not stop it."""
    try:
        stored = read_versioned(path, FORMAT_VERSION)
        if stored["model"] != _identity(model):
            raise ValueError("It is for another model, or for this one before a change.")
        pairs = zip(model.topics, stored["quotes"], strict=True)
        return model.replace(
            topics=[dataclasses.replace(topic, typical=quotes) for topic, quotes in pairs],
            answers=model.answers.replace(texts=stored["answered"]),
        ).with_overview(removed=stored["removed"])
    except (KeyError, OSError, TypeError, ValueError) as error:
        log.warning(f"{path} is not used, so the model quotes no text. {error}")
        return model


def _identity(model: FittedModel) -> str:
    """Of all that decides the quotes. A rename or an audit leaves it as it is."""
    scorer = _digest(_arrays_of(without_single_vectors(model)))
    return checksum([scorer, model.overview.digest, model.answers.given])


def _arrays_of(model: FittedModel) -> Arrays:
    parts = {f"revision-{n}": x._asdict() for n, x in enumerate(model.scorer.revisions)}
    parts["params"] = model.params
    if model.predictor:
        parts["predictor"] = model.predictor._asdict()
    if model.detector:
        parts["detector"] = model.detector._asdict()
        parts["centroids"] = model.detector.centroids._asdict()
    named = vars(model.scorer.fitted) | {
        "center": model.scaling.center,
        "revised-vectors": model.scorer.revised_vectors,
        "word_weights": model.word_weights,
        "code_weights": model.code_weights,
    }
    for prefix, part in parts.items():
        named |= {f"{prefix}-{name}": x for name, x in part.items()}
    return {name: x for name, x in named.items() if isinstance(x, np.ndarray)}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}-"
    return {name.removeprefix(start): x for name, x in arrays.items() if name.startswith(start)}


def _part(kind: type[Part], prefix: str, arrays: Arrays) -> Part | None:
    fields = _under(prefix, arrays)
    return kind(**fields) if fields else None


def _scorer(arrays: Arrays, scalars: dict[str, Any]) -> Scorer:
    kind = RewardScorer if "log_probs" in arrays else PolicyScorer
    fields: dict[str, Any] = {x.name: arrays.get(x.name) for x in dataclasses.fields(kind)}
    revisions: list[Revision] = []
    while revision := _part(Revision, f"revision-{len(revisions)}", arrays):
        revisions.append(revision)
    return Scorer(kind(**fields | scalars), tuple(revisions), arrays.get("revised-vectors"))


def _digest(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].shape}".encode() + arrays[name].tobytes())
    return digest.hexdigest()
