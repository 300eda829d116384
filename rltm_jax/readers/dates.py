"""A column of dates, years or wave numbers, in the usual spellings."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import numpy as np
from dateutil import parser

from rltm_jax.errors import InputError, option
from rltm_jax.readers.cell_kinds import MISSING
from rltm_jax.readers.columns import as_texts

# The places of year, month and day.
DATE_ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}
YEARS_AHEAD = 10  # how far into the future a year of two digits may lie; by judgement

_YEAR = r"(?:1[5-9]|2[01])\d\d"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_QUARTERS = {"q1|winter": "Jan", "q2|spring": "Apr", "q3|summer": "Jul", "q4|autumn|fall": "Oct"}
_TO = r" ?(?:[-–—/&]|\b(?:to|until|through|and)\b) ?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_NAMED = rf"(?:{_DAY} )?({'|'.join(_MONTHS)})[a-z]*\.?(?: {_DAY})?"
_WHOLE = rf"{_NAMED},? {_YEAR}|{_YEAR}-\d\d(?:-\d\d)?|[\d/.]{{7,10}}(?= ?[-–—t]|$)"
# Each spelling that dateutil would misread, and what it is read as. A span counts as its start.
_RESPELLINGS = {
    r"^'": "",
    "\u2212": "-",
    r"^(\d{5}),(\d{4,}|\d\d?)$": r"\1.\2",  # a day count's decimal comma
    r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일] ?": r"\1-\2-\3 ",
    r"(\d{4}) ?[年년] ?(\d\d?) ?[月월]$": r"\1-\2",
    r"^(\d{4})[/-]?(q[1-4])$|^(q[1-4])[/-]?(\d{4})$": r"\1\3 \2\4",
    **{rf"\b({names})\b": month for names, month in _QUARTERS.items()},
    rf"^({_YEAR} [a-z]+(?: \d\d?)?){_TO}\w[\w ]*$": r"\1",  # 2019 Nov-Dec
    rf"^({_WHOLE}){_TO}(?:{_WHOLE})$": r"\1",
    rf"^({_DAY}){_TO}{_DAY} ([a-z]+\.?,? {_YEAR})$": r"\1 \2",  # 12-14 March 2023
    rf"^([a-z]+\.? {_DAY}){_TO}{_DAY},? ({_YEAR})$": r"\1 \2",  # March 12-14, 2023
    rf"^({_YEAR}(?:/\d\d?){{,2}})/+(?:[a-z].*)?$": r"\1",  # RIS leaves unknown parts empty
    r"^([a-z]{3})-(\d\d)$": r"1-\1-\2",  # a spreadsheet's Mar-24
    r"\(?\b(?:GMT|UTC) ?([+-]\d[\d:]*)\)?(?: \(.*\))?": r"\1",  # to POSIX, GMT+2 is behind
}
_SHARED_YEAR = re.compile(rf"(?i)({_NAMED}){_TO}{_NAMED},? ({_YEAR})")  # Sep-Oct 2023
_TWO_YEARS = re.compile(rf"(?i)(?:fy|ay)? ?({_YEAR})(?: ?[/–-] ?(\d\d|{_YEAR}))?")
_MONTH = re.compile(rf"({_YEAR})[/.-](\d\d?)|(\d\d?)[/.-]({_YEAR})")
_THREE_NUMBERS = re.compile(r"(?<![\d:/.+-])(\d{4}|\d\d?)([/. -]) ?(\d\d?)\2 ?(\d+)(?![\d:])\.?T?")
_WITHOUT_SIGNS = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by length
# Hours east of UTC. CST and IST are left out: each stands for several zones.
_ZONES = {"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2}
_ZONES |= {"EEST": 3, "MSK": 3, "SAST": 2, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AWST": 8}
_ZONES |= {"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "UT": 0}
_AMERICAN_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_AMERICAN_ZONES |= {"AKST": -9, "AKDT": -8, "HST": -10}


def parse_times(values: Iterable[object], date_order: str | None = None) -> np.ndarray:
    """datetime64 with NaT for a blank; or floats with NaN, if the values are plain numbers."""
    if date_order not in (None, *DATE_ORDERS):
        raise InputError(f"The date order cannot be {date_order!r}. Give one of {[*DATE_ORDERS]}.")
    texts = as_texts(values, "times")
    distinct = [text for text in dict.fromkeys(texts) if text.lower() not in MISSING]
    if not distinct:
        raise InputError(f"The time column is empty. Check {option('time')}.")
    spelled = list(map(_respelled, distinct))
    times = _from_spans_of_years(spelled) or _from_numbers(spelled)
    if not times:
        is_american = any(text.rpartition(" ")[2] in _AMERICAN_ZONES for text in spelled)
        zones = _ZONES | _AMERICAN_ZONES | ({"CST": -6} if is_american else {})
        for text, ordered in zip(distinct, _in_iso_order(spelled, date_order), strict=True):
            try:
                times.append(_from_text(ordered, zones))
            except (ValueError, OverflowError, KeyError) as error:
                fault = "is not a date with a year. Write it like 2024-03-31"
                if isinstance(error, KeyError):
                    fault = f"has the unclear time zone {error.args[0]}. Write it like +05:30"
                place = f"The time in row {texts.index(text)}, {text[:60]!r},"
                raise InputError(f"{place} {fault}, or leave it blank.") from error
    parsed = dict(zip(distinct, times, strict=True))
    dtype = float if isinstance(times[0], float) else "datetime64[s]"
    return np.array([parsed.get(text) for text in texts], dtype)


def _respelled(text: str) -> str:
    text = " ".join(text.split())
    if re.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+Z?)?", text):
        return text
    for pattern, replacement in _RESPELLINGS.items():
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    if span := _SHARED_YEAR.fullmatch(text):
        start, first, last, year = span.groups()
        is_over_new_year = _MONTHS.index(first.lower()) > _MONTHS.index(last.lower())
        return f"{start} {int(year) - 1 if is_over_new_year else year}"
    return text.strip()


def _from_spans_of_years(texts: list[str]) -> list:
    """Fiscal or school years, such as 2009/10, as the year in which each begins."""
    matches = [match for text in texts if (match := _TWO_YEARS.fullmatch(text))]
    spans = [match for match in matches if match[2]]
    if len(matches) < len(texts) or any((int(x[2]) - int(x[1])) % 100 != 1 for x in spans):
        return []
    if len(texts) == 1 and _MONTH.fullmatch(texts[0]) and 1 <= int(spans[0][2]) <= 12:
        if "-" in texts[0]:
            return []  # ISO's month
        raise InputError(
            f"The time {texts[0]} may be a month or two years, and no other settles it. "
            f"Write it like {spans[0][1]}-{spans[0][2]}-01 or {spans[0][1]}."
        )
    return [float(match[1]) for match in matches]


def _from_numbers(texts: list[str]) -> list:
    def all_are(pattern: str) -> bool:
        return all(re.fullmatch(pattern, text) for text in texts)

    is_months = all_are(rf"(0?[1-9]|1[0-2])\.{_YEAR}") or all_are(rf"{_YEAR}\.(0[1-9]|1[0-2])")
    if is_months or not all_are(r"-?\d{1,20}(\.\d+)?"):
        return []
    length = len(texts[0])
    if length in _WITHOUT_SIGNS and all_are(rf"(?=\d{{{length}}}$){_YEAR}\d+"):
        with suppress(ValueError):
            return [datetime.strptime(text, _WITHOUT_SIGNS[length]) for text in texts]
    if all_are(rf"[0-3]?\d[0-3]\d{_YEAR}"):
        raise InputError(f"The date {texts[0]} has no separators. Write it like 2024-03-31.")
    numbers = list(map(float, texts))
    if min(numbers) >= 20_000 and max(numbers) < 60_000:  # a spreadsheet's count of days
        return [datetime(1899, 12, 30) + timedelta(seconds=round(x * 86_400)) for x in numbers]
    for unit in (1, 1e3, 1e6, 1e9):  # Unix time, from seconds to nanoseconds
        if min(numbers) >= 1e8 * unit and max(numbers) < 5e9 * unit:
            return [datetime(1970, 1, 1) + timedelta(seconds=round(x / unit)) for x in numbers]
    return numbers


def _in_iso_order(texts: list[str], date_order: str | None) -> list[str]:
    """The texts with each date of three numbers, wherever it stands, put first as 2024-03-05."""
    has_name = re.compile("|".join(_MONTHS), re.IGNORECASE).search
    matches = [None if has_name(text) else _THREE_NUMBERS.search(text) for text in texts]
    short = {match[0]: match for match in matches if match and len(match[1]) < 4}
    order = _order_of(list(short.values()), date_order)

    def reordered(text: str, match: re.Match) -> str:
        day = _date_in(match, order if match[0] in short else "year-first")
        rest = f"{text[: match.start()]} {text[match.end() :]}".strip(" ,")
        rest = re.sub(r"^\d\d?(\.\d\d){1,2}\b", lambda x: x[0].replace(".", ":"), rest)
        return f"{day or 'no date'} {rest}".strip()

    return [reordered(x, match) if match else x for x, match in zip(texts, matches, strict=True)]


def _date_in(match: re.Match, order: str) -> date | None:
    year, month, day = (match.group(1, 3, 4)[place] for place in DATE_ORDERS[order])
    with suppress(ValueError, OverflowError):
        if len(year) in (2, 4):
            return date(_PastYears.convertyear(int(year)), int(month), int(day))
    return None


def _order_of(matches: list[re.Match], date_order: str | None) -> str:
    """The order in which all dates exist. Where several are as likely, it refuses to guess."""
    # A date that exists in no order is reported later, with its row.
    matches = [x for x in matches if any(_date_in(x, order) for order in DATE_ORDERS)]
    readings = {order: [_date_in(match, order) for match in matches] for order in DATE_ORDERS}
    faults = {x: matches[dates.index(None)][0] for x, dates in readings.items() if None in dates}
    if date_order in faults:
        raise InputError(
            f"The date {faults[date_order]} is not {date_order}. Check {option('date_order')}."
        )
    if date_order or not matches:
        return date_order or "day-first"
    orders = [order for order in DATE_ORDERS if order not in faults]
    if not orders:
        raise InputError(
            f"The dates mix two orders: {faults['month-first']} and {faults['day-first']}. "
            "Write them all like 2024-03-31."
        )
    signs = {match[2] for match in matches}
    if signs == {"."} and "day-first" in orders:
        orders = [order for order in orders if order != "month-first"]
    # Days that are taken for years scatter over decades. Hyphens speak for the year first.
    n_firsts, n_lasts = (len({match[group] for match in matches}) for group in (1, 4))
    is_padded = all(len(match[3]) == 2 for match in matches)
    if not is_padded or n_firsts >= (3 * n_lasts if "-" in signs else n_lasts):
        orders = [order for order in orders if order != "year-first"] or orders
    for match, *dates in zip(matches, *map(readings.__getitem__, orders), strict=True):
        if len(set(dates)) > 1:
            flags = " or ".join(option("date_order", order) for order in orders)
            raise InputError(
                f"The date {match[0]} is ambiguous, and no other settles it. Give {flags}."
            )
    return orders[0]


class _PastYears(parser.parserinfo):
    @staticmethod
    def convertyear(year: int, century_specified: bool = False) -> int:
        latest = date.today().year + YEARS_AHEAD
        return year if century_specified or year >= 100 else latest - (latest - year) % 100


_PARSER = parser.parser(_PastYears())


def _from_text(text: str, zones: dict[str, int]) -> datetime:
    """An unknown zone raises KeyError."""

    def offset(name: str | None, seconds: int | None) -> int | None:
        return 3600 * zones[name] if name and seconds is None else seconds

    if (years := _TWO_YEARS.fullmatch(text)) and len(years[2] or years[1]) == 4:
        return datetime(int(years[1]), 1, 1)
    if month := _MONTH.fullmatch(text):
        return datetime(int(month[1] or month[4]), int(month[2] or month[3]), 1)
    if re.fullmatch(r"[\d.,]+", text):  # a cell that lost its format
        time = next(iter(_from_numbers([text])), None)
    else:
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            time = _PARSER.parse(text, default=datetime(4, 1, 1), tzinfos=offset)
    if not isinstance(time, datetime) or time.year < 100:
        raise ValueError(text)
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
