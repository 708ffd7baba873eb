import pytest

from memories.access import Caller
from memories.api.serializers.base import built
from memories.errors import Invalid
from remem.mcp.catalogue import TOOLS
from tests.support.integrity import tables_that_mention


def erase(api, **body):
    return api.ok("POST", "memories/erase", body)


def test_a_key_goes_in_every_state_and_the_dry_run_counts_the_same(api, monkeypatch):
    monkeypatch.setattr("memories.changes.change.BATCH", 2)
    first, *_ = api.store_all([f"Lives in Quokka {n}" for n in range(5)], key="home-city")
    api.delete(first["id"])
    api.store("Stays")
    api.store("Stays too", key="home-city", namespace="other")
    assert erase(api, key="home-city", dry_run=True) == {"count": 5, "dry_run": True}
    assert erase(api, key="home-city") == {"count": 5, "dry_run": False}
    assert tables_that_mention("quokka") == []
    assert api.listed(namespace="*") == ["Stays too", "Stays"]


@pytest.mark.parametrize("body", [{}, {"dry_run": True}, {"namespace": "*"}])
def test_it_needs_a_filter(api, body):
    api.store("Stays")
    assert "at least one filter" in api.refused(422, "POST", "memories/erase", body)
    assert api.listed() == ["Stays"]


@pytest.mark.parametrize(
    ("route", "tool", "given"),
    [
        ("memories/erase", "erase_memories", {"author": "ann", "dry_run": False}),
        ("memories/prune", "prune", {"min_salience": 1, "namespace": "default"}),
        (None, "delete_thread", {"thread_id": "trip"}),
    ],
)
def test_a_blank_or_null_filter_is_refused(api, route, tool, given):
    api.store("Stays", author="ann", thread_id="trip")
    for name in built(TOOLS[tool].takes).fields.keys() - {"hard"}:
        for blank in (None, "", " ", [], {}, [""], ["default", None]):
            body = {**given, name: blank}
            if route:
                assert api.refused(422, "POST", route, body).startswith(name)
            with pytest.raises(Invalid, match=f"^{name}"):
                TOOLS[tool].call(body, Caller.operator("default"))
    assert api.listed() == ["Stays"]


def test_with_no_namespace_it_covers_only_where_plain_writes_go(api):
    ann, bo = (api.as_new_key(name, namespaces=[name, "local"]) for name in ("ann", "bo"))
    ann.store("Ann's own")
    bo.remember("Bo's shared fact", memory_type="semantic")
    assert erase(ann, created_before="2999-01-01")["count"] == 1
    assert ann.listed() == ["Bo's shared fact"]
    assert erase(ann, created_before="2999-01-01", namespace="local")["count"] == 1


def test_a_key_may_erase_what_it_may_write(api):
    ann = api.as_new_key("ann", namespaces=["ann", "team:a"])
    for namespace in ("ann", "team:a", "team:b"):
        api.store(namespace, namespace=namespace)
    ann.refused(403, "POST", "memories/erase", {"namespace": "team:b"})
    api.as_new_key("ann", role="read").refused(403, "POST", "memories/erase", {"namespace": "ann"})
    assert erase(ann, namespace="ann")["count"] == erase(ann, namespace="team:*")["count"] == 1
    assert api.listed(namespace="*") == ["team:b"]


def test_pinned_is_a_filter(api):
    api.store_all([{"content": "Pinned note", "pinned": True}, "Plain note"])
    assert api.listed(pinned=True) == api.recalled("note", pinned=True) == ["Pinned note"]
    assert api.found("note", filters={"pinned": False}) == ["Plain note"]
    assert erase(api, pinned=False)["count"] == 1
