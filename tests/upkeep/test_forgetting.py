import pytest

from memories.access import Caller
from memories.models import Entry, Passage, PostingList
from memories.upkeep import aging
from tasks import schedules
from tests.support.tasks import pass_days, run_task, state_of

FORGETTING = "active_forgetting"
ACME = {"entities": [{"name": "Acme", "entity_type": "company"}]}


def health(api, memory):
    return api.peek(memory["id"])["metadata"]["health"]


def forget_daily(clock, days):
    pass_days(clock, days, [FORGETTING])


@pytest.mark.parametrize(("tier", "days", "left"), [("short_term", 13, 4), ("long_term", 50, 2)])
def test_an_untouched_memory_is_archived_on_day_13_or_50(api, clock, tier, days, left):
    memory = api.store("Parking is on level two", memory_type=tier)
    clock.advance(days=days - 3)
    forget_daily(clock, 2)
    clock.advance(days=1, seconds=-1)
    assert run_task(api, FORGETTING)["count"] == 0
    assert health(api, memory) == left
    clock.advance(seconds=1)
    assert run_task(api, FORGETTING)["count"] == 1
    assert (state_of(memory), health(api, memory)) == ("forgotten", 0)
    api.restore(memory["id"])
    assert (run_task(api, FORGETTING)["count"], health(api, memory)) == (0, 100)


@pytest.mark.parametrize("fields", [{"key": "parking"}, {"thread_id": "chat"}])
def test_a_memory_with_a_key_or_a_thread_is_only_forgotten_if_that_is_asked_for(api, clock, fields):
    kept = api.store("Parking is on level two", health=8, **fields)
    asked = api.store("Parking is free", health=8, namespace="other", auto_forget=True, **fields)
    forget_daily(clock, 1)
    assert (state_of(kept), state_of(asked)) == ("live", "forgotten")


def test_a_memory_lives_until_its_ttl_and_those_days_are_never_charged(api, clock):
    memory, freed = api.store_all(["The lease is signed", "The fee is paid"], ttl=365 * 86_400)
    clock.advance(days=360)
    forget_daily(clock, 2)
    api.update(freed["id"], ttl=0)
    pass_days(clock, 2)
    assert (health(api, memory), health(api, freed)) == (100, 84)
    pass_days(clock, 1)
    assert state_of(memory) == "expired"


def test_only_whole_days_are_charged_and_the_rest_stays_on_the_clock(api, clock):
    memory = api.store("Parking is on level two")
    seen = []
    for hours in (23, 13, 0, 12):
        clock.advance(hours=hours)
        run_task(api, FORGETTING)
        seen.append(health(api, memory))
    assert seen == [100, 92, 92, 84]
    assert api.peek(memory["id"])["metadata"]["updated_at"] == memory["metadata"]["updated_at"]


@pytest.mark.parametrize(
    "touch",
    [
        lambda api, id: api.get(id),
        lambda api, id: api.search("parking"),
        lambda api, id: api.update(id, tags=["car"]),
        lambda api, id: api.ok("POST", f"memories/{id}/promote"),
        lambda api, id: (api.delete(id), api.restore(id)),
    ],
    ids=["fetch", "search", "edit", "promotion", "restore"],
)
def test_a_touch_restarts_the_clock(api, clock, touch):
    memory = api.store("Parking is on level two")
    clock.advance(hours=23)
    touch(api, memory["id"])
    clock.advance(hours=23)
    assert run_task(api, FORGETTING)["count"] == 0
    clock.advance(hours=1)
    assert run_task(api, FORGETTING)["count"] == 1


def test_a_backdated_memory_counts_from_its_write(api, clock):
    api.store("Parking is on level two", created_at="2020-01-01")
    assert run_task(api, FORGETTING)["count"] == 0


