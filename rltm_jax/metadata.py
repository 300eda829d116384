"""What is known of each text beside its words: its time, groups, label, id and weight."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from rltm_jax.describe.design_matrix import as_weights
from rltm_jax.describe.periods import check_period
from rltm_jax.describe.recount import break_down, describes
from rltm_jax.errors import InputError, option
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.withholding import LEAST_TEXTS
from rltm_jax.progress import log
from rltm_jax.readers.columns import aligned, as_frame, as_text, as_texts, find_column
from rltm_jax.readers.dates import parse_times
from rltm_jax.revise.audit import audited_again

COMPARED_ROWS = 1000
NamedColumns = Mapping[str, Sequence[str]]


@dataclasses.dataclass(frozen=True)
class Metadata:
    """Each column has a row for each text, in the texts' order."""

    n_rows: int
    index: pd.Index | None = None  # of the texts, if they came in a Series
    named: Mapping[str, NamedColumns] = dataclasses.field(default_factory=dict)  # by role
    times: np.ndarray | None = None
    period: str | None = None
    weights: np.ndarray | None = None
    columns: pd.DataFrame | None = None  # to show beside the texts
    source: str | None = None
    flags: dict[str, Any] | None = None

    def adding(
        self,
        *,
        time: Any = None,
        group: Any = None,
        label: Any = None,
        ids: Any = None,
        weights: Any = None,
        date_order: str | None = None,
        period: str | None = None,
        columns: Any = None,
        source: str | None = None,
        flags: dict[str, Any] | None = None,
    ) -> Self:
        """With these columns in place of any that it has. `TopicModel.compare` explains them."""
        roles = {"id": ids, "time": time, "group": group, "label": label, "weight": weights}
        frames = {role: self.frame(x, role) for role, x in roles.items() if x is not None}
        named = dict(self.named)
        for role, frame in frames.items():
            if role != "group" and len(frame.columns) != 1:
                raise InputError(f"The {role} has {len(frame.columns)} columns. Give one.")
            named[role] = {name: as_texts(cells, role) for name, cells in frame.items()}
        changes: dict[str, Any] = {"named": named}
        if time is not None:
            times = parse_times(frames["time"].iloc[:, 0], date_order)
            check_period(times, period)
            changes |= {"times": times, "period": period}
        elif period:
            raise InputError(f"{option('period')} needs times. Give {option('time')} as well.")
        if weights is not None:
            changes["weights"] = as_weights(frames["weight"].iloc[:, 0])
        if label is not None and not any(next(iter(named["label"].values()))):
            raise InputError(f"The label column is empty. Check {option('label')}.")
        if columns is not None:
            changes["columns"] = self.frame(columns, "columns")
        changes["source"] = source or self.source
        changes["flags"] = self.flags if flags is None else flags
        return dataclasses.replace(self, **changes)

    def frame(self, values: Any, what: str) -> pd.DataFrame:
        """A column or table in the texts' order, with its rows numbered from 0."""
        table = as_frame(aligned(values, self.index, what), what, name=what)
        if len(table) != self.n_rows:
            raise InputError(f"The {what} has {len(table)} rows, and the texts {self.n_rows}.")
        return table.reset_index(drop=True)

    def column(self, given: Any, table: pd.DataFrame, what: str) -> np.ndarray | None:
        """Values for the texts, or the name of a column of `table`, which is in their order."""
        if given is None:
            return None
        if isinstance(given, str):
            return table[find_column(table, given, "The data")].to_numpy()
        return self.frame(given, what).iloc[:, 0].to_numpy()

    def with_texts(self, found: Assignment) -> Self:
        """With the texts as the first of its further columns, unless they are among those."""
        texts = found.by_record().texts or []
        table = pd.DataFrame(index=range(self.n_rows)) if self.columns is None else self.columns
        if not any(_are_texts(cells, texts) for _, cells in table.items()):
            table = table.rename(columns={"text": "input_text"})
            table.insert(0, "text", list(texts))
        return dataclasses.replace(self, columns=table)

    def cells(self, role: str) -> Sequence[str] | None:
        return next(iter(self.named.get(role, {}).values()), None)

    @property
    def ids(self) -> NamedColumns:
        return self.named.get("id", {})

    @property
    def has_named_ids(self) -> bool:
        """The command takes a folder's file names for ids without being asked."""
        return self.flags is None or "id_column" in self.flags

    @property
    def groups(self) -> NamedColumns | None:
        return self.named.get("group")

    def describe(self, model: FittedModel, found: Assignment) -> FittedModel:
        """The model as it describes these texts, broken down by these columns."""
        names = {role: next(iter(cells)) for role, cells in self.named.items() if cells}
        if not self.has_named_ids:
            names.pop("id", None)
        if describes(model, found) and not names.keys() & {"time", "group", "weight"}:
            names = model.overview.columns | names  # since its breakdowns stay
        else:
            model = audited_again(model, found, self.weights)
        model = break_down(
            model.with_overview(columns=names),
            found,
            times=self.times,
            period=self.period,
            groups=self.groups,
            labels=self.cells("label"),
            ids=self.cells("id"),
            weights=self.weights,
        )
        flags = model.overview.flags if self.flags is None else self.flags
        return model.with_overview(source=self.source or model.overview.source, flags=flags)

    def shown(self, model: FittedModel, found: Assignment) -> tuple[NamedColumns, NamedColumns]:
        """The ids, and the further columns, that a table of these texts may show."""
        if model.keeps_text:
            return self.ids, {} if self.columns is None else dict(self.columns.items())
        records = found.by_record()
        ids = self.ids if self.has_named_ids else {}
        columns: dict[str, Sequence[str]] = {}
        if self.columns is not None:
            log.info("Without text, only the columns of ids, times, groups and the like are shown.")
            for role in ("time", "weight"):
                columns |= self.named.get(role, {})
            for role in ("group", "label"):
                for name, cells in self.named.get(role, {}).items():
                    columns[name] = without_rare_values(cells, ~records.is_blank)
        texts = records.texts or []
        return _unlike(ids, texts), _unlike(columns, texts)


def without_rare_values(cells: Sequence[str], has_text: np.ndarray) -> list[str]:
    """With a blank for a group of under five texts."""
    values = pd.Series(list(cells), dtype=object)
    n_texts = values.map(values[has_text].value_counts())
    return values.where(n_texts >= LEAST_TEXTS, "").tolist()


def _are_texts(cells: Iterable[object], texts: Sequence[str]) -> bool:
    """By most of its first rows, since a cell such as #N/A is a blank among the texts."""
    filled = ((cell, text) for cell, text in zip(cells, texts, strict=True) if text)
    are_same = [as_text(cell) == text for cell, text in itertools.islice(filled, COMPARED_ROWS)]
    return 2 * sum(are_same) > len(are_same)


def _unlike(columns: NamedColumns, texts: Sequence[str]) -> NamedColumns:
    """Without a column that is the texts under another name, as when they serve as their ids."""
    return {name: cells for name, cells in columns.items() if not _are_texts(cells, texts)}
