import pytest


def test_new_content_keeps_the_rest_and_is_found_by_its_own_words(api, clock):
    memory = api.store("The cat is called Pixel", tags=["pets"], properties={"n": 1}, ttl=600)
    clock.advance(seconds=10)
    edited = api.update(memory["id"], content="The parrot speaks Dutch", tags=None)

    moved = {"updated_at": clock.iso(), "reworded_at": clock.iso()}
    assert edited["metadata"] == {**memory["metadata"], **moved}
    assert api.peek(memory["id"]) == edited
    assert api.found("parrot", search_type="keyword") == ["The parrot speaks Dutch"]
    assert api.found("Pixel", search_type="keyword") == []
    assert api.search("a talking bird")[0]["score"] > api.search("a kitten named Pixel")[0]["score"]


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
def test_every_editable_field_changes(api, method):
    values = {
        "tags": ["b"],
        "importance": 0.9,
        "emotional_valence": -0.5,
        "arousal": 0.3,
        "health": 40,
        "source": "chat",
        "properties": {"k": True},
        "pinned": True,
        "auto_forget": False,
        "ttl": 99,
        "decay_factor": 0,
    }
    memory = api.store("x", properties={"k": 1})
    api.ok(method, f"memories/{memory['id']}", values)
    metadata = api.peek(memory["id"])["metadata"]
    assert {name: metadata[name] for name in values} == values
    assert metadata["properties"]["k"] is True
    assert metadata["salience"] == 0.9


def test_the_history_tells_who_changed_what_and_in_which_request(api, clock):
    ann = api.as_new_key("ann")
    memory = ann.store("first wording", tags=["a"])
    clock.advance(minutes=1)
    response = ann.call("PATCH", f"memories/{memory['id']}", {"content": "second", "tags": ["a"]})
    api.ok("POST", f"memories/{memory['id']}/promote")
    api.delete(memory["id"])
    api.restore(memory["id"])

    events = ann.history(memory["id"])
    assert [event["type"] for event in events] == [
        "created",
        "edited",
        "promoted",
        "archived",
        "restored",
    ]
    assert events[1] == {
        "type": "edited",
        "at": clock.iso(),
        "actor": "ann",
        "reason": "",
        "cause_id": response["X-Request-ID"],
        "old": {"content": "first wording"},
    }
    assert (events[3]["actor"], events[3]["reason"]) == ("default", "deleted")


def test_an_edit_that_changes_nothing_leaves_no_event(api):
    memory = api.store("same")
    api.update(memory["id"], content="same")
    assert len(api.history(memory["id"])) == 1


def test_archiving_by_update_keeps_the_edit_for_later(api):
    memory = api.store("old words")
    archived = api.update(memory["id"], content="new words", archived=True)
    assert archived["metadata"]["archive_reason"] == "deleted"
    assert api.found("words", search_type="keyword") == []
    api.update(memory["id"], archived=False)
    assert api.found("new", search_type="keyword") == ["new words"]


def test_sending_a_huge_number_in_properties_again_is_no_edit(api):
    memory = api.store("x", properties={"mass": 5.97e24})
    api.update(memory["id"], properties={"mass": 5.97e24})
    assert [event["type"] for event in api.history(memory["id"])] == ["created"]
