"""A model's breakdowns and tests as tables, for the workbook and for Python."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

import pandas as pd

from rltm_jax.describe.document_table import Details, document_table, passage_table
from rltm_jax.errors import InputError, option
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.overview import Audit, Breakdown, Overview
from rltm_jax.inference.topic_table import Topic, parent_names
from rltm_jax.report.findings import UNFIT
from rltm_jax.text.passages import Passages

Part = TypeVar("Part")
TREND_COLUMNS = ["topic", "name", "change", "since", "before", "after", "p"]
AUDIT_COLUMNS = ["share", "low", "high", "precision", "recall"]


def require_part(part: Part | None, name: str) -> Part:
    if part is None:
        raise InputError(f"The model has no {name} column. Call model.compare({name}=...) first.")
    return part


def breakdown_of(overview: Overview, by: str) -> Breakdown:
    """`by` is "time", "group" for the first column of groups, or the name of one."""
    named = {overview.group_column(groups): groups for groups in overview.groups}
    known = named | {"time": overview.time, "group": next(iter(overview.groups), None)}
    if by not in known:
        choices = ", ".join(f'"{name}"' for name in known)
        raise InputError(f"Topics are broken down by one of {choices}, and not by {by!r}.")
    return require_part(known[by], by)


def level_of(part: Breakdown, parents: bool) -> Breakdown:
    if parents and "parents" not in part:
        raise InputError(f"The topics have no parents. Fit or edit with {option('parents')}.")
    return part["parents"] if parents else part


def _subjects(topics: Sequence[Topic], part: Breakdown) -> list[tuple[int | None, str]]:
    """The number and name of each row. A parent has no number."""
    if "topics" not in part:
        return [(k, topic.name) for k, topic in enumerate(topics)]
    return [(None, topics[k].parent or topics[k].name) for k in part["topics"]]


def _with_level(table: pd.DataFrame, topics: Sequence[Topic], part: Breakdown) -> pd.DataFrame:
    if "topics" in part:
        return table.drop(columns=["topic", "words"], errors="ignore")
    parents = parent_names(topics)
    return table.assign(parent=table["topic"].map(dict(enumerate(parents)))) if parents else table


def details_table(topics: Sequence[Topic], assignment: Assignment, index: Any) -> pd.DataFrame:
    details = Details.of(topics, {})
    header, rows = document_table(assignment, {}, details, with_proportions=False)
    table = pd.DataFrame(list(rows), index, header).drop(columns="row")
    return table.astype({"topic": "Int64", "fits": "boolean"})


def passages_table(topics: Sequence[Topic], assignment: Assignment) -> pd.DataFrame:
    if not isinstance(assignment.texts, Passages):
        raise InputError(f"The model has no passages. Fit it with {option('passages', True)}.")
    header, rows = passage_table(assignment, {}, Details.of(topics, {}), True, False)
    return pd.DataFrame(list(rows), columns=header).astype({"topic": "Int64", "fits": "boolean"})


def audit_table(topics: Sequence[Topic], audit: Audit) -> pd.DataFrame:
    names = [topic.name for topic in topics] + audit["new_names"]
    figures = pd.DataFrame(cast(dict, audit), columns=AUDIT_COLUMNS, dtype=float)
    table = pd.DataFrame({"name": names}).join(figures).rename_axis("topic")
    table.attrs = dict(zip(("accuracy", "low", "high"), audit["accuracy"], strict=True))
    return table


def breakdown_table(topics: Sequence[Topic], part: Breakdown) -> pd.DataFrame:
    rows = [
        (
            *subject,
            name,
            part["sizes"][g],
            *(x[k][g] for x in (part["mean"], part["low"], part["high"])),
            words,
        )
        for k, subject in enumerate(_subjects(topics, part))
        for g, name in enumerate(part["names"])
        for words in [part["words"][k][g] if "words" in part else []]
    ]
    cell = "period" if "places" in part else "group"
    columns = ["topic", "name", cell, "texts", "share", "low", "high", "words"]
    return _with_level(pd.DataFrame(rows, columns=columns), topics, part)


def trend_table(topics: Sequence[Topic], time: Breakdown) -> pd.DataFrame:
    if "trends" not in time:
        raise InputError(
            "An earlier release stored these times. Call model.compare(time=...) again."
        )
    subjects = [*_subjects(topics, time), (None, UNFIT)]
    tested = zip(subjects, time["trends"], strict=False)
    rows = [{"topic": k, "name": name, **trend} for (k, name), trend in tested]
    table = pd.DataFrame(rows, columns=TREND_COLUMNS).astype({"topic": "Int64"})
    return _with_level(table, topics, time)
