"""To be deleted once its users read tables."""

import dataclasses
import os
from collections.abc import Collection, Sequence

from rltm_jax.readers import choices
from rltm_jax.readers.columns import as_text, as_texts, column_key, read_column, read_texts
from rltm_jax.readers.formats import read_table

__all__ = ["Records", "as_text", "as_texts", "read_records"]


@dataclasses.dataclass(frozen=True)
class Records:
    texts: Sequence[str]
    columns: dict[str, Sequence[str]]


def read_records(
    source: str | os.PathLike,
    text_column: str | Sequence[str] | None = None,
    encoding: str | None = None,
    optional: Collection[str] = (),
    *,
    header: bool = True,
    sheet: str | None = None,
    **roles: str | None,
) -> Records:
    given = [text_column] if isinstance(text_column, str) else list(text_column or ())
    wanted = {role: name for role, name in roles.items() if name is not None}
    names = [*given, *wanted.values()]
    table = read_table(source, names, encoding=encoding, header=header, sheet=sheet)
    wanted = {role: role for role in optional if role in map(column_key, table)} | wanted
    columns = {role: read_column(table, name, source) for role, name in wanted.items()}
    given = given or [choices.text_column(table, [x.name for x in columns.values()], source)]
    texts = as_texts(read_texts(table, given, source))
    return Records(texts, {role: as_texts(column) for role, column in columns.items()})
