"""What lies ahead for a memory that nobody touches, in words and as a plot."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings

from memories.admin import charts
from memories.admin.wording import WHY_ARCHIVED, counted, relative
from memories.models import Memory
from memories.models.memory import FETCHES_TO_PROMOTE, FULL_HEALTH
from memories.rules import decay, forecast
from memories.rules.forecast import health_at
from memories.rules.health import DAILY_LOSS
from memories.search.use import HEALTH_GAIN
from memories.vocabulary import ArchiveReason, State, Tier

LONGEST_PLOT = timedelta(days=90)
PLOT_POINTS = 180


@dataclass(frozen=True, slots=True)
class Forecast:
    headline: str
    why: str
    tone: str = ""


@dataclass(frozen=True, slots=True)
class Plot:
    importance: str
    health: str
    middle: datetime
    end: datetime
    last_importance: float
    last_health: float


def purged_after(memory: Memory) -> datetime | None:
    kept = timedelta(days=settings.REMEM_ARCHIVE_RETENTION_DAYS)
    return memory.archived_at + kept if memory.archived_at else None


def why_archived(memory: Memory) -> str:
    # A lapsed memory has no reason yet.
    return WHY_ARCHIVED[memory.archive_reason or ArchiveReason.EXPIRED]


def of(memory: Memory, now: datetime) -> Forecast:
    if memory.is_archived(now):
        return Forecast("Archived", f"{why_archived(memory)}. Agents no longer see it.", "warn")
    if memory.state == State.SUPERSEDED:
        return Forecast("Superseded", "A newer memory took its place in search and recall.")
    if memory.pinned:
        return Forecast("Pinned", "It doesn't expire, fade or get pruned.", "good")
    end = forecast.forgotten_at(memory)
    if (promotion := _promoted_at(memory)) and (end is None or promotion <= end):
        why = f"It has had {FETCHES_TO_PROMOTE} fetches or more, so it becomes long-term."
        return Forecast(f"Promoted {_due(promotion, now)}", why, "good")
    if end is None and memory.auto_forget:
        return Forecast("Kept", "An entity stays for as long as a live memory references it.")
    if end is None:
        return Forecast("Kept", "Auto-forget is off, so it stays until it is pruned or archived.")
    tone = "bad" if end <= now + forecast.AT_RISK else ""
    if end == memory.expires_at:
        missing = counted(FETCHES_TO_PROMOTE - memory.access_count, "fetch")
        why = f"It is archived when its time to live runs out. {missing} more would promote it."
        return Forecast(f"Expires {_due(end, now)}", why, tone)
    return Forecast(f"Forgotten {_due(end, now)}", _why_fading(memory, now), tone)


def time_to_live(memory: Memory, now: datetime) -> str:
    if memory.expires_at is None or memory.state == State.SUPERSEDED:
        return ""
    if memory.is_archived(now):
        return "" if memory.expires_at > now else f"Ran out {relative(memory.expires_at)}"
    if memory.pinned:
        return "Doesn't apply while it is pinned"
    return f"Ends {relative(memory.expires_at)}" if memory.expires_at > now else "Has run out"


def _due(moment: datetime, now: datetime) -> str:
    return relative(moment) if moment > now else "at the next run"


def _promoted_at(memory: Memory) -> datetime | None:
    return None if memory.pinned or memory.lapses_at else memory.expires_at


def _why_fading(memory: Memory, now: datetime) -> str:
    ending = "deleted for good" if settings.REMEM_FORGETTING_HARD_DELETE else "archived"
    why = (
        f"While nobody uses it, a {Tier(memory.tier).label.lower()} memory loses"
        f" {DAILY_LOSS[memory.tier]:g} health a day, and at 0 it is {ending}."
        f" A fetch, or being found by a search, gives back {HEALTH_GAIN:g}."
    )
    if memory.flashbulb_until and memory.flashbulb_until > now:
        why += f" As a flashbulb memory it starts to fade {relative(memory.flashbulb_until)}."
    return why


def plot(memory: Memory, now: datetime) -> Plot | None:
    """Up to its end or its promotion, if either comes soon enough."""
    ends = (forecast.forgotten_at(memory), _promoted_at(memory), now + LONGEST_PLOT)
    end = min(moment for moment in ends if moment)
    if not memory.is_live(now) or end <= now:
        return None
    shares = [step / PLOT_POINTS for step in range(PLOT_POINTS + 1)]
    moments = [(share, now + share * (end - now)) for share in shares]
    return Plot(
        importance=charts.line((x, decay.importance_at(memory, at)) for x, at in moments),
        health=charts.line((x, health_at(memory, at) / FULL_HEALTH) for x, at in moments),
        middle=now + (end - now) / 2,
        end=end,
        last_importance=decay.importance_at(memory, end),
        last_health=health_at(memory, end),
    )
