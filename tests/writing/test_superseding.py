from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from memories.access import Caller
from memories.errors import NotFound
from memories.models import Memory
from memories.writing import lifecycle


def test_a_superseded_memory_leaves_every_read_but_by_id_and_as_of(api, clock):
    acme = api.remember("Works at Acme", created_at=clock.iso(days=-90))
    birch = api.remember("Works at Birch", supersedes=acme["id"])

    assert api.recalled("Where does she work?") == api.listed() == ["Works at Birch"]
    assert api.found("Acme", search_type="keyword") == []
    assert api.ok("GET", "stats")["stats"]["total_memories"] == 1
    assert api.listed(state="superseded") == ["Works at Acme"]
    assert api.get(acme["id"])["metadata"]["superseded_by"] == birch["id"]
    assert api.recalled("Where does she work?", as_of=clock.iso(days=-30)) == ["Works at Acme"]
    assert api.recalled("Where does she work?", as_of=clock.iso()) == ["Works at Birch"]
    assert api.recalled("Where does she work?", as_of=clock.iso(days=-91)) == []


def test_the_successor_inherits_the_pin_and_the_tier_unless_told_otherwise(api):
    first = api.store("v1", key="k", pinned=True, memory_type="long_term")
    second = api.store("v2", supersedes=first["id"], key="k")
    assert (second["memory_type"], second["metadata"]["pinned"]) == ("long_term", True)
    third = api.store("v3", key="k", pinned=False, memory_type="short_term")
    assert (third["memory_type"], third["metadata"]["pinned"]) == ("short_term", False)


def test_only_a_live_memory_of_the_same_namespace_can_be_superseded(api):
    old = api.store("v1")
    body = {"content": "v2", "supersedes": old["id"]}
    assert "namespace" in api.refused(422, "POST", "memories", {**body, "namespace": "other"})
    new = api.ok("POST", "memories", body)
    assert new["id"] in api.refused(409, "POST", "memories", body)


def test_a_key_holds_one_memory_in_each_namespace(api):
    api.store("Lives in Oslo", key="home-city")
    api.store("Lives in Rome", key="home-city", namespace="other")
    api.store("Lives in Bern", key="home-city")
    assert api.listed(key="home-city", namespace="*") == ["Lives in Bern", "Lives in Rome"]


def test_the_same_content_under_a_key_edits_the_holder(api):
    first = api.store("Lives in Oslo", key="home-city", importance=0.8)
    response = api.call(
        "POST", "memories", {"content": "Lives in Oslo", "key": "home-city", "tags": ["t"]}
    )
    again = response.json()
    assert (response.status_code, again["id"]) == (200, first["id"])
    assert (again["metadata"]["tags"], again["metadata"]["importance"]) == (["t"], 0.8)


def test_retrying_a_write_that_supersedes_changes_nothing(api, clock):
    old = api.store("v1")
    fields = {"key": "k", "supersedes": old["id"], "arousal": 0.9, "importance": 0.2, "ttl": 5}
    assert api.store("v2", **fields) == api.store("v2", **fields)


def test_twenty_retries_at_once_store_one_memory(api, transactional_db):
    def write(_):
        try:
            return api.call("POST", "memories", {"content": "Lives in Oslo", "key": "home-city"})
        finally:
            connection.close()

    with ThreadPoolExecutor(20) as pool:
        responses = list(pool.map(write, range(20)))
    assert sorted(response.status_code for response in responses) == [200] * 19 + [201]
    assert len({response.json()["id"] for response in responses}) == 1


def test_a_write_dated_before_the_holder_takes_its_place_in_time(api):
    api.store("Lives in Oslo", key="home", created_at="2020-01-01")
    holder = api.store("Lives in Bern", key="home", created_at="2024-01-01")
    late = api.store("Lives in Rome", key="home", created_at="2022-01-01")

    assert late["metadata"]["superseded_by"] == holder["id"]
    assert api.store("Lives in Rome", key="home", created_at="2022-01-01")["id"] == late["id"]
    for year, city in [(2021, "Oslo"), (2023, "Rome"), (2025, "Bern")]:
        assert api.recalled("lives", as_of=f"{year}-01-01") == [f"Lives in {city}"]
    assert api.recalled("lives") == ["Lives in Bern"]


def test_a_batch_writes_to_one_key_in_order(api):
    first, second, third = api.store_all(["v1", "v2", "v2"], key="k")
    assert first["metadata"]["superseded_by"] == second["id"] == third["id"]
    assert api.listed() == ["v2"]


