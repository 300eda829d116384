"""Topics over time, by group and by label, and training curves: plain, bounded data."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.clustering.membership import members as membership
from rltm_jax.describe import trends
from rltm_jax.describe.periods import periods_of
from rltm_jax.disk.json_files import plain
from rltm_jax.disk.spool import BLOCK_ENTRIES, row_blocks, slices
from rltm_jax.errors import InputError, option
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.overview import Breakdown, Labels
from rltm_jax.inference.topic_table import Parent
from rltm_jax.readers.dates import parse_times
from rltm_jax.readers.records import as_texts
from rltm_jax.scores.intervals import mean_interval

MAX_GROUPS, MAX_LABELS = 24, 40  # as many as a chart has room for
CURVE_POINTS = 100
CELL_WORDS = 6  # of a topic in one period or group
LEAST_CELL, LEAST_USES = 5, 2  # texts; fewer would spell one text out


class Columns(NamedTuple):
    """What is known of each text beside its words."""

    times: np.ndarray | None = None
    groups: Mapping[str, Sequence[str]] | None = None  # by the name of their column
    labels: Sequence[str] | None = None
    ids: Sequence[str] | None = None
    period: str | None = None

    @classmethod
    def of(
        cls, time: Any, group: Any, label: Any, ids: Any, period: str | None, date_order: str | None
    ) -> "Columns":
        """From lists, arrays or Series. `group` may be a table of several columns."""
        labels, ids = (None if x is None else as_texts(x, "column") for x in (label, ids))
        is_table = isinstance(group, Mapping) or hasattr(group, "columns")
        named = group.items() if is_table else [("group", group)] * (group is not None)
        groups = {str(name): as_texts(cells, "column") for name, cells in named} or None
        times = None if time is None else parse_times(time, date_order)
        return cls(times=times, groups=groups, labels=labels, ids=ids, period=period)

    def join(self, later: "Columns") -> "Columns":
        given = {name: x for name, x in later._asdict().items() if x is not None}
        merged = self._replace(**given)
        return merged if later.times is None else merged._replace(period=later.period)

    def check(self, n_rows: int) -> None:
        for column in (self.times, *(self.groups or {}).values(), self.labels, self.ids):
            if column is not None and len(column) != n_rows:
                raise InputError(f"A column has {len(column)} rows, and the texts {n_rows}.")
        if self.times is not None:
            periods_of(self.times, self.period)
        elif self.period:
            raise InputError(f"{option('period')} needs times. Give {option('time')} as well.")


def by_time(
    assignment: Assignment,
    columns: Columns,
    vocabulary: Sequence[str] = (),
    parents: Sequence[Parent] = (),
) -> Breakdown | None:
    used = ~assignment.by_record().is_blank
    if columns.times is None or np.isnan(columns.times[used]).all():
        return None
    names, places, members, length = periods_of(columns.times[used], columns.period)

    def of_level(level: Assignment, words: Sequence[str]) -> dict[str, Any]:
        shares, tested = _divide(level, members, names, words)
        return shares | {"places": places, "period": length, "trends": trends.trends(*tested)}

    return _on_both_levels(of_level, assignment, vocabulary, parents)


def by_group(
    assignment: Assignment,
    columns: Columns,
    vocabulary: Sequence[str] = (),
    parents: Sequence[Parent] = (),
) -> list[Breakdown]:
    """One for each column that names any group."""
    used = ~assignment.by_record().is_blank

    def of_level(column: str, cells: Any, level: Assignment, words: Any) -> dict[str, Any]:
        shares, tested = _divide(level, *_commonest(cells, used, MAX_GROUPS), words)
        return shares | {"column": column, "differences": trends.differences(*tested)}

    return [
        _on_both_levels(functools.partial(of_level, *pair), assignment, vocabulary, parents)
        for pair in (columns.groups or {}).items()
        if any(np.array(pair[1], object)[used])
    ]


def _on_both_levels(
    of_level: Callable, assignment: Assignment, words: Sequence[str], parents: Sequence[Parent]
) -> Breakdown:
    found = of_level(assignment, words)
    if parents:
        upper = of_level(assignment.merge([parent.topics for parent in parents]), ())
        found["parents"] = upper | {"topics": [parent.topics[0] for parent in parents]}
    return plain(found)


def by_label(assignment: Assignment, columns: Columns) -> Labels | None:
    used, n_topics = ~assignment.is_blank, len(assignment.sizes)
    if columns.labels is None or not any(np.array(columns.labels, object)[used]):
        return None
    members, names = _commonest(columns.labels, used, MAX_LABELS)
    counts = trends.tally(assignment.main_topics[used], members, n_topics, len(names))
    return plain({"names": names, "counts": counts, "left_out": (members < 0).sum()})


def _divide(
    assignment: Assignment, members: np.ndarray, names: list[str], vocabulary: Sequence[str]
) -> tuple[dict[str, Any], tuple]:
    """Shares and words by cell, and what the tests take. A word that is "" is not shown.

    The tests count main topics. Texts that fit none are counted as one more topic, numbered K, so
    that a new theme makes no trend in an old topic.
    """
    records, has_unfit = assignment.by_record(), assignment.fits is not None
    rows = np.flatnonzero(~records.is_blank)
    shares = _means(records.proportions, rows, members, names)
    if assignment.documents is not None and vocabulary:
        units = np.flatnonzero(~assignment.is_blank)
        groups = members[np.searchsorted(rows, assignment.record_rows[units])]
        cells = assignment.main_topics[units], groups, shares["mean"].shape
        shares["words"] = _cell_words(assignment.documents.counts, units, *cells, vocabulary)
    shape = len(assignment.sizes) + has_unfit, len(names)
    if records is not assignment:
        mixes = assignment.mix_passages(assignment.fitting_topics[:, None] == np.arange(shape[0]))
        return shares, trends.tally_mixes(mixes[rows], members, has_unfit, names)
    counts = trends.tally(assignment.fitting_topics[rows], members, *shape)
    return shares, (counts, trends.bases_of(counts, has_unfit), names)


def _cell_words(
    counts: sparse.csr_array,
    rows: np.ndarray,
    topics: np.ndarray,
    members: np.ndarray,
    shape: tuple[int, int],
    vocabulary: Sequence[str],
) -> list[list[list[str]]]:
    """[topics, groups] of the words that add most to a cell's divergence from the corpus."""
    n_cells = shape[0] * shape[1]
    cells = np.full(counts.shape[0], n_cells)
    cells[rows] = np.where(members < 0, n_cells, topics * shape[1] + members)
    uses = sparse.csr_array((n_cells + 1, counts.shape[1]))
    for some, block in row_blocks(counts, rows):
        uses += membership(cells[some], n_cells + 1) @ block.sign()
    overall, sizes = uses.sum(0) / len(rows), np.bincount(cells[rows], minlength=n_cells)
    is_shown = np.array(list(map(bool, vocabulary)))

    def of_cell(cell: int) -> list[str]:
        if sizes[cell] < LEAST_CELL:
            return []
        part = slice(uses.indptr[cell], uses.indptr[cell + 1])
        words, n = uses.indices[part], uses.data[part]
        # One use is discounted, since in a small cell any rare word would seem to mark it.
        scores = (n - 1) * np.log(n / sizes[cell] / overall[words])
        scores *= is_shown[words] & (n >= LEAST_USES)
        best = np.lexsort((words, -scores))[:CELL_WORDS]
        return [vocabulary[word] for word in words[best[scores[best] > 0]]]

    return [[of_cell(k * shape[1] + g) for g in range(shape[1])] for k in range(shape[0])]


