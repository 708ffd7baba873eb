"""The upkeep processes of all nodes, as their heartbeats show them."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import Error as DatabaseError
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from memories.models import Discovery
from memories.search.health_checks import DATABASE_AWAY, Check
from tasks.models import RunStatus, Task, TaskRun, Worker
from tasks.runs import SILENCE

# A dead worker counts towards the total for this long.
MOURNING = timedelta(minutes=10)
# Time enough to repeat a lost tick.
OVERDUE = timedelta(minutes=3)
PROCESS_DIED = "The process ended unexpectedly."


@dataclass(frozen=True, slots=True)
class WorkerStatus:
    queue_depth: int
    alive: int
    total: int
    restarts: int
    last_error: str | None


def beat(name: str, errors: list[str]) -> None:
    """Show that a worker lives, and record the errors that made it start over."""
    mine = Worker.objects.filter(pk=name)
    if not mine.update(heartbeat_at=Now()):
        Worker.objects.create(name=name, started_at=Now(), heartbeat_at=Now())
    if errors:
        restarts = F("restarts") + len(errors)
        mine.update(restarts=restarts, last_error=errors[-1], last_error_at=Now())


def arrive(name: str) -> None:
    """A row that is there already was left by a predecessor that didn't get to `leave`."""
    died = Worker.objects.filter(pk=name).update(started_at=Now())
    beat(name, [PROCESS_DIED] if died else [])


def leave(name: str) -> None:
    Worker.objects.filter(pk=name).delete()


def trim() -> None:
    Worker.objects.filter(heartbeat_at__lt=Now() - MOURNING).delete()


def _alive() -> QuerySet[Worker]:
    return Worker.objects.filter(heartbeat_at__gte=Now() - SILENCE)


def status() -> WorkerStatus:
    workers = list(Worker.objects.order_by(F("last_error_at").desc(nulls_last=True)))
    return WorkerStatus(
        queue_depth=Discovery.objects.count(),
        alive=_alive().count(),
        total=len(workers),
        restarts=sum(worker.restarts for worker in workers),
        last_error=workers[0].last_error if workers else None,
    )


def _tasks_stand_still() -> bool:
    # After an outage every task is overdue, and during long runs the others must wait.
    established = _alive().filter(started_at__lt=Now() - OVERDUE).exists()
    if not established or TaskRun.objects.filter(status=RunStatus.RUNNING).exists():
        return False
    limit = timezone.now() - OVERDUE
    return any(
        task.ticked_at + timedelta(seconds=task.interval_secs) < limit
        for task in Task.objects.all()
        if task.ticked_at
    )


def check() -> Check:
    try:
        if not (alive := _alive().count()):
            return Check(False, "No worker is running, so no task runs.")
        if _tasks_stand_still():
            return Check(False, "A worker is running, but its tasks are overdue.")
    except DatabaseError:
        return Check(False, DATABASE_AWAY)
    return Check(True, "1 worker is running." if alive == 1 else f"{alive} workers are running.")
