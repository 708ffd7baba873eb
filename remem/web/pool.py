"""The threads on which Django runs. Each keeps one database connection.

The threads are split into lanes, so that slow work never queues in front of a recall or the
health check. Within a lane, clients take turns, and no client may use all the threads.
"""

import asyncio
import contextvars
import math
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django.conf import settings
from django.db import close_old_connections

from memories import fair_use
from memories.errors import Unavailable

P = ParamSpec("P")
T = TypeVar("T")

LARGE_BODY_BYTES = 32 * 1024
# A lane counts as shared for this long after two different clients have used it.
SHARED_SECS = 10


class CpuMeter:
    """Whether this process has lately been computing, rather than waiting for other servers."""

    WINDOW_SECS = 0.2
    BUSY_CORES = 0.4

    def __init__(self) -> None:
        self.since, self.used, self.busy = time.monotonic(), time.process_time(), False

    def is_busy(self) -> bool:
        if (passed := time.monotonic() - self.since) >= self.WINDOW_SECS:
            self.busy = time.process_time() - self.used > self.BUSY_CORES * passed
            self.since, self.used = time.monotonic(), time.process_time()
        return self.busy


cpu = CpuMeter()


class Lane:
    """Only the event loop calls its methods, so they need no lock."""

    def __init__(
        self, name: str, *, threads: int, wait_secs: float, statement_secs: float = 30
    ) -> None:
        self.executor = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self.threads = threads
        self.wait_secs = wait_secs
        self.statement_secs = statement_secs
        self.running: Counter[str] = Counter()
        # Each client's waiting jobs. The client that was served longest ago comes first.
        self.waiting: dict[str, deque[asyncio.Future[None]]] = {}
        self.latest_client: str | None = None
        self.shared_until = 0.0

    async def run(self, client: str, job: Callable[[], T]) -> T:
        """Refuses a job for which no thread comes free in time. One that has begun runs on."""
        await self.take_thread(client)
        context = contextvars.copy_context()
        context.run(fair_use.statement_secs.set, self.statement_secs)
        context.run(fair_use.client_is_busy.set, lambda: self.running[client] > 1)
        try:
            return await asyncio.wrap_future(self.executor.submit(context.run, job))
        finally:
            self.give_back_thread(client)

    async def take_thread(self, client: str) -> None:
        if self.latest_client not in (None, client):
            self.shared_until = time.monotonic() + SHARED_SECS
        self.latest_client = client
        turn = asyncio.get_running_loop().create_future()
        self.waiting.setdefault(client, deque()).append(turn)
        self.hand_out_threads()
        try:
            async with asyncio.timeout(self.wait_secs):
                await turn
        except (TimeoutError, asyncio.CancelledError) as error:
            if not turn.cancelled():  # its turn came at that very moment
                self.give_back_thread(client)
            if isinstance(error, TimeoutError):
                raise Unavailable("The server is too busy for this request. Try again.") from None
            raise

    def give_back_thread(self, client: str) -> None:
        self.running -= Counter([client])
        self.hand_out_threads()

    def hand_out_threads(self) -> None:
        share = self.share()
        while self.waiting and self.running.total() < self.threads:
            client = min(self.waiting, key=self.running.__getitem__)
            if self.running[client] >= share:
                return
            queue = self.waiting.pop(client)
            turn = queue.popleft()
            if queue:
                self.waiting[client] = queue
            if not turn.cancelled():
                self.running[client] += 1
                turn.set_result(None)

    def share(self) -> int:
        """The most threads that one client may use: three quarters, so that some stay free.

        Threads that compute slow each other down, as one runs Python at a time. So while the
        process is busy and serves several clients, each gets a quarter.
        """
        quarter = math.ceil(self.threads / 4)
        if time.monotonic() < self.shared_until and cpu.is_busy():
            return quarter
        return max(self.threads - quarter, 1)


QUICK = Lane("quick", threads=settings.REMEM_THREADS, wait_secs=30)
BULK = Lane("bulk", threads=3, wait_secs=600, statement_secs=600)
DOWNLOADS = Lane("downloads", threads=4, wait_secs=60, statement_secs=600)
PAGES = Lane("pages", threads=4, wait_secs=60, statement_secs=600)
LIVENESS = Lane("liveness", threads=1, wait_secs=5)
MONITORING = Lane("monitoring", threads=2, wait_secs=5)

LANE_BY_PATH = {
    "/api/v1/health": LIVENESS,
    "/api/v1/health/deep": MONITORING,
    "/api/v1/ready": MONITORING,
    "/api/v1/metrics": MONITORING,
    "/api/v1/export": DOWNLOADS,
    "/api/v1/backup": DOWNLOADS,
    "/api/v1/memories/batch": BULK,
    "/api/v1/memories/erase": BULK,
    "/api/v1/memories/forget/preview": BULK,
    "/api/v1/memories/prune": BULK,
    "/api/v1/memories/vacuum": BULK,
}
# A DELETE below these can erase any number of memories.
BULK_DELETES = ("/api/v1/namespaces", "/api/v1/users")

current_lane = contextvars.ContextVar("current_lane", default=QUICK)
current_client = contextvars.ContextVar("current_client", default="")


def lane_for(method: str, path: str, body_bytes: int) -> Lane:
    if not path.startswith(("/api/", "/mcp")):
        return PAGES
    if body_bytes > LARGE_BODY_BYTES or (method == "DELETE" and path.startswith(BULK_DELETES)):
        return BULK
    return LANE_BY_PATH.get(path, QUICK)


async def run(job: Callable[[], T]) -> T:
    """Run blocking code in the current request's lane."""
    return await current_lane.get().run(current_client.get(), job)


async def run_in_pool(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Like `run`, and replaces a broken database connection as Django does around a request."""

    def job() -> T:
        close_old_connections()
        try:
            return function(*args, **kwargs)
        finally:
            close_old_connections()

    return await run(job)
