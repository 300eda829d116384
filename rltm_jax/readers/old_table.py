"""What every reader is asked for, and what it gives: a table of named columns."""

import dataclasses
import itertools
import logging
from array import array
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from rltm_jax.disk.spool import Cells

SAMPLE_CELLS = 2000  # by which a column is judged; by judgement
Note = tuple[int, str]  # a level of logging, and a message


def column_key(name: Any) -> str:
    """A column's name with case and stray spaces removed."""
    return " ".join(str(name).replace("\u200b", "").split()).casefold()


def names_column(asked: str, name: str) -> bool:
    """A nested field, such as `snippet.text`, also answers to the end of its name."""
    return f".{column_key(name)}".endswith(f".{column_key(asked)}")


@dataclasses.dataclass(frozen=True)
class Request:
    """What the caller knows of a file."""

    names: Collection[str] = ()  # keys of columns that it should have
    encoding: str | None = None
    header: bool = True  # False: there is none. True: find it, if there is one.
    sheet: str | None = None


class Column:
    """Only filled cells take room, so a file costs what it holds, however wide it is."""

    def __init__(self) -> None:
        self.rows, self.values = array("q"), Cells()

    def sample(self) -> list[str]:
        """The starts of texts from all along the column."""
        places = range(0, len(self.values), len(self.values) // SAMPLE_CELLS + 1)
        values = (self.values[place] for place in places)
        return [value[:1000] for value in values if isinstance(value, str) and value.strip()]


class Table:
    def __init__(self, records: Iterable[Iterable[tuple[Any, Any]]] = ()) -> None:
        """A record is pairs of a column's name and a value."""
        self.columns: dict[Any, Column] = {}
        self.n_rows = 0
        self.notes: list[Note] = []  # how it was read, to log if it is the one chosen
        for record in records:
            for name, value in record:
                column = self.columns.get(name) or self.columns.setdefault(name, Column())
                if value is not None:
                    column.rows.append(self.n_rows)
                    column.values.append(value)
            self.n_rows += 1

    def warn(self, message: str) -> None:
        self.notes.append((logging.WARNING, message))

    def cells(self, name: str) -> Iterator[Any]:
        """A value for every row: None where the cell is empty."""
        column, done = self.columns[name], 0
        for row, value in zip(column.rows, column.values, strict=True):
            if row >= self.n_rows:
                break
            if row > done:
                yield from itertools.repeat(None, row - done)
            yield value
            done = row + 1
        yield from itertools.repeat(None, self.n_rows - done)

    def matching(self, asked: str) -> list[str]:
        """The columns that a name may mean."""
        for matches in (
            [name for name in self.columns if column_key(name) == column_key(asked)],
            [name for name in self.columns if names_column(asked, name)],
            [name for name in self.columns if name == f"column {asked}"],
        ):
            if matches:
                return matches
        return []
