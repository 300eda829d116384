"""Texts together with what a model makes of them."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rltm_jax.embedding.scaling import Scaled
from rltm_jax.errors import InputError


class Assignment(NamedTuple):
    """A row for every record. A caller who has only the proportions leaves the rest out."""

    proportions: np.ndarray  # [records, topics], NaN for a blank
    texts: Sequence[str] | None = None  # as they were written
    documents: Scaled | None = None
    fits: np.ndarray | None = None  # false for a blank; None if the model cannot tell
    codes: np.ndarray | None = None  # [records, topics] of bool, with the main topic among them
    answered: Mapping[int, list[int]] = {}  # the topics that a person gave these rows

    @property
    def is_blank(self) -> np.ndarray:
        return np.isnan(self.proportions[:, 0])

    @property
    def main_topics(self) -> np.ndarray:
        """−1 for a blank."""
        return np.where(self.is_blank, -1, self.proportions.argmax(1))

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.main_topics + 1, minlength=self.proportions.shape[1] + 1)[1:]

    @property
    def shares(self) -> np.ndarray:
        return self.proportions.mean(0, where=~self.is_blank[:, None])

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
    if known is None or known.proportions.shape != shares.shape:
        return Assignment(shares)
    is_known = np.allclose(known.proportions, shares, atol=1e-4, equal_nan=True)
    return known if is_known else Assignment(shares)
