"""The list of memories, and the routes to all pages about them."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.views.main import ORDER_VAR, PAGE_VAR
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Count, QuerySet, Window
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils import timezone

from memories.admin import (
    bulk,
    exact_text,
    filters,
    markup,
    memory_page,
    replies,
    search,
    try_recall,
)
from memories.admin.actions import ACTIONS
from memories.admin.section import (
    ACT,
    CHANGE_MEMORIES,
    DELETE_MEMORIES,
    FORM,
    READ,
    Rows,
    Section,
    allowed,
    operator,
)
from memories.api.serializers.reading import LARGEST_OFFSET
from memories.errors import Refusal
from memories.models import Memory, MemoryQuerySet, Namespace
from memories.reading import counts
from memories.rules import decay, forecast

# A list that can fill its page from this many of the newest memories counts no further back.
RECENT = 20_000
CUT_SHORT = (
    f"Of the memories that are close but lack your exact words, only those among the {search.BEST}"
    " best matches are included. A filter or a narrower search brings up others."
)


class MemoryList(Rows):
    # Whether there may be more than `result_count`.
    uncounted = False

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        rows = super().get_queryset(request, exclude_parameters)
        self.ranked = "place" in rows.query.annotations
        if ORDER_VAR in self.params:
            return rows
        if self.ranked:
            return rows.order_by("place", "-seq")
        return rows.order_by("forecast", "seq") if "forecast" in rows.query.annotations else rows

    def get_results(self, request: HttpRequest) -> None:
        if _is_plain(request) or not (self._read_the_recent() or self._read(self.queryset)):
            super().get_results(request)
        forecast.prepare(self.result_list, timezone.now())
        if self.query.strip() and not self.ranked:
            exact_text.note_places(self.result_list, self.query)

    def _read_the_recent(self) -> bool:
        """Whether the newest memories alone fill this page, and begin the next."""
        newest_first = self.queryset.query.order_by[:1] == ("-seq",)
        if newest_first and (recent := _recent_part(self.queryset)) is not None:
            shown = self.page_num * self.list_per_page
            self.uncounted = self._read(recent) and self.result_count > shown
        return self.uncounted

    def _read(self, memories: Any) -> bool:
        """In one scan. Few filters have an index, and Django would test each row twice."""
        size = self.list_per_page
        start = (self.page_num - 1) * size
        if not 0 <= start < LARGEST_OFFSET:
            return False
        self.result_count, self.result_list = _counted_slice(memories, start, start + size)
        self.paginator = Paginator(range(self.result_count), size)
        self.multi_page = self.result_count > size
        return bool(self.result_count) or not start


def _counted_slice(memories: MemoryQuerySet, start: int, stop: int) -> tuple[int, list[Memory]]:
    """How many there are, or 0 if the slice is empty, and the slice: in one scan of narrow rows."""
    totals = dict(
        memories.annotate(total=Window(Count("*"))).values_list("id", "total")[start:stop]
    )
    found = Memory.objects.in_bulk(totals)
    return max(totals.values(), default=0), [found[id] for id in totals if id in found]


def _recent_part(memories: MemoryQuerySet) -> MemoryQuerySet | None:
    """Those among the store's newest, or None if the store has no others."""
    for seq in Memory.objects.order_by("-seq").values_list("seq", flat=True)[RECENT : RECENT + 1]:
        return memories.filter(seq__gt=seq)
    return None


