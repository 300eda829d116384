"""The files that a model has learned from, and what changed between the last two.

Only texts that fit a topic are counted. Earlier files are gone, so their counts never change: an
edit adds them up, or leaves them unknown.
"""

from typing import Any

import numpy as np

from rltm_jax.describe import trends
from rltm_jax.describe.recount import describes
from rltm_jax.disk.json_files import plain
from rltm_jax.inference.assignment import Assignment, digest_texts
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import Change, Files, Shift, Update

UNTESTED: Shift = {"before": 0.0, "after": 0.0, "p": 1.0, "change": None}
MOVES = 12  # between two topics, that a teaching records; by judgement


def with_first_file(model: FittedModel, assignment: Assignment) -> FittedModel:
    empty: Files = {"names": [], "counts": [], "totals": [], "digests": []}
    return model.with_overview(files=_append(empty, model.overview.source or "the fit", assignment))


def files_of(model: FittedModel, assignment: Assignment) -> Files:
    """With what an earlier format did not store. These texts may be the last file."""
    overview = model.overview
    sizes = [[topic.size] for topic in model.topics]
    files: Any = overview.files or {"names": [overview.source or "the fit"], "counts": sizes}
    if "digests" in files:
        return files
    is_last = describes(model, assignment) and (overview.update or not files["names"][1:])
    digests = [None] * (len(files["names"]) - 1) + [digest_texts(assignment) if is_last else None]
    return files | {"totals": np.sum(files["counts"], 0).tolist(), "digests": digests}


def texts_seen(model: FittedModel, files: Files) -> np.ndarray:
    """Each topic's texts in all files, as far as they are known."""
    return np.maximum(np.nansum(_table(files), 1), [topic.size for topic in model.topics])


def record_update(
    model: FittedModel,
    former: FittedModel,
    files: Files,
    before: Assignment,
    after: Assignment,
    source: str | None,
) -> FittedModel:
    """The former model counts both files, so that a correction of it is not taken for a change."""
    n_old, last = len(files["counts"]), _table(files)[:, -1]
    is_old, is_known = after.main_topics < n_old, np.isfinite(last)
    now = np.bincount(before.fitting_topics[is_old] + 1, minlength=n_old + 2)[1:-1]
    # A passage counts as its part of a document.
    tallies = former.overview.documents, model.overview.documents
    parts = [x.get("cut_from", x["read"]) / x["read"] for x in tallies]
    pair = last[is_known] * parts[0], now[is_known] * parts[1]
    tested = iter(trends.two_samples(*pair))
    shifts = [next(tested) if known else UNTESTED for known in is_known]
    new = list(range(n_old, len(model.topics)))
    update = {
        "since": files["names"][-1],
        "new": new,
        "shifts": shifts,
        "totals": [round(x.sum()) for x in pair],
    }

    moves = {x: [k for k, y in enumerate(shifts) if y["change"] == x] for x in ("rose", "fell")}
    lists = {"new": new, "grew": moves["rose"], "faded": moves["fell"]}
    said = "; ".join(f"{x}: {', '.join(map(str, some)) or 'none'}" for x, some in lists.items())
    amount = f"{after.sizes.sum():,} {model.overview.unit}s"
    summary = f"Update from {source or 'new texts'} ({amount}). Topics {said}."
    files = _append(files, source or f"update {len(files['names'])}", after)
    model = model.with_overview(update=plain(update), files=files)
    return record_change(model, {"kind": "update", "summary": summary} | lists)


def record_change(model: FittedModel, change: Change | dict[str, Any]) -> FittedModel:
    """An audit holds only for the model that it tested."""
    return model.with_overview(changes=[*model.overview.changes, plain(change)], audit=None)


