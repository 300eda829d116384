from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltm_jax import InputError
from rltm_jax.readers.dates import parse_times


@pytest.mark.parametrize(
    "dates",
    [
        ["2024-03-01", "2024-12-31"],
        ["01/03/2024", "31/12/2024"],
        ["3/1/24", "12/31/24 12:00 AM"],
        ["01/03/24", "31/12/24"],
        ["1.3.2024", "31.12.2024"],
        ["1. 3. 2024.", "31.12.24"],
        ["1 Mar 2024", "Tuesday, December 31st, 2024"],
        ["2024/03/01", "2024-12-31T02:00:00+02:00"],
        ["20240301", "20241231"],
        ["45352", "45657"],
        ["45352", "2024-12-31"],
        ["1709251200", "1735603200"],
        ["1709251200000000000", "1735603200000000000"],
        ["March 2024", "31-Dec-24"],
        ["2024年3月1日", "'2024.12.31"],
        ["00:00 01/03/2024", "00:00 31/12/2024"],
        ["2024/03/01 2:00:00 AM GMT+2", "2024-12-30 18:30 UTC-05:30"],
        ["Fri Mar 01 2024 01:00:00 GMT+0100 (Central European Time)", "12/30/2024 7:00 PM EST"],
        ["2024-02-29 18:00 CST", "Mon, 30 Dec 2024 16:00:00 PST"],
        ["Fri Mar 01 00:00:00 +0000 2024", "31.12.2024 01.00 CET"],
    ],
)
def test_spellings(dates):
    found = parse_times([*dates, "", "N/A"])
    np.testing.assert_array_equal(
        found, np.array(["2024-03-01", "2024-12-31", "NaT", "NaT"], "M8[s]")
    )


@pytest.mark.parametrize(
    ("texts", "order", "expected"),
    [
        (["03.2024", "11.2023"], None, ["2024-03", "2023-11"]),
        (["3/2024", "2023/11"], None, ["2024-03", "2023-11"]),
        (["2024.03", "2023.11"], None, ["2024-03", "2023-11"]),
        (["2009-10", "2009-11"], None, ["2009-10", "2009-11"]),
        (["3/5/68", "12/25/99", "1/2/03"], None, ["1968-03-05", "1999-12-25", "2003-01-02"]),
        (["5-Mar-68"], None, ["1968-03-05"]),
        (["01/02/2024"], "month-first", ["2024-01-02"]),
        (["24-03-05"], "year-first", ["2024-03-05"]),
        (["24-03-05"], "day-first", ["2005-03-24"]),
        (["99-03-05", "01-02-03"], None, ["1999-03-05", "2001-02-03"]),
        (["13-03-24", "14-03-24", "02-04-24"], None, ["2024-03-13", "2024-03-14", "2024-04-02"]),
        (["10:30 05/03/2024", "9:00 25/03/2024"], None, ["2024-03-05T10:30", "2024-03-25T09"]),
    ],
)
def test_the_column_settles_a_date(texts, order, expected):
    np.testing.assert_array_equal(parse_times(texts, order), np.array(expected, "M8[s]"))


@pytest.mark.parametrize(
    "texts",
    [["2009/10", "2010/11"], ["2009-10", "2010-11"], ["2009/2010", "FY2010–11"], ["2009", "2010"]],
)
def test_fiscal_years_are_years(texts):
    assert parse_times(texts).tolist() == [2009.0, 2010.0]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["01/02/2024"], r"01/02/2024 is ambiguous.*date_order='day-first'"),
        (["10:30 05/03/2024"], "ambiguous"),
        (["3/5/68"], "ambiguous"),
        (["24-03-05", "24-03-17"], "ambiguous.*year-first"),
        (["24/03/05", "24/03/17"], "ambiguous.*year-first"),
        (["13/02/2024", "02/13/2024"], "mix two orders"),
        (["2024-01-01", "May"], "row 1, 'May'"),
        (["2024/13/01"], "row 0"),
        (["31/02/2024"], "row 0"),
        (["2010/03", "2013/14"], "row 1"),
        (["2009/10"], "month or two years"),
        (["05032024"], "no separators"),
        (["2024-03-05 10:00 IST"], "time zone IST"),
        (["2024-03-05 10:00 CST"], "time zone CST"),
    ],
)
def test_unclear_dates_are_not_guessed(texts, cause):
    with pytest.raises(InputError, match=cause):
        parse_times(texts)


@given(
    st.lists(st.datetimes(datetime(1965, 1, 1), datetime(2025, 1, 1)), min_size=1, max_size=8),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d-%m-%Y", "%y-%m-%d", "%d.%m.%Y"]),
    st.sampled_from(["{} %H:%M", "%H:%M {}", "%a, {}, %I:%M %p"]),
)
def test_a_column_is_read_rightly_or_refused(times, day, clock):
    try:
        found = parse_times([time.strftime(clock.format(day)) for time in times])
    except InputError as error:
        assert "ambiguous" in str(error)
    else:
        np.testing.assert_array_equal(found, np.array(times, "M8[m]"))


@pytest.mark.parametrize(
    ("span", "start"),
    [
        ("Sep-Oct 2023", "2023-09-01"),
        ("Sept./Oct. 2023", "2023-09-01"),
        ("September to October, 2023", "2023-09-01"),
        ("Dec–Jan 2023", "2022-12-01"),
        ("Dec 2022 - Jan 2023", "2022-12-01"),
        ("Nov 28 - Dec 4, 2018", "2018-11-28"),
        ("28 Nov - 4 Dec 2018", "2018-11-28"),
        ("12-14 March 2023", "2023-03-12"),
        ("March 12-14, 2023", "2023-03-12"),
        ("Spring/Summer 2015", "2015-04-01"),
        ("Q2-Q3 2023", "2023-04-01"),
        ("2023-01-15 to 2023-03-01", "2023-01-15"),
        ("2023-01-15/2023-03-01", "2023-01-15"),
        ("13/01/2023 - 20/01/2023", "2023-01-13"),
        ("5-Mar-2024", "2024-03-05"),
    ],
)
def test_a_span_counts_as_its_start(span, start):
    assert parse_times([span])[0] == np.datetime64(start)
