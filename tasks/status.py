"""What the tasks and the workers are doing, as the routes, metrics and Backoffice show it."""

import time
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone
from django_q.models import Schedule

from tasks.models import ACTIVE, Task, TaskName, TaskRun
from tasks.runs import fail_dead, task_named

STARTED = time.monotonic()
UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))

DESCRIPTIONS: dict[str, str] = {
    TaskName.EXPIRY: "Archives memories whose ttl has run out, or promotes those fetched 3 times.",
    TaskName.DECAY: "Lowers the importance of long-term memories.",
    TaskName.FORGETTING: "Takes health from unused memories, and forgets those that reach 0.",
    TaskName.CONSOLIDATION: "Merges memories that say the same in the same words.",
    TaskName.CLEANUP: "Deletes for good what has been archived for the retention period.",
    TaskName.DISCOVERY: "Connects the memories that still wait for it to similar ones.",
}


@dataclass(frozen=True, slots=True)
class TaskStatus:
    task: Task
    # None while it is paused, or if no worker has ever started.
    next_run_at: datetime | None
    # The run that is queued or running.
    active: TaskRun | None
    # The run that finished last.
    last: TaskRun | None

    @property
    def description(self) -> str:
        return DESCRIPTIONS[self.task.name]

    @property
    def schedule(self) -> str:
        seconds = self.task.interval_secs
        unit, size = next((unit, size) for unit, size in UNITS if seconds % size == 0)
        return f"Every {unit}" if seconds == size else f"Every {seconds // size} {unit}s"

    @property
    def last_started_at(self) -> datetime | None:
        starts = (run.started_at for run in (self.active, self.last) if run and run.started_at)
        return next(starts, None)


def of_tasks() -> list[TaskStatus]:
    fail_dead(timezone.now())
    known = Task.objects.in_bulk()
    due = dict(Schedule.objects.filter(name__in=TaskName.values).values_list("name", "next_run"))
    # In this order, a run that ends meanwhile shows as both, and never as neither.
    active = {run.task_id: run for run in TaskRun.objects.filter(status__in=ACTIVE)}
    ended = TaskRun.objects.exclude(status__in=ACTIVE).order_by("task_id", "-number")
    last = {run.task_id: run for run in ended.distinct("task_id")}
    found = []
    for name in TaskName.values:
        task = known.get(name) or task_named(name)
        next_run_at = None if task.paused else due.get(name)
        found.append(TaskStatus(task, next_run_at, active.get(name), last.get(name)))
    return found


def uptime_ms() -> int:
    return int((time.monotonic() - STARTED) * 1000)
