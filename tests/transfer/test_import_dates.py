from datetime import UTC, datetime

import pytest

from memories.transfer.readers import dates

pytestmark = pytest.mark.usefixtures("clock")


@pytest.mark.parametrize(
    ("text", "order", "expected"),
    [
        ("2026-03-02T09:15:00-08:00", None, "2026-03-02T17:15"),
        ("2026-03-02 09:15:00 UTC", None, "2026-03-02T09:15"),
        ("2026/3/2 9:15", None, "2026-03-02T09:15"),
        ("20260302", None, "2026-03-02"),
        ("2026年3月2日", None, "2026-03-02"),
        ("02.03.2026 09:15", None, "2026-03-02T09:15"),
        ("3/25/2026 12:05:30 AM", None, "2026-03-25T00:05:30"),
        ("25-03-2026 1:05 pm", None, "2026-03-25T13:05"),
        ("March 25, 2026, 1:05 p.m.", None, "2026-03-25T13:05"),
        ("03/03/2026", None, "2026-03-03"),
        ("02/03/2026", "dmy", "2026-03-02"),
        ("02/03/26", "mdy", "2026-02-03"),
        ("2-Oct-26 10:00", None, "2026-10-02T10:00"),
        ("August 2nd, 2026 at 9:15", None, "2026-08-02T09:15"),
        ("Mon, 02 Mar 2026 09:15:00 +0530", None, "2026-03-02T03:45"),
        ("1772442900", None, "2026-03-02T09:15"),
        ("1772442900000", None, "2026-03-02T09:15"),
        ("1772442900000000", None, "2026-03-02T09:15"),
        ("1772442900000000000", None, "2026-03-02T09:15"),
        (1.7724429e18, None, "2026-03-02T09:15"),
        ("1772442900,5", None, "2026-03-02T09:15:00.5"),
        ("1703011230", None, "2023-12-19T18:40:30"),
        ("946684800000", None, "2000-01-01"),
        ({"$date": "2026-03-02T09:15:00Z"}, None, "2026-03-02T09:15"),
        ("202603011230", None, "2026-03-01T12:30"),
        (202603011230, "dmy", "2026-03-01T12:30"),
        (202603011230.0, None, "2026-03-01T12:30"),
        ("20260301123045", None, "2026-03-01T12:30:45"),
        ("20260301123045Z", None, "2026-03-01T12:30:45"),
        ("20260301123045 +0100", None, "2026-03-01T11:30:45"),
        ("20260301T123045Z", None, "2026-03-01T12:30:45"),
        ("20260301_1230", None, "2026-03-01T12:30"),
        ("20260301-1230", None, "2026-03-01T12:30"),
        ("25032026 1230", None, "2026-03-25T12:30"),
        ("199912312359", None, "1999-12-31T23:59"),
        ("25032026", None, "2026-03-25"),
        ("250320261230", None, "2026-03-25T12:30"),
        ("010320261230", "mdy", "2026-01-03T12:30"),
        ("260301123045", "ymd", "2026-03-01T12:30:45"),
        ("2026-03-01 12.30", None, "2026-03-01T12:30"),
        ("2026-03-01T12-30-45", None, "2026-03-01T12:30:45"),
        ("2026-03-01+02:00", None, "2026-02-28T22:00"),
        ("Sun Mar 01 2026 12:30:00 GMT+0100 (Central European Time)", None, "2026-03-01T11:30"),
    ],
)
def test_a_date_with_one_meaning_is_read(text, order, expected):
    assert dates.moment(text, order) == datetime.fromisoformat(expected).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "order", "cause"),
    [
        ("02/03/2026", None, "ambiguous: 3 February 2026 or 2 March 2026. Pass --date-order"),
        ("25/03/26", None, "ambiguous"),
        ("25/03/2026", "mdy", "not a date in the order mdy"),
        ("30.02.2026", None, "not a date"),
        ("2026-03-02 09:15 CST", None, "not a date"),
        ("46083", None, "count of days"),
        ("March 2026", None, "not a date"),
        ("202613011230", None, "not a date"),
        ("20260230123045", None, "not a date"),
        ("20260301123", None, "not a date"),
        ("01032026", None, "ambiguous: 3 January 2026 or 1 March 2026"),
        ("2603011230", None, "not a date"),
        ("2026030112", None, "not a date"),
        ("20260301123045250", None, "not a date"),
        ("260301123045", None, "ambiguous"),
        ("2.02603E+11", None, "a spreadsheet has rounded"),
        (True, None, "not a date"),
        ("9" * 400, None, "not a date"),
    ],
)
def test_any_other_date_is_reported(text, order, cause):
    with pytest.raises(ValueError, match=cause):
        dates.moment(text, order)


def test_a_time_that_may_lie_ahead_has_more_readings():
    assert dates.moment("99991231", None, past=False).year == 9999
    assert dates.moment("1803011230", None, past=False).year == 2027
    assert dates.moment("2026030112", None, past=False).year == 2034
