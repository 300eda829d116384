"""The order of day, month and year in dates such as 05/03/24. One order holds for a column."""

import re
from datetime import date

from rltm_jax.errors import InputError, option

# The places of year, month and day.
DATE_ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}
YEARS_AHEAD = 10  # how far into the future a year of two digits may lie; by judgement

_PATTERNS = [
    re.compile(rf"(?<![\d:/.+-])(\d{first})({sign}) ?(\d\d?)\2 ?(\d{last})(?![\d:])\.?T?")
    for first, sign, last in (
        ("{4}", "[/.-]", "{1,2}"),
        ("{1,2}", "[/. -]", "{4}"),
        ("{1,2}", "[/-]", "{1,2}"),
        ("{1,2}", "[. ]", "{2}"),
    )
]


def full_year(year: int) -> int:
    latest = date.today().year + YEARS_AHEAD
    return year if year >= 100 else latest - (latest - year) % 100


def in_iso_order(texts: list[str], date_order: str | None) -> list[str]:
    """The texts with each date of three numbers, wherever it stands, put first as 2024-03-05."""
    matches = [_find(text) for text in texts]
    short = {match[0]: match for match in matches if match and len(match[1]) < 4}
    order = _order_of(list(short.values()), date_order) if short else "year-first"

    def reordered(text: str, match: re.Match) -> str:
        year, month, day = _parts(match, order if len(match[1]) < 4 else "year-first")
        rest = f"{text[: match.start()]} {text[match.end() :]}".strip(" ,")
        rest = re.sub(r"^(\d\d?)\.(\d\d)(?:\.(\d\d))?\b", lambda x: x[0].replace(".", ":"), rest)
        return f"{year:04}-{month:02}-{day:02} {rest}".strip()

    return [reordered(x, match) if match else x for x, match in zip(texts, matches, strict=True)]


def _find(text: str) -> re.Match | None:
    match = next(filter(None, (pattern.search(text) for pattern in _PATTERNS)), None)
    has_month_name = re.search(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", text)
    return None if has_month_name else match


def _parts(match: re.Match, order: str) -> tuple[int, int, int]:
    numbers = int(match[1]), int(match[3]), int(match[4])
    year, month, day = (numbers[place] for place in DATE_ORDERS[order])
    return full_year(year), month, day


def _read(match: re.Match, order: str) -> date | None:
    is_whole_year = len((match[1], match[3], match[4])[DATE_ORDERS[order][0]]) > 1
    try:
        return date(*_parts(match, order)) if is_whole_year else None
    except (ValueError, OverflowError):
        return None


def _order_of(matches: list[re.Match], date_order: str | None) -> str:
    """The order in which all dates exist. Where several are as likely, it refuses to guess."""
    # A date that exists in no order is reported later, with its row.
    matches = [x for x in matches if any(_read(x, order) for order in DATE_ORDERS)]
    readings = {order: [_read(match, order) for match in matches] for order in DATE_ORDERS}
    faults = {x: matches[dates.index(None)][0] for x, dates in readings.items() if None in dates}
    if date_order in faults:
        raise InputError(
            f"The date {faults[date_order]} is not {date_order}. Check {option('date_order')}."
        )
    if date_order or not matches:
        return date_order or "day-first"
    if len(faults) == len(DATE_ORDERS):
        raise InputError(
            f"The dates mix two orders: {faults['month-first']} and {faults['day-first']}. "
            "Write them all like 2024-03-31."
        )
    possible = {x: list(filter(None, dates)) for x, dates in readings.items() if x not in faults}
    signs = {match[2] for match in matches}
    if signs == {"."} and "day-first" in possible:
        possible.pop("month-first", None)
    if len(possible) > 1 and not _may_be_year_first(matches, possible, "-" in signs):
        possible.pop("year-first", None)
    for match, *dates in zip(matches, *possible.values(), strict=True):
        if len(set(dates)) > 1:
            flags = " or ".join(option("date_order", order) for order in possible)
            raise InputError(
                f"The date {match[0]} is ambiguous, and no other settles it. Give {flags}."
            )
    return next(iter(possible))


def _may_be_year_first(
    matches: list[re.Match], possible: dict[str, list[date]], has_hyphens: bool
) -> bool:
    """Days that are taken for years scatter over decades, and some lie in the future."""
    dates = possible.get("year-first")
    if not dates or any(len(match[3]) < 2 or len(match[4]) < 2 for match in matches):
        return False
    n_years = len({one.year for one in dates})
    n_other_years = len({match[4] for match in matches})
    is_past = max(dates).year <= date.today().year + 1
    return n_years < n_other_years or (has_hyphens and is_past and n_years < 3 * n_other_years)
