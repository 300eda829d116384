"""Records among nested lists and objects: an API's reply, or any of pandas' layouts."""

import functools
import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import pandas as pd

from rltm_jax.errors import InputError, option
from rltm_jax.readers.cell_kinds import Kind, is_usual_name, kind_of, names_texts
from rltm_jax.readers.chats import without_markup
from rltm_jax.readers.choices import find_sheet, sample_of, table_of_records
from rltm_jax.readers.columns import NESTED, as_text, column_key, matching_columns
from rltm_jax.readers.headers import SAMPLE_ROWS, Verdict, find_layout
from rltm_jax.readers.tables import add_notes, from_records, from_rows, numbered_rows

MAX_DEPTH = 8  # of the objects that are looked into; by judgement
SAMPLE = 50  # records by which a layout is judged; by judgement
_DIAGNOSTICS = ("errors", "warnings")


def flat_table(records: Iterable[Any]) -> pd.DataFrame:
    """A nested field is named by its path, as `user.name`. A bare value is a text."""
    spellings: dict[str, str] = {}  # the first of each key, which the later ones join
    n_notices = 0

    @functools.cache
    def usual(name: str) -> str:
        return spellings.setdefault(column_key(name), as_text(name))

    def flat_records() -> Iterator[dict[str, Any]]:
        nonlocal n_notices
        for value in records:
            record = without_markup(value) if isinstance(value, dict) else {"text": value}
            if record is None:
                n_notices += 1
                continue
            flat: dict[str, Any] = {}
            for name, cell in _fields(record, "", 0):
                flat[name if usual(name) in flat else usual(name)] = cell
            yield flat

    table = from_records(flat_records())
    if n_notices:
        add_notes(table, [(logging.WARNING, f"{n_notices:,} notices of the chat are left out.")])
    return table


