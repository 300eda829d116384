"""Times to periods."""

from typing import NamedTuple

import numpy as np

from rltm_jax.errors import InputError, option

USUAL_PERIODS = 36  # at most, where the period is left to the dates
MAX_PERIODS = 2000
MOST_STRAYS = 0.05  # of the texts, at each end
STRAY_DENSITY = 0.1  # stray times are sparser than this part of the others' density,
STRAY_REACH = 0.5  # and would lengthen a chart by at least this part
FEW_TIMES = 12  # so few different ones are waves or years, and none is a stray
WHOLE_PERIOD = 0.9  # a last period is partial if the dates cover less of it
# A NumPy date unit, and how many of it make a period.
NAMED = {
    "day": ("D", 1),
    "week": ("D", 7),
    "month": ("M", 1),
    "quarter": ("M", 3),
    "year": ("Y", 1),
}
_LENGTHS = {("h", 1): "an hour", ("h", 6): "6 hours"}
_LENGTHS |= {length: f"a {name}" for name, length in NAMED.items()}
_LENGTHS |= {("Y", years): f"{years} years" for years in (2, 5, 10, 25, 50, 100, 500)}
_MONDAY = 4  # days after NumPy's origin


class Periods(NamedTuple):
    """Those that hold documents."""

    names: list[str]  # by their start
    places: np.ndarray  # in time; NaN for the pool of stray times at either end
    members: np.ndarray  # each row's period, or −1
    length: str  # such as "a month" or "5 years"; "" where each number is a period
    is_partial: bool = False  # the last one, strays aside


def check_period(times: np.ndarray, period: str | None) -> None:
    if not np.isnan(times).all():
        periods_of(times, period)


def periods_of(times: np.ndarray, period: str | None = None) -> Periods:
    if period not in (None, *NAMED):
        raise InputError(f"The period cannot be {period!r}. Give one of {', '.join(NAMED)}.")
    is_known = ~np.isnan(times)
    values = times[is_known]
    first, last = _usual_range(values)
    is_usual = (values >= first) & (values <= last)
    divide = _of_dates if times.dtype.kind == "M" else _of_numbers
    found = divide(values, is_usual, period)
    kept = np.unique(found.members[is_usual])
    if len(kept) > MAX_PERIODS:
        raise InputError(
            f"By {period} there are {len(kept):,} periods, and the limit is {MAX_PERIODS:,}. Give "
            f"a longer {option('period')}."
        )
    names = [found.names[number] for number in kept]
    names = [f"before {names[0]}", *names, f"after {names[-1]}"]
    places = np.r_[np.nan, found.places[kept], np.nan]
    numbers = np.clip(found.members - kept[0] + 1, 0, len(kept) + 1)
    filled, numbers = np.unique(numbers, return_inverse=True)
    members = np.full(len(times), -1)
    members[is_known] = numbers
    return found._replace(names=[names[k] for k in filled], places=places[filled], members=members)


def _usual_range(values: np.ndarray) -> tuple[np.generic, np.generic]:
    """The first and the last time that is no stray."""
    ordered = np.sort(values)
    if len(np.unique(ordered)) <= FEW_TIMES:
        return ordered[0], ordered[-1]
    offsets = (ordered - ordered[0]).astype(np.float64)
    return ordered[_count_strays(offsets)], ordered[-1 - _count_strays(-offsets[::-1])]


def _count_strays(ordered: np.ndarray) -> int:
    most = int(MOST_STRAYS * len(ordered))
    usual_span = ordered[-1 - most] - ordered[most]
    if not usual_span:
        return 0
    spans = (ordered[: most + 1] - ordered[0]) / usual_span
    gains = spans - np.arange(most + 1) / len(ordered) / STRAY_DENSITY
    return int(gains.argmax()) if gains.max() > STRAY_REACH else 0


def _of_dates(values: np.ndarray, is_usual: np.ndarray, period: str | None) -> Periods:
    # The coarsest unit that loses nothing, such as months for dates that are all a 1st.
    exact = next((unit for unit in "YMD" if (values.astype(f"M8[{unit}]") == values).all()), "h")
    lengths = list(_LENGTHS)
    for unit, length in [NAMED[period]] if period else lengths[lengths.index((exact, 1)) :]:
        origin = -1970 if unit == "Y" else 0
        if (unit, length) == NAMED["week"]:
            origin = _MONDAY
        steps = (values.astype(f"M8[{unit}]").astype(np.int64) - origin) // length
        if np.ptp(steps[is_usual]) < USUAL_PERIODS:
            break
    places, members = np.unique(steps * length + origin, return_inverse=True)
    starts = places.astype(f"M8[{unit}]")
    names = [f"{start}:00".replace("T", " ") if unit == "h" else str(start) for start in starts]

    last = members[is_usual].max()
    covered_until = values[members == last].max().astype(f"M8[{exact}]") + 1
    start, covered, end = np.array([starts[last], covered_until, starts[last] + length], "M8[h]")
    is_partial = (covered - start) / (end - start) < WHOLE_PERIOD
    return Periods(names, places, members, _LENGTHS[unit, length], bool(is_partial))


def _of_numbers(values: np.ndarray, is_usual: np.ndarray, period: str | None) -> Periods:
    if period not in (None, "year"):
        raise InputError(
            f"The times are plain numbers, such as years, which have no {period}s. Give dates, or "
            f"leave {option('period')} out."
        )
    first = values.min()
    length = ""
    if period:
        values = np.floor(values)
        length = "a year"
    elif len(np.unique(values)) > USUAL_PERIODS:
        widths = np.outer(10.0 ** np.arange(-9, 18), (1, 2, 5)).ravel()
        width = widths[np.ptp(values[is_usual]) / widths < USUAL_PERIODS - 1][0]
        values = np.floor(values / width) * width
        length = f"length {width:.10g}"
    places, members = np.unique(values, return_inverse=True)
    names = [f"{place if period else max(place, first):.10g}" for place in places]
    return Periods(names, places, members, length)
