"""Topics over time, by group and by label, as plain data of bounded size."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.clustering.membership import members as membership
from rltm_jax.describe import comparisons
from rltm_jax.describe.comparisons import LEAST_SIDE, Controls, count_records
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


class Groups(NamedTuple):
    names: list[str]
    members: np.ndarray  # each record's group, or −1
    n_named: int  # any group after these is a pool of the rarest


class Divisions(NamedTuple):
    """The named columns, as the cells that they divide the records into."""

    time: Periods | None
    time_name: str
    groups: dict[str, Groups]

    def controls(self, texts: CodedTexts, tested: Sequence[str | None]) -> Controls:
        """The other columns. None stands for the time."""
        found = {name: x.members for name, x in self.groups.items() if name not in tested}
        if self.time and None not in tested:
            starts = comparisons.find_steps(texts, self.time)
            found[self.time_name] = comparisons.segments_of(self.time.members, starts)
        return found


def by_time_and_group(
    model: FittedModel,
    assignment: Assignment,
    texts: CodedTexts,
    times: np.ndarray | None,
    period: str | None,
    groups: Mapping[str, Sequence[str]],
) -> tuple[Breakdown | None, list[Breakdown]]:
    """A column that is blank for every text gives none."""
    is_used = np.zeros(assignment.record_rows[-1] + 1, bool)
    is_used[texts.records] = True
    time = None
    if times is not None and not np.isnan(times[is_used]).all():
        time = periods_of(times[is_used], period)
        members = np.full(len(times), -1)
        members[is_used] = time.members
        time = time._replace(members=members)
    divided = {column: commonest(cells, is_used, MAX_GROUPS) for column, cells in groups.items()}
    divided = {column: found for column, found in divided.items() if found.names}
    columns = Divisions(time, model.overview.columns.get("time", "time"), divided)

    parents = [parent.topics for parent in parents_of(model.topics)]
    n_families = (len(divided) + bool(time)) * (2 if parents else 1) + len(divided) * bool(time)
    parts = []
    for column in [None, *divided] if time else divided:
        part = _break_down(texts, columns, column, n_families)
        cells = time.members if time and column is None else divided[str(column)].members
        part["words"] = _cell_words(model, assignment, texts, cells, len(part["names"]))
        if time and column is not None:
            part["trends"] = _trends_within(texts, columns, column, n_families)
        _unclaim_weak(part, [topic.weak for topic in model.topics])
        if parents:
            part["parents"] = _break_down(texts.merge(parents), columns, column, n_families)
            part["parents"]["topics"] = [topics[0] for topics in parents]
            _unclaim_weak(part["parents"], [_is_weak(model, topics) for topics in parents])
        parts.append(plain(part))
    return (parts[0], parts[1:]) if time else (None, parts)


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
    texts: CodedTexts, columns: Divisions, column: str | None, n_families: int
) -> Breakdown:
    """By that column of groups, or by time if it is None."""
    controls = columns.controls(texts, [column])
    if column is not None:
        groups = columns.groups[column]
        found = _shares(texts, groups.members, groups.names)
        found["column"] = column
        cells, names = _larger_groups(texts, groups)
        found["comparisons"] = comparisons.compare_groups(texts, cells, names, controls, n_families)
        return found
    assert columns.time is not None
    found = _shares(texts, columns.time.members, columns.time.names)
    found["places"] = columns.time.places.tolist()
    found["period"] = columns.time.length
    found["is_partial"] = columns.time.is_partial
    found["comparisons"] = comparisons.compare_periods(texts, columns.time, controls, n_families)
    return found


def _shares(texts: CodedTexts, cells: np.ndarray, names: list[str]) -> Breakdown:
    tally = texts.tally(cells[texts.records], len(names))
    low, high = wilson_interval(tally.shares, tally.effective_sizes)
    return {
        "names": names,
        "sizes": tally.sizes.tolist(),
        "left_out": int((cells[np.unique(texts.records)] < 0).sum()),
        "counts": tally.counts.tolist(),
        "shares": tally.shares.round(5).tolist(),
        "low": low.round(5).tolist(),
        "high": high.round(5).tolist(),
        "words": [],
        "comparisons": [],
        "is_audited": texts.audited is not None,
    }


def _trends_within(
    texts: CodedTexts, columns: Divisions, column: str, n_families: int
) -> list[Comparison]:
    assert columns.time is not None
    groups = columns.groups[column]
    sizes = count_records(texts, groups.members, len(groups.names))
    order = np.argsort(-sizes[: groups.n_named], kind="stable")[:TREND_GROUPS]
    largest = [group for group in order if LEAST_FOR_TREND <= sizes[group] < sizes.sum()]
    found = []
    for group in largest:
        own = texts.take(groups.members[texts.records] == group)
        controls = columns.controls(own, [None, column])
        n_parts = n_families * len(largest)
        for trend in comparisons.compare_periods(own, columns.time, controls, n_parts):
            trend["group"] = groups.names[group]
            found.append(trend)
    return found


def _larger_groups(texts: CodedTexts, groups: Groups) -> tuple[np.ndarray, list[str]]:
    """Each record's group, and their names. Those too small to test are one last, nameless one."""
    sizes = count_records(texts, groups.members, len(groups.names))
    large = np.flatnonzero(sizes[: groups.n_named] >= LEAST_SIDE)
    numbers = np.r_[np.full(len(sizes), len(large)), -1]
    numbers[large] = np.arange(len(large))
    return numbers[groups.members], [groups.names[group] for group in large]


def commonest(column: Sequence[str], is_used: np.ndarray, limit: int) -> Groups:
    """The groups of the records that are used, in alphabetical order. The rarest are pooled."""
    values = np.where(is_used, np.array(column, object), "")
    distinct, sizes = np.unique(values[values != ""], return_counts=True)
    n_named = len(distinct) if len(distinct) <= limit else limit - 1
    named = distinct[np.sort(np.argsort(-sizes, kind="stable")[:n_named])].tolist()
    numbers = {name: number for number, name in enumerate(named)} | {"": -1}
    names = [name[:80] for name in named]
    if n_named < len(distinct):
        names.append(f"({len(distinct) - n_named:,} others)")
    return Groups(names, np.array([numbers.get(value, n_named) for value in values]), n_named)


def by_label(records: Assignment, labels: Sequence[str]) -> Labels | None:
    names, members, _ = commonest(labels, ~records.is_blank, MAX_LABELS)
    if not names:
        return None
    counts = cross_table(records.main_topics, members, records.proportions.shape[1], len(names))
    left_out = int((members[~records.is_blank] < 0).sum())
    return {"names": names, "counts": counts.tolist(), "left_out": left_out}


def _cell_words(
    model: FittedModel, assignment: Assignment, texts: CodedTexts, members: np.ndarray, width: int
) -> list[list[list[str]]]:
    """[topics, groups] of the words that add most to a cell's divergence from the corpus."""
    if assignment.documents is None:
        return []
    counts = assignment.documents.counts
    vocabulary = model.shown_vocabulary
    n_cells = texts.n_topics * width
    groups = members[texts.records]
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
