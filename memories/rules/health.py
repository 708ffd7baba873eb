"""How health runs down while nobody uses a memory.

Each memory has a forgetting clock, `charged_until`. The task charges the whole days between that
and now, and moves the clock on by those days. The expressions here are for use in queries.
"""

from datetime import datetime, timedelta

from django.db.models import Case, DurationField, Exists, FloatField, Func, OuterRef, Q, When
from django.db.models.expressions import Combinable, Expression, ExpressionWrapper, Value
from django.db.models.functions import Cast, Greatest

from memories.models import Connection, Memory
from memories.models.memory import live
from memories.vocabulary import Relationship, State, Tier

DAILY_LOSS: dict[str, float] = {Tier.SHORT: 8.0, Tier.LONG: 2.0}

# These can be forgotten some day. A ttl, a flashbulb or a reference may still protect them now.
FORGETTABLE = Q(state=State.LIVE, pinned=False, auto_forget=True)
# Without the cast Postgres reads a numeric, and turns it into a float again for every row.
LOSS = Case(
    *(When(tier=tier, then=Cast(Value(loss), FloatField())) for tier, loss in DAILY_LOSS.items())
)
# A flashbulb's clock starts when its protection ends.
CLOCK = Greatest("charged_until", "flashbulb_until")


def clock_of(memory: Memory) -> datetime:
    """`CLOCK` for one memory."""
    return max(memory.charged_until, memory.flashbulb_until or memory.charged_until)


def days_due(now: datetime) -> Expression:
    """The whole days on a memory's clock that haven't been charged yet."""
    elapsed = ExpressionWrapper(Value(now) - CLOCK, DurationField())
    days = Func(elapsed, template="date_part('day', %(expressions)s)", output_field=FloatField())
    return Greatest(days, Value(0.0))


def as_duration(days: Combinable) -> Expression:
    return ExpressionWrapper(days * Value(timedelta(days=1)), DurationField())


def referenced(now: datetime) -> Q:
    """Whether it is an entity that a live memory, other than an entity, references."""
    mentions = Connection.objects.filter(
        live(now, "source__"),
        target=OuterRef("pk"),
        relationship_type=Relationship.REFERENCES,
        source__entity=None,
    )
    return Q(entity__isnull=False) & Q(Exists(mentions))
