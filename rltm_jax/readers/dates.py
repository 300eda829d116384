"""A column of dates, years or wave numbers, in the usual spellings."""

import re
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from dateutil import parser

from rltm_jax.errors import InputError, option
from rltm_jax.readers.records import as_texts

DATE_ORDERS = ("day-first", "month-first")
_MISSING = ("", "n/a", "na", "null", "none", "nan", "nat", "-", "#n/a", "unknown")
_SHORT_DATE = re.compile(r"(?:[A-Za-z]+,? )?(\d{1,2})([/.-]) ?(\d{1,2})\2 ?\d{2,4}\b")
_QUARTER = re.compile(r"(?i)(\d{4})[ -]?q([1-4])|q([1-4])[ /-]?(\d{4})")


def parse_times(values: Iterable[Any], date_order: str | None = None) -> np.ndarray:
    """datetime64 with NaT for a blank; or floats with NaN, if the values are plain numbers."""
    if date_order not in (None, *DATE_ORDERS):
        raise InputError(f"The date order cannot be {date_order!r}. Give one of {DATE_ORDERS}.")
    texts = as_texts(values, "times")
    distinct = [text for text in dict.fromkeys(texts) if text.lower() not in _MISSING]
    if not distinct:
        raise InputError(f"The time column is empty. Check {option('time')}.")
    parsed: dict[str, Any]
    if all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in distinct):
        parsed = dict(zip(distinct, _from_numbers(distinct), strict=True))
        if isinstance(parsed[distinct[0]], float):
            return np.array([parsed.get(text, np.nan) for text in texts])
    else:
        day_first, parsed = _is_day_first(distinct, date_order), {}
        for text in distinct:
            try:
                parsed[text] = _from_text(text, day_first)
            except (ValueError, OverflowError) as error:
                raise InputError(
                    f"The time in row {texts.index(text)}, {text[:60]!r}, is not a date with a "
                    "year. Write it like 2024-03-31, or leave it blank."
                ) from error
    return np.array([parsed.get(text) for text in texts], "datetime64[s]")


def _from_numbers(texts: list[str]) -> list[Any]:
    numbers = np.array(texts, np.float64)
    for pattern, layout in ((r"[12]\d{7}", "%Y%m%d"), (r"(19|20)\d{4}", "%Y%m")):
        if all(re.fullmatch(pattern, text) for text in texts):
            try:
                return [datetime.strptime(text, layout) for text in texts]
            except ValueError:
                break
    # Unix time in seconds and in milliseconds, and a spreadsheet's count of days.
    counts = ((1e8, 5e9, 1), (1e11, 5e12, 1e-3), (20_000, 60_000, 86_400))
    for low, high, seconds in counts:
        if low <= numbers.min() and numbers.max() < high:
            origin = datetime(1899, 12, 30) if seconds > 1 else datetime(1970, 1, 1)
            return [origin + timedelta(seconds=round(x * seconds)) for x in numbers.tolist()]
    return list(numbers.tolist())


def _is_day_first(texts: list[str], date_order: str | None) -> bool:
    """One order holds for the whole column. It is never guessed."""
    matches = [match for text in texts if (match := _SHORT_DATE.match(text))]
    day_first = next((match[0] for match in matches if int(match[1]) > 12), None)
    month_first = next((match[0] for match in matches if int(match[3]) > 12), None)
    by_day = day_first or date_order == "day-first"
    by_month = month_first or date_order == "month-first"
    if by_day and by_month:
        raise InputError(
            f"The dates mix two orders: {day_first or date_order} and {month_first or date_order}. "
            "Write them all like 2024-03-31."
        )
    unclear = [match[0] for match in matches if match[2] != "." and int(match[1]) != int(match[3])]
    if unclear and not (by_day or by_month):
        raise InputError(
            f"The date {unclear[0]} is ambiguous, and no other settles it. "
            f"Give {option('date_order', 'day-first')} or {option('date_order', 'month-first')}."
        )
    return not by_month


def _from_text(text: str, day_first: bool) -> datetime:
    if quarter := _QUARTER.fullmatch(text):
        return datetime(int(quarter[1] or quarter[4]), 3 * int(quarter[2] or quarter[3]) - 2, 1)
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        text = re.sub(r"^([A-Za-z]{3})-(\d\d)$", r"1-\1-\2", text)  # a spreadsheet's Mar-24
        with warnings.catch_warnings(action="ignore"):  # of time zones that it does not know
            is_short = bool(_SHORT_DATE.match(text))
            time = parser.parse(text, default=datetime(4, 1, 1), dayfirst=day_first and is_short)
        if time.year < 100:
            raise
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
