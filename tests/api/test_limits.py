"""Each stated limit: its value passes, and more is refused before any work is done.

The limit on the body, which the HTTP front keeps, is in test_request_limits.py.
"""

import json

import pytest

from memories import limits
from memories.embedding.embedders.local import LocalEmbedder

NOTE, ASK = {"content": "x"}, {"query": "x"}


def stored(field, make):
    return "memories", field, lambda size: {**NOTE, field: make(size)}


def extracted(field, item):
    return stored("graph_extraction", lambda size: {field: [item] * size})


def appended(make):
    return (
        "threads/t/messages",
        "messages",
        lambda size: {"messages": [{"type": "x", **make(size)}]},
    )


def said(size):
    return {"type": "message", "role": "user", "content": "a" + " " * (size - 2) + "b"}


def nested(levels):
    return json.loads('{"a":' * levels + "1" + "}" * levels)


def put(field, make):
    item = {"path": ["a"], "key": "k", "value": {}}
    return ("items/write", "put", lambda size: {"put": [{**item, field: make(size)}]})


# By name: the stated value, the route, the field to blame, and a body of any size.
LIMITS = {
    "CONTENT_BYTES": (100_000, *stored("content", lambda size: "é" + " " * (size - 2))),
    "TAGS": (50, *stored("tags", lambda size: [str(n) for n in range(size)])),
    "TAG_CHARS": (200, *stored("tags", lambda size: ["é" * size])),
    "PROPERTIES_BYTES": (16_384, *stored("properties", lambda size: {"a": "x" * (size - 8)})),
    "PROPERTIES_DEPTH": (10, *stored("properties", nested)),
    "TTL_SECONDS": (36_525 * 86_400, *stored("ttl", int)),
    "SOURCE_CHARS": (10_000, *stored("source", lambda size: "é" * size)),
    "LABEL_CHARS": (500, *stored("key", lambda size: "é" * size)),
    "ENTITIES": (100, *extracted("entities", {"name": "x"})),
    "RELATIONSHIPS": (200, *extracted("relationships", {"source": "x", "target": "y"})),
    "BATCH": (1_000, "memories/batch", "memories", lambda size: {"memories": [NOTE] * size}),
    "MESSAGE_BYTES": (2**20, *appended(lambda size: said(min(size, 2**21)))),
    "WHOLE_MESSAGE_BYTES": (
        15 * 2**20,
        *appended(lambda size: {"a": "x" * min(size - 19, 15 * 2**20)}),
    ),
    "MESSAGE_DEPTH": (50, *appended(lambda size: nested(min(size, 500)))),
    "MESSAGE_ID_CHARS": (10_000, *appended(lambda size: {"id": "é" * size})),
    "ITEM_BYTES": (2**20, *put("value", lambda size: {"a": " " * min(size - 8, 2**21)})),
    "ITEM_DEPTH": (50, *put("value", lambda size: nested(min(size, 500)))),
    "ITEM_KEY_CHARS": (10_000, *put("key", lambda size: "é" * size)),
    "PATH_BYTES": (2_000, *put("path", lambda size: ["x" * size])),
    "PATH_LABELS": (50, *put("path", lambda size: ["x"] * size)),
    "PATH_CONDITIONS": (10, "items/paths", "conditions", lambda n: {"conditions": [{}] * n}),
    "QUERY_CHARS": (10_000, "memories/recall", "query", lambda size: {"query": "é" * size}),
    "NAMESPACES": (
        1_000,
        "memories/search",
        "namespace",
        lambda size: {**ASK, "namespace": [f"n{n}" for n in range(size)]},
    ),
    "PROPERTY_CONDITIONS": (
        50,
        "memories/search",
        "properties",
        lambda size: {**ASK, "properties": {f"p{n}": n for n in range(size)}},
    ),
}


def test_no_limit_is_left_out():
    assert {name for name in vars(limits) if name.isupper()} == {
        *LIMITS,
        "BODY_BYTES",
        "BODY_CONTAINERS",
        # The reader of notes is tried with these.
        "NOTE_BYTES",
        "NOTE_SECTIONS",
    }


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_reached_and_beyond_it_nothing_is_embedded_or_queried(
    api, name, monkeypatch, django_assert_num_queries
):
    most, path, field, body = LIMITS[name]
    api.store("So that searches have work to do")
    api.ok("POST", path, body(most))
    for method in ("embed_documents", "embed_query"):
        monkeypatch.setattr(LocalEmbedder, method, lambda *_: pytest.fail("It was embedded."))
    for size in (most + 1, most * 20):
        with django_assert_num_queries(0):
            detail = api.refused(422, "POST", path, body(size))
        assert detail.startswith(field)
        assert str(most) in detail.replace(",", "")


def test_a_refusal_stays_small_however_much_is_wrong(api):
    wrong = {f"field{n}": 1 for n in range(200)}
    response = api.call("POST", "memories/batch", {"memories": [wrong] * limits.BATCH})
    assert response.status_code == 422
    assert len(response.json()["errors"]) <= 100
    assert len(response.json()["detail"]) < 2_000


def test_a_body_of_countless_lists_is_refused_unparsed_but_brackets_in_text_do_not_count(api):
    def body(lists):
        text = json.dumps('\\"[{' * limits.BODY_CONTAINERS + "\\")
        return f'{{"content": {text}, "tags": [{"[], " * (lists - 2)}0]}}'

    assert api.call("POST", "memories", raw=body(limits.BODY_CONTAINERS)).status_code == 422
    detail = api.refused(413, "POST", "memories", raw=body(limits.BODY_CONTAINERS + 1) + "not JSON")
    assert "500,000 lists and objects" in detail
