import json

import pytest


def page_through(api, between=lambda: None, **params):
    seen, cursor = [], {}
    while True:
        page = api.ok("GET", "memories", **params, **cursor)
        seen += [memory["content"] for memory in page["memories"]]
        if not page["next_cursor"]:
            return seen
        cursor = {"cursor": page["next_cursor"]}
        between()


def test_a_cursor_shows_each_memory_once_while_others_are_stored(api):
    contents = [f"n{n}" for n in range(250)]
    api.store_all(contents, created_at="2025-01-01")
    seen = page_through(api, lambda: api.store("late", created_at="2025-01-01"), limit=40)
    assert seen == contents[::-1]


def test_sorting_is_descending_and_pages_by_cursor(api, clock):
    low, *_ = api.store_all([{"content": f"{n / 10}", "importance": n / 10} for n in (1, 7, 3)])
    assert page_through(api, limit=1, sort_by="importance") == ["0.7", "0.3", "0.1"]
    clock.advance(seconds=1)
    api.get(low["id"])
    assert page_through(api, limit=2, sort_by="accessed_at") == ["0.1", "0.3", "0.7"]


def test_the_page_size_is_capped_and_the_total_counts_all(api):
    api.store_all(["a", "b", "c"])
    page = api.ok("GET", "memories", limit=5000, offset=2)
    assert (page["total"], page["limit"], page["offset"], len(page["memories"])) == (3, 100, 2, 1)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"memory_type": "long_term"}, {"b"}),
        ({"memory_type": "episodic"}, {"a", "c"}),
        ({"tags": ["x", "y"]}, {"a"}),
        ({"min_importance": 0.5}, {"b", "c"}),
        ({"max_importance": 0.5}, {"a", "c"}),
        ({"created_after": "2025-07-25T00:00:00Z", "created_before": "2025-08-01"}, {"a"}),
        ({"created_after": "2025-07-25T09:00:00+09:00", "created_before": "2025-08-01"}, {"a"}),
        ({"created_before": "2025-07-25T00:00:00Z"}, set()),
        ({"author": "50% Ann's"}, {"a"}),
        ({"thread_id": "t"}, {"b"}),
        ({"key": "k"}, {"c"}),
        ({"properties": {"kind": "x%"}}, {"b"}),
    ],
)
def test_a_filter_means_the_same_on_list_search_and_recall(api, filters, expected):
    api.store(
        "a",
        tags=["x", "y"],
        importance=0.2,
        author="50% Ann's",
        created_at="2025-07-24T19:00:00-07:00",
    )
    api.store(
        "b",
        tags=["x"],
        importance=0.9,
        thread_id="t",
        memory_type="long_term",
        properties={"kind": "x%"},
    )
    api.store("c", key="k")
    spellings = {list: ",".join, dict: json.dumps}
    in_url = {name: spellings.get(type(value), str)(value) for name, value in filters.items()}
    assert set(api.listed(**in_url)) == expected
    assert set(api.found("letter", **filters)) == expected
    assert set(api.found("letter", filters=filters)) == expected
    assert set(api.recalled("letter", **filters)) == expected


def test_an_offset_with_an_unescaped_plus_is_understood(api):
    api.store("a", created_at="2025-07-25T02:00:00Z")
    assert api.listed(created_after="2025-07-25T09:00:00 09:00") == ["a"]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({"gte": 10}, {"10", "100"}),
        ({"lt": 100, "gt": 9}, {"10"}),
        ({"lte": 9.5}, {"9"}),
        ({"in": [9, "n/a"]}, {"9", "n/a"}),
        ({"gte": "m"}, {"n/a"}),
        (10.0, {"10"}),
        ("10", set()),
        ({"eq": {"x": 1}}, {"{'x': 1}"}),
    ],
)
def test_properties_compare_within_their_type(api, wanted, expected):
    values = [9, 10, 100, "n/a", True, None, {"x": 1}]
    api.store_all([{"content": str(n), "properties": {"n": n}} for n in values] + ["none"])
    assert set(api.listed(properties=json.dumps({"n": wanted}))) == expected


def test_search_takes_the_other_names_for_importance(api):
    api.store_all([{"content": f"{n}", "importance": n} for n in (0.1, 0.5, 0.9)])
    assert api.found("number", filters={"importance_min": 0.3, "importance_max": 0.7}) == ["0.5"]


def test_stats_count_what_is_live(api):
    a, b, c = api.store_all([{"content": "a", "importance": 1}, "b", "c"])
    api.ok("POST", f"memories/{a['id']}/promote")
    api.connect(a["id"], b["id"])
    api.connect(a["id"], c["id"])
    api.delete(c["id"])
    api.store("elsewhere", namespace="other")
    assert api.ok("GET", "stats")["stats"] == {
        "total_memories": 2,
        "short_term_memories": 1,
        "long_term_memories": 1,
        "total_connections": 1,
        "avg_importance": 0.75,
    }
    assert api.ok("GET", "stats", namespace="other")["stats"]["total_memories"] == 1
    assert api.listed(state="archived") == ["c"]


def test_two_namespaces_come_in_one_order_by_offset_and_by_cursor(api):
    days = {"a": [1, 4, 5, 6], "b": [2, 3, 7]}
    api.store_all(
        [
            {"content": str(day), "namespace": name, "created_at": f"2024-01-0{day}T00:00:00Z"}
            for name in days
            for day in days[name]
        ]
    )
    both = {"namespace": ["a", "b"], "limit": 3}
    first = api.ok("GET", "memories", **both)
    assert ([m["content"] for m in first["memories"]], first["total"]) == (list("765"), 7)
    for further in ({"offset": 3}, {"cursor": first["next_cursor"]}):
        page = api.ok("GET", "memories", **both, **further)
        assert [m["content"] for m in page["memories"]] == list("432")
