"""What a fetch and being found do for a memory."""

from concurrent.futures import ThreadPoolExecutor

from django.db import connections

from memories.vocabulary import Tier


def counters(api, memory):
    metadata = api.peek(memory["id"])["metadata"]
    return metadata["health"], metadata["access_count"], metadata["last_recalled_at"]


def test_a_fetch_adds_health_up_to_100_and_counts(api, clock):
    memory = api.store("The gate code is 4711", health=85)
    clock.advance(hours=1)
    metadata = api.get(memory["id"])["metadata"]
    assert (metadata["health"], metadata["accessed_at"]) == (95, clock.iso())
    assert metadata["updated_at"] == memory["metadata"]["updated_at"]
    api.get(memory["id"])
    assert counters(api, memory) == (100, 2, clock.iso())


def test_listing_and_reading_with_include_archived_are_no_fetch(api):
    memory = api.store("The gate code is 4711", health=50)
    api.listed()
    api.peek(memory["id"])
    assert counters(api, memory) == (50, 0, None)


def test_being_found_adds_health_once_in_a_utc_day_and_is_no_fetch(api, clock):
    memory = api.store("The gate code is 4711", health=50)
    first = clock.iso()
    api.search("gate code")
    clock.advance(hours=12, seconds=-1)
    api.recall("gate code")
    assert counters(api, memory) == (60, 0, first)
    clock.advance(seconds=1)
    api.recall("gate code")
    assert counters(api, memory) == (70, 0, clock.iso())


def test_being_found_gives_a_long_term_memory_enough_for_a_week(api, clock):
    tiers = [{"content": f"A {tier} code", "memory_type": tier} for tier in Tier.values]
    memories = api.store_all(tiers, health=2)
    api.search("code")
    assert [counters(api, memory)[0] for memory in memories] == [12, 16]


def test_concurrent_fetches_lose_no_count(api, transactional_db):
    memory = api.store("The gate code is 4711")

    def fetch_often(_):
        for _ in range(10):
            api.get(memory["id"])
        connections.close_all()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fetch_often, range(4)))
    assert counters(api, memory)[1] == 40


def test_concurrent_recalls_all_teach_the_global_profile_while_it_is_read(api, transactional_db):
    api.store("The gate code is 4711")

    def recall_often(_):
        for _ in range(10):
            api.recall("gate code")
            api.ok("GET", "profiles")
        api.recall("gate code")
        connections.close_all()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(recall_often, range(4)))
    assert api.ok("GET", "profiles/global")["total_events"] == 44
