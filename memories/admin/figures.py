"""The dashboard's figures about memories."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db.models import Count, DateField, F, Value
from django.db.models.functions import Cast, Ceil

from memories import forecast
from memories.admin.charts import Bar, health_tone, scaled
from memories.admin.outlook import AT_RISK
from memories.models import Event, Memory
from memories.templatetags.backoffice import memories_url
from memories.vocabulary import ArchiveReason, EventType, Kind, Tier

DAYS = 30
NAMESPACES = 5
SOONEST = 5
HEALTH_STEP = 10
ACTIVITY = {"Stored": "accent", "Promoted": "good", "Archived": "warn", "Forgotten": "bad"}


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    total: int
    bars: list[Bar]


def of_store(now: datetime) -> dict[str, Any]:
    live = Memory.objects.live(now)
    groups = live.values_list("tier", "kind", Ceil(F("health") / Value(float(HEALTH_STEP))))
    rows = list(groups.annotate(count=Count("*")))
    tiers, kinds, steps = (_summed(rows, column) for column in range(3))
    namespaces = Counter(dict(live.values_list("namespace").annotate(count=Count("*"))))
    at_risk = forecast.forgotten_before(live, now + AT_RISK, now)
    soonest = list(at_risk.order_by("forecast", "seq")[:SOONEST])
    forecast.prepare(soonest, now)
    return {
        "live": tiers.total(),
        "archived": Memory.objects.archived(now).count(),
        "tiers": scaled(Bar(t.label, tiers[t], memories_url(tier=t)) for t in Tier),
        "kinds": scaled(Bar(k.label, kinds[k], memories_url(kind=k)) for k in Kind),
        "namespace_count": len(namespaces),
        "namespaces": scaled(
            Bar(name, count, memories_url(namespace=name))
            for name, count in namespaces.most_common(NAMESPACES)
        ),
        "health": _health(steps),
        "at_risk": at_risk.count(),
        "soonest": soonest,
        "activity": _activity(now.date()),
    }


def _summed(rows: Sequence[tuple[Any, ...]], column: int) -> Counter[Any]:
    sums: Counter[Any] = Counter()
    for row in rows:
        sums[row[column]] += row[-1]
    return sums


def _health(steps: Counter[float]) -> list[Bar]:
    steps[1] += steps[0]
    return scaled(
        Bar(f"Health {top - HEALTH_STEP}–{top}", steps[top / HEALTH_STEP], tone=health_tone(top))
        for top in range(HEALTH_STEP, 101, HEALTH_STEP)
    )


def _activity(today: date) -> list[Series]:
    days = [today - timedelta(days=back) for back in reversed(range(DAYS))]
    events = Event.objects.filter(at__gte=datetime.combine(days[0], time(), UTC))
    counts: defaultdict[str, Counter[date]] = defaultdict(Counter)
    rows = events.values_list("type", "reason", Cast("at", DateField())).annotate(count=Count("*"))
    for type, reason, day, count in rows:
        counts[_series_of(type, reason)][day] += count
    return [
        Series(
            name,
            counts[name].total(),
            scaled(Bar(f"{day.day} {day:%b}", counts[name][day], tone=tone) for day in days),
        )
        for name, tone in ACTIVITY.items()
    ]


def _series_of(type: str, reason: str) -> str:
    if type in (EventType.ARCHIVED, EventType.DELETED) and reason == ArchiveReason.FORGOTTEN:
        return "Forgotten"
    # A merge writes an event for the survivor too, with another reason.
    if type == EventType.ARCHIVED or (type, reason) == (EventType.MERGED, ArchiveReason.MERGED):
        return "Archived"
    return {EventType.CREATED.value: "Stored", EventType.PROMOTED.value: "Promoted"}.get(type, "")
