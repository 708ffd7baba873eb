"""The list of what agents were given, by key, user, project, conversation and time."""

from datetime import date, timedelta
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import URLPattern
from django.utils import timezone

from memories.admin import filters, given, key_names, markup, recall_page
from memories.admin.section import READ, VIEW_MEMORIES, Rows, Section
from memories.admin.wording import excerpt
from memories.models import Memory, Namespace, Recall
from memories.search import records

MEMORIES_OF_A_ROW = 2


class KeyFilter(filters.Choice):
    title, parameter_name = "Key", "key_id"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return key_names.choices(request, request.GET.get(self.parameter_name, ""))


class PlaceFilter(filters.NamespaceFilter):
    title = "Project or user"

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        return rows.filter(records.touching(value))


class ThreadFilter(filters.Choice):
    title, parameter_name, typed = "Conversation", "thread_id", True


class TimeFilter(filters.Choice):
    """A date means that day, and a time all up to then."""

    title, parameter_name, typed = "When", "when", True
    example = "2026-03-01, or 2026-03-01 09:30"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        today = timezone.now().date()
        return [(str(today), "Today"), (str(today - timedelta(days=1)), "Yesterday")]

    def label(self, value: str) -> str:
        return value if _is_date(value) else f"up to {filters.moment(value):%Y-%m-%d %H:%M}"

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        moment, day = filters.moment(value), timedelta(days=1)
        if _is_date(value):
            return rows.filter(at__gte=moment, at__lt=min(moment, timezone.now()) + day)
        return rows.filter(at__lte=moment)


def _is_date(text: str) -> bool:
    try:
        return bool(date.fromisoformat(text))
    except ValueError:
        return False


class OutcomeFilter(filters.Choice):
    title, parameter_name = "Gave", "gave"
    options = [("something", "Something"), ("nothing", "Nothing")]

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        return rows.filter(memories=[]) if value == "nothing" else rows.exclude(memories=[])


class SessionFilter(filters.LinkedChoice):
    title, parameter_name = "Session", "session"


class MemoryFilter(filters.LinkedChoice):
    title, parameter_name = "Memory", "memory"

    def label(self, value: str) -> str:
        return value[:8]

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        # The namespace only lets Postgres use an index. An erased memory has none any more.
        for namespace in Memory.objects.filter(pk=value).values_list("namespace", flat=True):
            rows = rows.filter(records.touching(namespace))
        return rows.filter(memories__contains=[{"id": str(UUID(value))}])


class RecallList(Rows):
    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        given.attach(self.result_list, most=MEMORIES_OF_A_ROW, now=timezone.now())
        key_names.attach(self.result_list, request)


class RecallAdmin(Section):
    title = "Recalls"
    intro = f"What each recall and context call of the last {records.KEPT_FOR.days} days gave."
    nothing = "No agent has recalled anything lately. Trying a recall here leaves no record."
    view_permission = VIEW_MEMORIES
    search_fields = ("actor",)
    search_help_text = "Search by actor, user, project, conversation or session"
    list_display = ("call", "gave", "place")
    list_filter = (
        *(KeyFilter, PlaceFilter, ThreadFilter, TimeFilter, OutcomeFilter),
        *(SessionFilter, MemoryFilter),
    )
    ordering = ("-id",)
    rows = RecallList

    def routes(self) -> list[URLPattern]:
        return [self.route("<int:record_id>/", "detail", recall_page.show, READ)]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return records.kept(timezone.now())

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        if not (text := search_term.strip()):
            return queryset, False
        found = Q(namespace__in=Namespace.objects.filter(user_id__icontains=text).values("name"))
        for column in ("actor", "namespace", "thread_id", "session"):
            found |= Q(**{f"{column}__icontains": text})
        return queryset.filter(found), False

    @admin.display(description="Call")
    def call(self, record: Any) -> str:
        when = f"{record.at.day} {record.at:%b, %H:%M:%S}"
        return markup.two_lines(markup.link(markup.recall_url(record.id), when), record.key_name)

    @admin.display(description="Gave")
    def gave(self, record: Recall) -> str:
        return render_to_string("backoffice/parts/given_briefly.html", {"record": record})

    @admin.display(description="For")
    def place(self, record: Recall) -> str:
        url, thread = markup.recalls_url(namespace=record.namespace), ""
        if record.thread_id:
            same = markup.recalls_url(namespace=record.namespace, thread_id=record.thread_id)
            thread = markup.link(same, excerpt(record.thread_id, 40))
        return markup.two_lines(markup.link(url, markup.namespace_name(record.namespace)), thread)
