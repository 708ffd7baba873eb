"""A task's batch never undoes what a request does meanwhile, and one cut short loses nothing."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from django.db import OperationalError, connections, transaction

from memories.models import Memory
from memories.upkeep import aging
from memories.writing import merging
from tests.support.server import wait_for
from tests.support.tasks import (
    attempt_task,
    is_waiting_for_a_lock,
    run_directly,
    run_task,
    state_of,
)

FORGETTING = "active_forgetting"


def race(task, request):
    """Run `task` so that it sees the store as before `request`, and then has to wait for it."""

    def run():
        try:
            return run_directly(task)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            request()
            running = pool.submit(run)
            wait_for(is_waiting_for_a_lock)
        return running.result()


def test_a_request_in_flight_wins_over_each_task(api, transactional_db, clock):
    healthy, dying = api.store_all(["Healthy", {"content": "Dying", "health": 8}])
    clock.advance(days=1)
    assert race(FORGETTING, lambda: api.get(healthy["id"]) and api.get(dying["id"])) == 0
    assert sorted(Memory.objects.values_list("health", flat=True)) == [18, 100]

    fading = api.store("Fading", memory_type="long_term")
    clock.advance(days=5)
    assert race("apply_importance_decay", lambda: api.update(fading["id"], importance=0.9)) == 0
    assert api.peek(fading["id"])["metadata"]["importance"] == 0.9

    lapsed, archived = api.store_all([{"content": "Lapsed", "ttl": 1}, "Archived"])
    api.delete(archived["id"])
    clock.advance(days=31)
    assert race("expire_short_term", lambda: api.restore(lapsed["id"])) == 0
    assert race("cleanup_archived", lambda: api.restore(archived["id"])) == 0

    _, twin = api.store_all(["The door is red"] * 2)
    assert race("consolidate_similar", lambda: api.update(twin["id"], content="It is blue")) == 0
    assert {state_of(memory) for memory in (lapsed, archived, twin)} == {"live"}


@pytest.mark.parametrize(("days", "left"), [(2, 84), (40, 76)])
def test_a_run_cut_short_charges_no_day_twice_nor_an_outage(api, clock, monkeypatch, days, left):
    api.store_all([f"Note {n}" for n in range(5)])
    run_task(api, FORGETTING)
    clock.advance(days=days)
    monkeypatch.setattr(aging, "SPAN", 2)
    update_span = aging._update_span

    def one_batch_only(*arguments):
        update_span(*arguments)
        raise OperationalError

    with monkeypatch.context() as patch:
        patch.setattr(aging, "_update_span", one_batch_only)
        assert attempt_task(api, FORGETTING)["status"] == "failed"
    assert run_task(api, FORGETTING)["count"] == 3
    assert set(Memory.objects.values_list("health", flat=True)) == {left}


def test_a_merge_locks_a_namespace_that_is_connected_while_it_waits(api, transactional_db, clock):
    survivor, twin = api.store_all(["A fact", "A fact."], namespace="b")
    foreign = api.store("Elsewhere", namespace="a")
    locked = []
    complete = merging.complete

    def noting(change, pairs):
        locked.append(set(change.namespaces))
        return complete(change, pairs)

    def write():
        api.store_all([{"content": "More", "namespace": name} for name in "ab"])
        api.connect(twin["id"], foreign["id"])

    with mock.patch.object(merging, "complete", noting):
        assert race("consolidate_similar", write) == 1
    assert locked == [{"a", "b"}]
    [connected] = api.peek(survivor["id"], include_connections=True)["connections"]
    assert connected["target_id"] == foreign["id"]
