"""Reading items: JSON values, each under a path and a key within a namespace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import accumulate, takewhile
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db.models import (
    BooleanField,
    Case,
    F,
    Func,
    IntegerField,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    TextField,
    Value,
    When,
)
from django.db.models.functions import Greatest
from django.db.models.lookups import Exact

from memories import db, limits
from memories.access import Caller
from memories.filters import Filters
from memories.models import Item, Memory, MemoryQuerySet
from memories.models.memory import live
from memories.search import engine, use
from memories.search.value_filters import ValueTest
from memories.text.items import memory_key
from memories.vocabulary import SearchType

ANY_LABEL = "*"
# A ranking depends a little on how many results are asked for. So that pages never overlap, the
# first results always come from a search for 48, and the rest from a search for 500.
RANKING_DEPTHS = (48, 500)
BYTES = Func("value", function="octet_length", output_field=IntegerField())


class Place(NamedTuple):
    path: Sequence[str]
    key: str


@dataclass(frozen=True, slots=True)
class Page:
    items: list[Item]
    # The scores of the items that the query found, by their memory's id.
    scores: dict[UUID, float]
    # Whether the page was cut short by the limit on its size.
    more: bool


@dataclass(frozen=True, slots=True)
class _Among(Filters):
    seqs: Sequence[int] = ()

    def conditions(self) -> list[Q]:
        # `seq = ANY(array)` has one parameter, where `seq__in` would have one for each item.
        among = Func(
            "seq",
            Value(db.array(self.seqs)),
            arg_joiner=" = ANY(",
            template="%(expressions)s::bigint[])",
            output_field=BooleanField(),
        )
        return [Q(among)]


def memories_of(namespace: str | None, by: Caller) -> MemoryQuerySet:
    """The items' memories in any state, in a namespace that the caller may change."""
    by.require_namespace(namespace := namespace or by.home)
    item = Item.objects.filter(pk=OuterRef("pk")).values("namespace")
    return Memory.objects.filter(Exact(Subquery(item), namespace), namespace=namespace)


def _live_items(namespace: str | None, by: Caller, now: datetime) -> QuerySet[Any]:
    """Each item comes with the `seq` of its memory, which is looked up by id and never joined.

    Postgres takes a namespace that its statistics haven't seen to hold one row. It would run a
    join by scanning all the items once for each memory.
    """
    by.require_readable(namespace := namespace or by.home)
    memory = Memory.objects.filter(pk=OuterRef("pk"))
    seq_if_live = Subquery(memory.values(live_seq=Case(When(live(now), then="seq"))))
    items = Item.objects.filter(namespace=namespace).annotate(seq=seq_if_live)
    return items.filter(seq__isnull=False)


def get(
    places: Sequence[Place],
    *,
    namespace: str | None = None,
    refresh_ttl: bool,
    by: Caller,
    now: datetime,
) -> list[Item | None]:
    """One for each place, in order, as far as they fit a page."""
    by.require_readable(namespace := namespace or by.home)
    keys = [memory_key(*place) for place in places]
    memories = Memory.objects.filter(namespace=namespace, key__in=keys).live(now)
    id_by_key = dict(memories.values_list("key", "id"))
    ids = _fitting([id_by_key.get(key) for key in keys])
    found = _read(ids, refresh_ttl, now)
    return [found.get(id) for id in ids]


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
    """The items that `query` finds come first, by rank. The others follow, oldest first."""
    namespace = namespace or by.home
    matching = _live_items(namespace, by, now).filter(_under(prefix)).order_by("seq")
    if filter:
        matching = matching.filter(ValueTest("value", filter))
    # One item beyond a full page shows that there are more.
    end = offset + min(limit, limits.BATCH + 1)
    scores: dict[UUID, float] = {}
    if query.strip() and limit:
        id_by_seq = dict(matching.values_list("seq", "pk"))
        wanted = engine.Search(
            query,
            _Among([namespace], seqs=list(id_by_seq)),
            limit,
            search_type,
            timezone=settings.REMEM_TIMEZONE,
            rerank=settings.REMEM_RERANK,
        )
        scores = _ranked(wanted, end, by, now)
        ids = list(dict.fromkeys([*scores, *id_by_seq.values()]))[offset:end]
    else:
        ids = list(matching.values_list("pk", flat=True)[offset:end])
    fitting = _fitting(ids[: limits.BATCH])
    found = _read(fitting, refresh_ttl, now)
    use.mark_found([item.memory for id, item in found.items() if id in scores], now)
    return Page([found[id] for id in fitting if id in found], scores, len(fitting) < len(ids))


