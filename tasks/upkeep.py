"""The work that can't wait for a schedule: discovery, warming, counting, noticing dead runs.

Each has a thread of its own, as a warm or a backlog can take minutes.
"""

import os
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from functools import partial

from django.utils import timezone
from django_q.scheduler import scheduler

from memories import db
from memories.access import Caller
from memories.embedding import embedders
from memories.search import records
from memories.upkeep import dashboard_stats, discovery, warming
from tasks import runs, workers
from tasks.catalogue import TaskName
from tasks.faults import contained

DISCOVERY_SECS, WARMING_SECS, LONGEST_REST_SECS = 1.0, 2.0, 4.0
PURGE_SECS = 600
DASHBOARD_STATS_SECS = 60.0


class Inflow:
    """Whether memories are pouring in, in which case their writers need the CPU."""

    # A batch of 1,000 shows only once it is embedded, so the window spans a few seconds.
    MANY, WINDOW_SECS = 200, 6.0
    # After this long we work all the same.
    PATIENCE_SECS = 300.0

    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque()
        self._since: float | None = None

    def holds_back(self, written: int, at: float) -> bool:
        """`written` counts all memories ever, and `at` is in seconds."""
        self._samples.append((at, written))
        # Keeps one sample from before the window, to measure from.
        while len(self._samples) > 2 and self._samples[1][0] <= at - self.WINDOW_SECS:
            self._samples.popleft()
        then, before = self._samples[0]
        if written - before < self.MANY * max((at - then) / self.WINDOW_SECS, 1):
            self._since = None
            return False
        if self._since is None:
            self._since = at
        return at - self._since < self.PATIENCE_SECS

    def is_high(self) -> bool:
        [(written,)] = db.rows("SELECT last_value FROM remem_memory_seq")
        return self.holds_back(written, time.monotonic())


def discover(inflow: Inflow) -> None:
    if inflow.is_high():
        return
    by, started, worked = Caller.operator(TaskName.DISCOVERY), time.monotonic(), False
    with closing(discovery.discover(patient=True, by=by, now=timezone.now())) as batches:
        for _ in batches:
            worked = True
            if inflow.is_high():
                break
    if not worked:
        # Looking through a long queue that all waits for warming takes the CPU from that.
        time.sleep(min(10 * (time.monotonic() - started), LONGEST_REST_SECS))


def warm(embedder: embedders.Embedder, inflow: Inflow) -> None:
    if not inflow.is_high():
        warming.warm_if_due(embedder, timezone.now())


class Upkeep:
    def __init__(self) -> None:
        # The parent is the supervisor, so a restarted process has its predecessor's name.
        self.name = f"{socket.gethostname()}:{os.getppid()}"
        self.arrived = False
        # Those that no heartbeat has recorded yet.
        self.errors: list[str] = []

    def run(self) -> None:
        """Until the process is told to exit."""
        loops: list[tuple[str, Callable[[], None], float]] = [
            ("discovery", partial(discover, Inflow()), DISCOVERY_SECS),
            ("counting", lambda: dashboard_stats.take_if_due(timezone.now()), DASHBOARD_STATS_SECS),
            ("purging old recalls", lambda: records.purge(timezone.now()), PURGE_SECS),
        ]
        for embedder in embedders.configured():
            work = partial(warm, embedder, Inflow())
            loops.append((f"warming {embedder.name}", work, WARMING_SECS))
        for loop in loops:
            threading.Thread(target=self.repeat, args=loop, daemon=True).start()
        try:
            self.repeat("the heartbeat", self.watch, runs.HEARTBEAT_SECS)
        finally:
            with contained("leaving", quiet=True):
                workers.leave(self.name)

    def repeat(self, name: str, work: Callable[[], None], pause: float) -> None:
        failing = False
        while True:
            with contained(name, quiet=failing) as outcome:
                work()
            if outcome.error and not failing:
                self.errors.append(f"{name}: {outcome.error}")
            failing = bool(outcome.error)
            time.sleep(pause)

    def watch(self) -> None:
        if not self.arrived:
            workers.arrive(self.name)
            self.arrived = True
        errors = self.errors[:]
        workers.beat(self.name, errors)
        del self.errors[: len(errors)]
        workers.trim()
        runs.recover(timezone.now())
        # The cluster looks at the schedules only every 30 seconds. It locks them as we do.
        scheduler()
