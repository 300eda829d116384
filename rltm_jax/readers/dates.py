"""A column of dates, years or wave numbers, in the usual spellings."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from dateutil import parser

from rltm_jax.errors import InputError, option
from rltm_jax.readers.cell_kinds import MISSING
from rltm_jax.readers.columns import as_texts
from rltm_jax.readers.date_orders import DATE_ORDERS, full_year, in_iso_order

_YEAR = r"(?:1[5-9]|2[01])\d\d"
_QUARTER = re.compile(r"(?i)(\d{4})[ /-]?q([1-4])|q([1-4])[ /-]?(\d{4})")
_MONTH = re.compile(
    rf"(?P<year>{_YEAR})[/.-](?P<month>\d\d?)|(?P<month_first>\d\d?)[/.-](?P<year_last>{_YEAR})"
)
_TWO_YEARS = re.compile(rf"(?i)(?:fy|ay)? ?({_YEAR})(?: ?[/–-] ?(\d\d|{_YEAR}))?")
_SEASONS = {"winter": 1, "spring": 4, "summer": 7, "autumn": 10, "fall": 10}  # as quarters
_SEASON = re.compile(r"(?i)({0}) ({1})|({1}),? ({0})".format(_YEAR, "|".join(_SEASONS)))
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TO = r" ?(?:[-–—/&]|\b(?:to|until|through|and)\b) ?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_NAMED = rf"(?:{_DAY} )?((?:{'|'.join((*_MONTHS, *_SEASONS))})[a-z]*|q[1-4])\.?(?: {_DAY})?"
_ISO = rf"{_YEAR}-\d\d(?:-\d\d)?"
# Each kind of span, and its start.
_SPANS = {
    rf"^({_YEAR} [a-z]+(?: \d\d?)?){_TO}\w[\w ]*$": r"\1",  # 2019 Nov-Dec
    rf"^({_NAMED},? {_YEAR}|{_ISO}){_TO}(?:{_NAMED},? {_YEAR}|{_ISO})$": r"\1",  # both in full
    r"^([\d/.]{7,10})(?: ?[-–—] ?| to )[\d/.]{7,10}$": r"\1",  # 1.3.2023 - 5.3.2023
    rf"^({_DAY}){_TO}{_DAY} ([a-z]+\.?,? {_YEAR})$": r"\1 \2",  # 12-14 March 2023
    rf"^([a-z]+\.? {_DAY}){_TO}{_DAY},? ({_YEAR})$": r"\1 \2",  # March 12-14, 2023
}
_SHARED_YEAR = re.compile(rf"(?i)({_NAMED}){_TO}{_NAMED},? ({_YEAR})")  # Sep-Oct 2023
# Hours east of UTC. CST and IST are left out: each stands for several zones.
_ZONES = {"UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2}
_ZONES |= {"MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2, "HKT": 8, "SGT": 8}
_ZONES |= {"JST": 9, "KST": 9, "AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_AMERICAN_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_AMERICAN_ZONES |= {"AKST": -9, "AKDT": -8, "HST": -10}


def parse_times(values: Iterable[Any], date_order: str | None = None) -> np.ndarray:
    """datetime64 with NaT for a blank; or floats with NaN, if the values are plain numbers."""
    if date_order not in (None, *DATE_ORDERS):
        raise InputError(
            f"The date order cannot be {date_order!r}. Give one of {tuple(DATE_ORDERS)}."
        )
    texts = as_texts(values, "times")
    distinct = [text for text in dict.fromkeys(texts) if text.lower() not in MISSING]
    if not distinct:
        raise InputError(f"The time column is empty. Check {option('time')}.")
    spelled = [_respelled(text) for text in distinct]
    times = _from_spans_of_years(spelled) or _from_numbers(spelled)
    if times is None:
        times = []
        zones = _zones_of(spelled)
        for text, ordered in zip(distinct, in_iso_order(spelled, date_order), strict=True):
            try:
                times.append(_from_text(ordered, zones))
            except (ValueError, OverflowError) as error:
                fault = "is not a date with a year. Write it like 2024-03-31"
                if isinstance(error, _UnclearZone):
                    fault = f"has the unclear time zone {error}. Write it like +05:30"
                raise InputError(
                    f"The time in row {texts.index(text)}, {text[:60]!r}, {fault}, "
                    "or leave it blank."
                ) from error
    parsed = dict(zip(distinct, times, strict=True))
    if isinstance(times[0], float):
        return np.array([parsed.get(text, np.nan) for text in texts])
    return np.array([parsed.get(text) for text in texts], "datetime64[s]")


def _respelled(text: str) -> str:
    text = " ".join(text.removeprefix("'").replace("\u2212", "-").split())
    text = re.sub(r"^(\d{5}),(\d{4,}|\d\d?)$", r"\1.\2", text)  # a day count's decimal comma
    text = re.sub(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일] ?", r"\1-\2-\3 ", text)
    text = re.sub(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월]$", r"\1-\2", text)
    text = _start_of_span(text)
    # RIS leaves unknown parts empty.
    text = re.sub(rf"^({_YEAR}(?:/\d\d?){{,2}})/+(?:[A-Za-z].*)?$", r"\1", text)
    if season := _SEASON.fullmatch(text):
        text = f"{season[1] or season[4]}-{_SEASONS[(season[2] or season[3]).lower()]:02}-01"
    # dateutil reads GMT+2 as POSIX does, two hours behind. People mean two hours ahead.
    return re.sub(r"(?i)\(?\b(?:GMT|UTC) ?([+-]\d[\d:]*)\)?(?: \(.*\))?", r"\1", text).strip()


def _start_of_span(text: str) -> str:
    if span := _SHARED_YEAR.fullmatch(text):
        start, first, last, year = span.groups()
        months = [_MONTHS.index(x) for name in (first, last) if (x := name[:3].lower()) in _MONTHS]
        is_over_new_year = months != sorted(months)  # Dec-Jan 2020 ends in 2020
        return f"{start} {int(year) - 1 if is_over_new_year else year}"
    for pattern, start in _SPANS.items():
        text = re.sub(pattern, start, text, flags=re.IGNORECASE)
    return text


def _from_spans_of_years(texts: list[str]) -> list[Any] | None:
    """Fiscal or school years, such as 2009/10, as the year in which each begins."""
    matches = [match for text in texts if (match := _TWO_YEARS.fullmatch(text))]
    spans = [match for match in matches if match[2]]
    if len(matches) < len(texts) or any(int(x[2]) % 100 != (int(x[1]) + 1) % 100 for x in spans):
        return None
    if len(texts) == 1 and _MONTH.fullmatch(texts[0]) and 1 <= int(spans[0][2]) <= 12:
        if "-" in texts[0]:
            return None  # ISO's month
        raise InputError(
            f"The time {texts[0]} may be a month or two years, and no other settles it. "
            f"Write it like {spans[0][1]}-{spans[0][2]}-01 or {spans[0][1]}."
        )
    return [float(match[1]) for match in matches]


def _from_numbers(texts: list[str]) -> list[Any] | None:
    def all_are(pattern: str) -> bool:
        return all(re.fullmatch(pattern, text) for text in texts)

    is_months = all_are(rf"(0?[1-9]|1[0-2])\.{_YEAR}") or all_are(rf"{_YEAR}\.(0[1-9]|1[0-2])")
    if is_months or not all_are(r"-?\d{1,20}(\.\d+)?"):
        return None
    layouts = {r"[12]\d{7}": "%Y%m%d", r"(19|20)\d{4}": "%Y%m"}
    layouts |= {r"(19|20)\d{10}": "%Y%m%d%H%M", r"(19|20)\d{12}": "%Y%m%d%H%M%S"}
    for pattern, layout in layouts.items():
        if all_are(pattern):
            try:
                return [datetime.strptime(text, layout) for text in texts]
            except ValueError:
                break
    if all_are(rf"[0-3]?\d[0-3]\d{_YEAR}"):
        raise InputError(f"The date {texts[0]} has no separators. Write it like 2024-03-31.")
    numbers = np.array(texts, np.float64)
    # Unix time from seconds to nanoseconds, and a spreadsheet's count of days.
    counts = [(1e8 * unit, 5e9 * unit, 1 / unit) for unit in (1, 1e3, 1e6, 1e9)]
    for low, high, seconds in (*counts, (20_000, 60_000, 86_400)):
        if low <= numbers.min() and numbers.max() < high:
            origin = datetime(1899, 12, 30) if seconds > 1 else datetime(1970, 1, 1)
            return [origin + timedelta(seconds=round(x * seconds)) for x in numbers.tolist()]
    return list(numbers.tolist())


class _UnclearZone(ValueError):
    pass


class _PastYears(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified else full_year(year)


_PARSER = parser.parser(_PastYears())


def _zones_of(texts: list[str]) -> dict[str, int]:
    """CST is Chicago's if the column has another American zone."""
    is_american = any(text.rpartition(" ")[2] in _AMERICAN_ZONES for text in texts)
    return _ZONES | _AMERICAN_ZONES | ({"CST": -6} if is_american else {})