def _ranked(wanted: engine.Search, count: int, by: Caller, now: datetime) -> dict[UUID, float]:
    """The scores of the best memories, by id and best first: `count` or more, if there are any."""
    scores: dict[UUID, float] = {}
    for depth in RANKING_DEPTHS:
        for hit in engine.run(replace(wanted, limit=depth), by=by, now=now).hits:
            scores.setdefault(hit.memory.id, hit.score)
        if count <= depth or len(scores) < depth:
            break
    return scores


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
    items = _live_items(namespace, by, now)
    for condition in conditions:
        prefix, suffix = condition.get("prefix", ()), condition.get("suffix", ())
        fixed = list(takewhile(ANY_LABEL.__ne__, prefix))
        labels = [*enumerate(prefix), *enumerate(suffix, -len(suffix))]
        items = items.filter(
            _under(fixed),
            *(_has_label(place, label) for place, label in labels if label != ANY_LABEL),
            path__len__gte=max(len(prefix), len(suffix)),
        )
    path = F("path") if max_depth is None else F("path")[:max_depth]
    found = items.annotate(cut=path).values_list("cut", flat=True).distinct().order_by("cut")
    page = list(found[offset : offset + min(limit, limits.BATCH + 1)])
    return page[: limits.BATCH], len(page) > limits.BATCH


def _under(prefix: Sequence[str]) -> Q:
    """As a range, which the index can serve. No label lies between `x` and `x\\x01`."""
    if not prefix:
        return Q()
    return Q(path__gte=list(prefix), path__lt=[*prefix[:-1], f"{prefix[-1]}\x01"])


def _has_label(place: int, label: str) -> Q:
    """At `place`, which counts from the end if it is negative."""
    index = f"{place + 1}" if place >= 0 else f"cardinality(%(expressions)s) - {-place - 1}"
    found = Func("path", template=f"(%(expressions)s)[{index}]", output_field=TextField())
    return Q(Exact(found, label))


def _fitting(ids: Sequence[Any]) -> Sequence[Any]:
    """As many of the first ids as have values that fit a page together."""
    sizes = dict(Item.objects.filter(pk__in=ids).values_list("pk", BYTES))
    totals = accumulate(sizes.get(id, 0) for id in ids)
    return ids[: sum(total <= limits.BODY_BYTES for total in totals)]


def _read(ids: Sequence[Any], refresh_ttl: bool, now: datetime) -> dict[Any, Item]:
    """Items by id. This doesn't count as a fetch, as three fetches would lift an item's ttl."""
    items = Item.objects.in_bulk(ids)
    memories = Memory.objects.filter(pk__in=items).defer("content")
    found = {}
    for memory in memories:
        if memory.is_live(now):
            found[memory.id] = items[memory.id]
            found[memory.id].memory = memory
            if refresh_ttl and memory.ttl:
                _restart_ttl(memory, memory.ttl, now)
    return found


def _restart_ttl(memory: Memory, ttl: int, now: datetime) -> None:
    memory.expires_at = now + timedelta(seconds=ttl)
    # The namespace isn't locked, so a put may have set another ttl meanwhile.
    unchanged = Memory.objects.live(now).filter(pk=memory.id, ttl=ttl)
    unchanged.update(expires_at=Greatest("expires_at", Value(memory.expires_at)))