def test_a_memory_set_to_no_health_goes_at_the_next_run(api, clock):
    memory = api.store("Parking is on level two")
    api.update(memory["id"], health=0)
    run_task(api, FORGETTING)
    assert state_of(memory) == "forgotten"


def test_with_hard_delete_on_it_is_deleted_at_once(api, clock, settings):
    settings.REMEM_FORGETTING_HARD_DELETE = True
    memory = api.store("Parking is on level two", health=8)
    forget_daily(clock, 1)
    assert state_of(memory) is None
    assert not any(table.objects.exists() for table in (Entry, Passage, PostingList))
    [event] = api.history(memory["id"])
    assert (event["type"], event["reason"]) == ("deleted", "forgotten")


@pytest.mark.parametrize(("field", "safe"), [("pinned", True), ("auto_forget", False)])
def test_days_that_were_skipped_are_never_charged_later(api, clock, field, safe):
    memory = api.store("Parking is on level two", **{field: safe})
    forget_daily(clock, 4)
    api.update(memory["id"], **{field: not safe})
    forget_daily(clock, 1)
    assert health(api, memory) == 92


def test_a_lapsed_memory_is_left_for_expiry_to_archive(api, clock):
    memory = api.store("Parking is on level two", ttl=60)
    clock.advance(days=14)
    run_task(api, FORGETTING)
    run_task(api, "expire_short_term")
    assert state_of(memory) == "expired"


@pytest.mark.parametrize(("days_off", "left"), [(3, 76), (4, 76), (200, 76), (2, 84)])
def test_the_first_run_after_an_outage_charges_three_days_at_most(api, clock, days_off, left):
    memory = api.store("Parking is on level two")
    run_task(api, FORGETTING)
    clock.advance(days=days_off)
    run_task(api, FORGETTING)
    assert run_task(api, FORGETTING)["count"] == 0
    assert health(api, memory) == left
    forget_daily(clock, 1)
    assert health(api, memory) == left - 8


@pytest.mark.parametrize(("seconds_late", "left"), [(0, 58), (1, 94)])
def test_an_outage_is_a_gap_of_over_three_intervals(api, clock, settings, seconds_late, left):
    settings.REMEM_TASK_INTERVALS = {**settings.REMEM_TASK_INTERVALS, FORGETTING: 7 * 86_400}
    memory = api.store("Parking is on level two", memory_type="long_term")
    run_task(api, FORGETTING)
    clock.advance(days=21, seconds=seconds_late)
    run_task(api, FORGETTING)
    assert health(api, memory) == left


def test_an_outage_before_the_very_first_run_is_forgiven_too(api, clock):
    schedules.install()
    memory = api.store("Parking is on level two")
    clock.advance(days=60)
    schedules.install()
    run_task(api, FORGETTING)
    assert health(api, memory) == 76


def test_an_entity_is_not_charged_while_a_live_memory_references_it(api, clock):
    memory = api.store("Acme signed", auto_forget=False, graph_extraction=ACME)
    [entity] = api.ok("GET", "memories", tags="__entity__")["memories"]
    api.update(entity["id"], health=4)
    forget_daily(clock, 5)
    assert health(api, entity) == 4
    api.delete(memory["id"])
    forget_daily(clock, 1)
    assert health(api, entity) == 2
    forget_daily(clock, 1)
    assert state_of(entity) == "forgotten"


def test_over_a_year_what_is_searched_for_or_pinned_survives(api, clock):
    used = api.store("The VPN gateway is vpn.example.org", memory_type="long_term")
    pinned = api.store("Blood type is AB negative", pinned=True)
    untouched = api.store("The plant needs little water", memory_type="long_term")
    for _ in range(52):
        assert api.found("VPN gateway", limit=1) == [used["content"]]
        clock.advance(weeks=1)
        aging.forget(after_outage=False, by=Caller.operator(FORGETTING), now=clock.now)
    states = [state_of(memory) for memory in (used, pinned, untouched)]
    assert states == ["live", "live", "forgotten"]