def record_teaching(
    model: FittedModel,
    former: FittedModel,
    before: Assignment,
    after: Assignment,
    mapping: list[list[int]],
    n_answers: int,
) -> FittedModel:
    flows = trends.tally(before.main_topics, after.main_topics, len(mapping), len(model.topics))
    n_texts, kept = flows.sum(), [k for some in mapping for k in some]
    flows[[old for old, some in enumerate(mapping) if some], kept] = 0
    largest = np.unravel_index(np.argsort(-flows, axis=None, kind="stable")[:MOVES], flows.shape)
    moves = [
        {"texts": flows[old, k], "before": former.topics[old].name, "after": model.topics[k].name}
        for old, k in zip(*largest, strict=True)
        if flows[old, k]
    ]
    new = [k for k in range(len(model.topics)) if k not in kept]
    dropped = [topic.name for topic, some in zip(former.topics, mapping, strict=True) if not some]
    summary = (
        f"Taught {n_answers:,} answer{'s' * (n_answers != 1)} ({len(model.answers.given):,} in "
        f"all). {flows.sum():,} of {n_texts:,} texts moved."
        + f" New codes: {len(new)}." * bool(new)
        + f" Topics that gave way: {len(dropped)}." * bool(dropped)
    )
    change = {"kind": "teach", "summary": summary, "mapping": mapping, "new": new, "moves": moves}
    return record_change(model, change | {"dropped_names": dropped})


def carry_files(
    files: Files, branches: list[list[int]], after: Assignment, recounts: bool = False
) -> Files:
    """Through an edit or teaching, which `recounts` a file that it was given.

    The parts of a split, and topics without a parent, are known only in such a file.
    """
    table, digest = _table(files), digest_texts(after)
    is_given = np.array([x == digest for x in files["digests"]])
    rows = [
        np.where(
            is_given & (recounts | ~is_known), size, table[some].sum(0) if is_known else np.nan
        )
        for some, size in zip(branches, after.fitting_sizes, strict=True)
        for is_known in [np.bool_(bool(some) and branches.count(some) == 1)]
    ]
    return files | {"counts": _cells(np.array(rows))}  # type: ignore[return-value]


def carry_update(update: Update | None, files: Files, branches: list[list[int]]) -> Update | None:
    """Through an edit. A merged topic is tested afresh, and a split one's parts share its test."""
    if update is None:
        return None
    former = update["shifts"] + [UNTESTED] * len(update["new"])
    totals = update.get("totals") or files["totals"][-2:]

    def shift_of(k: int, some: list[int]) -> Shift:
        shift, first = former[some[0]], branches.index(some)
        if some[1:]:
            shift = _merged_shift([former[old] for old in some], totals, len(former))
        olds = shift.get("parts", some)
        parts = [j for j, others in enumerate(branches) if set(others) & set(olds)]
        kept: Any = {name: x for name, x in shift.items() if name != "parts"}
        return (kept | {"parts": parts} if parts[1:] else kept) if k == first else UNTESTED

    new = [k for k, some in enumerate(branches) if set(some) <= set(update["new"])]
    shifts = [shift_of(k, some) for k, some in enumerate(branches)]
    return {"since": update["since"], "new": new, "shifts": shifts, "totals": totals}


def _merged_shift(shifts: list[Shift], totals: list[int], n_tests: int) -> Shift:
    if any(shift == UNTESTED or "parts" in shift for shift in shifts):
        return UNTESTED
    shares = np.sum([(x["before"], x["after"]) for x in shifts], axis=0)
    before, after = np.round(shares * totals).astype(int)
    p = np.minimum(n_tests * trends.exact_p(after, totals[1], before + after, sum(totals)), 1)
    return trends.verdicts(shares[:1], shares[1:], np.atleast_1d(p))[0]


def _table(files: Files) -> np.ndarray:
    return np.array(files["counts"], float).reshape(len(files["counts"]), len(files["names"]))


def _cells(table: np.ndarray) -> list[list[int | None]]:
    return [[None if np.isnan(x) else int(x) for x in row] for row in table]


def _append(files: Files, name: str, assignment: Assignment) -> Files:
    sizes, table = assignment.fitting_sizes, _table(files)
    return {
        "names": [*files["names"], name],
        "counts": _cells(np.c_[np.pad(table, ((0, len(sizes) - len(table)), (0, 0))), sizes]),
        "totals": [*files["totals"], int(sizes.sum())],
        "digests": [*files["digests"], digest_texts(assignment)],
    }
