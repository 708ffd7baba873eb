"""Metrics that are read from the database at each scrape, and so are the same on every node."""

from collections.abc import Iterator

from django.db import InterfaceError, OperationalError
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tasks import status, workers


class TaskMetrics(Collector):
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
