"""Every table, built once for CSV, Excel and Python."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from rltm_jax.disk.spool import slices
from rltm_jax.errors import InputError, option
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import Breakdown
from rltm_jax.inference.topic_table import QUOTES, Topic, parent_names
from rltm_jax.readers.answer_files import CHOSEN
from rltm_jax.readers.columns import column_key
from rltm_jax.text.passages import Passages, locate

Columns: TypeAlias = Mapping[str, Sequence] | pd.DataFrame  # with a row for each record
NO_COLUMNS: Columns = {}
BLOCK_ROWS = 4096  # of a table of texts that are in memory at once
UNFIT = "Texts that fit no topic"


def topic_columns(n_topics: int) -> list[str]:
    return [f"topic_{number}" for number in range(n_topics)]


def topics_table(model: FittedModel, n_words: int = 10) -> pd.DataFrame:
    columns = ["name", "size", "share", "support", "closeness", "weak", "npmi", "npmi_strict"]
    table = pd.DataFrame(map(vars, model.topics), columns=columns).rename_axis("topic")
    table["words"] = [topic.words[:n_words] for topic in model.topics]
    table["coded"] = pd.Series(model.overview.coded, dtype="Int64")
    table["parent"] = parent_names(model.topics)
    return table


def topic_words_table(topics: Sequence[Topic]) -> pd.DataFrame:
    rows = [
        (number, rank, word, weight)
        for number, topic in enumerate(topics)
        for rank, (word, weight) in enumerate(zip(topic.words, topic.weights, strict=True), 1)
    ]
    return _with_parents(pd.DataFrame(rows, columns=["topic", "rank", "word", "weight"]), topics)


def _with_parents(table: pd.DataFrame, topics: Sequence[Topic]) -> pd.DataFrame:
    if parents := parent_names(topics):
        table["parent"] = table["topic"].map(dict(enumerate(parents)))
    return table


def typical_table(model: FittedModel, n: int) -> pd.DataFrame:
    rows = [
        {"topic": number, **quote}
        for number, topic in enumerate(model.topics)
        for quote in topic.typical[:QUOTES][:n]
    ]
    optional = [name for name in ("id", "passage") if any(name in row for row in rows)]
    return pd.DataFrame(rows, columns=["topic", "row", "probability", "text", *optional])


def details_table(
    model: FittedModel, assignment: Assignment, index: pd.Index | None
) -> pd.DataFrame:
    table = pd.concat(_coded_blocks(model, assignment.by_record(), with_proportions=False))
    return table if index is None else table.set_axis(index)


def _coded_blocks(
    model: FittedModel, assignment: Assignment, with_proportions: bool
) -> Iterator[pd.DataFrame]:
    """Topic, probability, name, fits, any parent, and codes. The index is the row's number."""
    names = [topic.name for topic in model.topics]
    main_topics = assignment.main_topics
    for part in slices(len(main_topics), BLOCK_ROWS):
        proportions = assignment.proportions[part]
        topics = main_topics[part]
        table = pd.DataFrame(index=pd.RangeIndex(len(main_topics))[part])
        table["topic"] = pd.arrays.IntegerArray(topics, mask=topics < 0)
        table["probability"] = proportions.max(1).astype(np.float64)
        if with_proportions:
            table = table.join(pd.DataFrame(proportions, table.index, topic_columns(len(names))))
        table["name"] = np.array([*names, None])[topics]
        table["fits"] = pd.Series(dtype="boolean")
        if assignment.fits is not None:
            table["fits"] = pd.arrays.BooleanArray(assignment.fits[part], mask=topics < 0)
        _with_parents(table, model.topics)
        codes = np.array([*names, None])[topics]
        if assignment.codes is not None:
            for row in np.flatnonzero(assignment.codes[part].sum(1) > 1):
                some = np.flatnonzero(assignment.codes[part][row])
                order = np.argsort(-proportions[row, some], kind="stable")
                codes[row] = "; ".join(names[k] for k in some[order])
        table["codes"] = codes
        yield table


