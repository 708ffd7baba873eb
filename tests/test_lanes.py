import asyncio
import threading

import pytest

from memories.errors import Unavailable
from remem.web import pool


def test_large_batches_on_every_thread_of_their_lane_hold_up_no_other_request():
    release = threading.Event()

    async def scenario():
        lane = pool.lane_for("/api/v1/memories/batch", 2**20)
        batches = [asyncio.create_task(lane.run(release.wait)) for _ in range(50)]
        await asyncio.sleep(0)
        try:
            for path in ("/api/v1/health", "/api/v1/recall", "/mcp", "/admin/"):
                assert await pool.lane_for(path, 200).run(lambda: "answered") == "answered"
            assert not any(batch.done() for batch in batches)
        finally:
            release.set()
        await asyncio.gather(*batches)

    asyncio.run(scenario())


def test_a_request_that_gets_no_thread_in_time_is_refused_and_never_runs():
    lane = pool.Lane("test", threads=1, patience_secs=0.2)
    release, ran = threading.Event(), threading.Event()

    async def scenario():
        first = asyncio.create_task(lane.run(release.wait))
        await asyncio.sleep(0)
        with pytest.raises(Unavailable, match="too busy"):
            await lane.run(ran.set)
        release.set()
        assert await first is True

    asyncio.run(scenario())
    lane.executor.shutdown()
    assert not ran.is_set()
