"""Namespaces with their counts, and erasing one."""

from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join

from memories.access import NOT_A_USER, SHARED
from memories.admin import markup, remaining_access
from memories.admin.confirming import Question, confirm
from memories.admin.section import DELETE_MEMORIES, FORM, Rows, Section, allowed, may_open, operator
from memories.admin.wording import counted
from memories.auth import keys
from memories.changes.selection import Selection
from memories.models import Binding, Memory, Namespace
from memories.vocabulary import State
from memories.writing import namespaces

ERASE = ("memories.delete_namespace", DELETE_MEMORIES)


def erase(request: HttpRequest, namespace_id: int) -> HttpResponse:
    name = get_object_or_404(Namespace, NOT_A_USER, pk=namespace_id).name
    memories = Memory.objects.filter(namespace=name)
    listing = reverse("admin:memories_namespace_changelist")

    def ask() -> Question:
        selection = Selection.of(memories)
        bindings = list(Binding.objects.filter(namespace=name).order_by("actor"))
        remaining = remaining_access.of(request, keys.granted(name), bindings)
        context = {"name": name, "count": len(selection), "remaining": remaining}
        return Question(f"Erase {name}?", "Erase", selection.packed(), "namespace", context)

    def act(scope: str) -> HttpResponse:
        if request.POST.get("name", "").strip() != name:
            messages.error(request, "That is not its name, so nothing was erased.")
            return redirect(request.path)
        only, by, now = Selection.unpacked(scope), operator(request), timezone.now()
        count = namespaces.erase(name, dry_run=False, only=only, by=by, now=now)
        if left := memories.count():
            since = f"It stays, with {counted(left)} stored or changed since the question."
            messages.warning(request, f"Erased {counted(count)} from {name}. {since}")
        else:
            messages.success(request, f"Erased the namespace {name}, with {counted(count)}.")
        return redirect(listing)

    return confirm(request, ask, act, cancel=listing)


class NamespaceList(Rows):
    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        names = [row.name for row in self.result_list]
        found = namespaces.counted(among=names, by=operator(request), now=timezone.now())
        counts = {each.name: each for each in found}
        for row in self.result_list:
            row.counts = counts.get(row.name) or namespaces.Counts(row.name)
            row.link = partial(markup.link_if_allowed, request)
            row.related = [each for each in _related(row) if may_open(request, each[0])]


def _related(row: Namespace) -> list[tuple[str, str]]:
    """The other lists that can be narrowed to this namespace, each with its label."""
    routes = {"Conversations": "memory_threads", "Recalls": "recall_changelist"}
    routes |= {} if row.user_id else {"Keys": "apikey_changelist"}
    return [
        (reverse(f"admin:memories_{route}", query={"namespace": row.name}), label)
        for label, route in routes.items()
    ]


class NamespaceAdmin(Section):
    title = "Namespaces"
    intro = "A namespace holds the memories of one agent or project. Keys say who sees which."
    nothing = "There is no namespace yet. One appears when a memory is stored in it."
    search_fields = ("name",)
    search_help_text = "Search by name"
    list_display: tuple[str, ...] = ("named", "live", "superseded", "archived_count", "more_button")
    ordering = ("name",)
    rows = NamespaceList
    erase_route = "admin:memories_namespace_erase"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return Namespace.objects.filter(NOT_A_USER)

    def routes(self) -> list[URLPattern]:
        return [self.route("<int:namespace_id>/erase/", "erase", erase, FORM, *ERASE)]

    def get_list_display(self, request: HttpRequest) -> Any:
        return (*self.list_display, *(["erase_button"] if allowed(request, *ERASE) else []))

    @admin.display(description="Namespace", ordering="name")
    def named(self, row: Any) -> str:
        name = row.link(markup.memories_url(namespace=row.name), row.name)
        return format_html("{} {}", name, markup.badge("Shared") if row.name == SHARED else "")

    @admin.display(description="Live")
    def live(self, row: Any) -> str:
        return _count(row, row.counts.live, markup.memories_url(namespace=row.name))

    @admin.display(description="Superseded")
    def superseded(self, row: Any) -> str:
        url = markup.memories_url(namespace=row.name, state=State.SUPERSEDED)
        return _count(row, row.counts.superseded, url)

    @admin.display(description="Archived")
    def archived_count(self, row: Any) -> str:
        url = reverse("admin:memories_memory_archive", query={"namespace": row.name})
        return _count(row, row.counts.archived, url)

    @admin.display(description="")
    def more_button(self, row: Any) -> str:
        return format_html_join(" ", '<a class="btn small" href="{}">{}</a>', row.related)

    @admin.display(description="")
    def erase_button(self, row: Namespace) -> str:
        url = reverse(self.erase_route, args=[row.id])
        return markup.link(url, "Erase", "btn small danger")


def _count(row: Any, count: int, url: str) -> str:
    return row.link(url, f"{count:,}") if count else "0"
