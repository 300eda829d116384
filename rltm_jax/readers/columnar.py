"""Parquet, SPSS and Stata, which store named columns."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from rltm_jax.errors import InputError
from rltm_jax.readers.files import check_expansion, import_extra
from rltm_jax.readers.nested import flat_table
from rltm_jax.readers.tables import from_records

PARQUET_SUFFIXES = ("parquet", "pq")
BATCH_ROWS = 64  # few, since a dictionary of repeated values hides its size from the metadata


def read_statistical(path: Path, suffix: str, encoding: str | None) -> pd.DataFrame:
    """A coded value is read as its label."""
    what = "a Stata file" if suffix == "dta" else "an SPSS file"
    pyreadstat = import_extra("pyreadstat", path, what)
    read = pyreadstat.read_dta if suffix == "dta" else pyreadstat.read_sav
    try:
        encoding = encoding and codecs.lookup(encoding).name.replace("_", "-")  # as iconv has it
        columns, about = read(str(path), encoding=encoding, output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, LookupError) as error:
        raise InputError(
            f"{path} cannot be read as {what} ({error}). Save it again, or as CSV."
        ) from error
    for name, labels in about.variable_value_labels.items():
        columns[name] = [labels.get(value, value) for value in columns[name]]
    rows = zip(*columns.values(), strict=True)
    return from_records(dict(zip(columns, row, strict=True)) for row in rows)


def read_parquet(path: Path) -> pd.DataFrame:
    return flat_table(_records(path))


def read_parts(folder: Path, names: list[Path]) -> pd.DataFrame:
    """A subfolder such as `year=2024` gives its rows that value, as in Spark and pandas."""
    if any(b'"remove":' in commit.read_bytes() for commit in folder.glob("_delta_log/*.json")):
        raise InputError(
            f"{folder} is a Delta table whose parts include earlier versions of its rows. "
            "Save its present version as plain Parquet."
        )

    def records(name: Path) -> Iterator[dict[str, Any]]:
        pairs = (unquote(part).split("=", 1) for part in name.parent.parts if "=" in part)
        shared = {key: None if x == "__HIVE_DEFAULT_PARTITION__" else x for key, x in pairs}
        return (shared | record for record in _records(folder / name))

    return flat_table(record for name in names for record in records(name))


def _records(path: Path) -> Iterator[dict[str, Any]]:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            packed = path.stat().st_size
            unpacked = 0
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_expansion(path, packed, sum(group.total_byte_size for group in groups))
            for batch in file.iter_batches(BATCH_ROWS):
                unpacked += sum(map(_size, batch.columns))
                check_expansion(path, packed, unpacked)
                yield from batch.to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Save it again.") from error


def _size(column: pa.Array) -> int:
    """Of its own values. A categorical column carries the whole file's dictionary as well."""
    if hasattr(column, "dictionary_decode"):
        return column.dictionary_decode().nbytes
    if hasattr(column, "offsets"):  # lists or maps
        return 4 * len(column.values) + _size(column.values)
    return sum(map(_size, column.flatten())) if column.type.num_fields else column.nbytes
