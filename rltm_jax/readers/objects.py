"""JSON, JSON Lines and Parquet to named columns."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rltm_jax.disk.spool import Cells
from rltm_jax.errors import InputError
from rltm_jax.readers.files import check_expansion, detect_encoding, open_bytes, read_lines
from rltm_jax.readers.tables import Columns, column_key

# Numbers stay as they were written, and NaN is a blank.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)


def parse_json(text: str, path: Path, line: int = 1) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {line + error.lineno - 1}, column {error.colno}: not valid JSON "
            f"({error.msg}). Mend or remove that line."
        ) from error
    except RecursionError:
        raise InputError(
            f"{path}, line {line}: the JSON is nested past the limit of about 900 levels. "
            "Save flat records."
        ) from None


def load_json(path: Path, encoding: str | None = None) -> Any:
    encoding = encoding or detect_encoding(path)
    with open_bytes(path) as file:
        try:
            return parse_json(file.read().decode(encoding).lstrip("\ufeff"), path)
        except (UnicodeError, LookupError) as error:
            raise InputError(f"{path} cannot be decoded ({error}). Save it as UTF-8.") from error


def read_json(path: Path, encoding: str | None = None) -> Columns:
    """One value a line, or one value in all: the content decides, not the suffix."""
    encoding = encoding or detect_encoding(path)
    with open_bytes(path) as file:
        start = file.read(1 << 20).decode(encoding, "ignore").lstrip("\ufeff \t\r\n")
    if not start:
        return {}
    first, _, rest = start.replace("\r", "\n").partition("\n")
    if start.startswith("[") or first.strip() == "{" or (len(start) < 1 << 19 and not rest.strip()):
        return _from_records(path, enumerate(_records_of(load_json(path, encoding)), 1), "record")

    def values() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(read_lines(path, encoding), 1):
            if line.strip():
                yield number, parse_json(line.strip(), path, number)

    records = values()
    head = list(itertools.islice(records, 2))
    if len(head) == 1:
        return _from_records(path, enumerate(_records_of(head[0][1]), 1), "record")
    return _from_records(path, itertools.chain(head, records), "line")


def _records_of(whole: Any) -> list[Any]:
    """The records in a list, in a wrapper around one, or in one of pandas' layouts."""
    if not isinstance(whole, dict):
        return whole if isinstance(whole, list) else [whole]
    if {"columns", "data"} <= whole.keys():
        return [dict(zip(whole["columns"], row, strict=False)) for row in whole["data"]]
    lists = {name: value for name, value in whole.items() if isinstance(value, list)}
    if len(lists) == 1 and all(isinstance(item, dict) for item in next(iter(lists.values()))):
        return next(iter(lists.values()))
    if lists and len({len(value) for value in lists.values()}) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if whole and all(isinstance(value, dict) for value in whole.values()):
        rows = next(iter(whole.values()))
        if len(rows) < len(whole):
            return list(whole.values())
        return [{name: column.get(row) for name, column in whole.items()} for row in rows]
    return [whole]


def _from_records(path: Path, records: Iterable[tuple[int, Any]], unit: str) -> Columns:
    columns: dict[str, Cells] = defaultdict(Cells)
    spellings: dict[str, str] = {}
    count = 0
    for number, record in records:
        if isinstance(record, list):
            raise InputError(f"{path}, {unit} {number}: a list. Give an object or a string.")
        for name, value in (record if isinstance(record, dict) else {"text": record}).items():
            column = columns[spellings.setdefault(column_key(name), name)]
            if len(column) > count:  # this record spells one name in two ways
                column = columns[name]
            column.extend([None] * (count - len(column)) + [value])
        count += 1
    for column in columns.values():
        column.extend([None] * (count - len(column)))
    return dict(columns)


def read_parquet(path: Path) -> Columns:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_expansion(path, path.stat().st_size, sum(g.total_byte_size for g in groups))
            columns = {name: Cells() for name in file.schema_arrow.names}
            unpacked = 0
            # In small batches: a dictionary of repeated values hides its size from the metadata.
            for batch in file.iter_batches(batch_size=64):
                unpacked += batch.nbytes
                check_expansion(path, path.stat().st_size, unpacked)
                for name, values in batch.to_pydict().items():
                    columns[name].extend(values)
            return dict(columns)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Save it again.") from error
