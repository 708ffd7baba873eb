import pytest

from tests.support.tasks import run_task, state_of

EXPIRY = "expire_short_term"


def fetched(api, times, content="Standup moved to 09:30", **fields):
    memory = api.store(content, **{"ttl": 60, **fields})
    for _ in range(times):
        api.get(memory["id"])
    return memory


def test_a_memory_is_archived_from_the_moment_its_ttl_runs_out(api, clock):
    memory = fetched(api, 0)
    clock.advance(seconds=59)
    assert run_task(api, EXPIRY)["count"] == 0
    clock.advance(seconds=1)
    run = run_task(api, EXPIRY)
    assert (run["count"], state_of(memory)) == (1, "expired")
    event = api.history(memory["id"])[-1]
    assert (event["type"], event["actor"], event["cause_id"]) == ("archived", EXPIRY, run["id"])
    assert run_task(api, EXPIRY)["count"] == 0


def test_three_fetches_turn_expiry_into_promotion_and_two_do_not(api, clock):
    twice, thrice = fetched(api, 2), fetched(api, 3)
    run_task(api, EXPIRY)
    assert api.peek(thrice["id"])["memory_type"] == "short_term"
    clock.advance(seconds=61)
    assert run_task(api, EXPIRY)["count"] == 2
    promoted = api.get(thrice["id"])
    assert promoted["memory_type"] == "long_term"
    assert promoted["metadata"]["ttl"] is promoted["metadata"]["expires_at"] is None
    assert state_of(twice) == "expired"


def test_being_found_earns_no_promotion(api, clock):
    memory = fetched(api, 0, ttl=4 * 86_400)
    for _ in range(4):
        assert api.found("standup")
        clock.advance(days=1)
    run_task(api, EXPIRY)
    assert state_of(memory) == "expired"


def test_a_memory_with_no_ttl_or_a_pin_or_a_successor_does_not_expire(api, clock):
    plain, pinned, old = api.store("No ttl"), fetched(api, 0, pinned=True), fetched(api, 0)
    api.store("Standup moved to 10:00", supersedes=old["id"])
    clock.advance(days=2)
    assert run_task(api, EXPIRY)["count"] == 0
    assert [state_of(memory) for memory in (plain, pinned, old)] == ["live", "live", "superseded"]


def test_a_ttl_set_by_an_update_counts_from_that_update(api, clock):
    memory = fetched(api, 0)
    clock.advance(seconds=50)
    api.update(memory["id"], ttl=60)
    clock.advance(seconds=59)
    assert run_task(api, EXPIRY)["count"] == 0
    clock.advance(seconds=1)
    assert run_task(api, EXPIRY)["count"] == 1


def test_reads_treat_a_lapsed_memory_as_archived_so_late_fetches_cannot_save_it(api, clock):
    memory = fetched(api, 2)
    clock.advance(seconds=60)
    api.refused(404, "GET", f"memories/{memory['id']}")
    assert api.listed() == api.found("standup") == api.recalled("standup") == []
    assert api.ok("GET", "stats")["stats"]["total_memories"] == 0
    assert api.listed(state="archived") == [memory["content"]]
    run_task(api, EXPIRY)
    assert state_of(memory) == "expired"


@pytest.mark.parametrize(
    ("method", "path", "body", "state"),
    [
        ("POST", "memories/{}/promote", None, "live"),
        ("POST", "memories/{}/restore", None, "live"),
        ("PATCH", "memories/{}", {"tags": ["kept"]}, "live"),
        ("DELETE", "memories/{}", None, "deleted"),
        ("POST", "memories/prune", {"namespace": "default"}, "pruned"),
    ],
)
def test_writes_still_reach_a_lapsed_memory(api, clock, method, path, body, state):
    memory = fetched(api, 0)
    clock.advance(seconds=61)
    api.ok(method, path.format(memory["id"]), body)
    assert run_task(api, EXPIRY)["count"] == 0
    assert state_of(memory) == state


def test_expiry_goes_on_past_one_batch_and_across_namespaces(api, clock, monkeypatch):
    monkeypatch.setattr("memories.upkeep.aging.BATCH", 3)
    api.store_all([{"content": f"Note {n}", "namespace": f"n{n % 3}"} for n in range(8)], ttl=5)
    clock.advance(seconds=5)
    assert run_task(api, EXPIRY)["count"] == 8


def test_cleanup_deletes_only_what_was_archived_over_30_days_ago(api, clock):
    archived, kept = api.store("Old address"), api.store("New address")
    api.delete(archived["id"])
    clock.advance(days=30)
    assert run_task(api, "cleanup_archived")["count"] == 0
    clock.advance(seconds=1)
    assert run_task(api, "cleanup_archived")["count"] == 1
    assert (state_of(archived), state_of(kept)) == (None, "live")
    assert [event["type"] for event in api.history(archived["id"])] == ["deleted"]


def test_a_superseded_memory_is_archived_once_its_successor_is_cleaned_up(api, clock, settings):
    settings.REMEM_ARCHIVE_RETENTION_DAYS = 2
    old = api.store("Works at Acme", key="job")
    api.delete(api.store("Works at Birch", key="job")["id"])
    clock.advance(days=3)
    run_task(api, "cleanup_archived")
    assert api.peek(old["id"])["metadata"]["archive_reason"] == "superseded"
