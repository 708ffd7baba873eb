"""Whatever a file holds, it is read or refused with its line."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from memories.errors import Malformed
from memories.transfer.readers import dates
from tests.support.samples import IMPORTS, rows

FILES = [file.read_text() for file in sorted(IMPORTS.iterdir())]
ODD = (
    *("null", "true", "NaN", "1e999", "-1", "[]", "{}", '""', "[null]", "[[1]]", '{"id": {}}'),
    *('"\\ud83d"', '"9999-12-31"', '"0001-01-01"', "9" * 30, '"type"', '"content"', '"results"'),
    *('"', ",", "\n", ""),
)
_TOKEN = re.compile(r'("[^"\n]*"|[\w.-]+|\[[^\[\]]*\]|\{[^{}]*\})')
SPELLINGS = (
    *("%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%SZ", "%Y%m%d_%H%M"),
    *("%Y-%m-%d %H.%M", "%d.%m.%Y %H:%M", "%b %d, %Y %I:%M %p", "%a, %d %b %Y %H:%M:%S %z"),
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(FILES), st.data())
def test_a_damaged_file_is_read_or_refused_with_its_line(text, data):
    pieces = _TOKEN.split(text)
    changes = st.tuples(st.integers(0, len(pieces) // 2 - 1), st.sampled_from(ODD))
    for place, piece in data.draw(st.lists(changes, min_size=1, max_size=3)):
        pieces[2 * place + 1] = piece
    damaged = "".join(pieces)
    try:
        json.dumps(rows(damaged))
    except Malformed as refusal:
        line = re.match(r"line (\d+)( \(row \d+\))?: \S", refusal.detail)
        assert int(line[1]) <= damaged.count("\n") + 1


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(17_000_000, 29_000_000), st.sampled_from(SPELLINGS))
def test_a_time_comes_back_from_each_of_its_spellings(minutes, spelling):
    moment = datetime.fromtimestamp(minutes * 60, UTC)
    assert dates.moment(moment.strftime(spelling), None) == moment
    for unit in (1, 10**3, 10**6, 10**9):
        assert dates.moment(int(moment.timestamp()) * unit, None) == moment


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("0129 -+.:/tz٣²", max_size=24), st.sampled_from([None, *dates.ORDERS]))
def test_any_text_is_a_time_in_utc_or_a_value_error(text, order):
    with suppress(ValueError):
        assert dates.moment(text, order).tzinfo == UTC
