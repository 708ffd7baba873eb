"""What each task does. A job returns how many memories or connections it changed."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.conf import settings

from memories.access import Caller
from memories.changes.selection import Selection
from memories.distilling.run import distil
from memories.errors import Invalid
from memories.upkeep import aging, consolidation, discovery
from memories.vocabulary import Role
from memories.writing import deletion
from tasks.catalogue import NAMES, TaskName
from tasks.models import Task
from tasks.runs import task_named

# These can delete for good. Their jobs take `only`, which keeps a run to what its preview named.
ERASING = (TaskName.FORGETTING.value, TaskName.CLEANUP.value)


def _is_behind(task: Task, now: datetime) -> bool:
    return aging.is_outage(task.caught_up_at, timedelta(seconds=task.interval_secs), now)


def apply_importance_decay(*, by: Caller, now: datetime) -> int:
    return aging.apply_decay(now)


def active_forgetting(*, only: Selection | None = None, by: Caller, now: datetime) -> int:
    after_outage = _is_behind(task_named(TaskName.FORGETTING), now)
    return aging.forget(after_outage=after_outage, only=only, by=by, now=now)


def discover_connections(*, by: Caller, now: datetime) -> int:
    return sum(discovery.discover(patient=False, by=by, now=now))


expire_short_term = aging.expire
consolidate_similar = consolidation.consolidate
cleanup_archived = aging.clean_up
distil_conversations = distil

JOBS: dict[str, Callable[..., int]] = {name: globals()[name] for name in NAMES}


def preview(name: str, *, by: Caller, now: datetime) -> tuple[deletion.Plan, bool]:
    """What a run of one of the `ERASING` tasks would take now, and whether for good."""
    by.require(Role.ADMIN)
    if name not in ERASING:
        raise Invalid.field("name", f"Only {' and '.join(ERASING)} have a preview.")
    if name == TaskName.CLEANUP:
        return deletion.plan(aging.past_retention(now)), True
    spent = aging.spent(after_outage=_is_behind(task_named(name), now), now=now)
    if settings.REMEM_FORGETTING_HARD_DELETE:
        return deletion.plan(spent), True
    return deletion.Plan(Selection.of(spent)), False
