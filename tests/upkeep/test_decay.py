import math

import pytest

from tests.support.tasks import run_task

DECAY = "apply_importance_decay"


def long_term(api, **fields):
    return api.store("The office is in Lyon", memory_type="long_term", importance=0.8, **fields)


def importance(api, memory):
    return api.peek(memory["id"])["metadata"]["importance"]


def after(days, start=0.8, factor=0.005):
    return pytest.approx(start * math.exp(-factor * days))


def test_a_second_run_changes_nothing_and_updated_at_never_moves(api, clock):
    memory = long_term(api)
    clock.advance(days=10)
    assert run_task(api, DECAY)["count"] == 1
    once = api.peek(memory["id"])["metadata"]
    assert (once["importance"], once["salience"]) == (after(10), 0.8)
    clock.advance(seconds=1)
    assert run_task(api, DECAY)["count"] == 0
    assert api.peek(memory["id"])["metadata"] == once
    assert once["updated_at"] == memory["metadata"]["updated_at"]
    assert len(api.history(memory["id"])) == 1


def test_many_runs_come_to_the_same_as_one(api, clock):
    memory = long_term(api)
    for hours in (1, 7, 40, 24):
        clock.advance(hours=hours)
        run_task(api, DECAY)
    assert importance(api, memory) == after(3)


def test_days_spent_short_term_pinned_or_archived_do_not_count(api, clock):
    short = api.store("The office is in Lyon", importance=0.8)
    pinned, archived = long_term(api, pinned=True), long_term(api)
    api.delete(archived["id"])
    clock.advance(days=9)
    assert run_task(api, DECAY)["count"] == 0
    api.ok("POST", f"memories/{short['id']}/promote")
    api.update(pinned["id"], pinned=False)
    api.restore(archived["id"])
    clock.advance(days=2)
    run_task(api, DECAY)
    assert [importance(api, memory) for memory in (short, pinned, archived)] == [after(2)] * 3


def test_a_new_decay_factor_applies_from_the_edit_on(api, clock):
    memory = long_term(api)
    clock.advance(days=10)
    api.update(memory["id"], decay_factor=0.1)
    clock.advance(days=5)
    run_task(api, DECAY)
    assert importance(api, memory) == after(5, 0.8 * math.exp(-0.05), 0.1)


@pytest.mark.parametrize(("factor", "left"), [(0, 0.8), (5e-324, 0.8), (700, 0), (1e300, 0)])
def test_extreme_decay_factors_overflow_nothing(api, clock, factor, left):
    memory = long_term(api, decay_factor=factor)
    clock.advance(days=400)
    run_task(api, DECAY)
    assert importance(api, memory) == left


def test_a_faded_memory_ranks_below_its_equal(api, clock):
    fading = api.remember("The spare key is under the red pot", salience=0.9, decay_factor=0.5)
    lasting = api.remember("The spare key is under the tan pot", salience=0.9, decay_factor=0)
    clock.advance(days=30)
    run_task(api, DECAY)
    assert api.recalled("where is the spare key") == [lasting["content"], fading["content"]]


def test_decay_goes_on_past_one_batch(api, clock, monkeypatch):
    monkeypatch.setattr("memories.upkeep.aging.SPAN", 3)
    memories = api.store_all([f"Fact {n}" for n in range(10)], memory_type="long_term")
    clock.advance(days=4)
    assert run_task(api, DECAY)["count"] == 10
    assert [importance(api, memory) for memory in memories] == [after(4, 0.5)] * 10
