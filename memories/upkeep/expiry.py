"""What ends on a date: a short-term memory's ttl, and an archived memory's retention."""

from datetime import datetime, timedelta
from functools import partial

from django.conf import settings
from django.db.models import Q

from memories.access import Caller
from memories.changes import erasure, transitions
from memories.changes.change import Change
from memories.changes.selection import Selection
from memories.models import Memory, MemoryQuerySet
from memories.upkeep import sweeps
from memories.vocabulary import ArchiveReason, State
from memories.writing import deletion

EARNED = "fetched often enough when its ttl ran out"
PAST_RETENTION = "archived for longer than the retention period"


def expire(*, by: Caller, now: datetime) -> int:
    """Archive or promote each memory whose ttl has run out."""

    def step(change: Change, memories: list[Memory]) -> int:
        lapsed = [memory for memory in memories if memory.has_lapsed(now)]
        earned = [memory for memory in memories if not memory.has_lapsed(now)]
        archived = transitions.archive(change, lapsed, ArchiveReason.EXPIRED)
        return archived + transitions.promote(change, earned, EARNED)

    due = Memory.objects.filter(state=State.LIVE, pinned=False, expires_at__lte=now)
    return sweeps.drain(due.order_by("expires_at"), step, by=by, now=now)


def clean_up(*, only: Selection | None = None, by: Caller, now: datetime) -> int:
    """Delete for good what is `past_retention`, or `only` some of it."""
    due = past_retention(now)
    if only is not None:
        return deletion.carry_out(only, PAST_RETENTION, among=due, by=by, now=now)
    # An entity that is in use outlives the last memory that mentioned it, and fades by itself.
    start = now - _retention()
    in_use = Q(state=State.LIVE) & (Q(last_recalled_at__gte=start) | Q(updated_at__gte=start))
    step = partial(erasure.erase, reason=PAST_RETENTION, sparing=in_use)
    return sweeps.drain(due.order_by("archived_at"), step, by=by, now=now)


def past_retention(now: datetime) -> MemoryQuerySet:
    return Memory.objects.filter(state=State.ARCHIVED, archived_at__lt=now - _retention())


def _retention() -> timedelta:
    return timedelta(days=settings.REMEM_ARCHIVE_RETENTION_DAYS)
