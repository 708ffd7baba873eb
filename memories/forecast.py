"""When a memory will expire or be forgotten if nobody touches it."""

import math
from datetime import datetime, timedelta

from django.db.models import Case, DateTimeField, DurationField, F, Q, Value, When
from django.db.models.expressions import Expression, ExpressionWrapper
from django.db.models.functions import Ceil, Greatest, Least

from memories.models import Memory, MemoryQuerySet
from memories.models.memory import FETCHES_TO_PROMOTE
from memories.vocabulary import State, Tier

DAILY_LOSS: dict[str, float] = {Tier.SHORT: 8.0, Tier.LONG: 2.0}


def forgotten_at(memory: Memory) -> datetime | None:
    if memory.state != State.LIVE or memory.pinned:
        return None
    ends = []
    if memory.expires_at and memory.access_count < FETCHES_TO_PROMOTE:
        ends.append(memory.expires_at)
    if memory.auto_forget:
        start = max(memory.charged_until, memory.flashbulb_until or memory.charged_until)
        ends.append(start + timedelta(days=math.ceil(memory.health / DAILY_LOSS[memory.tier])))
    return min(ends, default=None)


def expression(now: datetime) -> Expression:
    """`forgotten_at` as an expression."""
    loss = Case(*(When(tier=tier, then=Value(points)) for tier, points in DAILY_LOSS.items()))
    left = ExpressionWrapper(Ceil(F("health") / loss) * Value(timedelta(days=1)), DurationField())
    expiry = Case(When(access_count__lt=FETCHES_TO_PROMOTE, then="expires_at"))
    fading = Case(When(auto_forget=True, then=Greatest("charged_until", "flashbulb_until") + left))
    at_risk = Q(state=State.LIVE, pinned=False)
    return Case(When(at_risk, then=Least(expiry, fading)), output_field=DateTimeField())


def forgotten_before(memories: MemoryQuerySet, moment: datetime, now: datetime) -> MemoryQuerySet:
    return memories.alias(forecast=expression(now)).filter(forecast__lte=moment)
