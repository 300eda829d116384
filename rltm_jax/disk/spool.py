"""Columns and arrays that move to a scratch file once they are large, and reading in blocks."""

import contextlib
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np
from scipy import sparse

from rltm_jax.disk.cache import cache_folder

IN_MEMORY_BYTES = 64 << 20  # of one column or array; by judgement
SHORT = 64  # characters; a shorter cell takes hardly more room than its place in a file would
BLOCK_ROWS, BLOCK_ENTRIES = 16_384, 1 << 22  # read at a time: tens of MB, by judgement


def _scratch_file(owner: object) -> IO[bytes]:
    """Nameless, so it goes with the process. The system's temporary folder may itself be memory."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
    except OSError:
        file = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(owner, _close, file)
    return file


def _close(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # a full disk was reported when the write failed
        file.close()


def _write(file: IO[bytes], data: Any) -> None:
    try:
        file.write(data)
        file.flush()
    except OSError as error:
        advice = f"{error.strerror}. A large corpus needs scratch space there; RLTM_CACHE moves it"
        raise OSError(error.errno, advice, str(cache_folder())) from error


class _Place(int):
    """A text's offset in the file, and in the low 32 bits its size."""

    __slots__ = ()


class Cells(Sequence):
    """A list whose long texts lie on disk once there are many."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self._items: list[Any] = []
        self._characters = 0
        self._file: IO[bytes] | None = None
        self.extend(values)

    def append(self, value: Any) -> None:
        if isinstance(value, str) and len(value) >= SHORT:
            self._characters += len(value)
            if self._characters > IN_MEMORY_BYTES:
                self._file = self._file or _scratch_file(self)
                data = value.encode("utf-8", "surrogatepass")
                offset = self._file.seek(0, 2)
                _write(self._file, data)
                value = _Place(offset << 32 | len(data))
        self._items.append(value)

    def extend(self, values: Iterable[Any]) -> None:
        for value in values:
            self.append(value)

    def arrange(self, order: Iterable[int]) -> None:
        """Keeps these cells, in this order, and reads none."""
        self._items = [self._items[place] for place in order]

    def settled(self) -> Sequence[Any]:
        """A plain list, if all is in memory."""
        return self._items if self._file is None else self

    def _read(self, item: Any) -> Any:
        if self._file is None or not isinstance(item, _Place):
            return item
        self._file.seek(item >> 32)
        return self._file.read(item & 0xFFFFFFFF).decode("utf-8", "surrogatepass")

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        found = self._items[index]
        return list(map(self._read, found)) if isinstance(index, slice) else self._read(found)

    def __iter__(self) -> Iterator[Any]:
        return map(self._read, self._items)


class Picked(Sequence):
    """Some items of a sequence, in any order, without a copy of them."""

    def __init__(self, items: Sequence[Any], rows: np.ndarray) -> None:
        self._items = items
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._items[row] for row in self._rows[index].tolist()]
        return self._items[int(self._rows[index])]

    def __iter__(self) -> Iterator[Any]:
        return map(self._items.__getitem__, self._rows.tolist())


class Spool:
    """Arrays of one type, joined along their first axis. A large result is memory-mapped."""

    def __init__(self) -> None:
        self._parts: list[np.ndarray] = []
        self._rows = self._bytes = 0
        self._file: IO[bytes] | None = None

    def append(self, part: np.ndarray) -> None:
        self._parts.append(np.ascontiguousarray(part))
        self._rows = self._rows + len(part)
        self._bytes = self._bytes + part.nbytes
        if self._bytes > IN_MEMORY_BYTES:
            self._file = self._file or _scratch_file(self)
            for held in self._parts:
                _write(self._file, held.data)
            self._parts = [part[:0].copy()]

    def finish(self) -> np.ndarray:
        if self._file is None:
            return np.concatenate(self._parts)
        shape = (self._rows, *self._parts[0].shape[1:])
        return np.asarray(np.memmap(self._file, self._parts[0].dtype, "r+", shape=shape))


def join(parts: Iterable[np.ndarray]) -> np.ndarray:
    spool = Spool()
    for part in parts:
        spool.append(part)
    return spool.finish()


def slices(length: int, size: int | None = None) -> Iterator[slice]:
    """At least one, so that an empty array keeps its other axes."""
    size = size or BLOCK_ROWS
    return (slice(start, start + size) for start in range(0, max(length, 1), size))


def stack_counts(parts: Iterable[sparse.csr_array]) -> sparse.csr_array:
    """`sparse.vstack`, as wide as the widest part."""
    words = Spool()
    values = Spool()
    lengths = [np.zeros(1, np.int64)]
    width = 0
    for part in parts:
        words.append(part.indices.astype(np.int32, copy=False))
        values.append(part.data)
        lengths.append(np.diff(part.indptr))
        width = max(width, part.shape[1])
    ends = np.concatenate(lengths).cumsum()
    indices = words.finish()
    if ends[-1] < 2**31:
        ends = ends.astype(np.int32)
    else:  # SciPy would widen them in memory
        indices = join(indices[s].astype(np.int64) for s in slices(len(indices), BLOCK_ENTRIES))
    return sparse.csr_array((values.finish(), indices, ends), (len(ends) - 1, width))


def row_blocks(
    counts: sparse.csr_array, rows: np.ndarray | None = None, limit: int | None = None
) -> Iterator[tuple[np.ndarray, sparse.csr_array]]:
    """The given rows, or all, in order: a block's numbers, and its counts in memory."""
    rows = np.arange(counts.shape[0]) if rows is None else rows
    entries = np.cumsum(counts.indptr[rows + 1] - counts.indptr[rows], dtype=np.int64)
    for some in np.split(rows, np.flatnonzero(np.diff(entries // BLOCK_ENTRIES)) + 1):
        for part in slices(len(some), min(limit or BLOCK_ROWS, BLOCK_ROWS)):
            yield some[part], sparse.csr_array(counts[some[part]])


def pick_rows(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`array[rows]`, which lies on disk if it is large."""
    return join(array[rows[part]] for part in slices(len(rows)))


def pick_counts(counts: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    """The same for sparse counts."""
    return stack_counts(block for _, block in row_blocks(counts, rows))
