"""A topic's share: the part of the texts, weighted if there are weights, whose main topic it is.

A document that is cut into passages is divided among their topics by their lengths.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import special

from rltm_jax.describe.effects import TAIL, AuditSample, Estimates, regress
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.text.passages import Passages


def cross_table(
    topics: np.ndarray,
    cells: np.ndarray,
    n_topics: int,
    n_cells: int,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """[topics, cells] of rows, or of their weights. A row that is −1 in either is left out."""
    known = (topics >= 0) & (cells >= 0)
    places = topics[known] * n_cells + cells[known]
    sums = np.bincount(places, None if weights is None else weights[known], n_topics * n_cells)
    return sums.reshape(n_topics, n_cells)


class CellShares(NamedTuple):
    """Texts by cell, such as by period."""

    weights: np.ndarray  # [cells]: of all their texts
    sizes: np.ndarray  # [cells] of texts
    effective_sizes: np.ndarray  # [cells], by Kish's formula
    shares: np.ndarray  # [topics, cells]
    counts: np.ndarray  # [topics, cells] of the texts that have the topic, if only in a passage


def wilson_interval(shares: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The estimator's score interval for a single share, in closed form."""
    prior = special.ndtri(1 - TAIL) ** 2 / sizes
    centre = shares + prior / 2
    reach = np.sqrt(prior * (shares * (1 - shares)).clip(0) + prior**2 / 4)
    return (centre - reach).clip(0) / (1 + prior), np.minimum((centre + reach) / (1 + prior), 1)


@dataclasses.dataclass(frozen=True)
class CodedTexts:
    """The texts, or passages, that have a topic and a weight. Each array has a row for each."""

    n_topics: int
    places: np.ndarray  # in the assignment
    records: np.ndarray  # in the input, by which its columns are read
    topics: np.ndarray  # the main ones; −1 for a text that counts towards none
    weights: np.ndarray
    is_unfit: np.ndarray
    # Of an audit: the chance of being coded by a person, and that person's main code. It is −1 for
    # a text that was not coded, and `n_topics` for a code that the model lacks.
    chances: np.ndarray | None = None
    audited: np.ndarray | None = None

    @classmethod
    def of(cls, assignment: Assignment, weights: np.ndarray | None = None) -> "CodedTexts":
        """`weights` has one for each record. One that is 0 or NaN leaves its record out."""
        places = np.flatnonzero(~assignment.is_blank)
        records = assignment.record_rows[places]
        parts = np.ones(len(places))
        if isinstance(assignment.texts, Passages):
            lengths = np.diff(assignment.texts.spans)[places, 0]
            parts = lengths / np.bincount(records, lengths)[records]
        if weights is not None:
            parts *= weights[records]
            if not (parts > 0).any():
                raise InputError("No text has a weight above 0. Check the column of weights.")
        texts = cls(
            n_topics=assignment.proportions.shape[1],
            places=places,
            records=records,
            topics=assignment.main_topics[places],
            weights=parts,
            is_unfit=assignment.fitting_topics[places] == assignment.proportions.shape[1],
        )
        return texts.take(parts > 0)

    def with_audit(self, audit: tuple[np.ndarray, np.ndarray, np.ndarray] | None) -> "CodedTexts":
        """From the rows that a person coded, their codes, and every row's chance of that."""
        if audit is None:
            return self
        rows, codes, chances = audit
        audited = np.full(len(chances), -1)
        audited[rows] = np.where(codes.any(1), codes.argmax(1), self.n_topics)
        return dataclasses.replace(self, audited=audited[self.places], chances=chances[self.places])

    def take(self, which: np.ndarray) -> "CodedTexts":
        arrays = {name: x[which] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return dataclasses.replace(self, **arrays)

    def merge(self, groups: list[list[int]]) -> "CodedTexts":
        """With these groups of topics for topics."""
        merged = np.r_[np.zeros(self.n_topics, int), len(groups), -1]
        for number, topics in enumerate(groups):
            merged[topics] = number
        return dataclasses.replace(
            self,
            n_topics=len(groups),
            topics=merged[self.topics],
            is_unfit=np.zeros_like(self.is_unfit),  # the topics' own level tells of those
            audited=None if self.audited is None else merged[self.audited],
        )

    def tally(self, cells: np.ndarray | None = None, n_cells: int = 1) -> CellShares:
        """`cells` has each row's cell, or −1. By default all are in one."""
        cells = np.zeros(len(self.records), int) if cells is None else cells
        texts = self.take(cells >= 0)
        cells = cells[cells >= 0]
        _, firsts, documents = np.unique(texts.records, return_index=True, return_inverse=True)
        weights = np.bincount(documents, texts.weights)
        totals = np.bincount(cells[firsts], weights, n_cells)
        squares = np.bincount(cells[firsts], weights**2, n_cells)
        amounts = cross_table(texts.topics, cells, self.n_topics, n_cells, texts.weights)
        _, once = np.unique(documents * (self.n_topics + 1) + texts.topics, return_index=True)
        return CellShares(
            weights=totals,
            sizes=np.bincount(cells[firsts], minlength=n_cells),
            effective_sizes=totals**2 / squares,
            shares=amounts / totals,
            counts=cross_table(texts.topics[once], cells[once], self.n_topics, n_cells),
        )

    def regress(
        self,
        design: np.ndarray,
        contrasts: np.ndarray | None = None,
        clusters: np.ndarray | None = None,
    ) -> Estimates:
        """The effects on each topic's share. A document's passages are always one cluster."""
        topics = np.arange(self.n_topics)
        audit = None
        if self.audited is not None and self.chances is not None:
            rows = np.flatnonzero(self.audited >= 0)
            audit = AuditSample(rows, self.audited[rows, None] == topics, self.chances)
        return regress(
            design,
            self.topics[:, None] == topics,
            weights=self.weights,
            clusters=self.records if clusters is None else clusters,
            audit=audit,
            contrasts=contrasts,
        )
