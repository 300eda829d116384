"""The columns that a caller gave."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rltm_jax.describe.periods import periods_of
from rltm_jax.errors import InputError, option
from rltm_jax.inference.assignment import Assignment
from rltm_jax.readers.columns import as_texts
from rltm_jax.readers.dates import parse_times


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


def own_columns(assignment: Assignment, given: Any, with_text: bool) -> dict[str, Sequence[str]]:
    """From a DataFrame or dict, with the texts first unless they are among its columns."""
    items = () if given is None else given.items()
    columns = {str(name): as_texts(cells, f"column {name!r}") for name, cells in items}
    for name, cells in columns.items():
        if len(cells) != (n_rows := len(assignment.proportions)):
            raise InputError(f"The column {name!r} has {len(cells)} rows, and the texts {n_rows}.")
    texts = assignment.texts or []
    if not with_text or any(all(map(str.__eq__, x, texts)) for x in columns.values()):
        return columns
    return {"text": texts} | {
        "input_text" if name == "text" else name: x for name, x in columns.items()
    }
