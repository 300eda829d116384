"""Records among nested lists and objects: an API's reply, or any of pandas' layouts."""

import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rltm_jax.errors import InputError, option
from rltm_jax.readers.cell_kinds import Kind, is_usual_name, kind_of, names_texts
from rltm_jax.readers.choices import likeliest_tables
from rltm_jax.readers.headers import SAMPLE_ROWS, Verdict, find_layout
from rltm_jax.readers.old_table import Request, Table, column_key, names_column
from rltm_jax.readers.tables import numbered_rows, to_table

MAX_DEPTH = 8  # of the objects that are looked into; by judgement
SAMPLE = 50  # records by which a layout is judged; by judgement
_DIAGNOSTICS = ("errors", "warnings")
_OBJECT: dict = {}  # stands in a column for an object, whose fields have columns of their own


def flat_table(records: Iterable[Any]) -> Table:
    """A nested field is named by its path, as `user.name`. A bare value is a text."""
    spellings: dict[str, str] = {}

    def fields(record: dict, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
        for name, value in record.items():
            if isinstance(value, dict) and depth < MAX_DEPTH:
                yield prefix + name, _OBJECT
                yield from fields(value, f"{prefix}{name}.", depth + 1)
            else:
                yield prefix + name, value

    def flat(record: Any) -> Iterable[tuple[str, Any]]:
        found: dict[str, Any] = {}
        for name, value in fields(record if isinstance(record, dict) else {"text": record}, "", 0):
            if name not in usual:
                usual[name] = spellings.setdefault(column_key(name), name)
            found[name if usual[name] in found else usual[name]] = value
        return found.items()

    usual: dict[str, str] = {}
    table = Table(map(flat, records))
    for name, column in list(table.columns.items()):
        if column.values and all(value is _OBJECT for value in column.values):
            del table.columns[name]
    return table


def find_records(values: Iterator[Any], request: Request, source: Any) -> Table:
    """`values` are a file's JSON values: one that holds everything, records, or pages of them."""
    head = list(itertools.islice(values, SAMPLE))
    if len(head) == 1 and isinstance(head[0], list):
        head, values = head[0][:SAMPLE], iter(head[0][SAMPLE:])
    elif len(head) == 1 and (table := _laid_out(head[0], request, source)) is not None:
        return table
    everything = itertools.chain(head, values)
    if head and all(isinstance(value, list) for value in head):
        return _from_lists(list(everything), request, source)
    own = flat_table(head)
    if request.sheet is None and (len(head) > 1 and _has_texts(own, request)):
        return flat_table(everything)
    if not any(any(_lists_in(value, "", 0)) for value in head) and request.sheet is None:
        return flat_table(everything)

    lists: dict[str, list[Any]] = defaultdict(list)
    pages = list(everything)
    for page in pages:
        for path, items in _lists_in(page, "", 0):
            lists[path] += items
    tables = {
        path: find_records(iter([items]), _within(request), source) for path, items in lists.items()
    }
    if request.sheet is None:
        paths = [x for x in tables if x not in _DIAGNOSTICS and _has_texts(tables[x], request)]
        # A list of bare strings, such as tags, counts only where there are no other texts.
        structured = [path for path in paths if isinstance(lists[path][0], dict | list)]
        paths = structured or ([] if _is_record(head[0], request) else paths)
        tables = {path: tables[path] for path in paths}
        if not tables or (_has_texts(own, request) and max(x.n_rows for x in tables.values()) < 2):
            return flat_table(pages)
    paths = likeliest_tables(tables, request, source)
    # What lies deeper is what the records refer to, as `includes.tweets` beside `data`.
    paths = [path for path in paths if path.count(".") == min(x.count(".") for x in paths)]
    if len(paths) > 1:
        raise InputError(
            f"{source} holds several lists of records ({', '.join(map(repr, paths[:8]))}). "
            f"Name one with {option('sheet')}."
        )
    if request.sheet is None:
        note = f"{source}: reading the records in {paths[0]!r}; {option('sheet')} picks others."
        tables[paths[0]].notes.insert(0, (logging.INFO, note))
    return tables[paths[0]]


def _is_record(value: Any, request: Request) -> bool:
    """Whether an object has a text of its own."""
    fields = value.items() if isinstance(value, dict) else ()
    return any(isinstance(x, str) and column_key(k) in ("text", *request.names) for k, x in fields)


def _within(request: Request) -> Request:
    return Request(request.names, header=request.header)


def _has_texts(table: Table, request: Request) -> bool:
    """Whether it has a column that was asked for, or else one that may hold the texts."""
    if request.names:
        return any(table.matching(name) for name in request.names)
    return any(
        (names_texts(name) and cells) or Kind.PROSE in map(kind_of, cells)
        for name, column in table.columns.items()
        if (cells := column.sample()[:SAMPLE])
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


def _from_lists(lists: list[list[Any]], request: Request, source: Any) -> Table:
    """Pages of records; or rows of cells, which have a header only if the first plainly is one."""
    if all(isinstance(item, dict) for items in lists for item in items):
        return flat_table(itertools.chain.from_iterable(lists))
    start = [row for row in numbered_rows(enumerate(lists[:SAMPLE_ROWS], 1)) if row.cells]
    is_headed = bool(start) and find_layout(start, request.names).verdict is Verdict.HEADER
    request = Request(request.names, header=request.header and is_headed)
    return to_table(source, numbered_rows(enumerate(lists, 1)), request, is_grid=True)


def _laid_out(whole: Any, request: Request, source: Any) -> Table | None:
    """The table that one object is, if it has one of pandas' layouts."""
    if not isinstance(whole, dict) or not whole or request.sheet is not None:
        return None
    if _is_record(whole, request):
        return None
    names, rows = whole.get("columns"), whole.get("data")
    if (
        isinstance(names, list)
        and isinstance(rows, list)
        and all(isinstance(x, list) for x in rows)
    ):
        keys = [str(x.get("name", x) if isinstance(x, dict) else x) for x in names]
        return flat_table(dict(zip(keys, row, strict=False)) for row in rows)
    lists = {name: value for name, value in whole.items() if isinstance(value, list)}
    is_flat = not any(x and all(isinstance(item, dict) for item in x) for x in lists.values())
    is_grid = len(lists) == 1 and all(isinstance(x, list) for x in next(iter(lists.values())))
    if len({len(value) for value in lists.values()}) == 1 and not is_grid:
        has_flat_texts = any(
            isinstance(x[0], str) and (names_texts(name) or column_key(name) in request.names)
            for name, x in lists.items()
            if x
        )
        if (is_flat and not any(isinstance(x, dict) for x in whole.values())) or has_flat_texts:
            rows = zip(*lists.values(), strict=True)
            return flat_table(dict(zip(lists, row, strict=True)) for row in rows)
    if len(whole) > 1 and all(isinstance(x, str | None) for x in whole.values()):  # a Series
        is_named = any(is_usual_name(x) or column_key(x) in request.names for x in whole)
        if not is_named or _are_labels(whole):
            return flat_table({"key": key, "text": text} for key, text in whole.items())
    if not _are_alike(whole):
        return None
    if not _has_columns_outside(whole, request, source):
        return flat_table(_keyed(whole))
    by_row: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, column in whole.items():
        for row, value in column.items():
            by_row[row][name] = value
    return flat_table(_keyed(by_row))


def _keyed(records: dict[str, dict]) -> list[dict]:
    return [record | {"key": record.get("key", key)} for key, record in records.items()]


def _are_alike(objects: dict[str, Any]) -> bool:
    """Whether all values are objects with much the same keys, and not wrappers of lists."""
    if not objects or not all(isinstance(value, dict) for value in objects.values()):
        return False
    some = list(itertools.islice(objects.values(), SAMPLE))
    if len(some) == 1:
        return not any(isinstance(x, dict | list) for x in some[0].values())
    keys = Counter(key for one in some for key, x in one.items() if not isinstance(x, list))
    return any(2 * count > len(some) for count in keys.values())


def _are_labels(keys: Iterable[str]) -> bool:
    return all(kind_of(key) in (Kind.FIGURE, Kind.CODE) for key in itertools.islice(keys, SAMPLE))


def _has_columns_outside(whole: dict[str, dict], request: Request, source: Any) -> bool:
    """Whether an object of objects is {column: {row: value}}, and not {row: {column: value}}."""
    some = [
        dict(itertools.islice(x.items(), SAMPLE)) for x in itertools.islice(whole.values(), SAMPLE)
    ]
    fullest = max(itertools.islice(whole.values(), SAMPLE), key=len)
    outer, inner = list(whole), list(fullest)

    def sameness(groups: Iterable[Sequence[Any]]) -> float:
        """A column's values are of one kind, and a record's are not."""
        kinds = [Counter(kind_of(x) for x in group if x is not None) for group in groups]
        return sum(max(x.values(), default=0) for x in kinds)

    down = [[one.get(key) for one in some] for key in dict.fromkeys(k for x in some for k in x)]
    signs = (
        lambda keys: any(names_column(name, key) for name in request.names for key in keys),
        lambda keys: any(kind_of(key) is not Kind.FIGURE for key in keys[:SAMPLE]),
        lambda keys: "text" in map(column_key, keys),
        lambda keys: sameness([list(x.values()) for x in some] if keys is outer else down),
        lambda keys: any(map(names_texts, keys)),
        lambda keys: not _are_labels(keys),
        lambda keys: len(keys) == 1,
    )
    for sign in signs:
        if (outside := sign(outer)) != (inside := sign(inner)):
            return bool(outside > inside)
    raise InputError(
        f"It is not obvious whether the columns of {source} are {outer[:3]} or {inner[:3]}. "
        f"Name that of the texts with {option('texts')}."
    )
