"""Counts the store for the dashboard. A large one is counted in the background, now and then."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, time, timedelta

from django.db.models import Case, Count, DateField, F, Q, Sum, Value, When, Window
from django.db.models.functions import Cast, Ceil

from memories.access import is_user_namespace
from memories.models import DashboardStats, Event, Memory, MemoryQuerySet, Namespace
from memories.reading import counts
from memories.rules import forecast
from memories.search import records
from memories.vocabulary import ArchiveReason

# Counting this many takes about a tenth of a second.
LARGE = 50_000
EVERY = timedelta(minutes=10)
DAYS = 30
HEALTH_STEP = 10
LARGEST, SOONEST = 5, 50


@dataclass(frozen=True, slots=True)
class Counts:
    # Live memories by tier, kind and step of health.
    live: list[tuple[str, str, int, int]]
    archived: int
    namespaces: int
    largest: list[tuple[str, int]]
    at_risk: int
    # The `seq` of those that go first.
    soonest: list[int]
    # By type, reason and day.
    events: list[tuple[str, str | None, str, int]]
    # For each day: how many calls there were, how many gave nothing, and their tokens.
    recalls: list[tuple[str, int, int, int]] = field(default_factory=list)


def latest(now: datetime) -> tuple[Counts, datetime | None]:
    """With the time at which they were taken, unless that is now."""
    for stats in DashboardStats.objects.filter(taken_at__gt=now - 2 * EVERY):
        return Counts(**stats.counts), stats.taken_at
    return count(now), None


def take_if_due(now: datetime) -> None:
    if DashboardStats.objects.filter(taken_at__gt=now - EVERY).exists():
        return
    if Namespace.objects.aggregate(all=Sum("entries", default=0))["all"] < LARGE:
        DashboardStats.objects.all().delete()
    else:
        values = {"taken_at": now, "counts": asdict(count(now))}
        DashboardStats.objects.update_or_create(id=1, defaults=values)


def at_risk(now: datetime) -> MemoryQuerySet:
    doomed = forecast.forgotten_before(Memory.objects.live(now), now + forecast.AT_RISK, now)
    return doomed.order_by(F("forecast"), "seq")


def count(now: datetime) -> Counts:
    step = Ceil(F("health") / Value(float(HEALTH_STEP)))
    groups = Memory.objects.live(now).values_list("tier", "kind", step)
    live: Counter[tuple[str, str, int]] = Counter()
    for tier, kind, health, number in groups.annotate(count=Count("*")):
        live[tier, kind, max(int(health), 1)] += number
    namespaces = +Counter({n.name: n.live for n in counts.of(Namespace.objects.all(), now)})
    doomed = at_risk(now).annotate(total=Window(Count("*")))
    soonest = dict(doomed.values_list("seq", "total")[:SOONEST])
    return Counts(
        live=[(*group, number) for group, number in live.items()],
        archived=Memory.objects.archived(now).count(),
        namespaces=sum(not is_user_namespace(name) for name in namespaces),
        largest=namespaces.most_common(LARGEST),
        at_risk=max(soonest.values(), default=0),
        soonest=list(soonest),
        events=_events(now),
        recalls=_recalls(now),
    )


def _events(now: datetime) -> list[tuple[str, str | None, str, int]]:
    since = datetime.combine(now.date() - timedelta(days=DAYS - 1), time(), UTC)
    # Any other reason can name a memory, and would make a group of each.
    reason = Case(When(reason__in=ArchiveReason.values, then="reason"))
    groups = Event.objects.filter(at__gte=since).values_list(
        "type", reason, Cast("at", DateField())
    )
    return [(t, r, str(day), n) for t, r, day, n in groups.annotate(count=Count("*"))]


def _recalls(now: datetime) -> list[tuple[str, int, int, int]]:
    days = records.kept(now).order_by().values_list(Cast("at", DateField()))
    totals = days.annotate(
        calls=Count("*"), empty=Count("id", filter=Q(memories=[])), given=Sum("tokens", default=0)
    )
    return [(str(day), calls, empty, tokens) for day, calls, empty, tokens in totals]
