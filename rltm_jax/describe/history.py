"""The files that a model has learned from, and the record of its changes.

Earlier files are gone, so their figures never change: an edit adds them up, or leaves them unknown.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rltm_jax.describe.comparisons import compare
from rltm_jax.describe.shares import CodedTexts, cross_table
from rltm_jax.disk.json_files import plain
from rltm_jax.inference.assignment import Assignment, digest_texts
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import Breakdown, Comparison, File, Update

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
    comparisons = _compare_files(former, before, after, groups or {}, weights)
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


def _compare_files(
    former: FittedModel,
    before: Assignment,
    after: Assignment,
    groups: Mapping[str, Sequence[str]],
    weights: np.ndarray | None,
) -> list[Comparison]:
    """The former model codes both files, so that a correction of it is not taken for a change.

    Weighted shares are not compared with unweighted ones.
    """
    file = former.overview.files[-1]
    if file["is_weighted"] != (weights is not None):
        return []
    later = CodedTexts.of(before, weights)
    is_new = after.main_topics[later.places] >= later.n_topics
    later = dataclasses.replace(later, topics=np.where(is_new, -1, later.topics))
    shares = np.array(file["shares"], float)[:, None]
    sizes = np.array([file["size"]])
    found = _compare(shares, sizes, later)

    # A new theme, or a flood of stock answers, takes from every topic and says nothing of any.
    is_usual = ~(is_new | later.is_unfit)
    usual = _compare(shares, sizes, later.take(is_usual)) if is_usual.any() else None
    for k, comparison in enumerate(found):
        if not usual or usual[k]["change"] != comparison["change"] or former.topics[k].weak:
            comparison["change"] = None
        comparison["name"] = former.topics[k].name

    if former.overview.digest == file["digest"]:
        for breakdown in former.overview.groups:
            if not breakdown.get("caveat") and breakdown["column"] in groups:
                _adjust(found, breakdown, file, later, groups[breakdown["column"]])
    return [x for x, share in zip(found, file["shares"], strict=True) if share is not None]


def _adjust(
    found: list[Comparison], earlier: Breakdown, file: File, later: CodedTexts, cells: Sequence[str]
) -> None:
    """A change must outlast each column in turn, and keeps the least of its adjusted figures."""
    names = [*earlier["names"], ""]  # the texts without a group are one more
    numbers = {name: number for number, name in enumerate(names)}
    # A group that the earlier file lacked goes with its pooled ones, or else stands apart.
    unknown = len(names) - 2 if names[-2].endswith(" others)") else len(names)
    members = np.array([numbers.get(cell[:80], unknown) for cell in cells])
    sizes = np.array([*earlier["sizes"], earlier["left_out"]])
    shares = np.array(earlier["shares"], float)
    rest = (np.array(file["shares"], float) * sizes.sum() - shares @ sizes[:-1]).clip(0)
    shares = np.c_[shares, rest / max(np.nansum(rest), sizes[-1], 1)]
    adjusted = _compare(
        shares, sizes * file["size"] / sizes.sum(), later, {earlier["column"]: members}
    )
    for comparison, other, own in zip(found, adjusted, shares, strict=True):
        if np.isnan(own).any():  # withheld
            continue
        comparison["confounded_with"] = comparison["confounded_with"] + other["confounded_with"]
        if not other["adjusted_for"]:
            continue
        if not comparison["adjusted_for"] or other["p"] > comparison["p"]:
            for figure in ("difference", "low", "high", "p"):
                comparison[figure] = other[figure]
        comparison["adjusted_for"] = comparison["adjusted_for"] + other["adjusted_for"]
        if comparison["change"] in ("rose", "fell") and other["change"] != comparison["change"]:
            comparison["change"] = "mix" if other["change"] == "mix" else None


def _compare(
    shares: np.ndarray,
    sizes: np.ndarray,
    later: CodedTexts,
    columns: Mapping[str, np.ndarray] = {},
) -> list[Comparison]:
    """The earlier file is rebuilt as texts that have its [topics, groups] of shares."""
    known = np.nan_to_num(shares)
    amounts = np.r_[[np.maximum(1 - known.sum(0), 0).round(3)], known] * sizes  # no topic, first
    copies = np.where(amounts > 0, np.maximum(amounts.round(), 1), 0).astype(int).ravel()
    cells = np.repeat(np.arange(len(copies)), copies)
    topics, groups = np.divmod(cells, len(sizes))
    n_earlier = len(cells)
    records = np.r_[np.arange(n_earlier), n_earlier + later.records]
    scale = later.tally().effective_sizes[0] / later.weights.sum()
    both = CodedTexts(
        n_topics=later.n_topics,
        places=records,
        records=records,
        topics=np.r_[topics - 1, later.topics],
        weights=np.r_[amounts.ravel()[cells] / copies[cells], scale * later.weights],
        is_unfit=np.zeros(len(records), bool),
    )
    files = (np.arange(records[-1] + 1) >= n_earlier).astype(int)
    controls = {name: np.r_[groups, members] for name, members in columns.items()}
    return compare(both, files, np.array([[False, True]]), controls, 1)[0]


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