def _from_text(text: str, zones: dict[str, int]) -> datetime:
    def offset(name: str | None, seconds: int | None) -> int | None:
        if name and seconds is None and name not in zones:
            raise _UnclearZone(name)
        return 3600 * zones[name] if name and seconds is None else seconds

    if quarter := _QUARTER.fullmatch(text):
        return datetime(int(quarter[1] or quarter[4]), 3 * int(quarter[2] or quarter[3]) - 2, 1)
    if (years := _TWO_YEARS.fullmatch(text)) and len(years[2] or "") == 4:
        return datetime(int(years[1]), 1, 1)
    if month := _MONTH.fullmatch(text):
        year = month["year"] or month["year_last"]
        return datetime(int(year), int(month["month"] or month["month_first"]), 1)
    if re.fullmatch(r"[\d.,]+", text) and not re.fullmatch(rf"{_YEAR}(\d{{4}})?", text):
        times = _from_numbers([text])  # a cell that lost its format
        if not times or not isinstance(times[0], datetime):
            raise ValueError(text)
        return times[0]
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        if re.match(r"\d{4}-(1[3-9]|[2-9]\d)-", text):
            raise  # dateutil would swap day and month for this row alone
        text = re.sub(r"^([A-Za-z]{3})-(\d\d)$", r"1-\1-\2", text)  # a spreadsheet's Mar-24
        time = _PARSER.parse(text, default=datetime(4, 1, 1), tzinfos=offset)
        if time.year < 100:
            raise
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
