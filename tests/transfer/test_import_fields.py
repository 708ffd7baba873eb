"""Rows as other programs write them: under other names, and wrapped in other ways."""

import json

import pytest

from memories.errors import Malformed
from tests.support.samples import IMPORTS, read, rows

TEA, JAM = '{"content": "Tea"}', '{"content": "Jam"}'


def as_csv(row):
    return f"{','.join(row)}\n{','.join(map(str, row.values()))}\n"


def as_mem0(row):
    return json.dumps({"results": [{"memory": row.pop("content"), **row}]})


def as_memory_service(row):
    return json.dumps({"memories": [{"content_hash": "1f", **row}]})


@pytest.mark.parametrize("saved", [as_csv, json.dumps, as_mem0, as_memory_service])
@pytest.mark.parametrize(
    ("date", "owner"),
    [
        ("createdAt", "userId"),
        ("CREATED_AT", "UserID"),
        ("createdat", "userid"),
        ("Created At", "user-id"),
        ("timestamp", "owner"),
        ("Date", "User"),
        ("dateCreated", "owner_id"),
    ],
)
def test_the_date_and_the_owner_are_found_under_any_usual_name(saved, date, owner):
    [row], told = read(saved({"content": "Tea", date: 202511031230, owner: "ann", "cup": "blue"}))
    assert (row["created_at"], row["namespace"]) == ("2025-11-03T12:30:00+00:00", "ann")
    assert sorted(row["properties"].values()) == ["ann", "blue"]
    assert ": cup." in told


def test_what_has_no_place_becomes_a_property_and_the_summary_says_so(transfer):
    row = {
        "id": 17,
        "Content": "Tea",
        "userId": 42,
        "createdAt": "2025-11-03T07:00:00Z",
        "time": "teatime",
        "kind": "habit",
        "tags": "hot, daily",
        "metadata": {"id": "inner"},
        "embedding": [0.1] * 5_000,
        "gone": None,
    }
    report = transfer.run("import", transfer.file([row])).out
    assert {
        "namespace": "42",
        "created_at": "2025-11-03T07:00:00Z",
        "tags": ["hot", "daily"],
        "properties": {
            "id": "inner",
            "id_2": 17,
            "user_id": 42,
            "time": "teatime",
            "kind": "habit",
        },
    }.items() <= transfer.memories()[0].items()
    for said in ("become properties: id, time, kind.", ": id to id_2.", "anew: embedding."):
        assert said in report


def test_a_namespace_goes_before_an_owner_and_a_rows_owner_before_its_pages():
    listed = [{"namespace": "team", "user_id": "bo"}, {"user_id": "bo"}, {}]
    page = {"userId": "ann", "memories": [{"content": "Tea", **row} for row in listed]}
    assert [row["namespace"] for row in rows(json.dumps(page))] == ["team", "bo", "ann"]


@pytest.mark.parametrize("saved", [as_csv, json.dumps, as_mem0, as_memory_service])
@pytest.mark.parametrize("owner", ["local", "default"])
def test_an_owner_with_the_name_of_a_common_namespace_gets_another(api, transfer, saved, owner):
    summary = transfer.load(saved({"content": "Tea", "user_id": owner}))
    [placed] = summary["namespaces"]
    assert placed["name"].startswith(f"{owner}-") and placed["name"] in summary["warnings"][0]

    # Release 0.2.0 took the owner's name as it was.
    text = saved({"content": "Jam", "user_id": owner})
    assert transfer.load(text, "--namespace", owner)["added"] == 1
    assert transfer.load(text)["namespaces"] == [{"name": owner, "added": 0, "skipped": 1}]


def test_a_column_that_only_might_be_the_date_may_hold_something_else():
    [row], told = read("content,date\nTea,most days\n")
    assert (row["properties"], "created_at" in row) == ({"date": "most days"}, False)
    assert "no date: date in line 2" in told
    with pytest.raises(Malformed, match="line 2: date: '01/02/2026' is ambiguous"):
        rows("content,date\nTea,01/02/2026\n")