def test_storing_again_what_was_archived_under_a_key_gives_one_live_memory(api):
    old = api.store("X", key="k")
    api.delete(old["id"])
    new = api.store("X", key="k")
    assert api.listed() == ["X"]
    assert api.restore(old["id"])["metadata"]["superseded_by"] == new["id"]
    assert api.listed() == api.found("X") == ["X"]


def test_a_restored_value_holds_only_until_the_next_one_under_its_key(api):
    oslo = api.store("Lives in Oslo", key="home", created_at="2020-01-01")
    api.delete(oslo["id"])
    api.store("Lives in Rome", key="home", created_at="2022-01-01")
    holder = api.store("Lives in Bern", key="home", created_at="2024-01-01")

    assert api.restore(oslo["id"])["metadata"]["superseded_by"] == holder["id"]
    for year, city in [(2021, "Oslo"), (2023, "Rome"), (2025, "Bern")]:
        assert api.recalled("lives", as_of=f"{year}-01-01") == [f"Lives in {city}"]


@pytest.mark.parametrize("write", ["store", "remember"])
@pytest.mark.parametrize("content", ["Works from Faro", "Works from Oslo"], ids=["new", "same"])
def test_a_value_with_a_ttl_expires_though_the_last_one_was_pinned(api, clock, write, content):
    api.remember("Works from Oslo", key="place", pinned=True)
    getattr(api, write)(content, key="place", ttl=60)
    assert api.listed() == [content]
    clock.advance(seconds=60)
    assert api.listed() == []


def test_a_lapsed_holder_gives_up_its_key(api, clock):
    old = api.store("X", key="k", ttl=5)
    clock.advance(seconds=5)
    assert api.store("X", key="k")["id"] != old["id"]
    assert api.peek(old["id"])["metadata"]["archive_reason"] == "expired"


def test_a_superseded_memory_is_archived_once_its_successor_is_gone(api):
    old, new = api.store_all(["v1", "v2"], key="k")
    api.delete(new["id"], hard=True)
    assert api.peek(old["id"])["metadata"]["archive_reason"] == "superseded"
    api.restore(old["id"])
    assert api.listed() == ["v1"]


def chain(api, *cities, **fields):
    """Each supersedes the one before it by id, a year later."""
    memories = [{"id": None}]
    for year, city in enumerate(cities, 2020):
        previous, date = memories[-1]["id"], f"{year}-01-01"
        memories.append(
            api.store(f"Lives in {city}", supersedes=previous, created_at=date, **fields)
        )
    return [memory["id"] for memory in memories[1:]]


def test_a_successor_by_id_inherits_the_key_and_being_kept(api):
    old = api.store("v1", key="k", auto_forget=False)
    new = api.store("v2", supersedes=old["id"])["metadata"]
    assert (new["key"], new["auto_forget"]) == ("k", False)
    assert api.store("v3", key="k")["metadata"]["auto_forget"] is False
    assert api.store("v4", key="k", auto_forget=True)["metadata"]["auto_forget"] is True
    assert api.listed() == ["v4"]


@pytest.mark.parametrize("middle", ["stays", "archived", "erased"])
def test_the_first_of_a_chain_returns_superseded(api, middle):
    a, b, _ = chain(api, "Oslo", "Rome", "Bern")
    api.delete(a)
    if middle != "stays":
        api.delete(b, hard=middle == "erased")
    api.restore(a)
    assert api.listed() == ["Lives in Bern"]
    assert api.recalled("lives", as_of="2020-06-01") == ["Lives in Oslo"]


def test_of_a_chain_that_was_all_archived_the_first_to_return_stays_live(api):
    for id in (ids := chain(api, "Oslo", "Rome", "Bern")):
        api.delete(id)
    for id in ids:
        api.restore(id)
    assert api.listed() == api.recalled("lives", as_of="2021-06-01") == ["Lives in Oslo"]


def test_a_successor_dated_before_its_chain_leaves_one_value_at_any_time(api):
    *_, last = chain(api, "Oslo", "Rome", "Bern")
    api.store("Lives in Graz", supersedes=last, created_at="2020-06-01")
    assert api.recalled("lives", as_of="2020-03-01") == ["Lives in Oslo"]
    for date in ("2020-09-01", "2021-06-01", "2023-01-01"):
        assert api.recalled("lives", as_of=date) == ["Lives in Graz"]


