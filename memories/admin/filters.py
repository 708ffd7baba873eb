"""The filters above the lists of memories."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.contrib.admin import SimpleListFilter
from django.db.models import DurationField, Exists, ExpressionWrapper, F, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone

from memories.admin.markup import namespace_name
from memories.admin.wording import WHY_ARCHIVED, excerpt
from memories.api.fields import Moment
from memories.api.serializers.base import Input, parse
from memories.models import Event, Memory, MemoryQuerySet, Namespace
from memories.reading import listing
from memories.rules import forecast
from memories.vocabulary import ArchiveReason, EventType, Kind, SearchType, State, Tier

ANY_STATE = "any"
EXACT_TEXT = "text"
SUGGESTIONS = 12
# Tags are suggested from this many of the latest memories, as counting them all would be slow.
TAG_SAMPLE = 500

ARCHIVING = Q(type__in=[EventType.ARCHIVED, EventType.MERGED])


def archived_by(
    memories: MemoryQuerySet, cause_id: str, up_to: int | None = None
) -> MemoryQuerySet:
    """Those that this run or request archived, and that have stayed archived since."""
    # All memories of one prune share a time. Given `at = archived_at`, Postgres may join on that,
    # which took 13 s for 10,000 of them. It can't join on a difference.
    apart = ExpressionWrapper(F("at") - OuterRef("archived_at"), DurationField())
    events = Event.objects.alias(apart=apart).filter(
        ARCHIVING, cause_id=cause_id, memory_id=OuterRef("pk"), apart=timedelta(0)
    )
    return memories.filter(Exists(events if up_to is None else events.filter(id__lte=up_to)))


def only_live(request: HttpRequest) -> bool:
    """Whether a list shows live memories alone. Others can be searched only by exact text."""
    return request.GET.get("state") not in (State.SUPERSEDED, State.ARCHIVED, ANY_STATE)


def moment(text: str) -> datetime:
    return parse(_At, {"at": text})["at"]


class _At(Input):
    at = Moment()


class Choice(SimpleListFilter):
    """A filter on the column that has the parameter's name, unless `narrow` says otherwise."""

    parameter_name: str
    unset = "Any"
    options: list[tuple[str, str]] = []

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return self.options

    def has_output(self) -> bool:
        return True

    def choices(self, changelist: Any) -> Iterator[Any]:
        first, *others = super().choices(changelist)
        yield {**first, "display": self.unset}
        yield from others
        if (value := self.value()) and not any(choice["selected"] for choice in others):
            yield {
                "selected": True,
                "query_string": changelist.get_query_string(),
                "display": self.label(value),
            }

    def label(self, value: str) -> str:
        """For a value that is not among the options."""
        return excerpt(value, 40)

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return self.narrow(queryset, value) if (value := self.value()) else queryset

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        return rows.filter(**{self.parameter_name: value})


class NamespaceFilter(Choice):
    title, parameter_name, typed = "Namespace", "namespace", True

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        largest = Namespace.objects.order_by("-entries", "name")[:SUGGESTIONS]
        return [(name, self.label(name)) for name in sorted(largest.values_list("name", flat=True))]

    def label(self, value: str) -> str:
        return namespace_name(value)


class TagFilter(Choice):
    title, parameter_name, typed = "Tag", "tag", True

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        latest = Memory.objects.order_by("-seq").values_list("tags", flat=True)[:TAG_SAMPLE]
        common = Counter(tag for tags in latest for tag in tags).most_common(SUGGESTIONS)
        return sorted((tag, excerpt(tag, 40)) for tag, _ in common)

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        return rows.filter(tags__contains=[value])


class StateFilter(Choice):
    title, parameter_name, unset = "State", "state", "Live"
    options = [(State.SUPERSEDED, "Superseded"), (State.ARCHIVED, "Archived"), (ANY_STATE, "Any")]

    def queryset(self, request: HttpRequest, queryset: Any) -> QuerySet[Any]:
        if self.value() == ANY_STATE:
            return queryset
        state = self.value() if self.value() in State.values else None
        return listing.in_state(queryset, state or State.LIVE, timezone.now())


class ThreadStateFilter(StateFilter):
    options = StateFilter.options[1:]


class TierFilter(Choice):
    title, parameter_name, options = "Tier", "tier", Tier.choices


class KindFilter(Choice):
    title, parameter_name, options = "Kind", "kind", Kind.choices


class ForecastFilter(Choice):
    title, parameter_name = "Forecast", "outlook"
    options = [
        ("at_risk", f"At risk in the next {forecast.AT_RISK.days} days"),
        ("pinned", "Pinned"),
        ("kept", "Auto-forget off"),
    ]

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        now = timezone.now()
        if value == "at_risk":
            return forecast.forgotten_before(rows, now + forecast.AT_RISK, now)
        return rows.filter(pinned=True) if value == "pinned" else rows.filter(auto_forget=False)


class MatchFilter(Choice):
    """How the search box is read. `memories.admin.search` acts on it."""

    title, parameter_name, unset = "Search by", "match", "Meaning and keywords"
    options = [
        (SearchType.SEMANTIC, "Meaning"),
        (SearchType.KEYWORD, "Keywords"),
        (EXACT_TEXT, "Exact text"),
    ]

    def has_output(self) -> bool:
        return only_live(self.request)

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        return rows


class LinkedChoice(Choice):
    """Reached by links, so it shows only when it is set."""

    def has_output(self) -> bool:
        return bool(self.value())


class ChangedByFilter(LinkedChoice):
    title, parameter_name = "Changed by", "cause"

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        return rows.filter(pk__in=Event.objects.filter(cause_id=value).values("memory_id"))


class ArchivedByFilter(LinkedChoice):
    title, parameter_name = "Archived by", "cause"

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        return archived_by(rows, value)


class ArchivedAtFilter(LinkedChoice):
    title, parameter_name = "Archived at", "at"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        value = request.GET.get("at")
        return [(value, f"{moment(value):%Y-%m-%d %H:%M:%S}")] if value else []

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        return rows.filter(archived_at=moment(value))


class ReasonFilter(Choice):
    title, parameter_name, options = "Why", "reason", list(WHY_ARCHIVED.items())

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        lapsed = Q(archive_reason=None) if value == ArchiveReason.EXPIRED else Q()
        return rows.filter(Q(archive_reason=value) | lapsed)
