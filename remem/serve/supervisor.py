"""Starts children, restarts those that die, and stops them all.

Children are forked, so they share Django's memory with the supervisor and restart at once. The
supervisor therefore never loads a model, starts a thread, or keeps a database connection.
"""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.process import BaseProcess

from django.db import connections

from remem.errors import Failure
from remem.postgres.embedded import Cluster

logger = logging.getLogger(__name__)
forks = multiprocessing.get_context("fork")

TICK_SECS = 0.1
ORPHAN_GRACE_SECS = 3
LONGEST_PAUSE_SECS = 5
# A child that lasted this long is restarted at once. Others wait longer each time.
STEADY_SECS = 10


@dataclass
class Child:
    name: str
    work: Callable[[], None]
    grace_secs: float  # to finish what it is doing when asked to stop
    process: BaseProcess | None = None
    started: float = 0
    pause: float = 0
    due: float = 0

    def signal_group(self, number: int) -> None:
        if self.process and self.process.pid:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, number)


class Supervisor:
    def __init__(self, children: list[Child], cluster: Cluster | None, locks: list[int]) -> None:
        self.children = children
        self.cluster = cluster
        self.locks = locks
        self.stop_requests = 0
        self.postgres_due = 0.0
        self.orphaned = False
        # Nothing is written to it. The children read its end when the supervisor is gone.
        self.lifeline, self.lifeline_end = os.pipe()

    def __enter__(self) -> "Supervisor":
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self.request_stop)
        connections.close_all()
        gc.freeze()  # or the collector would copy each shared page into each child
        for child in self.children:
            self.start(child)
        return self

    def __exit__(self, *_: object) -> None:
        running = [(child, child.process) for child in self.children if child.process]
        for _child, process in running:
            process.terminate()
        asked = time.monotonic()
        for child, process in running:
            while process.is_alive() and time.monotonic() < asked + child.grace_secs:
                if self.stop_requests > 1:
                    break
                time.sleep(0.01)
            child.signal_group(signal.SIGKILL)
            process.kill()
            process.join()

    def request_stop(self, *_: object) -> None:
        self.stop_requests += 1

    def wait_until(self, ready: Callable[[], bool]) -> None:
        while not ready() and not self.stop_requests:
            for child in self.children:
                if child.process and not child.process.is_alive():
                    raise Failure(f"The process {child.name} ended while starting. See the log.")
            time.sleep(0.02)

    def watch(self) -> None:
        while not self.stop_requests:
            self.tend_postgres()
            for child in self.children:
                self.tend(child)
            time.sleep(TICK_SECS)
        logger.info("Stopping.")

    def tend_postgres(self) -> None:
        if self.cluster and time.monotonic() > self.postgres_due and not self.cluster.process():
            logger.warning("PostgreSQL has stopped, and is being restarted.")
            try:
                self.cluster.start()
            except (Failure, OSError) as failure:
                logger.error("%s", failure)
                self.postgres_due = time.monotonic() + LONGEST_PAUSE_SECS

    def tend(self, child: Child) -> None:
        now = time.monotonic()
        if child.process and not child.process.is_alive():
            fields = {"child": child.name, "exit_code": child.process.exitcode}
            logger.warning("A process has died, and will be restarted.", extra={"fields": fields})
            child.signal_group(signal.SIGKILL)
            child.process.close()
            steady = now - child.started > STEADY_SECS
            child.pause = 0 if steady else min(child.pause * 2 + TICK_SECS, LONGEST_PAUSE_SECS)
            child.process, child.due = None, now + child.pause
        if not child.process and now >= child.due:
            self.start(child)

    def start(self, child: Child) -> None:
        child.process = forks.Process(target=self.live_as, args=[child], name=child.name)
        child.process.start()
        child.started = time.monotonic()
        fields = {"child": child.name, "pid": child.process.pid}
        logger.debug("A process has started.", extra={"fields": fields})

    def live_as(self, child: Child) -> None:
        """The whole life of a child, after the fork."""
        os.setpgid(0, 0)  # so that its own children can be killed with it
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        for descriptor in (*self.locks, self.lifeline_end):
            os.close(descriptor)
        threading.Thread(
            target=self.follow_supervisor, args=[threading.get_ident()], daemon=True
        ).start()
        try:
            child.work()
        finally:
            # Left to itself, multiprocessing would print the exception's message, and then wait
            # for this child's own children.
            crashed = isinstance(sys.exception(), Exception)
            if crashed:
                logger.exception("A process has failed.", extra={"fields": {"child": child.name}})
            if self.orphaned:
                self.leave_as_orphan()
            os._exit(int(crashed))

    def follow_supervisor(self, main_thread: int) -> None:
        os.read(self.lifeline, 1)
        # Not sooner: a killed process keeps its own hold for a moment, and a supervisor that is
        # stopping would then leave Postgres running.
        if self.cluster:
            with suppress(OSError):  # the data folder may be gone too
                self.cluster.hold_as_orphan()
        self.orphaned = True
        signal.pthread_kill(main_thread, signal.SIGTERM)
        time.sleep(ORPHAN_GRACE_SECS)
        self.leave_as_orphan()

    def leave_as_orphan(self) -> None:
        """After a `kill -9` of the supervisor, the last child to leave stops Postgres."""
        try:
            if self.cluster:
                self.cluster.release()
        finally:
            os.killpg(0, signal.SIGKILL)
