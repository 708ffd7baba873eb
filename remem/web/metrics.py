"""Prometheus metrics.

Each web worker counts into files of its own, and a scrape adds up all of them.
"""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from django.db import InterfaceError, OperationalError
from django.dispatch import receiver
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, values
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from memories.reading.replicas import routed
from memories.search.recall import recalled
from tasks import status, workers

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
FILE_BYTES = 512 * 1024  # every route and method with all its buckets takes under half of this
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

OWN = CollectorRegistry()
REQUESTS = Counter(
    "remem_requests", "Requests answered.", ["method", "route", "status"], registry=OWN
)
LATENCY = Histogram(
    "remem_request_duration_seconds",
    "Time from a request's headers to the end of its answer.",
    ["method", "route"],
    buckets=BUCKETS,
    registry=OWN,
)
RECALLS = Counter(
    "remem_recalls",
    "Recalls that found something (hit) or nothing (miss).",
    ["outcome"],
    registry=OWN,
)
REPLICA_READS = Counter(
    "remem_replica_reads",
    "Searches that a replica served, or that the primary did as they were behind or away.",
    ["outcome"],
    registry=OWN,
)


def share(folder: Path, worker: str) -> None:
    """Count into `folder` from now on. A restarted worker goes on with its predecessor's files."""
    for kind in ("counter", "histogram"):
        file = folder / f"{kind}_{worker}.db"
        if not file.exists():
            # Left sparse, a mapped file would kill the worker with SIGBUS once the disk is full.
            file.write_bytes(bytes(FILE_BYTES))
    os.environ[FOLDER_VARIABLE] = str(folder)
    values.ValueClass = values.MultiProcessValue(lambda: worker)
    for outcome in ("hit", "miss"):
        RECALLS.labels(outcome)


@cache
def series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return REQUESTS.labels(method, route, status), LATENCY.labels(method, route)


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    requests, latency = series(method, route, status)
    requests.inc()
    latency.observe(seconds)


@receiver(recalled)
def count_recall(*, hit: bool, **_: Any) -> None:
    RECALLS.labels("hit" if hit else "miss").inc()


@receiver(routed)
def count_replica_read(*, outcome: str, **_: Any) -> None:
    REPLICA_READS.labels(outcome).inc()


def scrape() -> bytes:
    registry = CollectorRegistry()
    if FOLDER_VARIABLE in os.environ:
        MultiProcessCollector(registry)
    else:
        registry.register(OWN)
    registry.register(TaskMetrics())
    return generate_latest(registry)


class TaskMetrics(Collector):
    """Read from the database at each scrape, and so the same on every node."""

    def collect(self) -> list[Metric]:
        try:
            found = [*of_tasks(), *of_workers()]
        except (OperationalError, InterfaceError):  # the node's own metrics matter most then
            found = []
        up = GaugeMetricFamily("remem_database_up", "Whether the database answers.", bool(found))
        return [up, *found]


def of_tasks() -> Iterator[Metric]:
    runs = CounterMetricFamily("remem_task_runs", "Finished runs.", labels=["task", "outcome"])
    active = GaugeMetricFamily(
        "remem_task_active", "Whether a run is queued or running.", labels=["task"]
    )
    caught_up = GaugeMetricFamily(
        "remem_task_caught_up_timestamp_seconds",
        "When the last successful run began, or else when the task was first scheduled.",
        labels=["task"],
    )
    for each in status.of_tasks():
        task = each.task
        runs.add_metric([task.name, "succeeded"], task.succeeded)
        runs.add_metric([task.name, "failed"], task.failed)
        active.add_metric([task.name], each.active is not None)
        if task.caught_up_at:
            caught_up.add_metric([task.name], task.caught_up_at.timestamp())
    yield from (runs, active, caught_up)


def of_workers() -> Iterator[Metric]:
    found = workers.status()
    yield GaugeMetricFamily(
        "remem_discovery_queue_depth", "Memories that wait to be linked.", found.queue_depth
    )
    yield GaugeMetricFamily("remem_workers_alive", "Worker nodes with a heartbeat.", found.alive)
