"""`GET /recalls`: who may see the record of a call, its filters, and its end."""

import pytest

from memories.models import Recall


@pytest.fixture
def app(api):
    return api.as_new_key("app", namespaces=["app", "kb"])


def give(api, **fields):
    return api.ok("POST", "memories/context", {"query": "tea", **fields})["memory_ids"]


def given(api, **params):
    """The ids in each record, the newest record first."""
    records = api.ok("GET", "recalls", **params)["recalls"]
    return [sorted(memory["id"] for memory in record["memories"]) for record in records]


def test_a_record_names_the_versions_that_were_given_and_holds_no_text(app, clock):
    memory = app.store("Likes tea")
    give(app, thread_id="chat", session="s1")
    clock.advance(hours=1)
    app.update(memory["id"], content="Likes green tea")
    answer = app.call("GET", "recalls")
    [record] = answer.json()["recalls"]
    [entry] = record["memories"]
    assert (entry["id"], entry["version"]) == (memory["id"], memory["metadata"]["updated_at"])
    about = [record[name] for name in ("kind", "actor", "namespace", "thread_id", "session")]
    assert about == ["context", "app", "app", "chat", "s1"]
    assert b"tea" not in answer.content
    clock.advance(days=14)
    assert given(app) == []


def test_filters_and_pages(app):
    own, known = app.store("Likes tea")["id"], app.store("Sells tea", namespace="kb")["id"]
    give(app, thread_id="chat")
    give(app, namespace="kb", session="s1")
    assert given(app) == [[known], [own]]
    for only_first in ({"memory_id": own}, {"thread_id": "chat"}, {"namespace": "app"}):
        assert given(app, **only_first) == [[own]]
    assert given(app, session="s1") == given(app.scoped("kb")) == given(app, limit=1) == [[known]]
    assert given(app, offset=1) == [[own]]


def test_a_key_sees_neither_records_nor_memories_beyond_its_grants(api, app):
    own, known = app.store("Likes tea")["id"], app.store("Sells tea", namespace="kb")["id"]
    give(app, namespace=["kb", "app"])
    reader = api.as_new_key("kb", role="read")
    assert (given(app), given(reader)) == ([sorted([own, known])], [[known]])
    assert reader.ok("GET", "recalls", memory_id=own)["total"] == 0
    reader.refused(403, "GET", "recalls", namespace="app")
    assert given(api.as_new_key("stranger")) == []


def test_a_users_records_are_theirs_alone_whatever_the_call_named(api, app):
    known = app.store("Sells tea", namespace="kb")["id"]
    ann = app.user("ann")
    give(ann, namespace="kb")
    give(ann.scoped("kb"))
    assert given(app) == given(api) == []
    give(app, namespace="kb")
    assert given(ann) == given(ann.scoped("kb"), namespace="*") == [[known], [known]]
    assert given(app.user("bo"), namespace="kb") == []


def test_records_go_with_their_user_and_with_any_namespace_that_they_drew_on(api, app):
    app.store("Sells tea", namespace="kb")
    give(app.user("ann"), namespace="kb")
    give(app.user("bo"), namespace="kb")
    give(app)
    app.ok("DELETE", "users/ann")
    assert Recall.objects.count() == 2
    api.ok("DELETE", "namespaces/kb")
    assert [record.namespace for record in Recall.objects.all()] == ["app"]
