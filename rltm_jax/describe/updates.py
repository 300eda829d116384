"""A new file against the one before it, of which a model has only the shares."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from rltm_jax.describe.comparisons import compare
from rltm_jax.describe.shares import CodedTexts
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import Breakdown, Comparison


def compare_files(
    former: FittedModel,
    before: Assignment,
    after: Assignment,
    groups: Mapping[str, Sequence[str]],
    weights: np.ndarray | None,
) -> list[Comparison]:
    """The former model codes both files, so that a correction of it is not taken for a change.

    Weighted shares are not compared with unweighted ones.
    """
    file = former.overview.files[-1]
    if file["is_weighted"] != (weights is not None):
        return []
    later = CodedTexts.of(before, weights)
    is_new = after.main_topics[later.places] >= later.n_topics
    later = dataclasses.replace(later, topics=np.where(is_new, -1, later.topics))
    shares = np.array(file["shares"], float)[:, None]
    sizes = np.array([file["size"]])
    found = _compare(shares, sizes, later)

    # A new theme, or a flood of stock answers, takes from every topic and says nothing of any.
    is_usual = ~(is_new | later.is_unfit)
    usual = _compare(shares, sizes, later.take(is_usual)) if is_usual.any() else None
    for k, comparison in enumerate(found):
        if not usual or usual[k]["change"] != comparison["change"] or former.topics[k].weak:
            comparison["change"] = None
        comparison["name"] = former.topics[k].name

    if former.overview.digest == file["digest"]:
        for breakdown in former.overview.groups:
            if not breakdown.get("caveat") and breakdown["column"] in groups:
                _adjust(found, breakdown, file["size"], later, groups[breakdown["column"]])
    return [x for x, share in zip(found, file["shares"], strict=True) if share is not None]


def _adjust(
    found: list[Comparison],
    earlier: Breakdown,
    size: float,
    later: CodedTexts,
    cells: Sequence[str],
) -> None:
    """A change must outlast each column in turn, and keeps the least of its adjusted figures."""
    numbers = {name: number for number, name in enumerate(earlier["names"])}
    # A group that the earlier file lacked goes with its pooled ones, or else stands apart.
    has_pool = earlier["names"][-1].endswith(" others)")
    unknown = len(numbers) - 1 if has_pool else len(numbers)
    members = np.array([numbers.get(cell[:80], unknown) if cell else -1 for cell in cells])
    shares = np.array(earlier["shares"], float)
    sizes = np.array(earlier["sizes"]) * size / (sum(earlier["sizes"]) + earlier["left_out"])
    adjusted = _compare(shares, sizes, later, {earlier["column"]: members})
    for comparison, other, own in zip(found, adjusted, shares, strict=True):
        if np.isnan(own).any():  # withheld
            continue
        comparison["confounded_with"] = comparison["confounded_with"] + other["confounded_with"]
        if not other["adjusted_for"]:
            continue
        if not comparison["adjusted_for"] or other["p"] > comparison["p"]:
            for figure in ("difference", "low", "high", "p"):
                comparison[figure] = other[figure]
        comparison["adjusted_for"] = comparison["adjusted_for"] + other["adjusted_for"]
        if comparison["change"] in ("rose", "fell") and other["change"] != comparison["change"]:
            comparison["change"] = "mix" if other["change"] == "mix" else None


def _compare(
    shares: np.ndarray,
    sizes: np.ndarray,
    later: CodedTexts,
    columns: Mapping[str, np.ndarray] = {},
) -> list[Comparison]:
    """The earlier file is rebuilt as texts that have its [topics, groups] of shares."""
    known = np.nan_to_num(shares)
    amounts = np.r_[[np.maximum(1 - known.sum(0), 0).round(3)], known] * sizes  # no topic, first
    copies = np.where(amounts > 0, np.maximum(amounts.round(), 1), 0).astype(int).ravel()
    cells = np.repeat(np.arange(len(copies)), copies)
    topics, groups = np.divmod(cells, len(sizes))
    n_earlier = len(cells)
    records = np.r_[np.arange(n_earlier), n_earlier + later.records]
    scale = later.tally().effective_sizes[0] / later.weights.sum()
    both = CodedTexts(
        n_topics=later.n_topics,
        places=records,
        records=records,
        topics=np.r_[topics - 1, later.topics],
        weights=np.r_[amounts.ravel()[cells] / copies[cells], scale * later.weights],
        is_unfit=np.zeros(len(records), bool),
    )
    files = (np.arange(records[-1] + 1) >= n_earlier).astype(int)
    controls = {name: np.r_[groups, members] for name, members in columns.items()}
    return compare(both, files, np.array([[False, True]]), controls, 1)[0]
