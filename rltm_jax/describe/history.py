"""The files that a model has learned from, and the record of its changes.

Earlier files are gone, so their figures never change: an edit adds them up, or leaves them unknown.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rltm_jax.describe.shares import CodedTexts, cross_table
from rltm_jax.describe.updates import compare_files
from rltm_jax.disk.json_files import plain
from rltm_jax.inference.assignment import Assignment, digest_texts
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import File, Update

MOVES = 12  # between two topics, that a teaching records


def _file(name: str, assignment: Assignment, weights: np.ndarray | None = None) -> File:
    tally = CodedTexts.of(assignment, weights).tally()
    return {
        "name": name,
        "digest": digest_texts(assignment),
        "size": float(tally.effective_sizes[0]),
        "is_weighted": weights is not None,
        "shares": tally.shares[:, 0].tolist(),
        "counts": assignment.fitting_sizes.tolist(),
    }


def with_first_file(model: FittedModel, assignment: Assignment) -> FittedModel:
    return model.with_overview(files=[_file(model.overview.source or "the fit", assignment)])


def recount_files(
    files: list[File], assignment: Assignment, weights: np.ndarray | None = None
) -> list[File]:
    """Any file that held these texts is counted again."""
    digest = digest_texts(assignment)
    return [
        _file(file["name"], assignment, weights) if digest and file["digest"] == digest else file
        for file in files
    ]


def carry(
    model: FittedModel, former: FittedModel, branches: list[list[int]], after: Assignment
) -> FittedModel:
    """Takes the files and the last update through an edit or a teaching.

    `branches` has the former topics that each topic holds, and none for one that is made anew.
    """

    def summed(figures: Sequence[float | None]) -> list:
        sums: list[float | None] = []
        for olds in branches:
            known = [x for old in olds if (x := figures[old]) is not None]
            is_whole = olds and len(known) == len(olds) and branches.count(olds) == 1
            sums.append(sum(known) if is_whole else None)
        return sums

    files = [file.copy() for file in former.overview.files]
    for file in files:
        file["shares"] = summed(file["shares"])
        file["counts"] = summed(file["counts"])
    update = former.overview.update if all(branches) else None
    return model.with_overview(files=recount_files(files, after), update=update)


def record_change(model: FittedModel, change: dict[str, Any]) -> FittedModel:
    return model.with_overview(changes=[*model.overview.changes, plain(change)])


def record_update(
    model: FittedModel,
    former: FittedModel,
    before: Assignment,
    after: Assignment,
    source: str | None,
    *,
    groups: Mapping[str, Sequence[str]] | None = None,
    weights: np.ndarray | None = None,
) -> FittedModel:
    """`before` and `after` are the new texts, as the former model and this one assign them."""
    n_old = len(former.topics)
    new = list(range(n_old, len(model.topics)))
    comparisons = compare_files(former, before, after, groups or {}, weights)
    update: Update = {
        "since": former.overview.files[-1]["name"],
        "n_changes": len(former.overview.changes) + 1,
        "new": new,
        "recoded": int(
            ((before.main_topics != after.main_topics) & (after.main_topics < n_old)).sum()
        ),
        "comparisons": comparisons,
    }
    files = [file.copy() for file in former.overview.files]
    for file in files:
        file["shares"] = file["shares"] + [0] * len(new)
        file["counts"] = file["counts"] + [0] * len(new)
    files.append(_file(source or f"update {len(files)}", after, weights))

    lists: dict[str, list] = {
        "new": new,
        "grew": [x["topic"] for x in comparisons if x["change"] == "rose"],
        "faded": [x["topic"] for x in comparisons if x["change"] == "fell"],
    }
    said = "; ".join(f"{x}: {', '.join(map(str, some)) or 'none'}" for x, some in lists.items())
    amount = f"{after.sizes.sum():,} {model.overview.unit}s"
    summary = f"Update from {source or 'new texts'} ({amount}). Topics {said}."
    change = {"kind": "update", "summary": summary, "recoded": update["recoded"], **lists}
    return record_change(model.with_overview(update=update, files=files), change)


def record_teaching(
    model: FittedModel,
    former: FittedModel,
    before: Assignment,
    after: Assignment,
    mapping: list[list[int]],
    n_answers: int,
) -> FittedModel:
    flows = cross_table(before.main_topics, after.main_topics, len(mapping), len(model.topics))
    n_texts = flows.sum()
    for old, topics in enumerate(mapping):
        flows[old, topics] = 0
    largest = np.unravel_index(np.argsort(-flows, axis=None, kind="stable")[:MOVES], flows.shape)
    moves = [
        {"texts": flows[old, k], "before": former.topics[old].name, "after": model.topics[k].name}
        for old, k in zip(*largest, strict=True)
        if flows[old, k]
    ]
    new = sorted(set(range(len(model.topics))).difference(*mapping))
    dropped = [topic.name for topic, some in zip(former.topics, mapping, strict=True) if not some]
    answers = "answer" if n_answers == 1 else "answers"
    summary = (
        f"Taught {n_answers:,} {answers} ({len(model.answers.given):,} in all). "
        f"{flows.sum():,} of {n_texts:,} texts moved."
    )
    if new:
        summary += f" New codes: {len(new)}."
    if dropped:
        summary += f" Topics that gave way: {len(dropped)}."
    change = {"kind": "teach", "summary": summary, "mapping": mapping, "new": new, "moves": moves}
    return record_change(model, change | {"dropped_names": dropped})
