"""Topics over time, by group and by label, as plain data of bounded size."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.clustering.membership import members as membership
from rltm_jax.describe import comparisons
from rltm_jax.describe.periods import Periods, periods_of
from rltm_jax.describe.shares import CodedTexts, cross_table, wilson_interval
from rltm_jax.disk.json_files import plain
from rltm_jax.disk.spool import row_blocks
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import Breakdown, Comparison, Labels
from rltm_jax.inference.topic_table import parents_of
from rltm_jax.inference.withholding import LEAST_TEXTS

MAX_GROUPS = 24  # as many as a chart has room for
MAX_LABELS = 40
TREND_GROUPS = 5  # of a column, within which trends are looked for
LEAST_FOR_TREND = 100  # texts of such a group
CELL_WORDS = 6  # of a topic in one period or group
LEAST_USES = 2


class Division(NamedTuple):
    """A column, as the cells that it divides the records into."""

    column: str
    names: list[str]
    members: np.ndarray  # each record's cell, or −1
    n_named: int  # any cell after these is a pool of the rarest groups
    periods: Periods | None = None

    def levels(self, texts: CodedTexts) -> np.ndarray:
        """What other columns are adjusted for."""
        if self.periods is None:
            return self.members
        return comparisons.segments_of(self.members, comparisons.find_steps(texts, self.periods))


def by_time_and_group(
    model: FittedModel,
    assignment: Assignment,
    texts: CodedTexts,
    times: np.ndarray | None,
    period: str | None,
    groups: Mapping[str, Sequence[str]],
) -> tuple[Breakdown | None, list[Breakdown]]:
    """A column that is blank for every text gives none."""
    is_used = np.isin(np.arange(assignment.record_rows[-1] + 1), texts.records)
    divisions = [_commonest(name, cells, is_used, MAX_GROUPS) for name, cells in groups.items()]
    divisions = [division for division in divisions if division.names]
    n_group_columns = len(divisions)
    time = None
    if times is not None and not np.isnan(times[is_used]).all():
        time = periods_of(np.where(is_used, times, np.array(None, times.dtype)), period)
        name = model.overview.columns.get("time", "time")
        divisions.append(Division(name, time.names, time.members, len(time.names), time))

    parents = [parent.topics for parent in parents_of(model.topics)]
    n_families = len(divisions) * (2 if parents else 1) + (n_group_columns if time else 0)
    parts = []
    for division in divisions:
        others = [other for other in divisions if other is not division]
        part = _break_down(texts, division, others, n_families)
        part["words"] = _cell_words(model, assignment, texts, division)
        if time and not division.periods:
            part["trends"] = _trends_within(texts, division, time, others[:-1], n_families)
        _unclaim_weak(part, [topic.weak for topic in model.topics])
        if parents:
            part["parents"] = _break_down(texts.merge(parents), division, others, n_families)
            part["parents"]["topics"] = [topics[0] for topics in parents]
            _unclaim_weak(part["parents"], [_is_weak(model, topics) for topics in parents])
        parts.append(plain(part))
    return parts[-1] if time else None, parts[:n_group_columns]


def _is_weak(model: FittedModel, parent: list[int]) -> bool:
    topics = [model.topics[k] for k in parent]
    return sum(x.share for x in topics if x.weak) > sum(x.share for x in topics) / 2


def _unclaim_weak(part: Breakdown, is_weak: list[bool]) -> None:
    """A topic that other texts would not give again can carry no finding."""
    for comparison in [*part["comparisons"], *part.get("trends", [])]:
        if comparison["topic"] is not None and is_weak[comparison["topic"]]:
            comparison["change"] = None
    if "column" in part:
        part["comparisons"] = [x for x in part["comparisons"] if x["change"]]


def _break_down(
    texts: CodedTexts, division: Division, others: list[Division], n_families: int
) -> Breakdown:
    tally = texts.tally(division.members[texts.records], len(division.names))
    low, high = wilson_interval(tally.shares, tally.effective_sizes)
    controls = {other.column: other.levels(texts) for other in others}
    found: Breakdown = {
        "names": division.names,
        "sizes": tally.sizes.tolist(),
        "left_out": len(np.unique(texts.records)) - int(tally.sizes.sum()),
        "counts": tally.counts.tolist(),
        "shares": tally.shares.round(5).tolist(),
        "low": low.round(5).tolist(),
        "high": high.round(5).tolist(),
        "words": [],
        "comparisons": [],
        "is_audited": texts.audited is not None,
    }
    if time := division.periods:
        found["places"] = time.places.tolist()
        found["period"] = time.length
        found["is_partial"] = time.is_partial
        found["comparisons"] = comparisons.compare_periods(texts, time, controls, n_families)
        return found
    large = np.flatnonzero(tally.sizes[: division.n_named] >= comparisons.LEAST_SIDE)
    numbers = np.r_[np.full(len(division.names), len(large)), -1]  # the others are one last cell
    numbers[large] = np.arange(len(large))
    names = [division.names[group] for group in large]
    cells = numbers[division.members]
    found["column"] = division.column
    found["comparisons"] = comparisons.compare_groups(texts, cells, names, controls, n_families)
    return found


def _trends_within(
    texts: CodedTexts, groups: Division, time: Periods, others: list[Division], n_families: int
) -> list[Comparison]:
    sizes = comparisons.count_records(texts, groups.members, len(groups.names))
    order = np.argsort(-sizes[: groups.n_named], kind="stable")[:TREND_GROUPS]
    largest = [group for group in order if LEAST_FOR_TREND <= sizes[group] < sizes.sum()]
    controls = {other.column: other.members for other in others}
    found = []
    for group in largest:
        own = texts.take(groups.members[texts.records] == group)
        for trend in comparisons.compare_periods(own, time, controls, n_families * len(largest)):
            trend["group"] = groups.names[group]
            found.append(trend)
    return found


def _commonest(column: str, cells: Sequence[str], is_used: np.ndarray, limit: int) -> Division:
    """The groups of the records that are used, in alphabetical order. The rarest are pooled."""
    values = np.where(is_used, np.array(cells, object), "")
    distinct, sizes = np.unique(values[values != ""], return_counts=True)
    n_named = len(distinct) if len(distinct) <= limit else limit - 1
    named = distinct[np.sort(np.argsort(-sizes, kind="stable")[:n_named])].tolist()
    numbers = {name: number for number, name in enumerate(named)} | {"": -1}
    names = [name[:80] for name in named]
    if n_named < len(distinct):
        names.append(f"({len(distinct) - n_named:,} others)")
    return Division(column, names, np.array([numbers.get(x, n_named) for x in values]), n_named)


def by_label(records: Assignment, labels: Sequence[str]) -> Labels | None:
    _, names, members, *_ = _commonest("label", labels, ~records.is_blank, MAX_LABELS)
    counts = cross_table(records.main_topics, members, records.proportions.shape[1], len(names))
    left_out = int((members[~records.is_blank] < 0).sum())
    return {"names": names, "counts": counts.tolist(), "left_out": left_out} if names else None


def _cell_words(
    model: FittedModel, assignment: Assignment, texts: CodedTexts, division: Division
) -> list[list[list[str]]]:
    """[topics, groups] of the words that add most to a cell's divergence from the corpus."""
    if assignment.documents is None:
        return []
    counts = assignment.documents.counts
    vocabulary = model.shown_vocabulary
    width = len(division.names)
    n_cells = texts.n_topics * width
    groups = division.members[texts.records]
    cells = np.full(counts.shape[0], n_cells)
    cells[texts.places] = np.where(groups < 0, n_cells, texts.topics * width + groups)
    uses = sparse.csr_array((n_cells + 1, counts.shape[1]))
    for rows, block in row_blocks(counts, texts.places):
        uses += membership(cells[rows], n_cells + 1) @ block.sign()
    overall = uses.sum(0) / len(texts.places)
    sizes = np.bincount(cells[texts.places], minlength=n_cells)
    is_shown = np.array(list(map(bool, vocabulary)))
    least_uses = LEAST_USES if model.keeps_text else LEAST_TEXTS

    def of_cell(cell: int) -> list[str]:
        if sizes[cell] < LEAST_TEXTS:  # the words of fewer would spell one text out
            return []
        part = slice(uses.indptr[cell], uses.indptr[cell + 1])
        words = uses.indices[part]
        n = uses.data[part]
        # One use is discounted, since in a small cell any rare word would seem to mark it.
        scores = (n - 1) * np.log(n / sizes[cell] / overall[words])
        scores *= is_shown[words] & (n >= least_uses)
        best = np.lexsort((words, -scores))[:CELL_WORDS]
        return [vocabulary[word] for word in words[best[scores[best] > 0]]]

    return [[of_cell(k * width + g) for g in range(width)] for k in range(texts.n_topics)]
