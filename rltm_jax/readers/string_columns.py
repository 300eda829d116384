"""A column of strings that is built cell by cell, and is memory-mapped once it is large."""

from array import array
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from rltm_jax.disk.spool import Spool

_PENDING_BYTES = 1 << 20


class StringColumn:
    """Until it is finished, only the filled cells take room."""

    def __init__(self) -> None:
        self.rows = array("q")
        self._sizes = array("q")
        self._pending = bytearray()
        self._spool = Spool()

    def put(self, row: int, text: str) -> None:
        """Rows come in rising order."""
        if data := text.encode():
            self.rows.append(row)
            self._sizes.append(len(data))
            self._pending += data
            if len(self._pending) > _PENDING_BYTES:
                self._flush()

    def _flush(self) -> None:
        self._spool.append(np.frombuffer(self._pending, np.uint8))
        self._pending = bytearray()

    def finish(self, n_rows: int) -> pd.Series:
        self._flush()
        sizes = np.zeros(n_rows + 1, np.int64)
        sizes[np.asarray(self.rows) + 1] = self._sizes
        offsets, data = pa.py_buffer(sizes.cumsum()), pa.py_buffer(self._spool.finish())
        strings = pa.LargeStringArray.from_buffers(n_rows, offsets, data)
        return pd.Series(pd.arrays.ArrowStringArray(strings), copy=False)


def string_series(texts: Iterable[str]) -> pd.Series:
    column, n_rows = StringColumn(), 0
    for text in texts:
        column.put(n_rows, text)
        n_rows += 1
    return column.finish(n_rows)
