"""The two daily tasks: importance decays, and health runs down until the memory goes."""

from collections.abc import Container
from datetime import datetime, timedelta
from functools import partial

from django.conf import settings
from django.db.models import Expression, F, Q, Value
from django.db.models.functions import Least

from memories.access import Caller
from memories.changes import erasure, transitions
from memories.changes.change import Change
from memories.changes.selection import Selection
from memories.models import Memory, MemoryQuerySet
from memories.rules import decay
from memories.rules.health import CLOCK, FORGETTABLE, LOSS, as_duration, days_due, referenced
from memories.upkeep import sweeps
from memories.vocabulary import ArchiveReason
from memories.writing import lifecycle

# A gap of more than this many intervals between two runs counts as an outage.
OUTAGE_INTERVALS = 3
# Nobody could use a memory during an outage, so the next run charges at most this many days.
OUTAGE_DAYS = 3


def apply_decay(now: datetime) -> int:
    """Store the decay that is due on every memory, and return how many it changed."""
    due = Memory.objects.alias(due=decay.exponent(now)).filter(
        decay.DECAYING, due__gte=decay.NEGLIGIBLE, importance__gt=0
    )
    return sweeps.update(due, importance=decay.importance(now), decayed_until=now)


def is_outage(previous_run: datetime | None, interval: timedelta, now: datetime) -> bool:
    return previous_run is not None and now - previous_run > OUTAGE_INTERVALS * interval


def forget(*, after_outage: bool, only: Selection | None = None, by: Caller, now: datetime) -> int:
    """Charge the days that are due. Returns how many memories lost health or were forgotten.

    With `only`, any other memory whose health has run out is left for the next run.
    """
    # Restart the clocks of referenced entities, so that their protected days are never charged.
    entities = Memory.objects.filter(FORGETTABLE, referenced(now), charged_until__lt=now)
    sweeps.update(entities, charged_until=now)

    days, cost = days_due(now), _cost(after_outage, now)
    charged = sweeps.update(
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
