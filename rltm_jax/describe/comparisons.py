"""Trends, groups and updates, each as a difference between two sets of texts, by one estimator.

docs/method.md gives the rules.
"""

import dataclasses
from collections.abc import Mapping

import numpy as np
from scipy import linalg

from rltm_jax.describe.effects import Estimates
from rltm_jax.describe.periods import Periods
from rltm_jax.describe.shares import CodedTexts
from rltm_jax.inference.overview import Comparison

LEVEL = 0.05  # the chance of any false finding
LEAST_SIDE = 30  # texts on each side of a comparison
LEAST_IN_TOPIC = 10  # of those, on the side that has more of the topic
MAX_STEPS = 12  # dates at which a step is looked for
EARLIEST_STEP = 0.05  # the part of the texts that must lie before one
MIX = 0.5  # a change is one in the mix if adjusting leaves less than this part of it
MAX_ROWS = 100_000  # that a regression reads, which bounds its memory

Controls = Mapping[str, np.ndarray]  # by a column's name, each record's level in it


def count_records(texts: CodedTexts, levels: np.ndarray, n_levels: int) -> np.ndarray:
    return np.bincount(levels[np.unique(texts.records)] + 1, minlength=n_levels + 1)[1:]


def find_steps(texts: CodedTexts, time: Periods) -> np.ndarray:
    """The periods at which a step may begin, spread evenly over the texts that are no strays."""
    usual = np.where(np.isnan(time.places), 0, count_records(texts, time.members, len(time.names)))
    earlier = usual.cumsum() - usual
    has_enough = np.minimum(earlier, usual.sum() - earlier) >= LEAST_SIDE
    starts = np.flatnonzero(has_enough & (earlier >= EARLIEST_STEP * usual.sum()) & (usual > 0))
    if len(starts) <= MAX_STEPS:
        return starts
    goals = np.linspace(earlier[starts[0]], earlier[starts[-1]], MAX_STEPS)
    return np.unique(starts[np.abs(earlier[starts] - goals[:, None]).argmin(1)])


