"""Dates and times as people and programs write them. One with two meanings is refused."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone

from memories.transfer.readers.source import quoted

ORDERS = ("dmy", "mdy", "ymd")
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
# Unix times between these are seconds, 1973 to 5138. Larger ones are milliseconds.
FIRST_EPOCH, FIRST_EPOCH_MS = 10**8, 10**11
LONGEST = 80

_CLOCK = re.compile(
    r"(?:t|\bat )?(?<![\d:])(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?\b)?"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_SPREADSHEET_DAY = re.compile(r"\d{5}([.,]\d+)?")
_NUMBER = re.compile(r"\d+([.,]\d+)?")


def moment(value: object, order: str | None) -> datetime:
    """The time in UTC, which is also assumed where no offset is given. Raises `ValueError`."""
    text = " ".join(str(value).lower().split())
    try:
        if _NUMBER.fullmatch(text) and (number := float(text.replace(",", "."))) >= FIRST_EPOCH:
            return datetime.fromtimestamp(number / (1000 if number >= FIRST_EPOCH_MS else 1), UTC)
        readings = _readings(text, order) if len(text) <= LONGEST else []
        found = sorted({each.astimezone(UTC) for each in readings})
    except (ValueError, OverflowError, OSError):
        found = []
    if len(found) == 1:
        return found[0]
    if found:
        meanings = " or ".join(f"{each:%-d %B %Y}" for each in sorted(readings))
        raise ValueError(
            f"{quoted(value)} is ambiguous: {meanings}. Pass --date-order dmy, mdy or ymd."
        )
    if _SPREADSHEET_DAY.fullmatch(text):
        raise ValueError(
            f"{quoted(value)} is not a date but a spreadsheet's count of days, which may start in"
            " 1900 or 1904. Format the column as a date, and save the file again."
        )
    how = f"in the order {order}" if order else "that can be read"
    raise ValueError(
        f"{quoted(value)} is not a date {how}. Write it as 2026-03-01 or 2026-03-01T09:30:00Z."
    )


def _readings(text: str, order: str | None) -> list[datetime]:
    with suppress(ValueError):
        exact = datetime.fromisoformat(text.upper())
        return [exact if exact.tzinfo else exact.replace(tzinfo=UTC)]
    clock = _CLOCK.search(text)
    at = _time(clock) if clock else time(tzinfo=UTC)
    rest = _WEEKDAY.sub("", _CLOCK.sub(" ", text, count=1)).strip(" ,")
    return [datetime.combine(day, at) for day in _days(rest, order)]


def _time(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("no such hour")
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    offset = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
    microsecond = int((clock["part"] or "").ljust(6, "0")[:6])
    zone = timezone(-offset if clock["sign"] == "-" else offset)
    return time(hour, int(clock["minute"]), int(clock["second"] or 0), microsecond, zone)


def _days(text: str, order: str | None) -> set[date]:
    parts = re.findall(r"\w+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|[年月日]", " ", text))
    if len(parts) != 3:
        return set()
    days = set()
    for candidate in _orders(parts, text, order):
        named = dict(zip(candidate, parts, strict=True))
        with suppress(ValueError):
            days.add(date(_year(named["y"]), _month(named["m"]), int(named["d"])))
    return days


def _orders(parts: list[str], text: str, order: str | None) -> tuple[str, ...]:
    if len(parts[0]) == 4 and parts[0].isdecimal():
        return ("ymd",)
    if parts[0].isalpha():
        return ("mdy",)
    if parts[1].isalpha():
        return ("ymd",) if order == "ymd" and len(parts[2]) < 4 else ("dmy",)
    if order:
        return (order,)
    # Nobody who writes a date with dots puts the month first.
    return ("dmy",) if "." in text else ORDERS


def _year(text: str) -> int:
    if len(text) == 2:
        return int(text) + (2000 if int(text) < 69 else 1900)  # as POSIX has it
    return int(text) if len(text) == 4 else 0


def _month(text: str) -> int:
    for number, name in enumerate(MONTHS, 1):
        if len(text) >= 3 and name.startswith(text):
            return number
    return int(text)
