"""A finished model: what it computes for new documents, and its stored form."""

import dataclasses
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rltm_jax import __version__
from rltm_jax.corpus.embedding import Encoding, check_embeddings, embed
from rltm_jax.corpus.encoder import encoder_id
from rltm_jax.corpus.prediction import Predictor
from rltm_jax.corpus.scaling import Scaled, Scaling
from rltm_jax.corpus.words import Preprocessing, count_words
from rltm_jax.disk.arrays import load_arrays, save_arrays
from rltm_jax.disk.atomic import replacing
from rltm_jax.errors import InputError, option
from rltm_jax.progress import log
from rltm_jax.topics.policy_readout import PolicyReadout
from rltm_jax.topics.readout import Readout, of_corpus
from rltm_jax.topics.topic_table import Topic, model_folder, read_description, write_description

Arrays = dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True, eq=False)
class Fitted:
    config: dict[str, Any]
    vocabulary: list[str]
    preprocessing: Preprocessing
    scaling: Scaling
    encoder: str | None  # None where embeddings were given, and no encoder named
    encoder_id: str | None
    readout: Readout | PolicyReadout
    word_weights: np.ndarray  # [topics, words]: what ranks the top words
    params: Arrays  # of the consensus's policy, or else of the best seed
    topics: list[Topic]
    overview: dict[str, Any]  # what the report shows beside the topics
    predictor: Predictor | None = None  # of long texts' embeddings, if it was trained on such

    def inputs(self, texts: Sequence[str], embeddings: Any = None, encoder: Any = None) -> Scaled:
        """Counts and embeddings of new texts, scaled as in training."""
        return self._inputs(self.preprocessing.cleaned(texts), embeddings, encoder)

    def _inputs(self, texts: Sequence[str], embeddings: Any, encoder: Any) -> Scaled:
        def embedded(some: Sequence[str]) -> np.ndarray | None:
            used = np.array([bool(text) for text in some], bool)
            return self._embeddings(some, used, embeddings, encoder)

        counts, _ = count_words(texts, self.preprocessing, self.vocabulary)
        predictor = self.predictor
        if predictor and embeddings is not None:
            embedded(texts)  # refuses the wrong ones, even if none of them is needed
        vectors = predictor.completed(texts, counts, embedded) if predictor else embedded(texts)
        return Scaled(counts, vectors, self.scaling)

    def proportions(
        self, texts: Sequence[str], embeddings: Any = None, encoder: Any = None
    ) -> np.ndarray:
        """[texts, topics], with NaN for a blank."""
        texts = self.preprocessing.cleaned(texts)
        is_blank = np.array([not text for text in texts], bool)
        if is_blank.all():
            return np.full((len(texts), len(self.topics)), np.nan)
        return of_corpus(self.readout, self._inputs(texts, embeddings, encoder), is_blank)

    def _embeddings(
        self, texts: Sequence[str], used: np.ndarray, embeddings: Any, encoder: Any
    ) -> np.ndarray | None:
        if self.readout.vectors is None:
            return None
        width = self.readout.vectors.shape[1]
        fitted_with = (
            f"the encoder {self.encoder}" if self.encoder else "embeddings that were given"
        )
        encoder = encoder if encoder is not None or embeddings is not None else self.encoder
        if isinstance(encoder, str) and self.encoder_id not in (None, encoder_id(encoder)):
            raise InputError(
                f"The model was fitted with {fitted_with}, and {encoder} is "
                + ("missing or has changed since" if encoder == self.encoder else "another encoder")
                + ". Use the model's own, or fit again."
            )
        if embeddings is not None:
            vectors = check_embeddings(embeddings, used)
        elif encoder is None:
            raise InputError(
                f"The model was fitted with {fitted_with} ({width} wide), so it does not know "
                f"their encoder. Name it with {option('encoder')}, or give {option('embeddings')} "
                "of the same kind."
            )
        else:
            vectors, n_cut = embed(texts, encoder, Encoding.of(self.config))
            report_cut_short(n_cut)
        if vectors.shape[1] != width:
            raise InputError(
                f"The embeddings are {vectors.shape[1]} wide, but the model was fitted with "
                f"{fitted_with}, {width} wide. Use the same encoder."
            )
        return vectors

    def save(self, folder: Path) -> None:
        fields = {x.name: getattr(self.readout, x.name) for x in dataclasses.fields(self.readout)}
        scalars = {name: x for name, x in fields.items() if np.isscalar(x)}
        arrays = (
            {name: x for name, x in fields.items() if name not in scalars}
            | {
                "center": self.scaling.center,
                "word_weights": self.word_weights,
            }
            | {f"params-{name}": value for name, value in self.params.items()}
            | (self.predictor.stored() if self.predictor else {})
        )
        present = {name: value for name, value in arrays.items() if value is not None}
        fixed = {
            "written_by": __version__,
            "config": self.config,
            "preprocessing": dataclasses.asdict(self.preprocessing),
            "encoder": self.encoder,
            "encoder_id": self.encoder_id,
            "readout": scalars,
            "arrays": _digest(present),
            "overview": self.overview,
            "vocabulary": self.vocabulary,
        }
        with replacing(folder) as draft:
            save_arrays(draft / "arrays", present)
            write_description(draft, self.topics, fixed)

    @classmethod
    def load(cls, path: str | os.PathLike) -> "Fitted":
        folder = model_folder(path)
        topics, fixed = read_description(folder)
        arrays = load_arrays(folder / "arrays")
        if _digest(arrays) != fixed["arrays"]:
            raise InputError(f"The arrays in {folder} are damaged. Restore them, or fit again.")
        return cls(
            fixed["config"],
            fixed["vocabulary"],
            Preprocessing.from_stored(fixed["preprocessing"]),
            Scaling(fixed["config"]["binary_counts"], arrays.get("center")),
            fixed["encoder"],
            fixed["encoder_id"],
            _stored_readout(arrays, fixed["readout"]),
            arrays["word_weights"],
            {name[7:]: x for name, x in arrays.items() if name.startswith("params-")},
            topics,
            fixed["overview"],
            Predictor.from_stored(arrays),
        )


def _stored_readout(arrays: Arrays, scalars: dict[str, float]) -> Readout | PolicyReadout:
    kind: Any = Readout if "log_probs" in arrays else PolicyReadout
    return kind(**{x.name: arrays.get(x.name) for x in dataclasses.fields(kind)} | scalars)


def report_cut_short(n_cut: int | None) -> None:
    if n_cut:
        log.warning(
            f"{n_cut:,} documents are longer than the encoder reads, and were cut short for it. "
            "All their words are counted. Fitting with embed_in_pieces=true embeds them whole."
        )


def _digest(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].shape}".encode() + arrays[name].tobytes())
    return digest.hexdigest()