class Memories(Section):
    """What the list of memories and the archive share."""

    search_fields = ("content",)
    offered: tuple[str, ...] = tuple(ACTIONS)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        """In Django's shape, for the sake of its tick boxes. `bulk` carries them out."""
        labels = {name: ACTIONS[name].label for name in self.offered}
        labels = labels if allowed(request, CHANGE_MEMORIES) else {}
        labels |= {bulk.ERASE: bulk.ERASE_LABEL} if allowed(request, DELETE_MEMORIES) else {}
        return {name: (None, name, label) for name, label in labels.items()}

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.method != "POST":
            return super().changelist_view(request)
        if request.POST.get("action") not in self.get_actions(request):
            raise PermissionDenied
        every: Any = self.get_queryset(request)
        return bulk.on_list(request, every, lambda: self.get_changelist_instance(request).queryset)

    def get_search_results(
        self, request: HttpRequest, queryset: Any, search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        if not search_term.strip():
            return queryset, False
        # Digits that begin no id may still be words, such as a commit's hash.
        if (ids := search.id_range(search_term)) and Memory.objects.filter(ids).exists():
            return self.with_id(request, queryset).filter(ids), False
        return self.with_words(request, queryset, search_term), False

    def with_id(self, request: HttpRequest, memories: Any) -> Any:
        return memories

    def with_words(self, request: HttpRequest, memories: Any, words: str) -> Any:
        return exact_text.containing(memories, words)


class MemoryAdmin(Memories):
    title = "Memories"
    nothing = "No memory is live."
    change_list_template = "backoffice/memories.html"
    search_help_text = "Search by meaning, keyword or id"
    list_display = ("memory", "tier_and_kind", "health_bar", "weight", "ahead", "created")
    list_filter = (
        filters.NamespaceFilter,
        filters.StateFilter,
        filters.TierFilter,
        filters.KindFilter,
        filters.TagFilter,
        filters.ForecastFilter,
        filters.MatchFilter,
        filters.ChangedByFilter,
    )
    ordering = ("-seq",)
    rows = MemoryList

    def get_paginator(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        pages = super().get_paginator(request, *args, **kwargs)
        if _is_plain(request):
            name = request.GET.get("namespace")
            shown = Namespace.objects.filter(name=name) if name else Namespace.objects.all()
            pages.count = counts.live_in(shown, timezone.now(), silent_too=True)
        return pages

    def routes(self) -> list[URLPattern]:
        pages, one = memory_page, "<uuid:memory_id>/"
        return [
            self.route("add/", "add", pages.add, FORM, "memories.add_memory"),
            self.route("recall/", "recall", try_recall.show, READ),
            self.route(one, "detail", pages.show, READ),
            self.route(f"{one}replies/", "replies", replies.show, READ),
            self.route(f"{one}change/", "change", pages.edit, FORM, CHANGE_MEMORIES),
            self.route(f"{one}act/", "act", pages.act, ACT, CHANGE_MEMORIES),
            self.route(f"{one}delete/", "delete", pages.erase, FORM, DELETE_MEMORIES),
            self.route(
                f"{one}feedback/<int:mark_id>/",
                "unmark",
                try_recall.take_back,
                ACT,
                CHANGE_MEMORIES,
            ),
            self.route(
                f"{one}feedback/", "feedback", try_recall.give_feedback, ACT, CHANGE_MEMORIES
            ),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return Memory.objects.alias(decayed=decay.importance(timezone.now()))

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"unoffered": "restore" if filters.only_live(request) else ""}

    def with_id(self, request: HttpRequest, memories: Any) -> Any:
        """An id names one memory, so it is found in any state."""
        return Memory.objects.order_by("-seq")

    def with_words(self, request: HttpRequest, memories: Any, words: str) -> Any:
        # The search index ranks live memories only.
        if not filters.only_live(request) or request.GET.get("match") == filters.EXACT_TEXT:
            return exact_text.containing(memories, words)
        try:
            by, now = operator(request), timezone.now()
            found = search.ranked(memories, words, request.GET.dict(), by=by, now=now)
        except Refusal as refusal:
            messages.error(request, refusal.detail)
            return memories.none()
        # On the list, and also on the question about all of it.
        if found.degraded:
            messages.warning(request, "The embedder is down, so these come from keywords alone.")
        if found.cut_short:
            messages.info(request, CUT_SHORT)
        return found.memories

    @admin.display(description="Memory")
    def memory(self, memory: Memory) -> str:
        return markup.summary(memory)

    @admin.display(description="Tier", ordering="tier")
    def tier_and_kind(self, memory: Memory) -> str:
        return markup.two_lines(memory.get_tier_display(), memory.get_kind_display())

    @admin.display(description="Health", ordering="health")
    def health_bar(self, memory: Memory) -> str:
        return markup.health_bar(memory.health)

    @admin.display(description="Importance", ordering="decayed")
    def weight(self, memory: Memory) -> str:
        return f"{decay.importance_at(memory, timezone.now()):.2f}"

    @admin.display(description="Forecast")
    def ahead(self, memory: Memory) -> str:
        return markup.forecast(memory)

    @admin.display(description="Created", ordering="created_at")
    def created(self, memory: Memory) -> str:
        return markup.when(memory.created_at)


def _is_plain(request: HttpRequest) -> bool:
    """Whether it lists the live memories of one namespace or all, which need no counting."""
    given = {name for name, value in request.GET.items() if value}
    return given <= {PAGE_VAR, ORDER_VAR, "namespace"}
