import io
from datetime import UTC, datetime

import pytest

from memories.errors import Malformed
from memories.transfer import readers
from memories.transfer.readers import dates
from tests.support.samples import IMPORTS

pytest_plugins = ["tests.support.commands"]

CLEAN = "content,tags,importance,created_at,pinned\nTea at four,home,0.5,2026-03-25,true\n"


def rows(text, date_order=None):
    source = readers.Source(io.StringIO(text, newline=None), date_order=date_order)
    return [record.values for record in readers.read(source, readers.recognise(source))]


def test_columns_become_fields_and_the_others_properties(transfer):
    summary = transfer.load(IMPORTS / "notes.csv")
    boiler, _, key = transfer.memories()
    assert {
        "content": "Boiler service is due in May, before the holidays",
        "tags": ["home", "boiler"],
        "importance": 0.75,
        "created_at": "2025-11-23T08:30:00Z",
        "pinned": True,
        "properties": {"room": "cellar"},
    }.items() <= boiler.items()
    assert (key["content"], key["tags"]) == ('The spare key is marked "B"', [])
    assert summary["warnings"] == ["These columns become properties, as text: room."]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("0.5", "50%"),
        CLEAN.replace("2026-03-25", "25/03/2026"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.5", "0,5").replace("true", "WAHR"),
        CLEAN.replace("content,tags", " Content ,TAGS").replace("created_at", "Created At"),
        "Notes, all of them\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN + CLEAN.splitlines()[0],
        CLEAN + "Total,,0.5,,",
        f"```csv\n{CLEAN}```",
        'pinned,importance,created_at,tags,content\nyes,.5,25 Mar 2026,"[""home""]",Tea at four',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved):
    assert rows(saved) == rows(CLEAN) != []


def test_a_single_column_may_hold_commas_and_line_breaks():
    found = rows('content\nSalt, pepper; oil\n"Two\r\nlines"\nnull\n')
    assert [row["content"] for row in found] == ["Salt, pepper; oil", "Two\nlines", "null"]


@pytest.mark.parametrize("ttl", ["86400", '"86,400"', "86.400", "86\u00a0400", "8.64E+04"])
def test_a_ttl_may_have_its_digits_grouped(ttl):
    assert rows(f"content,ttl\nx,{ttl}")[0]["ttl"] == 86_400


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('content,importance\n"a\nb",1\nc,high', "line 4: importance: 'high' is not a number"),
        ("content,pinned\na,perhaps", "line 2: pinned: 'perhaps' is neither true nor false"),
        ("content,tags\nSalt, pepper,home", "line 2: The row has more cells than the header"),
        ('content,tags\nok,\n"open,home\nnext,', "line 3: A quote is never closed"),
        ("content,Tags,tags\na,b,c", "line 1: The header has the column 'tags' twice"),
        ("content,properties\na,{n: 1}", "line 2: properties: '{n: 1}' is not a JSON object"),
        ("content,created_at\na,01/02/2026", "line 2: created_at: '01/02/2026' is ambiguous"),
        pytest.param("content\n" + "x" * 200_000, "line 2: A cell has over", id="long"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(text, cause):
    with pytest.raises(Malformed) as refusal:
        rows(text)
    assert refusal.value.detail.startswith(cause)


def test_a_row_without_content_is_refused(transfer):
    assert "line 4: content: Must not be blank" in transfer.refusal("Title\ncontent,tags\na,\n,x\n")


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
        ("03/03/2026", None, "2026-03-03"),
        ("02/03/2026", "dmy", "2026-03-02"),
        ("02/03/26", "mdy", "2026-02-03"),
        ("2-Oct-26 10:00", None, "2026-10-02T10:00"),
        ("August 2nd, 2026 at 9:15", None, "2026-08-02T09:15"),
        ("Mon, 02 Mar 2026 09:15:00 +0530", None, "2026-03-02T03:45"),
        ("1772442900", None, "2026-03-02T09:15"),
        ("1772442900000", None, "2026-03-02T09:15"),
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
        ("9" * 400, None, "not a date"),
    ],
)
def test_any_other_date_is_reported(text, order, cause):
    with pytest.raises(ValueError, match=cause):
        dates.moment(text, order)


def test_the_order_of_dates_can_be_named(transfer):
    transfer.load("content;created_at\nTea;01/02/2026\n", "--date-order", "dmy")
    assert transfer.memories()[0]["created_at"] == "2026-02-01T00:00:00Z"
