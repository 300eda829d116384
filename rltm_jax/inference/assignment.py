"""Texts together with what a model makes of them."""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.embedding.scaling import Scaled
from rltm_jax.errors import InputError
from rltm_jax.text.passages import Passages


def digest_text(text: str) -> str:
    """Copies of a text have the same one, whatever their case and spacing."""
    plain = " ".join(text.casefold().split()).encode("utf-8", "surrogatepass")
    return hashlib.blake2b(plain, digest_size=8).hexdigest()


class DistinctTexts:
    """It is worked out at first use, and then serves every model that scores the same texts."""

    def __init__(self, texts: Sequence[str], is_blank: np.ndarray) -> None:
        self.texts = texts
        self.is_blank = is_blank

    @functools.cached_property
    def copies(self) -> dict[str, list[int]]:
        copies: dict[str, list[int]] = {}
        for row, text in enumerate(self.texts):
            if not self.is_blank[row]:
                copies.setdefault(digest_text(text), []).append(row)
        return copies


class Assignment(NamedTuple):
    """A row for every record, or passage. A caller who has only proportions leaves the rest out."""

    proportions: np.ndarray  # [records, topics], NaN for a blank
    texts: Sequence[str] | None = None  # as they were written
    documents: Scaled | None = None
    fits: np.ndarray | None = None  # false for a blank; None if the model cannot tell
    codes: np.ndarray | None = None  # [records, topics] of bool, with the main topic among them
    answered: Mapping[int, list[int]] = {}  # the topics that a person gave these rows
    merged_topics: np.ndarray | None = None  # the main ones, where those are not the largest
    distinct: DistinctTexts | None = None
    predicted: Scaled | None = None  # where given embeddings took the place of a predictor's

    @property
    def copies(self) -> dict[str, list[int]]:
        """The rows of each distinct text that is not blank, by its digest."""
        assert self.texts is not None
        return (self.distinct or DistinctTexts(self.texts, self.is_blank)).copies

    def take(self, rows: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        """These rows' counts and embeddings, as the model reads them."""
        assert self.documents is not None
        counts, vectors = self.documents.take(rows)
        assert vectors is not None
        return counts, vectors

    @property
    def is_blank(self) -> np.ndarray:
        return np.isnan(self.proportions[:, 0])

    @property
    def main_topics(self) -> np.ndarray:
        """−1 for a blank."""
        topics = self.proportions.argmax(1) if self.merged_topics is None else self.merged_topics
        return np.where(self.is_blank, -1, topics)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.main_topics + 1, minlength=self.proportions.shape[1] + 1)[1:]

    @property
    def fitting_topics(self) -> np.ndarray:
        """The main topics, with K for a text that fits none."""
        if self.fits is None:
            return self.main_topics
        return np.where(self.fits | self.is_blank, self.main_topics, self.proportions.shape[1])

    @property
    def fitting_sizes(self) -> np.ndarray:
        n_topics = self.proportions.shape[1]
        return np.bincount(self.fitting_topics + 1, minlength=n_topics + 2)[1:-1]

    @property
    def n_unfit(self) -> int | None:
        return None if self.fits is None else int((~self.fits & ~self.is_blank).sum())

    @property
    def record_rows(self) -> np.ndarray:
        """The input record that each row comes from."""
        if isinstance(self.texts, Passages):
            return self.texts.rows
        return np.arange(len(self.proportions))

    def merge(self, groups: Sequence[Sequence[int]]) -> "Assignment":
        """With these groups for topics. A text stays with its main topic, so that sizes add up."""
        belongs = np.array([np.isin(range(self.proportions.shape[1]), some) for some in groups])
        merged = belongs.argmax(0)[self.main_topics]
        proportions = self.proportions @ belongs.T
        return self._replace(proportions=proportions, codes=None, answered={}, merged_topics=merged)

    def mix_passages(self, values: np.ndarray) -> np.ndarray:
        """Each document's mean over its passages, by their lengths. A blank one has NaN."""
        assert isinstance(self.texts, Passages)
        places = np.flatnonzero(~self.is_blank)
        characters = np.diff(self.texts.spans)[places, 0].astype(float)
        shape = (len(self.texts.documents), len(values))
        lengths = sparse.csr_array((characters, (self.texts.rows[places], places)), shape)
        with np.errstate(invalid="ignore"):
            return lengths @ values / lengths.sum(1)[:, None]

    def by_record(self) -> "Assignment":
        """A document fits if most of it does, and has the main topics of all its passages."""
        if not isinstance(self.texts, Passages):
            return self
        proportions = self.mix_passages(self.proportions)
        fits = codes = None
        if self.fits is not None:
            fits = self.mix_passages(self.fits[:, None])[:, 0] >= 0.5
        if self.codes is not None:
            topics = np.arange(proportions.shape[1])
            codes = self.mix_passages(self.main_topics[:, None] == topics) > 0
            codes |= Assignment(proportions).main_topics[:, None] == topics
            for place, some in self.answered.items():
                codes[self.texts.rows[place], some] = True
        return Assignment(proportions, self.texts.documents, None, fits, codes)


def digest_texts(assignment: Assignment) -> str | None:
    """It tells one file of texts from another, and gives none of them away."""
    if assignment.texts is None:
        return None
    digest = hashlib.sha256()
    for text in assignment.texts:
        digest.update(text.encode("utf-8", "surrogatepass") + b"\0")
    return digest.hexdigest()[:16]


def require_texts(assignment: Assignment) -> None:
    if assignment.is_blank.all():
        raise InputError("All of the texts are blank. Check that they are the right ones.")


def of_proportions(proportions: Any, n_topics: int, known: Assignment | None) -> Assignment:
    """`known` itself, if these are its proportions."""
    shares = np.asarray(proportions, float)
    if shares.ndim != 2 or shares.shape[1] != n_topics:
        raise InputError(
            f"The proportions have shape {shares.shape}, and the model {n_topics} topics. Give "
            "what its `transform` returns."
        )
    if known is None or (held := known.by_record().proportions).shape != shares.shape:
        return Assignment(shares)
    is_known = np.allclose(held, shares, atol=1e-4, equal_nan=True)
    return known if is_known else Assignment(shares)
