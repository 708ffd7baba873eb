"""Items in the lifecycle. tests/client holds their searches to LangGraph's own store."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memories import limits
from memories.models import Namespace
from tests.support.integrity import faults, tables_that_mention
from tests.support.tasks import DAILY, run_directly

PATH = ["users", "ann"]


def put(api, key, value, **fields):
    api.ok("POST", "items/write", {"put": [{"path": PATH, "key": key, "value": value, **fields}]})


def read(api, key, **fields):
    return api.ok("POST", "items/read", {"places": [{"path": PATH, "key": key}], **fields})[
        "items"
    ][0]


def keys(api, **fields):
    return [item["key"] for item in api.ok("POST", "items/search", fields)["items"]]


def test_equal_items_outlast_every_task_unchanged(api, clock):
    for key in ("one", "two"):
        put(api, key, {"text": "She drinks tea"})
    before = api.ok("POST", "items/search", {})
    for _ in range(3):
        clock.advance(days=400)
        for task in (*DAILY, "discover_connections", "consolidate_similar"):
            run_directly(task)
    assert api.ok("POST", "items/search", {}) == before
    assert keys(api, query="What does she drink?") in (["one", "two"], ["two", "one"])
    assert api.peek(before["items"][0]["memory_id"])["metadata"]["importance"] == 0.5


def test_a_ttl_runs_out_however_often_the_item_is_read(api, clock):
    put(api, "read", {"n": 1}, ttl=60)
    put(api, "refreshed", {"n": 1}, ttl=60)
    put(api, "kept", {"n": 1}, ttl=60)
    put(api, "kept", {"n": 1})
    for _ in range(4):
        clock.advance(seconds=10)
        assert read(api, "read") and read(api, "refreshed", refresh_ttl=True)
    clock.advance(seconds=20)
    assert read(api, "read", refresh_ttl=True) is None
    assert keys(api) == ["refreshed", "kept"]
    clock.advance(seconds=40)
    put(api, "read", {"n": 2})
    run_directly("expire_short_term")
    assert (keys(api), read(api, "read")["value"]) == (["kept", "read"], {"n": 2})


def test_a_put_replaces_the_text_and_a_delete_leaves_no_trace(api, clock):
    put(api, "home", {"city": "Zanzibar"}, ttl=1)
    clock.advance(seconds=1)
    put(api, "home", {"city": "Timbuktu"})
    id = read(api, "home")["memory_id"]
    put(api, "home", {"address": {"city": "Oslo"}, "pets": ["cat", "dog"]})
    assert tables_that_mention("Timbuktu") == []
    context = api.ok("POST", "memories/context", {"query": "Which city does Ann live in?"})["text"]
    assert f"[{id[:8]}] key item users/ann/home: address.city: Oslo ¶ pets: c" in context
    assert "Put the item again" in api.refused(422, "PATCH", f"memories/{id}", {"content": "x"})

    put(api, "home", {"city": "Zanzibar"}, index=False)
    assert (api.recalled("city"), api.listed(), keys(api)) == ([], [], ["home"])
    assert faults(connection.connection) == {}
    gone = api.ok("POST", "items/write", {"delete": [{"path": PATH, "key": "home"}]})
    assert (gone, tables_that_mention("Zanzibar")) == ({"deleted": 1}, [])


def test_an_item_goes_and_returns_with_its_memory(api):
    put(api, "k", {"n": 1})
    id = read(api, "k")["memory_id"]
    api.delete(id)
    assert read(api, "k") is None
    api.restore(id)
    assert read(api, "k")["value"] == {"n": 1}

    plain = api.remember("No item", key="item:users/ann/k")
    assert read(api, "k") is None
    put(api, "k", {"n": 2})
    assert api.peek(plain["id"])["metadata"]["superseded_by"] == read(api, "k")["memory_id"]


def test_an_export_brings_items_back(api, transfer):
    put(api, "k", {"z": 1e22, "a": 2**70}, text="Large numbers", ttl=600)
    put(api, "", {"hidden": True}, index=False)
    before, exported = api.ok("POST", "items/search", {}), transfer.records()
    for name in Namespace.objects.values_list("name", flat=True):
        api.ok("DELETE", f"namespaces/{name}")
    transfer.load(exported)
    assert api.ok("POST", "items/search", {}) == before
    assert api.recalled("hidden numbers") == ["Large numbers"]


def test_a_page_ends_at_its_size(api, monkeypatch):
    for key in "abc":
        put(api, key, {"text": "x" * 400}, index=False)
    monkeypatch.setattr(limits, "BODY_BYTES", 1_000)
    page = api.ok("POST", "items/search", {})
    assert (len(page["items"]), page["more"], keys(api, offset=2)) == (2, True, ["c"])
    places = [{"path": PATH, "key": "a"}] * 3
    assert len(api.ok("POST", "items/read", {"places": places})["items"]) == 2


def test_text_is_ordered_and_what_cannot_be_compared_is_left_out(api):
    for key, on in [("early", "2025-12-31"), ("late", "2026-02-01"), ("n", 2027), ("none", None)]:
        put(api, key, {"on": on}, index=False)
    assert keys(api, filter={"on": {"$gt": "2026-01-01"}}) == ["late"]
    assert keys(api, filter={"on": {"$gt": 2026}}) == ["n"]


@pytest.mark.parametrize("test", [{"$in": [1]}, {"$gt": None}, {"$gt": 1, "other": 2}])
def test_an_unknown_test_is_refused(api, test):
    assert api.refused(422, "POST", "items/search", {"filter": {"n": test}}).startswith("filter: ")


def test_a_filter_reads_each_item_once_though_the_statistics_know_of_none(api):
    numbers = list(range(200))
    items = [
        {"path": PATH, "key": str(n), "value": {"list": [n, *numbers], "in": [{"n": n, "m": 1}]}}
        for n in range(30)
    ]
    api.ok("POST", "items/write", {"put": [{**item, "index": False} for item in items]})
    with CaptureQueriesContext(connection) as log:
        assert keys(api, prefix=PATH, filter={"list": [7, *numbers], "in": [{"n": 7}]}) == ["7"]
    [statement] = [query["sql"] for query in log if "::jsonb" in query["sql"]]
    with connection.cursor() as cursor:
        cursor.execute(f"EXPLAIN (ANALYZE) {statement}")
        loops = re.findall(r"loops=(\d+)", str(cursor.fetchall()))
    assert max(map(int, loops)) <= len(items)


def test_the_pages_of_a_ranked_search_hold_each_item_once(api):
    drinks = ["tea", "coffee", "juice", "water", "wine", "milk", "soda"]
    items = [
        {"path": PATH, "key": str(n), "value": {"note": f"Guest {n} drinks {drinks[n % 7]}"}}
        for n in range(70)
    ]
    api.ok("POST", "items/write", {"put": items})
    pages = [keys(api, query="Who drinks tea?", limit=20, offset=n) for n in range(0, 80, 20)]
    assert sorted(int(key) for page in pages for key in page) == list(range(70))
    assert {int(key) % 7 for key in pages[0][:10]} == {0}