def _taken(cells: Sequence, rows: Sequence[int]) -> np.ndarray:
    if isinstance(cells, pd.Series):
        return cells.iloc[rows].to_numpy(object)
    return np.array([cells[row] for row in rows], object)


def _insert(table: pd.DataFrame, before: str, columns: Columns, rows: Sequence[int]) -> None:
    """A column of the input that has the name of one of ours gets a prefix."""
    for name, cells in columns.items():
        name = str(name)
        while name.lower() in map(str.lower, table.columns):
            name = f"input_{name}"
        table.insert(table.columns.get_loc(before), name, _taken(cells, rows))


def document_blocks(
    model: FittedModel,
    assignment: Assignment,
    ids: Columns = NO_COLUMNS,
    columns: Columns = NO_COLUMNS,
    with_proportions: bool = True,
) -> Iterator[pd.DataFrame]:
    """documents.csv. `ids` holds any id column, and `columns` the input's own."""
    id_keys = set(map(column_key, ids))
    own = {name: cells for name, cells in columns.items() if column_key(name) not in id_keys}
    for table in _coded_blocks(model, assignment.by_record(), with_proportions):
        table.insert(0, "row", table.index)
        _insert(table, "name", ids, table.index)
        _insert(table, "parent" if parent_names(model.topics) else "codes", own, table.index)
        yield table


def passage_blocks(
    model: FittedModel,
    assignment: Assignment,
    ids: Columns = NO_COLUMNS,
    with_proportions: bool = True,
) -> Iterator[pd.DataFrame]:
    """passages.csv: as for documents, with each passage's place in its document, and its text."""
    passages = assignment.texts
    if not isinstance(passages, Passages):
        raise InputError(f"The model has no passages. Fit it with {option('passages', True)}.")
    for table in _coded_blocks(model, assignment, with_proportions):
        rows = passages.rows[table.index]
        table.insert(0, "row", rows)
        table.insert(1, "passage", table.index - passages.edges[rows])
        table.insert(2, "start", passages.spans[table.index, 0])
        table.insert(3, "end", passages.spans[table.index, 1])
        if model.keeps_text:
            table["text"] = _taken(passages, table.index)
        _insert(table, "name", ids, rows.tolist())
        yield table


def passages_table(model: FittedModel, assignment: Assignment) -> pd.DataFrame:
    return pd.concat(passage_blocks(model, assignment, with_proportions=False))


def questions_table(
    model: FittedModel,
    assignment: Assignment,
    rows: Sequence[int],
    is_random: bool,
    ids: Columns = NO_COLUMNS,
) -> pd.DataFrame:
    """A random sample hides the model's own answer, which would sway the person who tests it."""
    assert assignment.texts is not None
    located = [locate(assignment.texts, row) for row in rows]
    places = pd.DataFrame(located, columns=["row", "passage"])
    table = places[["row"]].assign(text=_taken(assignment.texts, rows))
    if not is_random:
        table["proposed"] = [model.topics[k].name for k in assignment.main_topics[list(rows)]]
    table["code"] = pd.Series("", table.index, object)
    if isinstance(assignment.texts, Passages):
        table["passage"] = places["passage"]
    table["chosen"] = CHOSEN[is_random]
    _insert(table, "chosen", ids, table["row"].tolist())
    return table if is_random else table.drop(columns="chosen")  # `proposed` tells as much


def audit_table(model: FittedModel) -> pd.DataFrame:
    audit = model.overview.audit
    assert audit is not None
    figures = ["share", "low", "high", "precision", "recall"]
    table = pd.DataFrame(dict(audit), columns=figures, dtype=float).rename_axis("topic")
    table.insert(0, "name", [topic.name for topic in model.topics] + audit["new_names"])
    table.attrs = dict(zip(("accuracy", "low", "high"), audit["accuracy"], strict=True))
    return table


