"""A model's breakdowns and tests as tables, for the workbook and for Python."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from rltm_jax.describe.document_table import Details, document_table
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.topic_table import Topic
from rltm_jax.report.findings import UNFIT

TREND_COLUMNS = ["topic", "name", "change", "since", "before", "after", "p"]


def part_of(overview: dict[str, Any], name: str) -> Any:
    if name not in overview:
        raise InputError(f"The model has no {name} column. Call model.compare({name}=...) first.")
    return overview[name]


def details_table(topics: Sequence[Topic], assignment: Assignment, index: Any) -> pd.DataFrame:
    details = Details([topic.name for topic in topics], {})
    header, rows = document_table(assignment, {}, details, with_proportions=False)
    table = pd.DataFrame(list(rows), index, header).drop(columns="row")
    return table.astype({"topic": "Int64", "fits": "boolean"})


def breakdown_table(topics: Sequence[Topic], overview: dict[str, Any], by: str) -> pd.DataFrame:
    if by not in ("time", "group"):
        raise InputError(f'Topics are broken down by "time" or "group", and not by {by!r}.')
    part = part_of(overview, by)
    rows = [
        (
            k,
            topic.name,
            name,
            part["sizes"][g],
            *(part[x][k][g] for x in ("mean", "low", "high")),
            words,
        )
        for k, topic in enumerate(topics)
        for g, name in enumerate(part["names"])
        for words in [part["words"][k][g] if "words" in part else []]
    ]
    cell = "period" if by == "time" else "group"
    return pd.DataFrame(
        rows, columns=["topic", "name", cell, "texts", "share", "low", "high", "words"]
    )


def trend_table(topics: Sequence[Topic], overview: dict[str, Any]) -> pd.DataFrame:
    if "trends" not in part_of(overview, "time"):
        raise InputError(
            "An earlier release stored these times. Call model.compare(time=...) again."
        )
    subjects = [*((k, topic.name) for k, topic in enumerate(topics)), (None, UNFIT)]
    tested = zip(subjects, overview["time"]["trends"], strict=False)
    rows = [{"topic": k, "name": name} | trend for (k, name), trend in tested]
    return pd.DataFrame(rows, columns=TREND_COLUMNS).astype({"topic": "Int64"})
