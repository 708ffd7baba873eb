"""Reading items: JSON values, each under a path and a key within a namespace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate, takewhile
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db.models import F, Func, IntegerField, Q, TextField, Value
from django.db.models.functions import Greatest
from django.db.models.lookups import Exact

from memories import limits
from memories.access import Caller
from memories.filters import Filters
from memories.models import Item, Memory, MemoryQuerySet
from memories.search import engine, use
from memories.search.value_filters import ValueTest
from memories.text.items import memory_key
from memories.vocabulary import SearchType

ANY_LABEL = "*"
MOST_RANKED = 500
BYTES = Func("item__value", function="octet_length", output_field=IntegerField())


class Place(NamedTuple):
    path: Sequence[str]
    key: str


@dataclass(frozen=True, slots=True)
class Page:
    items: list[Item]
    # Of those that were ranked, by their memory's id.
    scores: dict[UUID, float]
    # Whether it was the size of a page that ended it.
    more: bool


@dataclass(frozen=True, slots=True)
class _Among(Filters):
    tests: Sequence[Q] = ()

    def conditions(self) -> list[Q]:
        return list(self.tests)


def memories_of(namespace: str | None, by: Caller) -> MemoryQuerySet:
    """The items' memories in any state. With no namespace, they lie where the caller writes."""
    by.require_namespace(namespace := namespace or by.home)
    return Memory.objects.filter(namespace=namespace, item__namespace=namespace)


def get(
    places: Sequence[Place],
    *,
    namespace: str | None = None,
    refresh_ttl: bool,
    by: Caller,
    now: datetime,
) -> list[Item | None]:
    """One for each place, in order, as far as they fit a page."""
    keys = [memory_key(*place) for place in places]
    live = memories_of(namespace, by).live(now)
    sizes = dict(live.filter(key__in=keys).values_list("key", BYTES))
    keys = keys[: _fitting([sizes.get(key, 0) for key in keys])]
    found = {item.memory.key: item for item in _read(live.filter(key__in=keys), refresh_ttl, now)}
    return [found.get(key) for key in keys]


def search(
    *,
    namespace: str | None = None,
    prefix: Sequence[str] = (),
    filter: Mapping[str, Any] | None = None,
    query: str = "",
    search_type: str = SearchType.HYBRID,
    limit: int,
    offset: int = 0,
    refresh_ttl: bool,
    by: Caller,
    now: datetime,
) -> Page:
    """Those that a `query` finds come first, by rank. The others follow, oldest first."""
    namespace = namespace or by.home
    tests = [Q(item__namespace=namespace), _under(prefix)]
    tests += [Q(ValueTest("item__value", filter))] if filter else []
    live = memories_of(namespace, by).live(now)
    hits = []
    if query.strip() and limit:
        among, depth = _Among([namespace], tests=tests), min(offset + limit, MOST_RANKED)
        wanted = engine.Search(
            query,
            among,
            depth,
            search_type,
            timezone=settings.REMEM_TIMEZONE,
            rerank=settings.REMEM_RERANK,
        )
        hits = engine.run(wanted, by=by, now=now).hits
    scores = {hit.memory.id: hit.score for hit in hits}

    # One beyond a full page tells that there are more.
    count = min(limit, limits.BATCH + 1)
    ids = list(scores)[offset:]
    sizes = dict(live.filter(pk__in=ids).values_list("id", BYTES))
    if len(ids) < count:
        others = live.filter(*tests).exclude(pk__in=scores).order_by("seq")
        start = max(offset - len(scores), 0)
        following = dict(others.values_list("id", BYTES)[start : start + count - len(ids)])
        ids, sizes = [*ids, *following], sizes | following
    fitting = ids[: _fitting([sizes.get(id, 0) for id in ids[: limits.BATCH]])]
    found = {item.memory_id: item for item in _read(live.filter(pk__in=fitting), refresh_ttl, now)}
    use.mark_found([item.memory for id, item in found.items() if id in scores], now)
    return Page([found[id] for id in fitting if id in found], scores, len(fitting) < len(ids))


def paths(
    *,
    namespace: str | None = None,
    conditions: Sequence[Mapping[str, Sequence[str]]] = (),
    max_depth: int | None = None,
    limit: int,
    offset: int = 0,
    by: Caller,
    now: datetime,
) -> tuple[list[list[str]], bool]:
    """A sorted page of the paths with each `prefix` and `suffix`, and whether there are more."""
    memories = memories_of(namespace, by).live(now)
    for condition in conditions:
        prefix, suffix = condition.get("prefix", ()), condition.get("suffix", ())
        fixed = list(takewhile(ANY_LABEL.__ne__, prefix))
        labels = [*enumerate(prefix), *enumerate(suffix, -len(suffix))]
        memories = memories.filter(
            _under(fixed),
            *(_has_label(place, label) for place, label in labels if label != ANY_LABEL),
            item__path__len__gte=max(len(prefix), len(suffix)),
        )
    path = F("item__path") if max_depth is None else F("item__path")[:max_depth]
    found = memories.annotate(cut=path).values_list("cut", flat=True).distinct().order_by("cut")
    page = list(found[offset : offset + min(limit, limits.BATCH + 1)])
    return page[: limits.BATCH], len(page) > limits.BATCH


def _under(prefix: Sequence[str]) -> Q:
    """As a range, which the index can serve. No label lies between `x` and `x\\x01`."""
    if not prefix:
        return Q()
    return Q(item__path__gte=list(prefix), item__path__lt=[*prefix[:-1], f"{prefix[-1]}\x01"])


def _has_label(place: int, label: str) -> Q:
    """At `place`, which counts from the end if it is negative."""
    index = f"{place + 1}" if place >= 0 else f"cardinality(%(expressions)s) - {-place - 1}"
    found = Func("item__path", template=f"(%(expressions)s)[{index}]", output_field=TextField())
    return Q(Exact(found, label))


def _fitting(sizes: Sequence[int]) -> int:
    return sum(total <= limits.BODY_BYTES for total in accumulate(sizes))


def _read(memories: MemoryQuerySet, refresh_ttl: bool, now: datetime) -> list[Item]:
    """Not as a fetch, of which three would promote an item past its ttl."""
    items = [memory.item for memory in memories.select_related("item").defer("content")]
    for memory in (item.memory for item in items if refresh_ttl):
        if memory.ttl:
            memory.expires_at = now + timedelta(seconds=memory.ttl)
            # Singly, as the namespace isn't locked. A put may have set another ttl meanwhile.
            same = Memory.objects.live(now).filter(pk=memory.id, ttl=memory.ttl)
            same.update(expires_at=Greatest("expires_at", Value(memory.expires_at)))
    return items