def segments_of(periods: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.where(periods < 0, -1, np.searchsorted(starts, periods, side="right"))


def compare_periods(
    texts: CodedTexts, time: Periods, controls: Controls, n_families: int
) -> list[Comparison]:
    """Each topic's clearest step: its share since some period, against its share before."""
    starts = find_steps(texts, time)
    if not len(starts):
        return []
    is_later = np.arange(len(starts) + 1) > np.arange(len(starts))[:, None]
    steps = compare(texts, segments_of(time.members, starts), is_later, controls, n_families)
    for start, comparisons in zip(starts, steps, strict=True):
        for comparison in comparisons:
            comparison["since"] = time.names[start]
    return [max(of_topic, key=_clarity) for of_topic in zip(*steps, strict=True)]


def _clarity(comparison: Comparison) -> tuple[bool, bool, float]:
    """A claim first, and else the step that is largest for its numbers of texts."""
    later, earlier = comparison["shares"]
    variance = sum(1 / (size or 1) for size in comparison["sizes"])
    change = comparison["change"]
    return change in ("rose", "fell"), change == "mix", (later - earlier) ** 2 / variance


def compare_groups(
    texts: CodedTexts, groups: np.ndarray, names: list[str], controls: Controls, n_families: int
) -> list[Comparison]:
    """The topics that a named group has more of than all other groups. It may have a last,
    nameless one, which is not tested."""
    n_cells = groups[texts.records].max() + 1
    if n_cells < 2 or not names:
        return []
    is_own = np.eye(n_cells, dtype=bool)[: len(names)]
    # Only one direction is claimed, which halves the chance of a fluke.
    found = compare(texts, groups, is_own, controls, n_families / 2)
    for name, comparisons in zip(names, found, strict=True):
        for comparison in comparisons:
            comparison["group"] = name
    return [x for comparisons in found for x in comparisons if x["change"] == "rose"]


def compare(
    texts: CodedTexts, cells: np.ndarray, sides: np.ndarray, controls: Controls, n_families: float
) -> list[list[Comparison]]:
    """For each side and topic, the share in the side's cells against that in all other cells.

    Args:
        texts: If some fit no topic, a last comparison on each side is of those.
        cells: Each record's cell, or −1. No cell is empty.
        sides: [sides, cells] of bool.
        controls: The columns to adjust for.
        n_families: The number of calls over which the chance of a false finding is divided.
    """
    texts = texts.take(cells[texts.records] >= 0)
    n_tests = n_families * len(sides) * (texts.n_topics + texts.is_unfit.any())
    found = _compare_topics(texts, cells, sides, controls, n_tests)
    if not texts.is_unfit.any():
        return found
    unfit = dataclasses.replace(
        texts,
        n_topics=1,
        topics=np.where(texts.is_unfit, 0, -1),
        is_unfit=np.zeros_like(texts.is_unfit),
        audited=None,
    )
    of_unfit = _compare_topics(unfit, cells, sides, controls, n_tests)
    for comparisons, (last,) in zip(found, of_unfit, strict=True):
        last["topic"] = None
        comparisons.append(last)
    return found


def _compare_topics(
    texts: CodedTexts, cells: np.ndarray, sides: np.ndarray, controls: Controls, n_tests: float
) -> list[list[Comparison]]:
    tally = texts.tally(cells[texts.records], sides.shape[1])
    pairs = np.stack([sides, ~sides])  # [2, sides, cells]
    parts = pairs * tally.weights / (pairs @ tally.weights)[..., None]
    shares = parts @ tally.shares.T
    counts = pairs @ tally.counts.T
    sizes = pairs @ tally.sizes

    texts = _sample(texts, cells)
    levels = {name: column[texts.records] for name, column in controls.items()}
    design = _Design(cells[texts.records], parts[0] - parts[1])
    plain = design.fit(texts)
    adjusted_for = [name for name, column in levels.items() if design.adjust_for(column)]
    confounded_with = [x for x in levels if x not in adjusted_for and np.ptp(levels[x])]
    adjusted = design.fit(texts) if adjusted_for else plain

    def is_clear(found: Estimates) -> np.ndarray:
        return (found.p * n_tests <= LEVEL) & (found.estimate * (shares[0] - shares[1]) > 0)

    has_enough = np.where(shares[0] > shares[1], counts[0], counts[1]) >= LEAST_IN_TOPIC
    is_seen = is_clear(plain) & has_enough & (sizes.min(0) >= LEAST_SIDE)[:, None]
    holds = is_seen & is_clear(adjusted)
    # A new theme's texts count towards their nearest topic, and must make no finding there.
    if holds.any() and texts.is_unfit.sum() >= LEAST_SIDE and design.adjust_for(texts.is_unfit):
        holds &= is_clear(design.fit(texts))
    changes = np.full(holds.shape, None)
    changes[is_seen & (adjusted.estimate * plain.estimate < MIX * plain.estimate**2)] = "mix"
    changes[holds] = np.where(adjusted.estimate > 0, "rose", "fell")[holds].tolist()

    def comparison(side: int, topic: int) -> Comparison:
        return {
            "topic": topic,
            "shares": shares[:, side, topic].tolist(),
            "sizes": sizes[:, side].tolist(),
            "counts": counts[:, side, topic].tolist(),
            "difference": float(adjusted.estimate[side, topic]),
            "low": float(adjusted.low[side, topic]),
            "high": float(adjusted.high[side, topic]),
            "p": min(float(adjusted.p[side, topic] * n_tests), 1),
            "change": changes[side, topic],
            "adjusted_for": adjusted_for,
            "confounded_with": confounded_with,
        }

    return [[comparison(side, k) for k in range(texts.n_topics)] for side in range(len(sides))]


def _sample(texts: CodedTexts, cells: np.ndarray) -> CodedTexts:
    """Of very many texts, whole documents from each large cell, and all that an audit coded."""
    if len(texts.records) <= MAX_ROWS:
        return texts
    sizes = np.bincount(cells[texts.records])
    rates = np.minimum(MAX_ROWS / len(sizes) / sizes, 1)[cells[texts.records]]
    is_kept = np.random.default_rng(0).random(len(cells))[texts.records] < rates
    if texts.audited is not None and texts.chances is not None:
        is_kept |= texts.audited >= 0
        rates = texts.chances + (1 - texts.chances) * rates
        texts = dataclasses.replace(texts, chances=texts.chances / rates)
    return dataclasses.replace(texts, weights=texts.weights / rates).take(is_kept)


class _Design:
    """An indicator of each cell, and then of the levels of the columns that it is adjusted for."""

    def __init__(self, cells: np.ndarray, contrasts: np.ndarray) -> None:
        self.cells = np.eye(contrasts.shape[1])[cells]
        self.contrasts = contrasts
        self.controls = np.zeros((len(cells), 0))

    def adjust_for(self, levels: np.ndarray) -> bool:
        """False if the column is constant, or follows the cells too closely to be told apart."""
        indicators = levels[:, None] == np.unique(levels)[1:]
        controls = np.c_[self.controls, indicators]
        controls = controls[:, _independent_columns(controls - controls.mean(0))]
        whole = np.c_[self.cells, controls]
        if not indicators.size or len(_independent_columns(whole)) < whole.shape[1]:
            return False
        self.controls = controls
        return True

    def fit(self, texts: CodedTexts) -> Estimates:
        contrasts = np.pad(self.contrasts, ((0, 0), (0, self.controls.shape[1])))
        return texts.regress(np.c_[self.cells, self.controls], contrasts)


def _independent_columns(matrix: np.ndarray) -> np.ndarray:
    triangle, order = linalg.qr(matrix.T @ matrix, mode="r", pivoting=True)
    return np.sort(order[np.abs(np.diag(triangle)) > 1e-6])
