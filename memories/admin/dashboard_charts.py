"""The dashboard's figures about memories."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from memories.admin.charts import Bar, health_tone, scaled
from memories.admin.markup import memories_url, namespace_name
from memories.rules import forecast
from memories.search import records
from memories.upkeep import dashboard_stats
from memories.upkeep.dashboard_stats import DAYS, HEALTH_STEP
from memories.vocabulary import ArchiveReason, EventType, Kind, Tier

SOONEST = 5
ACTIVITY = {"Stored": "accent", "Promoted": "good", "Archived": "warn", "Forgotten": "bad"}
RECALLS = {"Recalls": "accent", "Gave nothing": "warn", "Tokens of context": "good"}


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    total: int
    bars: list[Bar]


def of_store(now: datetime) -> dict[str, Any]:
    counts, counted_at = dashboard_stats.latest(now)
    tiers, kinds, steps = (_summed(counts.live, column) for column in range(3))
    total = tiers.total()
    largest = [(name, namespace_name(name), count) for name, count in counts.largest]
    # One may have been pinned or used since the count.
    soonest = list(dashboard_stats.at_risk(now).filter(seq__in=counts.soonest)[:SOONEST])
    forecast.prepare(soonest, now)
    return {
        "counted_at": counted_at,
        "live": total,
        "archived": counts.archived,
        "tiers": _shares("tier", [(*t, tiers[t[0]]) for t in Tier.choices], total),
        "kinds": _shares("kind", [(*k, kinds[k[0]]) for k in Kind.choices], total),
        "namespace_count": counts.namespaces,
        "namespaces": _shares("namespace", largest, total),
        "health": _health(steps),
        "at_risk": counts.at_risk,
        "soonest": soonest,
        "activity": _activity(counts, now.date()),
        "recalls": _recalls(counts, now.date()),
    }


def _shares(parameter: str, parts: Sequence[tuple[str, str, int]], total: int) -> list[Bar]:
    bars = (Bar(label, count, memories_url(**{parameter: value})) for value, label, count in parts)
    return scaled(bars, total)


def _summed(rows: Sequence[tuple[Any, ...]], column: int) -> Counter[Any]:
    sums: Counter[Any] = Counter()
    for row in rows:
        sums[row[column]] += row[-1]
    return sums


def _health(steps: Counter[int]) -> list[Bar]:
    return scaled(
        Bar(f"Health {top - HEALTH_STEP}–{top}", steps[top // HEALTH_STEP], tone=health_tone(top))
        for top in range(HEALTH_STEP, 101, HEALTH_STEP)
    )


def _series(name: str, tone: str, counts: Counter[date], today: date, length: int) -> Series:
    days = [today - timedelta(days=back) for back in reversed(range(length))]
    bars = scaled(Bar(f"{day.day} {day:%b}", counts[day], tone=tone) for day in days)
    return Series(name, sum(bar.count for bar in bars), bars)


def _recalls(store: dashboard_stats.Counts, today: date) -> list[Series]:
    columns = [
        Counter({date.fromisoformat(day): figures[column] for day, *figures in store.recalls})
        for column in range(len(RECALLS))
    ]
    return [
        _series(name, tone, counts, today, records.KEPT_FOR.days)
        for (name, tone), counts in zip(RECALLS.items(), columns, strict=True)
    ]


def _activity(store: dashboard_stats.Counts, today: date) -> list[Series]:
    counts: defaultdict[str, Counter[date]] = defaultdict(Counter)
    for type, reason, day, count in store.events:
        counts[_series_of(type, reason)][date.fromisoformat(day)] += count
    return [_series(name, tone, counts[name], today, DAYS) for name, tone in ACTIVITY.items()]


def _series_of(type: str, reason: str | None) -> str:
    if type in (EventType.ARCHIVED, EventType.DELETED) and reason == ArchiveReason.FORGOTTEN:
        return "Forgotten"
    # A merge writes an event for the survivor too, with another reason.
    if type == EventType.ARCHIVED or (type, reason) == (EventType.MERGED, ArchiveReason.MERGED):
        return "Archived"
    return {EventType.CREATED.value: "Stored", EventType.PROMOTED.value: "Promoted"}.get(type, "")
