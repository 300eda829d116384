"""A model to its folder and back. docs/formats.md describes what is stored."""

import dataclasses
import hashlib
import itertools
import os
from pathlib import Path
from typing import Any

import numpy as np

from rltm_jax import __version__
from rltm_jax.clustering.topic_tree import topic_tree
from rltm_jax.disk.arrays import load_arrays, save_arrays
from rltm_jax.disk.atomic import replacing
from rltm_jax.embedding.prediction import Predictor
from rltm_jax.embedding.scaling import Scaling
from rltm_jax.errors import InputError
from rltm_jax.inference.answers import Answers
from rltm_jax.inference.coverage import Coverage, Groups
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.kernels import Revision
from rltm_jax.inference.manifest import Manifest, model_folder, read_manifest, write_manifest
from rltm_jax.inference.scorer import PolicyScorer, RewardScorer, Scorer
from rltm_jax.text.words import Preprocessing

Arrays = dict[str, np.ndarray]
STORED_AS = {"siblings": "families", "rules": "gates", "threshold": "bar"}  # since format 2


def save_model(model: FittedModel, folder: Path) -> None:
    scorer, coverage = model.scorer, model.coverage
    scalars = {name: x for name, x in vars(scorer.fitted).items() if np.isscalar(x)}
    arrays = {name: x for name, x in vars(scorer.fitted).items() if name not in scalars}
    arrays |= {"center": model.scaling.center, "word_weights": model.word_weights}
    arrays |= {"revised-vectors": scorer.revised_vectors, "code_weights": model.code_weights}
    arrays |= {f"params-{name}": value for name, value in model.params.items()}
    parts: list[tuple[str, Any]] = [(f"revision-{n}", x) for n, x in enumerate(scorer.revisions)]
    parts += [("predictor", model.predictor), ("coverage", coverage)]
    for prefix, part in [*parts, ("coverage", coverage and coverage.groups)]:
        arrays |= {_key(prefix, name): x for name, x in part._asdict().items()} if part else {}
    present = {name: x for name, x in arrays.items() if isinstance(x, np.ndarray)}
    fixed = {
        "written_by": __version__,
        "config": model.config,
        "preprocessing": dataclasses.asdict(model.preprocessing),
        "encoder": model.encoder,
        "encoder_id": model.encoder_id,
        "encoder_revision": model.encoder_revision,
        "keeps_default_prompt": model.keeps_default_prompt,
        "readout": scalars,
        "arrays": _digest(present),
        "overview": model.overview.to_stored(),
        "vocabulary": model.vocabulary,
        "banned": model.banned,
        "keeps_text": model.keeps_text,
    }
    if model.answers != Answers():
        fixed["answers"] = vars(model.answers) | ({} if model.keeps_text else {"texts": {}})
    with replacing(folder) as draft:
        save_arrays(draft / "arrays", present)
        write_manifest(draft, Manifest(model.topics, fixed))


def load_model(path: str | os.PathLike) -> FittedModel:
    folder = model_folder(path)
    topics, fixed, _ = manifest = read_manifest(folder)
    arrays = load_arrays(folder / "arrays")
    if _digest(arrays) != fixed["arrays"]:
        raise InputError(f"The arrays in {folder} are damaged. Restore them, or fit again.")
    quotes = (entry["text"] for topic in topics for entry in topic.typical)
    groups = _part(Groups, "coverage", arrays)
    model = FittedModel(
        config=fixed["config"],
        vocabulary=fixed["vocabulary"],
        preprocessing=Preprocessing.from_stored(fixed["preprocessing"]),
        scaling=Scaling(fixed["config"]["binary_counts"], arrays.get("center")),
        encoder=fixed["encoder"],
        encoder_id=fixed["encoder_id"],
        encoder_revision=fixed.get("encoder_revision"),
        keeps_default_prompt=fixed.get("keeps_default_prompt", True),
        scorer=_scorer(arrays, fixed["readout"]),
        word_weights=arrays["word_weights"],
        params={name[7:]: x for name, x in arrays.items() if name.startswith("params-")},
        topics=topics,
        overview=manifest.overview,
        predictor=_part(Predictor, "predictor", arrays),
        coverage=_part(Coverage, "coverage", arrays | {"coverage-groups": groups}),
        banned=tuple(fixed.get("banned", ())),
        keeps_text=fixed.get("keeps_text", any(quotes)),
        answers=Answers(**fixed.get("answers", {})),
        code_weights=arrays.get("code_weights"),
    )
    return model.with_overview(tree=model.overview.tree or topic_tree(model.features))


def _key(prefix: str, field: str) -> str:
    return f"{prefix}-{STORED_AS.get(field, field)}"


def _part(kind: Any, prefix: str, arrays: Arrays) -> Any:
    """A named tuple of arrays, or None if the model has no such part."""
    keys = [_key(prefix, field) for field in kind._fields]
    return kind(*(arrays[key] for key in keys)) if keys[-1] in arrays else None


def _scorer(arrays: Arrays, scalars: dict[str, float]) -> Scorer:
    kind: Any = RewardScorer if "log_probs" in arrays else PolicyScorer
    fitted = kind(**{x.name: arrays.get(x.name) for x in dataclasses.fields(kind)} | scalars)
    revisions = (_part(Revision, f"revision-{n}", arrays) for n in itertools.count())
    return Scorer(fitted, (*itertools.takewhile(bool, revisions),), arrays.get("revised-vectors"))


def _digest(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].shape}".encode() + arrays[name].tobytes())
    return digest.hexdigest()
