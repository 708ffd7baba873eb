import itertools
from datetime import timedelta

import pytest

from memories.models import Memory
from memories.rules import forecast
from tests.support.tasks import pass_days, run_task, state_of

DAY = 86_400


def forgotten_at(api, memory):
    return api.peek(memory["id"])["metadata"]["forgotten_at"]


@pytest.mark.parametrize(
    ("fields", "days"),
    [
        ({}, 13),
        ({"memory_type": "long_term"}, 50),
        ({"arousal": 0.8}, 80),
        ({"ttl": 2 * DAY}, 2),
        ({"ttl": 20 * DAY, "health": 0}, 20),
        ({"key": "lease"}, None),
        ({"ttl": 20 * DAY, "auto_forget": False}, 20),
        ({"health": 0}, 0),
        ({"health": 5e-324}, 1),
        ({"health": 0, "arousal": 1}, 30),
        ({"auto_forget": False}, None),
        ({"pinned": True, "ttl": 60}, None),
    ],
)
def test_a_new_memory_says_when_it_will_go_and_lists_filter_by_that(api, clock, fields, days):
    memory = api.store("The lease ends in May", **fields)
    assert memory["metadata"]["forgotten_at"] == (None if days is None else clock.iso(days=days))
    last = 9999 if days is None else days
    assert api.listed(forgotten_before=clock.iso(days=last, seconds=-1)) == []
    assert bool(api.listed(forgotten_before=clock.iso(days=last))) == (days is not None)


@pytest.mark.parametrize("order", [1, -1], ids=["expiry first", "forgetting first"])
def test_the_forecast_sees_a_promotion_coming(api, clock, order):
    memory = api.store("The lease ends in May", ttl=int(10.5 * DAY), health=0)
    for _ in range(3):
        api.get(memory["id"])
    # Its health is 30, which lasts 15 days once it is long-term.
    foreseen = clock.iso(days=25.5)
    assert forgotten_at(api, memory) == foreseen
    pass_days(clock, 9, ["active_forgetting"])
    clock.advance(days=1.5)
    for name in ("expire_short_term", "active_forgetting")[::order]:
        run_task(api, name)
    assert forgotten_at(api, memory) == foreseen
    pass_days(clock, 14, ["active_forgetting"])
    assert state_of(memory) == "live"
    pass_days(clock, 1)
    assert state_of(memory) == "forgotten"


def test_an_entity_has_no_date_while_a_live_memory_references_it(api, clock):
    graph = {"entities": [{"name": f"Team {name}"} for name in "ABCDEF"]}
    memory = api.store("All teams met", auto_forget=False, graph_extraction=graph)
    entities = api.ok("GET", "memories", tags="__entity__")["memories"]
    assert {entity["metadata"]["forgotten_at"] for entity in entities} == {None}
    assert api.listed(forgotten_before=clock.iso(days=99)) == []
    api.delete(memory["id"])
    assert forgotten_at(api, entities[0]) == clock.iso(days=50)
    assert len(api.listed(forgotten_before=clock.iso(days=99))) == 6


def test_one_query_serves_a_whole_page_of_entities(api, clock, django_assert_num_queries):
    api.store("All teams met", graph_extraction={"entities": [{"name": n} for n in "ABCDEF"]})
    page = list(Memory.objects.all())
    with django_assert_num_queries(1):
        forecast.prepare(page, clock.now)
        assert [forecast.forgotten_at(memory) for memory in page].count(None) == 6


def test_the_python_and_the_sql_form_agree(db, clock):
    now = clock.now
    moments = [now + timedelta(days=days) for days in (-20, -1, 0, 0.5, 2, 13, 40)]
    options = {
        "health": [0, 5e-324, 7.5, 16, 100],
        "access_count": [2, 3],
        "auto_forget": [True, False],
        "charged_until": moments[1:3],
    }
    kinds = [{"expires_at": moment} for moment in (None, *moments)]
    kinds += [{"tier": "long_term", "flashbulb_until": moment} for moment in (None, *moments)]
    kinds += [{"expires_at": now, "pinned": True}, {"expires_at": now, "state": "superseded"}]
    times = dict.fromkeys(["created_at", "updated_at", "accessed_at", "decayed_until"], now)
    Memory.objects.bulk_create(
        Memory(seq=seq, **times, **kind, **dict(zip(options, values, strict=True)))
        for seq, (kind, *values) in enumerate(itertools.product(kinds, *options.values()))
    )
    memories = Memory.objects.annotate(foreseen=forecast.expression(now))
    assert len({memory.foreseen for memory in memories}) > 20
    assert [vars(m) for m in memories if m.foreseen != forecast.forgotten_at(m)] == []
    dates = {memory.seq: memory.foreseen for memory in memories if memory.foreseen}
    for moment in set(dates.values()):
        listed = forecast.forgotten_before(Memory.objects.all(), moment, now)
        due = {seq for seq, date in dates.items() if date <= moment}
        assert set(listed.values_list("seq", flat=True)) == due
