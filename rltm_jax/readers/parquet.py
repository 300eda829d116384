"""Parquet to named columns."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from rltm_jax.errors import InputError
from rltm_jax.readers.files import check_expansion
from rltm_jax.readers.nested import flat_table
from rltm_jax.readers.old_table import Request, Table

PARQUET_SUFFIXES = ("parquet", "pq")
BATCH_ROWS = 64  # few, since a dictionary of repeated values hides its size from the metadata


def read_parquet(path: Path, request: Request) -> Table:
    return flat_table(_records(path))


def read_parts(folder: Path, names: list[Path]) -> Table:
    """A subfolder such as `year=2024` gives its rows that value, as in Spark and pandas."""

    def records(name: Path) -> Iterator[dict[str, Any]]:
        pairs = (unquote(part).split("=", 1) for part in name.parent.parts if "=" in part)
        shared = {key: None if x == "__HIVE_DEFAULT_PARTITION__" else x for key, x in pairs}
        return (shared | record for record in _records(folder / name))

    return flat_table(record for name in names for record in records(name))


def _records(path: Path) -> Iterator[dict[str, Any]]:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            packed, unpacked = path.stat().st_size, 0
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_expansion(path, packed, sum(group.total_byte_size for group in groups))
            for batch in file.iter_batches(BATCH_ROWS):
                unpacked += sum(map(_size, batch.columns))
                check_expansion(path, packed, unpacked)
                yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Save it again.") from error


def _size(column: Any) -> int:
    """Of its own values. A categorical column carries the whole file's dictionary as well."""
    if hasattr(column, "dictionary_decode"):
        return column.dictionary_decode().nbytes
    if hasattr(column, "offsets"):  # lists or maps
        return 4 * len(column.values) + _size(column.values)
    return sum(map(_size, column.flatten())) if column.type.num_fields else column.nbytes
