import uuid

import pytest

from memories.models import Memory


def test_a_memory_starts_with_the_defaults(api, clock):
    memory = api.store("Standup moved to 09:30")
    assert uuid.UUID(memory.pop("id")).version == 4
    assert memory == {
        "content": "Standup moved to 09:30",
        "memory_type": "short_term",
        "kind": "episodic",
        "namespace": "default",
        "connections": [],
        "metadata": {
            **dict.fromkeys(["created_at", "updated_at", "accessed_at"], "2026-03-02T12:00:00Z"),
            **dict.fromkeys(["source", "last_recalled_at", "flashbulb_until", "ttl", "expires_at"]),
            **dict.fromkeys(["author", "thread_id", "key", "superseded_by", "merged_into"]),
            **dict.fromkeys(["archived_at", "archive_reason", "reworded_at"]),
            "access_count": 0,
            "tags": [],
            "importance": 0.5,
            "salience": 0.5,
            "emotional_valence": 0,
            "arousal": 0,
            "health": 100,
            "decay_factor": 0.005,
            "forgotten_at": clock.iso(days=13),
            "pinned": False,
            "auto_forget": True,
            "properties": {},
        },
    }


def test_what_was_stored_is_what_is_read(api):
    stored = api.store(
        "  Größe\t😀 \\N 'quoted' \r\n",
        memory_type="long_term",
        tags=["a,b", 'say "hi"', "NULL"],
        properties={"big": 10**30, "deep": {"list": [1.5, None, True]}},
        source="",
        author="Ann",
        thread_id="t-1",
        emotional_valence=-1,
        decay_factor=1e300,
    )
    assert stored["content"] == "  Größe\t😀 \\N 'quoted' \r\n"
    assert stored["kind"] == "semantic"
    assert api.peek(stored["id"]) == stored
    assert api.search("Größe")[0]["memory"]["metadata"]["properties"]["big"] == 10**30


def test_null_counts_as_left_out(api):
    memory = api.store("x", memory_type=None, importance=None, tags=None, namespace=None)
    assert (memory["memory_type"], memory["metadata"]["importance"]) == ("short_term", 0.5)


@pytest.mark.parametrize("field", ["importance", "salience"])
def test_importance_and_salience_set_each_other(api, field):
    metadata = api.store("x", **{field: 0})["metadata"]
    assert (metadata["importance"], metadata["salience"]) == (0, 0)


def test_two_values_for_importance_are_refused(api):
    body = {"content": "x", "importance": 0.2, "salience": 0.3}
    assert "salience" in api.refused(422, "POST", "memories", body)


def test_a_long_term_memory_has_no_ttl(api):
    metadata = api.store("x", memory_type="long_term", ttl=60)["metadata"]
    assert (metadata["ttl"], metadata["expires_at"]) == (None, None)


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("2025-07-24T19:00:00-07:00", "2025-07-25T02:00:00Z"),
        ("2025-07-24T19:00:00", "2025-07-24T19:00:00Z"),
        ("2025-07-24 19:00:00.25z", "2025-07-24T19:00:00.250000Z"),
        ("2025-07-24", "2025-07-24T00:00:00Z"),
    ],
)
def test_a_backdated_memory_keeps_its_clocks_at_the_write(api, clock, given, stored):
    metadata = api.store("x", created_at=given, ttl=60)["metadata"]
    assert metadata["created_at"] == stored
    assert metadata["expires_at"] == clock.iso(seconds=60)


def test_a_batch_answers_in_order(api):
    contents = [f"note {n}" for n in range(30)]
    assert [memory["content"] for memory in api.store_all(contents)] == contents


def test_one_bad_memory_refuses_the_batch_and_is_named(api):
    batch = {"memories": [{"content": "fine"}, {"content": "x", "importance": 2}]}
    response = api.call("POST", "memories/batch", batch)
    assert response.status_code == 422
    assert list(response.json()["errors"]) == ["memories[1].importance"]
    assert not Memory.objects.exists()


def test_a_batch_that_fails_late_stores_nothing(api):
    batch = [{"content": "fine"}, {"content": "x", "supersedes": str(uuid.uuid4())}]
    api.refused(404, "POST", "memories/batch", {"memories": batch})
    assert api.listed() == []
    assert api.found("fine") == []
