import pytest

from tests.support.tasks import DAILY, run_task, state_of


def test_promotion_by_hand_clears_the_ttl_and_a_second_changes_nothing(api, clock):
    memory = api.store("Invoices go to finance", ttl=60)
    promoted = api.ok("POST", f"memories/{memory['id']}/promote")
    assert (promoted["memory_type"], promoted["metadata"]["ttl"]) == ("long_term", None)
    clock.advance(days=1)
    assert api.ok("POST", f"memories/{memory['id']}/promote") == promoted
    assert [event["type"] for event in api.history(memory["id"])] == ["created", "promoted"]


def test_an_archived_memory_is_hidden_and_says_when_and_why(api, clock):
    memory = api.store("Invoices go to finance")
    api.delete(memory["id"])
    api.refused(404, "GET", f"memories/{memory['id']}")
    api.refused(404, "POST", f"memories/{memory['id']}/promote")
    assert api.listed() == api.found("invoices") == []
    metadata = api.peek(memory["id"])["metadata"]
    assert (metadata["archived_at"], metadata["archive_reason"]) == (clock.iso(), "deleted")


@pytest.mark.parametrize(("method", "path"), [("POST", "/restore"), ("PUT", ""), ("PATCH", "")])
def test_a_restored_memory_has_its_connections_and_no_task_takes_it(api, clock, method, path):
    memory = api.store("Invoices go to finance", ttl=60, health=8)
    other = api.store("Finance sits on floor three", pinned=True)
    api.connect(memory["id"], other["id"])
    clock.advance(seconds=60)
    run_task(api, "expire_short_term")
    clock.advance(days=40)
    api.ok(method, f"memories/{memory['id']}{path}", {} if path else {"tags": ["back"]})
    assert [run_task(api, name)["count"] for name in DAILY] == [0] * 4
    back = api.peek(memory["id"], include_connections=True)
    assert [back["metadata"][name] for name in ("health", "ttl", "archived_at")] == [
        100,
        None,
        None,
    ]
    assert [connection["target_id"] for connection in back["connections"]] == [other["id"]]
    assert api.found("invoices", limit=1) == [memory["content"]]


@pytest.mark.parametrize("how", ["restore", "update"])
def test_a_restored_memory_has_the_time_that_it_had_left(api, clock, how):
    memory = api.store("The door code is 4711", ttl=5 * 86_400)
    clock.advance(days=2)
    api.ok("POST", "memories/prune", {"namespace": "default", "min_salience": 1})
    clock.advance(days=20)
    back = getattr(api, how)(memory["id"])["metadata"]
    assert back["expires_at"] == back["forgotten_at"] == clock.iso(days=3)


def test_an_update_that_says_archived_leaves_it_archived(api):
    memory = api.store("Invoices go to finance")
    api.delete(memory["id"])
    assert api.update(memory["id"], archived=True, tags=["old"])["metadata"]["tags"] == ["old"]
    assert state_of(memory) == "deleted"


def test_it_returns_as_superseded_if_its_key_has_a_new_holder(api):
    old = api.store("Lives in Oslo", key="city")
    api.delete(old["id"])
    new = api.store("Lives in Bergen", key="city")
    assert api.restore(old["id"])["metadata"]["superseded_by"] == new["id"]
    assert api.listed() == [new["content"]]


def test_a_hard_delete_works_in_any_state_and_cannot_be_undone(api):
    superseded, archived = api.store("Lives in Oslo", key="city"), api.store("Has a cat")
    live = api.store("Lives in Bergen", key="city")
    api.delete(archived["id"])
    for memory in (superseded, archived, live):
        api.delete(memory["id"], hard=True)
        api.refused(404, "POST", f"memories/{memory['id']}/restore")
