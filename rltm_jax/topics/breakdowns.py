"""Topics over time, by group and by label, and training curves: plain, bounded data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rltm_jax.disk.json_files import plain
from rltm_jax.disk.spool import BLOCK_ENTRIES, slices
from rltm_jax.errors import InputError
from rltm_jax.metrics.intervals import mean_interval

MAX_PERIODS = 36
MAX_GROUPS = 24
MAX_LABELS = 40
CURVE_POINTS = 100
# A NumPy date unit, and how many of it make a period.
_PERIODS = [("h", 1), ("h", 6), ("D", 1), ("D", 7), ("M", 1), ("M", 3)]
_PERIODS += [("Y", years) for years in (1, 2, 5, 10, 25, 50, 100, 500)]
_MONDAY = 4  # days after NumPy's origin


def breakdowns(
    proportions: np.ndarray,
    times: np.ndarray | None,
    groups: Sequence[str] | None,
    labels: Sequence[str] | None,
) -> dict[str, Any]:
    for column in (times, groups, labels):
        if column is not None and len(column) != len(proportions):
            raise InputError(f"A column has {len(column)} rows, and the texts {len(proportions)}.")
    used = ~np.isnan(proportions[:, 0])
    rows, found = np.flatnonzero(used), {}
    if times is not None and not np.isnan(times[used]).all():
        names, places, members = _periods(times[used])
        found["time"] = _means(proportions, rows, members, names) | {"places": places}
    if groups is not None and any(np.array(groups, object)[used]):
        found["group"] = _means(proportions, rows, *_commonest(groups, used, MAX_GROUPS))
    if labels is not None and any(np.array(labels, object)[used]):
        members, names = _commonest(labels, used, MAX_LABELS)
        counts = np.zeros((proportions.shape[1], len(names)), int)
        np.add.at(counts, (proportions.argmax(1)[rows[members >= 0]], members[members >= 0]), 1)
        found["label"] = {"names": names, "counts": counts, "left_out": (members < 0).sum()}
    return plain(found)


def _commonest(column: Sequence[str], used: np.ndarray, limit: int) -> tuple[np.ndarray, list[str]]:
    """Each row's group, or −1 for a blank; and the groups' names. The rarest are pooled."""
    values = np.array(column, object)[used]
    distinct, sizes = np.unique(values[values != ""], return_counts=True)
    n_kept = len(distinct) if len(distinct) <= limit else limit - 1
    kept = distinct[np.sort(np.argsort(-sizes, kind="stable")[:n_kept])].tolist()
    numbers = {name: number for number, name in enumerate(kept)} | {"": -1}
    rest = [f"({len(distinct) - n_kept:,} others)"] * (n_kept < len(distinct))
    return np.array([numbers.get(value, n_kept) for value in values]), [x[:80] for x in kept] + rest


def _periods(times: np.ndarray) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The names and places in time of the periods that hold documents, and each row's period."""
    known = ~np.isnan(times)
    values = times[known]
    if values.dtype.kind == "M":
        # The coarsest unit that loses nothing, such as months for dates that are all a 1st.
        exact = next((u for u in "YMD" if (values.astype(f"M8[{u}]") == values).all()), "h")
        for unit, length in _PERIODS[[unit for unit, _ in _PERIODS].index(exact) :]:
            origin = {("D", 7): _MONDAY}.get((unit, length), -1970 if unit == "Y" else 0)
            counted = values.astype(f"M8[{unit}]").astype(np.int64)
            steps = (counted - origin) // length
            if np.ptp(steps) < MAX_PERIODS:
                break
        places, members = np.unique(steps * length + origin, return_inverse=True)
        names = [
            str(x).replace("T", " ") + ":00" * (unit == "h") for x in places.astype(f"M8[{unit}]")
        ]
    else:
        if len(np.unique(values)) > MAX_PERIODS:
            widths = np.outer(10.0 ** np.arange(-9, 18), (1, 2, 5)).ravel()
            width = widths[np.ptp(values) / widths < MAX_PERIODS - 1][0]
            values = np.floor(values / width) * width
        places, members = np.unique(values, return_inverse=True)
        names = [f"{max(place, times[known].min()):.10g}" for place in places]
    everyone = np.full(len(times), -1)
    everyone[known] = members
    return names, places, everyone


def _means(
    shares: np.ndarray, rows: np.ndarray, members: np.ndarray, names: list[str]
) -> dict[str, Any]:
    """[topics, groups] of the mean share and its interval, which is all of 0 to 1 for one row."""

    def of_group(some: np.ndarray) -> np.ndarray:
        topics = slices(shares.shape[1], max(BLOCK_ENTRIES // len(some), 1))
        return np.concatenate([mean_interval(shares[some, part]) for part in topics], axis=1)

    means, halves = np.stack([of_group(rows[members == g]) for g in range(len(names))], -1)
    halves = np.nan_to_num(halves, nan=1)
    return {
        "names": names,
        "sizes": np.bincount(members[members >= 0]),
        "left_out": (members < 0).sum(),
        "mean": means.round(5),
        "low": np.maximum(means - halves, 0).round(5),
        "high": np.minimum(means + halves, 1).round(5),
    }


def curves(epochs: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """From [seeds, epochs] of each metric, its mean and interval over seeds at some epochs."""
    n_epochs = epochs["loss"].shape[1]
    shown = np.unique(np.linspace(0, n_epochs - 1, CURVE_POINTS).round().astype(int))
    found: dict[str, Any] = {"epochs": shown + 1}
    for name in ("loss", "npmi", "npmi_strict", "diversity"):
        mean, half = np.nan_to_num(mean_interval(epochs[name][:, shown]))
        found[name] = {"mean": mean, "low": mean - half, "high": mean + half}
    return plain(found)