def breakdown_of(model: FittedModel, by: str, parents: bool = False) -> Breakdown:
    """`by` is "time", "group" for the first column of groups, or the name of one."""
    overview = model.overview
    known: dict[str, Breakdown | None] = {part["column"]: part for part in overview.groups}
    known["time"] = overview.time or known.get("time")
    known.setdefault("group", overview.groups[0] if overview.groups else None)
    if by not in known:
        choices = ", ".join(f'"{name}"' for name in known)
        raise InputError(f"Topics are broken down by one of {choices}, and not by {by!r}.")
    if (part := known[by]) is None:
        raise InputError(f"The model has no {by} column. Call model.compare({by}=...) first.")
    if parents and "parents" not in part:
        raise InputError(f"The topics have no parents. Fit or edit with {option('parents')}.")
    return part["parents"] if parents else part


def row_names(topics: Sequence[Topic], part: Breakdown) -> list[str]:
    """Of the topics, or of the parents."""
    if "topics" in part:
        return [topics[k].parent or topics[k].name for k in part["topics"]]
    return [topic.name for topic in topics]


def _of_level(table: pd.DataFrame, topics: Sequence[Topic], part: Breakdown) -> pd.DataFrame:
    """With each row's name after its number. A parent has no number."""
    names = row_names(topics, part)
    table.insert(1, "name", [UNFIT if pd.isna(k) else names[k] for k in table["topic"]])
    if "topics" in part:
        return table.drop(columns=["topic", "words"], errors="ignore")
    return _with_parents(table, topics)


def breakdown_table(model: FittedModel, by: str = "time", parents: bool = False) -> pd.DataFrame:
    return cells_table(model.topics, breakdown_of(model, by, parents))


def cells_table(topics: Sequence[Topic], part: Breakdown) -> pd.DataFrame:
    n_topics = len(part["shares"])
    table = pd.DataFrame(
        {
            "topic": np.repeat(np.arange(n_topics), len(part["names"])),
            "period" if "places" in part else "group": part["names"] * n_topics,
            "texts": part["sizes"] * n_topics,
            "share": np.array(part["shares"], float).ravel(),
            "low": np.array(part["low"], float).ravel(),
            "high": np.array(part["high"], float).ravel(),
        }
    )
    words = [cell for of_topic in part["words"] for cell in of_topic]
    table["words"] = words or [[] for _ in table.index]
    table["count"] = pd.array([count for row in part["counts"] for count in row], "Int64")
    if "places" in part:
        last = np.flatnonzero(np.isfinite(np.array(part["places"], float)))[-1:]
        table["partial"] = part["is_partial"] & np.isin(table.index % len(part["names"]), last)
    table = _of_level(table, topics, part)
    if caveat := part.get("caveat"):
        table.attrs["note"] = caveat
    return table


def trends_table(
    model: FittedModel, parents: bool = False, within: str | None = None
) -> pd.DataFrame:
    """Over all texts, or `within` each of the larger groups of that column."""
    time = breakdown_of(model, "time", parents)
    if within is None:
        return comparisons_table(model.topics, time)
    return comparisons_table(model.topics, breakdown_of(model, within, parents), within=True)


def comparisons_table(
    topics: Sequence[Topic], part: Breakdown, within: bool = False
) -> pd.DataFrame:
    """A breakdown's trends or differences; or the trends `within` its groups."""
    comparisons = part.get("trends", []) if within else part["comparisons"]
    is_trend = within or "places" in part
    first, second = ("after", "before") if is_trend else ("share", "rest")
    rows = [
        {
            **comparison,
            first: comparison["shares"][0],
            second: comparison["shares"][1],
            f"n_{first}": comparison["sizes"][0],
            f"n_{second}": comparison["sizes"][1],
            "adjusted_for": ", ".join(comparison["adjusted_for"]),
        }
        for comparison in comparisons
    ]
    subject = ["topic"] if "places" in part else ["topic", "group"]
    shares = ["change", "since", second, first] if is_trend else [first, second]
    figures = ["p", "difference", "low", "high", f"n_{second}", f"n_{first}", "adjusted_for"]
    table = pd.DataFrame(rows, columns=[*subject, *shares, *figures]).astype({"topic": "Int64"})
    return _of_level(table, topics, part)
