"""How many memories each namespace has in each state, without reading the ordinary live ones."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q, QuerySet, Sum
from django.db.models.expressions import Expression

from memories.models import Memory, Namespace
from memories.models.memory import lapsed, live
from memories.vocabulary import State

# The second condition always holds, and names the index.
SUPERSEDED = Q(state=State.SUPERSEDED, superseded_by__isnull=False)
SILENT = Q(silent=True)


@dataclass(frozen=True, slots=True)
class Counts:
    name: str
    live: int = 0
    superseded: int = 0
    archived: int = 0


def of(namespaces: QuerySet[Namespace], now: datetime) -> list[Counts]:
    """By name. The search index has a count of what it holds, and each exception has an index."""
    archived = Q(state=State.ARCHIVED) | lapsed(now)
    exceptions = (
        Memory.objects.filter(SUPERSEDED | archived | SILENT)
        .filter(namespace__in=namespaces.values("name"))
        .values_list("namespace")
        .annotate(
            beyond_the_index=_beyond_the_index(now),
            superseded=Count("seq", filter=SUPERSEDED),
            archived=Count("seq", filter=archived),
        )
    )
    found = {name: rest for name, *rest in exceptions}
    counts = []
    for name, entries in namespaces.order_by("name").values_list("name", "entries"):
        beyond, *others = found.get(name, [0])
        counts.append(Counts(name, max(entries + beyond, 0), *others))
    return counts


def live_in(namespaces: QuerySet[Namespace], now: datetime, *, silent_too: bool) -> int:
    exceptions = Memory.objects.filter(
        (SUPERSEDED | lapsed(now) | SILENT) if silent_too else (SUPERSEDED | lapsed(now)) & ~SILENT,
        namespace__in=namespaces.values("name"),
    )
    indexed = namespaces.aggregate(count=Sum("entries", default=0))["count"]
    return int(max(indexed + exceptions.aggregate(count=_beyond_the_index(now))["count"], 0))


def _beyond_the_index(now: datetime) -> Expression:
    """The live memories that the search index leaves out, less the others that it holds."""
    not_live = ~SILENT & (SUPERSEDED | lapsed(now))
    return Count("seq", filter=SILENT & live(now)) - Count("seq", filter=not_live)
