"""Times to periods."""

from typing import NamedTuple

import numpy as np

from rltm_jax.errors import InputError, option

USUAL_PERIODS = 36  # at most, where the period is left to the dates
MAX_PERIODS = 2000
# A NumPy date unit, and how many of it make a period.
NAMED = {
    "day": ("D", 1),
    "week": ("D", 7),
    "month": ("M", 1),
    "quarter": ("M", 3),
    "year": ("Y", 1),
}
_LENGTHS = [("h", 1), ("h", 6), *NAMED.values()]
_LENGTHS += [("Y", years) for years in (2, 5, 10, 25, 50, 100, 500)]
_MONDAY = 4  # days after NumPy's origin


class Periods(NamedTuple):
    """Those that hold documents."""

    names: list[str]  # by their start
    places: np.ndarray  # in time
    members: np.ndarray  # each row's period, or −1
    length: str  # such as "a month" or "5 years"; "" where each number is a period


def periods_of(times: np.ndarray, period: str | None = None) -> Periods:
    if period not in (None, *NAMED):
        raise InputError(f"The period cannot be {period!r}. Give one of {', '.join(NAMED)}.")
    known = ~np.isnan(times)
    found = (_of_dates if times.dtype.kind == "M" else _of_numbers)(times[known], period)
    if len(found.names) > MAX_PERIODS:
        raise InputError(
            f"By {period} there are {len(found.names):,} periods, and the limit is "
            f"{MAX_PERIODS:,}. Give a longer {option('period')}."
        )
    members = np.full(len(times), -1)
    members[known] = found.members
    return found._replace(members=members)


def _of_dates(values: np.ndarray, period: str | None) -> Periods:
    # The coarsest unit that loses nothing, such as months for dates that are all a 1st.
    exact = next((u for u in "YMD" if (values.astype(f"M8[{u}]") == values).all()), "h")
    tried = [NAMED[period]] if period else _LENGTHS[[unit for unit, _ in _LENGTHS].index(exact) :]
    for unit, length in tried:
        origin = {("D", 7): _MONDAY}.get((unit, length), -1970 if unit == "Y" else 0)
        steps = (values.astype(f"M8[{unit}]").astype(np.int64) - origin) // length
        if np.ptp(steps) < USUAL_PERIODS:
            break
    places, members = np.unique(steps * length + origin, return_inverse=True)
    names = [str(x).replace("T", " ") + ":00" * (unit == "h") for x in places.astype(f"M8[{unit}]")]
    spelled = {x: f"a {name}" for name, x in NAMED.items()} | {
        ("h", 1): "an hour",
        ("h", 6): "6 hours",
    }
    return Periods(names, places, members, spelled.get((unit, length), f"{length} years"))


def _of_numbers(values: np.ndarray, period: str | None) -> Periods:
    if period not in (None, "year"):
        raise InputError(
            f"The times are plain numbers, such as years, which have no {period}s. Give dates, or "
            f"leave {option('period')} out."
        )
    first, length = values.min(), "a year" if period else ""
    if period:
        values = np.floor(values)
    elif len(np.unique(values)) > USUAL_PERIODS:
        widths = np.outer(10.0 ** np.arange(-9, 18), (1, 2, 5)).ravel()
        width = widths[np.ptp(values) / widths < USUAL_PERIODS - 1][0]
        values, length = np.floor(values / width) * width, f"length {width:.10g}"
    places, members = np.unique(values, return_inverse=True)
    names = [f"{place if period else max(place, first):.10g}" for place in places]
    return Periods(names, places, members, length)