def test_forty_writes_to_a_key_at_once_follow_each_other_in_time(api, transactional_db):
    def write(number):
        try:
            api.remember(f"Value {number}", key="k", memory_type=["semantic", None][number % 2])
        finally:
            connection.close()

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(write, range(40)))
    values = list(Memory.objects.order_by("created_at"))
    assert [m.superseded_at for m in values] == [m.created_at for m in values[1:]] + [None]
    for memory in values:
        assert api.recalled("value", as_of=memory.created_at.isoformat()) == [memory.content]


def test_a_bare_date_as_the_end_of_a_span_includes_that_day(api):
    api.store("Lunch", created_at="2026-03-05T12:00:00Z")
    for day, expected in [("2026-03-05", ["Lunch"]), ("20260305", ["Lunch"]), ("2026-03-04", [])]:
        assert api.recalled("lunch", as_of=day) == expected
        assert api.listed(created_after=day, created_before=day) == expected
    assert api.recalled("lunch", as_of="2026-03-05T00:00") == []


def test_a_stored_memory_takes_over_as_a_new_one_would(api):
    old = api.remember("Works at Acme", key="job", pinned=True, created_at="2020-01-01")["id"]
    new = api.store("Works at Birch", created_at="2022-01-01")["id"]
    for _ in range(2):
        memory = api.update(new, supersedes=old)
    inherited = [memory["metadata"][name] for name in ("key", "pinned", "auto_forget")]
    assert (memory["memory_type"], inherited) == ("long_term", ["job", True, False])
    assert api.recalled("works") == ["Works at Birch"]
    assert api.recalled("works", as_of="2021-01-01") == ["Works at Acme"]


def test_two_pasts_that_are_joined_have_one_value_at_a_time(api):
    acme = api.store("Works at Acme", created_at="2020-01-01")["id"]
    birch = api.store("Works at Birch", created_at="2021-01-01", key="job")["id"]
    cedar = api.store("Works at Cedar", created_at="2022-01-01", supersedes=acme)["id"]
    api.update(cedar, supersedes=birch)
    for year, name in ((2020, "Acme"), (2021, "Birch"), (2022, "Cedar")):
        assert api.recalled("works", as_of=f"{year}-06-01") == [f"Works at {name}"]
    assert api.peek(acme)["metadata"]["key"] == "job"


def test_an_edit_that_cannot_supersede_changes_nothing(api):
    old, new = (memory["id"] for memory in api.store_all("ab", key="k"))
    other, elsewhere = api.store("c")["id"], api.store("d", namespace="local")["id"]
    for status, memory, body in [
        (409, old, {"supersedes": new}),
        (409, other, {"supersedes": old}),
        (409, other, {"supersedes": new, "archived": True}),
        (422, other, {"supersedes": other}),
        (422, other, {"supersedes": elsewhere}),
    ]:
        detail = api.refused(status, "PATCH", f"memories/{memory}", {**body, "content": "x"})
        assert detail.startswith("supersedes:")
    assert api.listed() == ["d", "c", "b"]


def test_forgetting_by_key_does_not_reach_a_value_that_another_actor_has_shared(api, clock):
    api.store("Porto", key="office", namespace="local")
    bo = Caller("bo", "write", ("bo", "local"))
    with pytest.raises(NotFound):
        lifecycle.holder("office", None, by=bo, now=clock.now)
    assert lifecycle.holder("office", "local", by=bo, now=clock.now).content == "Porto"
    writer = Caller("default", "write", ("default", "local"))
    assert lifecycle.holder("office", None, by=writer, now=clock.now).content == "Porto"


@pytest.mark.parametrize("route", ["store", "remember"])
def test_the_answer_names_what_a_write_replaced(api, route):
    write = getattr(api, route)
    peanuts = write("peanuts", key="allergy")
    penicillin = write("penicillin", key="allergy")
    assert "replaced" not in peanuts
    assert penicillin["replaced"] == [{"id": peanuts["id"], "content": "peanuts"}]
    assert write("penicillin", key="allergy")["replaced"] == penicillin["replaced"]
    assert write("none", supersedes=penicillin["id"])["replaced"][0]["content"] == "penicillin"


def test_so_does_each_answer_of_a_batch(api):
    first, second = api.store_all(["peanuts", "penicillin"], key="allergy")
    assert second["replaced"] == [{"id": first["id"], "content": "peanuts"}]


def test_remember_says_so_if_its_key_has_a_later_value(api):
    later = api.remember("Lisbon", key="home")
    assert (
        api.remember("Porto", key="home", created_at="2020-01-01")["superseded_by"] == later["id"]
    )
