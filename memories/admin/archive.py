"""The archive: a second list of memories, with the ways to bring them back."""

from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.admin.views.main import ORDER_VAR, PAGE_VAR
from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Coalesce
from django.http import HttpRequest
from django.urls import URLPattern, reverse
from django.utils import timezone

from memories.admin import exact_text, filters, forecast_panel, groups, markup
from memories.admin.memory_list import Memories
from memories.admin.section import ACT, CHANGE_MEMORIES, FORM, Rows, allowed
from memories.models import Event, Memory
from memories.vocabulary import ArchiveReason

# With any other filter, a group would count more than the list shows.
SHOWING_GROUPS = {"cause", "at", "namespace", PAGE_VAR, ORDER_VAR}


class ArchiveList(Rows):
    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        ids = [memory.id for memory in self.result_list]
        events = Event.objects.filter(filters.ARCHIVING, memory_id__in=ids).order_by("id")
        latest = {event.memory_id: event for event in events}
        for memory in self.result_list:
            memory.archiving = latest.get(memory.id) if memory.archived_at else None
        if self.query.strip():
            exact_text.note_places(self.result_list, self.query)


class ArchiveAdmin(Memories):
    """Not registered, as a model has one admin. The site mounts its routes."""

    title = "Archive"
    nothing = "The archive is empty. What expires, is pruned or is archived by hand waits here."
    change_list_template = "backoffice/archive.html"
    search_help_text = "Search by text or id"
    list_display = ("memory", "why", "archived", "purged")
    list_filter = (
        filters.NamespaceFilter,
        filters.ReasonFilter,
        filters.TagFilter,
        filters.ArchivedByFilter,
        filters.ArchivedAtFilter,
    )
    ordering = ("-archived_at", "-seq")
    offered = ("restore",)
    rows = ArchiveList

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", "archive", self.changelist_view, FORM),
            self.route("restore/", "restore_group", groups.restore, ACT, CHANGE_MEMORIES),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return Memory.objects.archived(timezone.now())

    def get_list_display(self, request: HttpRequest) -> Any:
        extra = ("restore_button",) if allowed(request, CHANGE_MEMORIES) else ()
        return (*self.list_display, *extra)

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        given = {name: value for name, value in request.GET.dict().items() if value}
        context: dict[str, Any] = {"retention_days": settings.REMEM_ARCHIVE_RETENTION_DAYS}
        if given.keys() <= SHOWING_GROUPS:
            at = filters.moment(given["at"]) if "at" in given else None
            cause, namespace = given.get("cause", ""), given.get("namespace", "")
            context["groups"] = groups.latest(cause, at, namespace)
        return context

    @admin.display(description="Memory")
    def memory(self, memory: Memory) -> str:
        return markup.summary(memory, reverse("admin:memories_memory_archive"))

    @admin.display(
        description="Why",
        ordering=Coalesce(
            "archive_reason", Value(ArchiveReason.EXPIRED.value), output_field=TextField()
        ),
    )
    def why(self, memory: Any) -> str:
        by = ""
        if event := memory.archiving:
            url = groups.url(event.cause_id, event.at)
            by = markup.link(url, f"by {event.actor}") if event.cause_id else f"by {event.actor}"
        return markup.two_lines(forecast_panel.why_archived(memory), by)

    @admin.display(description="Archived", ordering=Coalesce("archived_at", "expires_at"))
    def archived(self, memory: Memory) -> str:
        return markup.when(memory.archived_at or memory.expires_at)

    @admin.display(description="Purge due")
    def purged(self, memory: Memory) -> str:
        due = forecast_panel.purged_after(memory)
        if due and due <= timezone.now():
            return markup.badge("At the next clean-up", "bad")
        return markup.when(due, "Not yet set")

    @admin.display(description="")
    def restore_button(self, memory: Memory) -> str:
        url = reverse("admin:memories_memory_act", args=[memory.id], query={"do": "restore"})
        return markup.row_button(url, "Restore")
