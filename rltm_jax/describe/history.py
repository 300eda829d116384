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
    model: FittedModel, files: Files, before: Assignment, after: Assignment, source: str | None
) -> FittedModel:
    """The former model counts both files, so that a correction of it is not taken for a change."""
    n_old, last = len(files["counts"]), _table(files)[:, -1]
    is_old, is_known = after.main_topics < n_old, np.isfinite(last)
    now = np.bincount(before.fitting_topics[is_old] + 1, minlength=n_old + 2)[1:-1]
    pair = last[is_known].astype(int), now[is_known]
    tested = iter(trends.two_samples(*pair))
    shifts = [next(tested) if known else UNTESTED for known in is_known]
    new = list(range(n_old, len(model.topics)))
    update = {
        "since": files["names"][-1],
        "new": new,
        "shifts": shifts,
        "totals": [*map(sum, pair)],
    }

    moves = {x: [k for k, y in enumerate(shifts) if y["change"] == x] for x in ("rose", "fell")}
    lists = {"new": new, "grew": moves["rose"], "faded": moves["fell"]}
    said = "; ".join(f"{x}: {', '.join(map(str, some)) or 'none'}" for x, some in lists.items())
    summary = f"Update from {source or 'new texts'} ({after.sizes.sum():,} texts). Topics {said}."
    files = _append(files, source or f"update {len(files['names'])}", after)
    model = model.with_overview(update=plain(update), files=files)
    return record_change(model, {"kind": "update", "summary": summary} | lists)


def record_change(model: FittedModel, change: Change | dict[str, Any]) -> FittedModel:
    return model.with_overview(changes=[*model.overview.changes, plain(change)])


def carry_files(files: Files, branches: list[list[int]], after: Assignment) -> Files:
    """Through an edit. The parts of a split are known only in a file that it was given."""
    table, digest = _table(files), digest_texts(after)
    is_given = np.array([x == digest for x in files["digests"]])
    rows = [
        np.where(is_given, size, np.nan) if branches.count(some) > 1 else table[some].sum(0)
        for some, size in zip(branches, after.fitting_sizes, strict=True)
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