@pytest.mark.parametrize(
    "text",
    [
        f"[{TEA}, null, {JAM}]",
        f"```json\n[{TEA},\n{JAM}]\n```",
        f'{{"version": 1, "records": [{TEA},\n{JAM}]}}',
        f'{{"Items": [{TEA}, {JAM}], "errors": []}}',
        f'{{"notes": [{TEA}, {JAM}]}}',
        f'{{"ok": true, "data": {{"memories": [{TEA}, {JAM}]}}}}',
        f'{{"memories": {{"a": {TEA}, "b": {JAM}}}}}',
        f'[{{"results": [{TEA}]}}, {{"results": [{JAM}]}}, {{"results": []}}]',
        f'{{"results": [{TEA}]}}\n{{"results": [{JAM}]}}\n',
        f'{{"results": [{TEA}]}}{{"results": [{JAM}]}}',
        f"[\n{TEA}\n]\n[\n{JAM}\n]",
    ],
)
def test_rows_are_found_however_they_are_wrapped(text):
    assert [row["content"] for row in rows(text)] == ["Tea", "Jam"]


@pytest.mark.parametrize(
    ("page", "told"),
    [
        ({"count": 204, "next": "page=2"}, "announces 204 memories, and holds 1"),
        ({"has_more": True}, "names a next one"),
        ({"relations": [{"source": "a"}]}, "beside the rows: relations"),
    ],
)
def test_what_a_page_lacks_or_holds_besides_is_named(page, told):
    assert told in read(json.dumps({**page, "results": [{"memory": "Tea"}]}))[1]


def test_two_lists_of_unknown_names_are_refused():
    with pytest.raises(Malformed, match="no single list of rows"):
        rows(f'{{"ann": [{TEA}], "bo": [{JAM}]}}')


def test_a_bad_row_among_others_on_its_line_is_named_by_its_number(transfer):
    text = f'{{"rows": [{TEA}, {JAM}, {{"content": "x", "importance": 3}}]}}'
    assert "line 1 (row 3): importance:" in transfer.refusal(text)


def test_the_pages_of_hosted_mem0_import_as_one(transfer):
    summary = transfer.load(IMPORTS / "mem0-pages.json")
    assert [(m["namespace"], m["created_at"], m["thread_id"]) for m in transfer.memories()] == [
        ("guest-2", "2025-04-14T06:30:00Z", "call-9"),
        ("guest-2", "2025-04-15T20:00:00Z", None),
        ("guest-5", "2025-05-21T09:00:00Z", None),
    ]
    assert "same id and text: line 6." in summary["warnings"][-1]


@pytest.mark.parametrize(
    ("text", "import_id"),
    [
        ("content,created_at,userId\nTea,202603011230,ann\n", "b8fa0a7134b83cb4675dbc58f0f473ca-0"),
        ("content,Date,owner,tags\nTea,2026-03-01,ann,hot\n", "23479b6d0098642707acd04a68449105-0"),
        (
            '[{"id": 1, "memory": "Tea", "userId": "ann", "createdAt": "2026-03-01"}]',
            "94cf93d9bbc76a312adb2135ee7b17b4-0",
        ),
        (
            '{"content": "Tea", "created_at": "2026-03-01", "ttl": null}',
            "8942e19199a6593b96eb8f77c2ca4876-0",
        ),
        ('{"content": "Tea", "import_id": "mine"}', "mine"),
    ],
)
def test_a_file_that_the_first_release_imported_adds_nothing(api, transfer, text, import_id):
    """It gave the row this id, and put it into the key's own namespace."""
    mover = api.as_new_key("mover", namespaces=["mover", "local"])
    mover.ok("POST", "import", {"rows": [{"import_id": import_id, "content": "Tea"}]})
    transfer.key = mover.key
    assert transfer.load(text)["namespaces"] == [{"name": "mover", "added": 0, "skipped": 1}]
    assert transfer.load(text, "--namespace", "local")["added"] == 1
