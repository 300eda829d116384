"""Parquet to named columns."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rltm_jax.errors import InputError
from rltm_jax.readers.columns import Request, Table
from rltm_jax.readers.files import check_expansion
from rltm_jax.readers.nested import flat_table


def read_parquet(path: Path, request: Request) -> Table:
    import pyarrow
    from pyarrow import parquet

    def records(file: Any) -> Iterator[dict[str, Any]]:
        unpacked = 0
        # In small batches: a dictionary of repeated values hides its size from the metadata.
        for batch in file.iter_batches(batch_size=64):
            unpacked += batch.nbytes
            check_expansion(path, path.stat().st_size, unpacked)
            yield from batch.to_pylist()

    try:
        with parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_expansion(path, path.stat().st_size, sum(g.total_byte_size for g in groups))
            return flat_table(records(file))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Save it again.") from error
