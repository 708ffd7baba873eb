"""Dates and times as people and programs write them. One with two meanings is refused.

dateutil reads month names, clocks and offsets. It would guess the order of a day that is written
in numbers, so each possible order is tried here first.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

from dateutil import parser

from memories.transfer.readers.source import quoted

ORDERS = ("dmy", "mdy", "ymd")
# Unix times between these are seconds, 1973 to 5138. Larger ones are milliseconds.
FIRST_EPOCH, FIRST_EPOCH_MS = 10**8, 10**11
# Microseconds and nanoseconds since 2001, by their number of digits.
FINER_UNITS = {16: 10**6, 19: 10**9}
LONGEST = 80

_NUMBER = re.compile(r"(\d+)(?:[.,](\d+))?")
_SPREADSHEET_NUMBER = re.compile(r"\d{5}([.,]\d+)?|\d[.,]\d+e\+?\d+")
_NUMERIC_DAY = re.compile(r"(?<![\d:])(\d{4}|\d\d?)([ ./-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?![\d:])\.?")
# Spellings that Python or dateutil would misread, and what they are changed to first.
_RESPELLINGS = (
    (r"(?<!\d)(\d+)年 ?(\d+)月 ?(\d+)日 ?", r"\1-\2-\3 "),
    (r"([ap])\.m\.", r"\1m"),
    (r"^(\d{8})[ _-](\d{4}|\d{6})$", r"\1\2"),
    (r"(\d[ t_]\d\d)[.-](\d\d)[.-](\d\d)(?=z?$)", r"\1:\2:\3"),
    (r"(\d[ t_]\d\d)\.(\d\d)(?=z?$)", r"\1:\2"),
    (r"^(\d{4}-\d\d-\d\d)(z|[+-]\d\d:\d\d)$", r"\1t00:00\2"),
    # As JavaScript ends a date: GMT+0100 (Central European Time). dateutil reverses that sign.
    (r"(?:gmt|utc) ?([+-][\d:]+)( \(.{0,100}\))?$", r"\1"),
)


class NoDate(ValueError):
    """The value has no meaning as a date, as opposed to several."""


class _FixedCentury(parser.parserinfo):
    """Reads a two-digit year as `strptime` does. dateutil's own rule moves with today's date."""

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if year > 99 else year + (2000 if year < 69 else 1900)


def moment(value: object, order: str | None, *, past: bool = True) -> datetime:
    """The time in UTC, which is also assumed where no offset is given. Raises `ValueError`.

    `past` says that it is the time of something that has happened, which rules some readings out.
    """
    if isinstance(value, dict) and value.keys() == {"$date"}:  # as MongoDB exports it
        value = value["$date"]
    text = f"{Decimal(str(value)):f}" if isinstance(value, float) else str(value)
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    found: list[datetime] = []
    with suppress(ValueError, ArithmeticError, OSError):
        found = sorted({each.astimezone(UTC) for each in _readings(text, order, past)})
    if len(found) == 1:
        return found[0]
    if found:
        meanings = " or ".join(f"{each:%-d %B %Y}" for each in found)
        raise ValueError(
            f"{quoted(value)} is ambiguous: {meanings}. Pass --date-order dmy, mdy or ymd."
        )
    if _SPREADSHEET_NUMBER.fullmatch(text):
        raise NoDate(
            f"{quoted(value)} is not a date but a count of days, or a number that a spreadsheet has"
            " rounded. Format the column as a date or as text, and save the file again."
        )
    how = f"in the order {order}" if order else "that can be read"
    raise NoDate(
        f"{quoted(value)} is not a date {how}. Write it as 2026-03-01 or 2026-03-01T09:30:00Z."
    )


def fingerprint(text: str, order: str | None) -> str:
    """What stands for a date in a CSV row's identity, which must be the same in every release.

    Any large number counts as a Unix time here, even where `moment` knows better.
    """
    text = " ".join(text.lower().split())
    with suppress(ValueError, OverflowError, OSError):
        if _NUMBER.fullmatch(text) and (number := float(text.replace(",", "."))) >= FIRST_EPOCH:
            seconds = number / (1000 if number >= FIRST_EPOCH_MS else 1)
            return datetime.fromtimestamp(seconds, UTC).isoformat()
        return _iso(text).astimezone(UTC).isoformat()
    with suppress(ValueError):
        return moment(text, order).isoformat()
    return text


def _readings(text: str, order: str | None, past: bool) -> list[datetime]:
    if len(text) > LONGEST:
        return []
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    if number := _NUMBER.fullmatch(text):
        return _of_digits(number[1], number[2] or "0", order, past)
    if not text[:9].isdecimal():  # Python would take the ninth digit for a separator
        with suppress(ValueError):
            return [_iso(text)]
    if not (day := _NUMERIC_DAY.search(text)):
        return [_parsed(text, order)]
    if len(day[1]) == 4:
        order = "ymd"
    elif day[2] == ".":  # nobody who writes a date with dots puts the month first
        order = order or "dmy"
    days = _days([day[1], day[3], day[4]], order)
    return [_parsed(text.replace(day[0], f"{each:%Y-%m-%d}", 1), "ymd") for each in days]


def _iso(text: str) -> datetime:
    exact = datetime.fromisoformat(text.upper())
    return exact if exact.tzinfo else exact.replace(tzinfo=UTC)


def _parsed(text: str, order: str | None) -> datetime:
    def zone(name: str | None, offset: int | None) -> int:
        if name and offset is None:
            raise ValueError("a name such as CST stands for several time zones")
        return offset or 0

    # dateutil takes whatever is missing from a default, so two defaults reveal a partial date.
    first, second = (
        parser.parse(text.upper(), _FixedCentury(yearfirst=order == "ymd"), default=d, tzinfos=zone)
        for d in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
    )
    if first != second:
        raise ValueError("the day, the month or the year is missing")
    return first


def _days(parts: list[str], order: str | None) -> list[datetime]:
    """The days that three numbers may stand for, in this order or else in any."""
    days = []
    for each in [order] if order else ORDERS:
        pattern = " ".join(f"%{letter}" for letter in each)
        if len(parts[each.index("y")]) == 4:
            pattern = pattern.replace("y", "Y")
        with suppress(ValueError):
            days.append(datetime.strptime(" ".join(parts), pattern).replace(tzinfo=UTC))
    return days


def _of_digits(digits: str, fraction: str, order: str | None, past: bool) -> list[datetime]:
    """A date without separators, such as 202603011230, or a Unix time."""
    spelled = _spelled(digits, None, year_digits=4)
    if spelled:
        return _spelled(digits, order, year_digits=4) if len(spelled) > 1 else spelled
    if len(digits) <= 8:
        return [_iso(digits)]  # such as 99991231, which stands for never
    unit = FINER_UNITS.get(len(digits), 1000 if int(digits) >= FIRST_EPOCH_MS else 1)
    counted = datetime.fromtimestamp(float(f"{digits}.{fraction}") / unit, UTC)
    # As a Unix time, 260301123000 would lie in 1978.
    if len(digits) == 12 and counted.year < 1990:
        spelled = _spelled(digits, order, year_digits=2)
        return spelled if order or not spelled else [*spelled, counted]
    # Other digits that were meant as a date, such as 2026030112, would lie years ahead.
    return [] if past and counted.year > datetime.now(UTC).year + 1 else [counted]


def _spelled(digits: str, order: str | None, year_digits: int) -> list[datetime]:
    """The digits as a day from 1900 to 2099, which HHMM or HHMMSS may follow."""
    found = []
    for each in [order] if order else ORDERS:
        day = "".join(rf"(\d{{{year_digits if letter == 'y' else 2}}})" for letter in each)
        if match := re.fullmatch(rf"{day}(|\d{{4}}|\d{{6}})", digits):
            *parts, clock = match.groups()
            with suppress(ValueError):
                found += [_iso(f"{day:%Y%m%d}t{clock:0<6}") for day in _days(parts, each)]
    return [each for each in found if 1900 <= each.year < 2100]
