"""A finished model: what it computes for new documents, and its stored form."""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rltm_jax import __version__
from rltm_jax.clustering.topic_tree import topic_tree
from rltm_jax.disk.arrays import load_arrays, save_arrays
from rltm_jax.disk.atomic import replacing
from rltm_jax.embedding.identity import encoder_id
from rltm_jax.embedding.prediction import Predictor
from rltm_jax.embedding.scaling import Scaled, Scaling
from rltm_jax.embedding.vectors import Encoding, check_embeddings, embed
from rltm_jax.errors import InputError, option
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.bans import says_any, without_banned
from rltm_jax.inference.coverage import Coverage, warn_of_unfit
from rltm_jax.inference.revisions import AnyReadout, first_words, readout_from, stored_readout
from rltm_jax.inference.reward_scorer import of_corpus
from rltm_jax.inference.topic_table import Topic, model_folder, read_description, write_description
from rltm_jax.progress import log
from rltm_jax.text.words import Preprocessing, count_words

Arrays = dict[str, np.ndarray]
WARNING_SAMPLE = 1500


@dataclasses.dataclass(frozen=True, eq=False)
class Fitted:
    config: dict[str, Any]
    vocabulary: list[str]
    preprocessing: Preprocessing
    scaling: Scaling
    encoder: str | None  # None where embeddings were given, and no encoder named
    encoder_id: str | None
    readout: AnyReadout
    word_weights: np.ndarray  # [topics, words]: what ranks the top words
    params: Arrays  # of the consensus's policy, or else of the best seed
    topics: list[Topic]
    overview: dict[str, Any]  # what the report shows beside the topics
    predictor: Predictor | None = None  # of long texts' embeddings, if it was trained on such
    coverage: Coverage | None = None
    banned: tuple[str, ...] = ()  # words and phrases that are counted, but no longer shown
    keeps_text: bool = True

    @functools.cached_property
    def shown_vocabulary(self) -> list[str]:
        """With "" for a banned word."""
        return without_banned(self.vocabulary, self.preprocessing, self.banned)

    @functools.cached_property
    def word_places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.vocabulary)}

    def says_banned(self, text: str) -> bool:
        return says_any(text, self.preprocessing, self.banned)

    @property
    def features(self) -> np.ndarray:
        """What topics are compared by."""
        return self.word_weights if self.readout.vectors is None else self.readout.vectors

    def require_embeddings(self, purpose: str) -> None:
        if self.readout.vectors is None:
            raise InputError(
                f"{purpose} needs embeddings, and this model reads only words. Fit again with the "
                "default config."
            )

    def warn_without_coverage(self) -> None:
        if self.coverage is None:
            log.warning(f"`fits` is left empty. {self.why_no_coverage()}")

    def why_no_coverage(self) -> str:
        """A sentence or two, for a model that cannot tell which texts fit."""
        if self.readout.vectors is None:
            return "The model reads only words. Fit again with the default config."
        return (
            "The model has no summary of its training texts: they were too few, or it is from an "
            "earlier release. `rltm edit DIR --input TRAINING_TEXTS --out DIR2` adds one, as "
            "`model.edit(training_texts)` does."
        )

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
        if predictor is None:
            return Scaled(counts, embedded(texts), self.scaling)
        vectors = predictor.completed(texts, first_words(counts, len(predictor.rarity)), embedded)
        return Scaled(counts, vectors, self.scaling)

    def assign(
        self,
        texts: Sequence[str],
        embeddings: Any = None,
        encoder: Any = None,
        *,
        judge: bool = True,
        warn: bool = True,
    ) -> Assignment:
        """`judge` finds which texts fit, and `warn` says if far more than expected do not."""
        cleaned = self.preprocessing.cleaned(texts)
        is_blank = np.array([not text for text in cleaned], bool)
        if is_blank.all():
            nothing = np.full((len(texts), len(self.topics)), np.nan)
            return Assignment(nothing, texts, None, None if self.coverage is None else ~is_blank)
        found = self.assigned(texts, self._inputs(cleaned, embeddings, encoder), is_blank, judge)
        if warn and found.n_unfit:
            warn_of_unfit(found.n_unfit, n_texts := int((~is_blank).sum()), n_texts)
        return found

    def warn_by_sample(self, found: Assignment) -> None:
        """Judging every text would take longer than giving them their topics."""
        if self.coverage is None or (documents := found.documents) is None:
            return
        rows = np.random.default_rng(0).permutation(np.flatnonzero(~found.is_blank))
        judged = np.sort(rows[:WARNING_SAMPLE])
        some = Scaled(documents.counts[judged], documents.embeddings[judged], self.scaling)  # type: ignore[index]
        fits = self._fits([found.texts[row] for row in judged.tolist()], some)  # type: ignore[index]
        warn_of_unfit(int((~fits).sum()), len(judged), len(rows))

    def _fits(self, texts: Sequence[str], documents: Scaled) -> np.ndarray:
        assert self.coverage is not None
        fits = self.coverage.fits(documents)
        if self.predictor:
            every, _ = count_words(self.preprocessing.cleaned(texts), self.preprocessing)
            fits &= ~self.predictor.is_strange(documents.counts, np.diff(every.indptr))
        return fits

    def assigned(
        self, texts: Sequence[str], documents: Scaled, is_blank: np.ndarray, judge: bool = True
    ) -> Assignment:
        fits = self._fits(texts, documents) & ~is_blank if self.coverage and judge else None
        return Assignment(of_corpus(self.readout, documents, is_blank), texts, documents, fits)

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
        arrays, scalars = stored_readout(self.readout)
        arrays |= {"center": self.scaling.center, "word_weights": self.word_weights}
        arrays |= {f"params-{name}": value for name, value in self.params.items()}
        for part in (self.predictor, self.coverage):
            arrays |= part.stored() if part else {}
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
            "banned": self.banned,
            "keeps_text": self.keeps_text,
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
        quotes = (entry["text"] for topic in topics for entry in topic.typical)
        model = cls(
            fixed["config"],
            fixed["vocabulary"],
            Preprocessing.from_stored(fixed["preprocessing"]),
            Scaling(fixed["config"]["binary_counts"], arrays.get("center")),
            fixed["encoder"],
            fixed["encoder_id"],
            readout_from(arrays, fixed["readout"]),
            arrays["word_weights"],
            {name[7:]: x for name, x in arrays.items() if name.startswith("params-")},
            topics,
            fixed["overview"],
            Predictor.from_stored(arrays),
            Coverage.from_stored(arrays),
            tuple(fixed.get("banned", ())),
            fixed.get("keeps_text", any(quotes)),
        )
        if "tree" not in model.overview:  # as in version 1
            model.overview["tree"] = topic_tree(model.features)
        return model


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