def _fields(record: dict, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict) and depth < MAX_DEPTH:
            yield from _fields(value, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, value


def find_records(
    values: Iterator[Any], source: object, names: Collection[str], header: bool, sheet: str | None
) -> pd.DataFrame:
    """`values` are a file's JSON values: one that holds everything, records, or pages of them."""
    head = list(itertools.islice(values, SAMPLE))
    if len(head) == 1 and isinstance(head[0], list):
        values = iter(head[0][SAMPLE:])
        head = head[0][:SAMPLE]
    elif len(head) == 1 and sheet is None and (records := _laid_out(head[0], names, source)):
        return flat_table(records)
    everything = itertools.chain(head, values)
    if head and all(isinstance(value, list) for value in head):
        return _from_lists(list(everything), source, names, header)
    has_own_texts = _has_texts(flat_table(head), names)
    has_lists = any(any(_lists_in(value, "", 0)) for value in head)
    if sheet is None and ((len(head) > 1 and has_own_texts) or not has_lists):
        return flat_table(everything)

    lists: dict[str, list[Any]] = defaultdict(list)
    pages = list(everything)
    for page in pages:
        for path, items in _lists_in(page, "", 0):
            lists[path] += items
    if sheet is not None:
        items = lists[find_sheet(lists, sheet, source)]
        return find_records(iter([items]), source, names, header, None)
    tables = {x: find_records(iter([lists[x]]), source, names, header, None) for x in lists}
    paths = [x for x in tables if x not in _DIAGNOSTICS and _has_texts(tables[x], names)]
    # A list of bare strings, such as tags, counts only where there are no other texts.
    structured = [path for path in paths if isinstance(lists[path][0], dict | list)]
    paths = structured or ([] if _is_record(head[0], names) else paths)
    if not paths or (has_own_texts and max(len(tables[path]) for path in paths) < 2):
        return flat_table(pages)
    for path in paths:
        tables[path].attrs["depth"] = path.count(".")
    path = table_of_records({path: tables[path] for path in paths}, names, source)
    note = f"{source}: reading the records in {path!r}; {option('sheet')} picks others."
    add_notes(tables[path], [(logging.INFO, note)])
    return tables[path]


def _is_record(value: object, names: Collection[str]) -> bool:
    """Whether an object has a text of its own."""
    keys = {"text", *map(column_key, names)}
    fields = value.items() if isinstance(value, dict) else ()
    return any(isinstance(cell, str) and column_key(name) in keys for name, cell in fields)


def _has_texts(table: pd.DataFrame, names: Collection[str]) -> bool:
    """Whether it has a column that was asked for, or else one that may hold the texts."""
    if names:
        return _has_any(table.columns, names)
    return any(
        names_texts(name) or Kind.PROSE in map(kind_of, cells)
        for name in table
        if name not in table.attrs.get(NESTED, ()) and (cells := sample_of(table[name])[:SAMPLE])
    )


def _lists_in(value: Any, path: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    """Each list at any depth of objects. Records that are keyed by their ids count as one."""
    if isinstance(value, list) and value and path:
        yield path, value
    elif isinstance(value, dict) and depth < MAX_DEPTH:
        if path and len(value) > 1 and _are_alike(value):
            yield path, _keyed(value)
        else:
            for name, inner in value.items():
                yield from _lists_in(inner, f"{path}.{name}" if path else name, depth + 1)


def _from_lists(
    lists: list[list[Any]], source: object, names: Collection[str], header: bool
) -> pd.DataFrame:
    """Pages of records; or rows of cells, which have a header only if the first plainly is one."""
    if all(_are_all(items, dict) for items in lists):
        return flat_table(itertools.chain.from_iterable(lists))
    start = [row for row in numbered_rows(enumerate(lists[:SAMPLE_ROWS], 1)) if row.cells]
    is_headed = bool(start) and find_layout(start, names).verdict is Verdict.HEADER
    return from_rows(numbered_rows(enumerate(lists, 1)), source, names, header and is_headed)


def _laid_out(whole: object, names: Collection[str], source: object) -> list[dict] | None:
    """The records of one object that has one of pandas' layouts."""
    if not isinstance(whole, dict) or not whole or _is_record(whole, names):
        return None
    columns, rows = whole.get("columns"), whole.get("data")
    if isinstance(columns, list) and isinstance(rows, list) and _are_all(rows, list):
        keys = [str(x.get("name", x) if isinstance(x, dict) else x) for x in columns]
        return [dict(zip(keys, row, strict=False)) for row in rows]
    lists = {name: value for name, value in whole.items() if isinstance(value, list)}
    # Lists of one length are columns, unless they stand beside records.
    firsts = [items[0] for items in lists.values() if items]
    has_objects = any(isinstance(value, dict) for value in (*whole.values(), *firsts))
    strings = [name for name, items in lists.items() if items and isinstance(items[0], str)]
    has_texts = any(map(names_texts, strings)) or _has_any(strings, names)
    if strings and len(set(map(len, lists.values()))) == 1 and (has_texts or not has_objects):
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    is_series = len(whole) > 1 and all(isinstance(x, str | None) for x in whole.values())
    if is_series and not any(is_usual_name(x) and kind_of(x) is Kind.NAME for x in whole):
        return [{"key": key, "text": text} for key, text in whole.items()]
    if not _are_alike(whole):
        return None
    if _has_columns_outside(whole, names, source):
        labels = dict.fromkeys(label for column in whole.values() for label in column)
        whole = {label: {name: whole[name].get(label) for name in whole} for label in labels}
    return _keyed(whole)


def _are_all(values: Iterable[object], kind: type) -> bool:
    return all(isinstance(value, kind) for value in values)


def _has_any(keys: Collection[str], names: Collection[str]) -> bool:
    return any(matching_columns(keys, name) for name in names)


def _keyed(records: dict[str, dict]) -> list[dict]:
    return [record | {"key": record.get("key", key)} for key, record in records.items()]


def _are_alike(objects: dict[str, Any]) -> bool:
    """Whether all values are objects with much the same keys, and not wrappers of lists."""
    if not objects or not _are_all(objects.values(), dict):
        return False
    some = list(itertools.islice(objects.values(), SAMPLE))
    if len(some) == 1:
        return not any(isinstance(x, dict | list) for x in some[0].values())
    keys = Counter(key for one in some for key, x in one.items() if not isinstance(x, list))
    return any(2 * count > len(some) for count in keys.values())


def _has_columns_outside(whole: dict[str, dict], names: Collection[str], source: object) -> bool:
    """Whether an object of objects is {column: {row: value}}, and not {row: {column: value}}."""
    kinds = pd.DataFrame(dict(itertools.islice(whole.items(), SAMPLE))).head(SAMPLE).map(kind_of)

    def signs(keys: list[str], columns: pd.DataFrame) -> tuple[int, ...]:
        is_named = any(kind_of(key) is not Kind.FIGURE for key in keys[:SAMPLE])
        # A column's values are of one kind, and a record's are not.
        n_usual = sum(max(Counter(columns[name]).values(), default=0) for name in columns)
        return _has_any(keys, names), is_named, n_usual, any(map(names_texts, keys)), len(keys) == 1

    fullest = max(whole.values(), key=len)
    outer, inner = list(whole), list(fullest)
    if signs(outer, kinds) == signs(inner, kinds.T):
        raise InputError(
            f"It is not obvious whether the columns of {source} are {outer[:3]} or {inner[:3]}. "
            f"Name that of the texts with {option('texts')}."
        )
    return signs(outer, kinds) > signs(inner, kinds.T)
