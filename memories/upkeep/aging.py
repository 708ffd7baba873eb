"""The tasks that act on a memory's age: expiry, clean-up, decay and forgetting.

Each works through the store in batches of one transaction each.
"""

from collections.abc import Callable, Container
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Expression, F, Q, Value
from django.db.models.functions import Least

from memories.access import Caller
from memories.changes import erasure, transitions
from memories.changes.change import BATCH, Change, apply
from memories.changes.selection import Selection
from memories.embedding import registry
from memories.models import Memory, MemoryQuerySet
from memories.rules import decay
from memories.rules.health import CLOCK, FORGETTABLE, LOSS, as_duration, days_due, referenced
from memories.vocabulary import ArchiveReason, State
from memories.writing import deletion, lifecycle

EARNED = "fetched often enough when its ttl ran out"
PAST_RETENTION = "archived for longer than the retention period"
# A gap of more than this many intervals between two runs counts as an outage.
OUTAGE_INTERVALS = 3
# Nobody could use a memory during an outage, so the next run charges at most this many days.
OUTAGE_DAYS = 3
# Rows that one statement updates. A fetch of one of them waits some tens of milliseconds.
SPAN = 2_000


def expire(*, by: Caller, now: datetime) -> int:
    """Archive or promote each memory whose ttl has run out."""

    def step(change: Change, memories: list[Memory]) -> int:
        lapsed = [memory for memory in memories if memory.has_lapsed(now)]
        earned = [memory for memory in memories if not memory.has_lapsed(now)]
        archived = transitions.archive(change, lapsed, ArchiveReason.EXPIRED)
        return archived + transitions.promote(change, earned, EARNED)

    due = Memory.objects.filter(state=State.LIVE, pinned=False, expires_at__lte=now)
    return _drain(due.order_by("expires_at"), step, by=by, now=now)


def clean_up(*, only: Selection | None = None, by: Caller, now: datetime) -> int:
    """Delete for good what is `past_retention`, or `only` some of it."""
    due = past_retention(now)
    if only is not None:
        return deletion.carry_out(only, PAST_RETENTION, among=due, by=by, now=now)
    # An entity that is in use outlives the last memory that mentioned it, and fades by itself.
    start = now - _retention()
    in_use = Q(state=State.LIVE) & (Q(last_recalled_at__gte=start) | Q(updated_at__gte=start))
    step = partial(erasure.erase, reason=PAST_RETENTION, sparing=in_use)
    return _drain(due.order_by("archived_at"), step, by=by, now=now)


def past_retention(now: datetime) -> MemoryQuerySet:
    return Memory.objects.filter(state=State.ARCHIVED, archived_at__lt=now - _retention())


def _retention() -> timedelta:
    return timedelta(days=settings.REMEM_ARCHIVE_RETENTION_DAYS)


def apply_decay(now: datetime) -> int:
    """Store the decay that is due on every memory, and return how many it changed."""
    due = Memory.objects.alias(due=decay.exponent(now)).filter(
        decay.DECAYING, due__gte=decay.NEGLIGIBLE, importance__gt=0
    )
    return _update(due, importance=decay.importance(now), decayed_until=now)


def is_outage(previous_run: datetime | None, interval: timedelta, now: datetime) -> bool:
    return previous_run is not None and now - previous_run > OUTAGE_INTERVALS * interval


def forget(*, after_outage: bool, only: Selection | None = None, by: Caller, now: datetime) -> int:
    """Charge the days that are due. Returns how many memories lost health or were forgotten.

    With `only`, any other memory whose health has run out is left for the next run.
    """
    # Restart the clocks of referenced entities, so that their protected days are never charged.
    entities = Memory.objects.filter(FORGETTABLE, referenced(now), charged_until__lt=now)
    _update(entities, charged_until=now)

    days, cost = days_due(now), _cost(after_outage, now)
    charged = _update(
        _exposed(now).alias(days=days).filter(days__gt=0, health__gt=cost),
        health=F("health") - cost,
        charged_until=CLOCK + as_duration(days),
    )
    due = spent(after_outage=after_outage, now=now)
    step = partial(_remove, within=None if only is None else only.seqs)
    parts = [due] if only is None else only.parts(by, due)
    return charged + sum(lifecycle.in_batches(part, step, by=by, now=now) for part in parts)


def spent(*, after_outage: bool, now: datetime) -> MemoryQuerySet:
    """The memories whose health a run would bring to 0."""
    return _exposed(now).filter(health__lte=_cost(after_outage, now))


def _cost(after_outage: bool, now: datetime) -> Expression:
    days = days_due(now)
    return LOSS * (Least(days, Value(float(OUTAGE_DAYS))) if after_outage else days)


def _exposed(now: datetime) -> MemoryQuerySet:
    """The memories that lose health now. One with a ttl is left to the expiry task."""
    protected = Q(flashbulb_until__gt=now) | referenced(now)
    return Memory.objects.filter(FORGETTABLE, expires_at=None).exclude(protected)


def _remove(change: Change, memories: list[Memory], within: Container[int] | None) -> int:
    if settings.REMEM_FORGETTING_HARD_DELETE:
        return erasure.erase(change, memories, ArchiveReason.FORGOTTEN, within=within)
    for memory in memories:
        memory.health = 0.0
    return transitions.archive(change, memories, ArchiveReason.FORGOTTEN)


def _drain(
    due: MemoryQuerySet, step: Callable[[Change, list[Memory]], int], *, by: Caller, now: datetime
) -> int:
    """Apply a `step` that takes memories out of `due`, until none is left.

    Order `due` by the index that finds it, and a run with nothing to do reads nothing else.
    """
    count = 0
    while part := dict(due.values_list("seq", "namespace")[:BATCH]):
        count += apply(step, due.filter(seq__in=part), part.values(), by=by, now=now)
    return count


def _update(due: MemoryQuerySet, **values: Any) -> int:
    """Set `values` that take memories out of `due`, with no events and no namespace locks."""
    count = 0
    order = Memory.objects.order_by("seq").values_list("seq", flat=True)
    first = due.order_by("seq").values_list("seq", flat=True).first()
    while first is not None:
        following = order.filter(seq__gte=first)[SPAN : SPAN + 1].first()
        span = due.filter(seq__gte=first)
        count += _update_span(span if following is None else span.filter(seq__lt=following), values)
        first = following
    if count:
        registry.count_up({None}, {})
    return count


def _update_span(span: MemoryQuerySet, values: dict[str, Any]) -> int:
    with transaction.atomic():
        free = span.select_for_update(no_key=True, skip_locked=True)
        count = span.filter(seq__in=free.values("seq")).update(**values)
    # Waiting for a row while holding others could deadlock, so the skipped ones go singly.
    for seq in span.values_list("seq", flat=True):
        count += span.filter(seq=seq).update(**values)
    return count
