"""The worker half: the django-q2 cluster and the upkeep loop, which both give way to requests."""

import os
import signal
import socket
import threading
import time
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from django.core.management import call_command
from django_q.cluster import Sentinel

from remem.serve.supervisor import Child

NICENESS = 10
# Tasks work in small transactions and are run again, so cutting one short loses nothing.
GRACE_SECS = 5
IDLE = -1  # a django-q2 worker's timer while it waits for a task


def children(listener: socket.socket | None) -> list[Child]:
    return [
        Child(name, partial(in_background, work, listener), GRACE_SECS)
        for name, work in (("tasks", run_cluster), ("upkeep", run_upkeep))
    ]


def in_background(work: Callable[[], None], listener: socket.socket | None) -> None:
    if listener:
        listener.close()
    os.nice(NICENESS)
    work()


def run_upkeep() -> None:
    call_command("upkeep")


class Guard(Sentinel):
    def reincarnate(self, process: Any) -> None:
        # A worker that is killed while it waits takes the task queue's lock with it, and no task
        # would ever run again. Only a new cluster has a new queue.
        if process in self.pool and process.timer.value == IDLE:
            raise SystemExit
        super().reincarnate(process)


class StopFlag:
    """An event that a signal handler can set. A real one deadlocks if its waiter is interrupted."""

    stopping = False

    def set(self) -> None:
        self.stopping = True

    def is_set(self) -> bool:
        return self.stopping

    def wait(self, seconds: float) -> bool:
        time.sleep(seconds)
        return self.stopping


def run_cluster() -> None:
    """What `manage.py qcluster` runs, less its outer process, whose job the supervisor does."""
    stop, started = StopFlag(), threading.Event()
    guard = Guard(stop, started, uuid.uuid4(), start=False)
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    # The guard ends a worker that overruns with SIGTERM, so workers must not inherit the handler.
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    guard.start()