def _commonest(column: Sequence[str], used: np.ndarray, limit: int) -> tuple[np.ndarray, list[str]]:
    """Each row's group, or −1 for a blank; and the groups' names. The rarest are pooled."""
    values = np.array(column, object)[used]
    distinct, sizes = np.unique(values[values != ""], return_counts=True)
    n_kept = len(distinct) if len(distinct) <= limit else limit - 1
    kept = distinct[np.sort(np.argsort(-sizes, kind="stable")[:n_kept])].tolist()
    numbers = {name: number for number, name in enumerate(kept)} | {"": -1}
    rest = [f"({len(distinct) - n_kept:,} others)"] * (n_kept < len(distinct))
    return np.array([numbers.get(value, n_kept) for value in values]), [x[:80] for x in kept] + rest


def _means(
    shares: np.ndarray, rows: np.ndarray, members: np.ndarray, names: list[str]
) -> dict[str, Any]:
    """[topics, groups] of the mean share and its interval, which is all of 0 to 1 for one row."""

    def of_group(some: np.ndarray) -> np.ndarray:
        topics = slices(shares.shape[1], max(BLOCK_ENTRIES // len(some), 1))
        return np.concatenate([mean_interval(shares[some, part]) for part in topics], axis=1)

    means, halves = np.stack([of_group(rows[members == g]) for g in range(len(names))], -1)
    halves = np.nan_to_num(halves, nan=1)
    return {
        "names": names,
        "sizes": np.bincount(members[members >= 0]),
        "left_out": (members < 0).sum(),
        "mean": means.round(5),
        "low": np.maximum(means - halves, 0).round(5),
        "high": np.minimum(means + halves, 1).round(5),
    }


def mean_curves(epochs: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """From [seeds, epochs] of each metric, its mean and interval over seeds at some epochs."""
    n_epochs = epochs["loss"].shape[1]
    shown = np.unique(np.linspace(0, n_epochs - 1, CURVE_POINTS).round().astype(int))
    found: dict[str, Any] = {"epochs": shown + 1}
    for name in ("loss", "npmi", "npmi_strict", "diversity"):
        mean, half = np.nan_to_num(mean_interval(epochs[name][:, shown]))
        found[name] = {"mean": mean, "low": mean - half, "high": mean + half}
    return plain(found)
