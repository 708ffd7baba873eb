import asyncio
import os
import sys
import threading
from contextlib import closing, nullcontext
from functools import partial

import pytest
from django.db import OperationalError, connection
from django.urls import resolve

from memories import fair_use
from memories.api.refusals import refusal_for
from memories.embedding import embedders
from memories.embedding.embedders.sentences import SentenceModel
from memories.errors import Unavailable
from remem.web import pool
from tests.support.pgbouncer import pgbouncer


@pytest.mark.parametrize(
    ("slow_path", "size"),
    [("memories/batch", 200), ("memories", 2**20), ("import", 2**20), ("export", 0)],
)
def test_large_batches_on_every_thread_of_their_lane_hold_up_no_other_request(slow_path, size):
    assert resolve(f"/api/v1/{slow_path}")
    release = threading.Event()

    async def scenario():
        lane = pool.lane_for("POST", f"/api/v1/{slow_path}", size)
        batches = [asyncio.create_task(lane.run(str(n), release.wait)) for n in range(50)]
        await asyncio.sleep(0)
        try:
            for path in ("/api/v1/health", "/api/v1/memories/recall", "/mcp", "/admin/"):
                answer = pool.lane_for("POST", path, 200).run("0", lambda: "answered")
                assert await asyncio.wait_for(answer, 20) == "answered"
            assert not any(batch.done() for batch in batches)
        finally:
            release.set()
        await asyncio.gather(*batches)

    asyncio.run(scenario())


def test_a_request_that_gets_no_thread_in_time_is_refused_and_never_runs():
    lane = pool.Lane("test", threads=1, wait_secs=0.2)
    release, ran = threading.Event(), threading.Event()

    async def scenario():
        first = asyncio.create_task(lane.run("ann", release.wait))
        await asyncio.sleep(0)
        with pytest.raises(Unavailable, match="too busy"):
            await lane.run("bo", ran.set)
        release.set()
        assert await first is True

    asyncio.run(scenario())
    lane.executor.shutdown()
    assert not ran.is_set()


@pytest.mark.parametrize(("cpu_is_busy", "share"), [(False, 6), (True, 2)])
def test_one_clients_flood_leaves_threads_for_another(monkeypatch, cpu_is_busy, share):
    monkeypatch.setattr(pool.cpu, "is_busy", lambda: cpu_is_busy)
    lane, release = pool.Lane("test", threads=8, wait_secs=20), threading.Event()

    async def scenario():
        await lane.run("bo", str)
        flood = [asyncio.create_task(lane.run("ann", release.wait)) for _ in range(32)]
        await asyncio.sleep(0)
        try:
            assert await lane.run("bo", lambda: "answered") == "answered"
            assert lane.running == {"ann": share}
        finally:
            release.set()
        assert await asyncio.gather(*flood) == [True] * 32

    asyncio.run(scenario())


def test_waiting_clients_take_turns():
    lane, served = pool.Lane("test", threads=1, wait_secs=20), []

    async def scenario():
        clients = ["ann"] * 20 + ["bo", "bo", "cy"]
        await asyncio.gather(*(lane.run(each, partial(served.append, each)) for each in clients))

    asyncio.run(scenario())
    assert served[:7] == ["ann", "ann", "bo", "cy", "ann", "bo", "ann"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux gives threads a priority.")
def test_long_texts_are_embedded_at_low_priority_only_while_their_client_has_more_running(
    monkeypatch,
):
    lane, release = pool.Lane("test", threads=8, wait_secs=20), threading.Event()
    real, priorities = SentenceModel.encode, []

    def encode(*given):
        priorities.append(os.nice(0))
        return real(*given)

    def embed():
        embedders.get().embed_documents(["Tea at five.", "Coffee at six."])

    async def scenario():
        first = asyncio.create_task(lane.run("ann", release.wait))
        await asyncio.sleep(0)
        await lane.run("ann", embed)
        await lane.run("bo", embed)
        release.set()
        await first

    monkeypatch.setattr(SentenceModel, "encode", encode)
    asyncio.run(scenario())
    usual = os.nice(0)
    assert priorities == [min(usual + 10, 19)] * 2 + [usual] * 2


@pytest.mark.parametrize("pooled", [False, True])
def test_a_requests_statement_is_cancelled_at_its_limit(db, cluster, pooled):
    lane = pool.Lane("test", threads=1, wait_secs=20, statement_secs=0.2)

    def request(address):
        with closing(connection.copy()) as own:
            own.settings_dict.update(address)
            with pytest.raises(OperationalError) as failure:
                own.cursor().execute("SELECT pg_sleep(60)")
            with fair_use.statement_limit(60):  # the connection is still good
                own.cursor().execute("SELECT pg_sleep(0.4)")
        return refusal_for(failure.value)

    with pgbouncer(cluster) if pooled else nullcontext() as port:
        address = {"HOST": "127.0.0.1", "PORT": port} if pooled else {}
        refusal = asyncio.run(lane.run("ann", partial(request, address)))
    assert refusal.status == 503
    assert "took too long" in refusal.detail


def test_each_path_that_has_a_lane_is_a_route_of_its_own():
    assert [path for path in pool.LANE_BY_PATH if resolve(path).kwargs] == []
