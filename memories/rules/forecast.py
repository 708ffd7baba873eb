"""When a memory will expire or be forgotten if nobody touches it: in Python, and again in SQL.

That is the moment from which it is due. The task's next run takes it.
"""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import Case, DateTimeField, F, Q, Value, When
from django.db.models.expressions import Expression
from django.db.models.functions import Ceil, Greatest
from django.utils import timezone

from memories.models import Memory, MemoryQuerySet
from memories.models.memory import will_lapse
from memories.rules import decay, health
from memories.rules.health import DAILY_LOSS, FORGETTABLE, LOSS, as_duration, referenced
from memories.vocabulary import State, Tier

# A memory that would go within this time is at risk.
AT_RISK = timedelta(days=7)


def prepare(memories: Iterable[Memory], now: datetime) -> None:
    """Look up in one query which of these are referenced entities, for `forgotten_at`."""
    if entities := [memory for memory in memories if memory.entity]:
        held = Memory.objects.filter(referenced(now), pk__in=[entity.id for entity in entities])
        ids = set(held.values_list("id", flat=True))
        for entity in entities:
            vars(entity)["is_referenced"] = entity.id in ids


def _is_forgettable(memory: Memory) -> bool:
    """Whether forgetting can take it. An entity is safe while a live memory references it."""
    if memory.entity and "is_referenced" not in vars(memory):
        prepare([memory], timezone.now())
    forgettable = memory.state == State.LIVE and memory.auto_forget and not memory.pinned
    return forgettable and not vars(memory).get("is_referenced")


def health_at(memory: Memory, moment: datetime) -> float:
    """The health that it has left by then. It loses none while it has a ttl."""
    if memory.expires_at or not _is_forgettable(memory):
        return memory.health
    days = max((moment - health.clock_of(memory)).days, 0)
    return max(memory.health - DAILY_LOSS[memory.tier] * days, 0)


def forgotten_at(memory: Memory) -> datetime | None:
    """When it expires or is forgotten, or None if it stays."""
    if memory.lapses_at or not _is_forgettable(memory):
        return memory.lapses_at
    clock = health.clock_of(memory)
    if memory.expires_at:
        # It has earned promotion, so it starts to fade as a long-term memory when its ttl ends.
        return max(clock, memory.expires_at) + _lasting(memory.health, DAILY_LOSS[Tier.LONG])
    return clock + _lasting(memory.health, DAILY_LOSS[memory.tier])


def _lasting(health: float, daily_loss: float) -> timedelta:
    # Losses are whole numbers, so rounding first changes nothing but rules out an underflow.
    return timedelta(days=math.ceil(math.ceil(health) / daily_loss))


def expression(now: datetime) -> Expression:
    """`forgotten_at` as an expression."""
    long_term_loss = Value(DAILY_LOSS[Tier.LONG])
    return Case(
        When(will_lapse() & Q(expires_at__isnull=False), then="expires_at"),
        When(~FORGETTABLE | referenced(now), then=None),
        When(expires_at=None, then=health.CLOCK + _lasting_in_sql(LOSS)),
        default=Greatest(health.CLOCK, "expires_at") + _lasting_in_sql(long_term_loss),
        output_field=DateTimeField(),
    )


def _lasting_in_sql(daily_loss: Expression) -> Expression:
    return as_duration(Ceil(Ceil("health") / daily_loss))


def forgotten_before(memories: MemoryQuerySet, moment: datetime, now: datetime) -> MemoryQuerySet:
    return memories.alias(forecast=expression(now)).filter(_may_go_by(moment), forecast__lte=moment)


def _may_go_by(moment: datetime) -> Q:
    """A cheap test that rules out most rows before the forecast's slow date arithmetic."""
    start = decay.epoch(F("charged_until"))
    # The extra second allows for rounding.
    days = (Value(moment.timestamp() + 1) - start) / Value(float(decay.DAY_SECONDS))
    return Q(expires_at__lte=moment) | Q(health__lte=LOSS * days)
