"""The end users of apps, by their ids, and erasing one."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils import timezone

from memories.access import actor_of
from memories.admin import bulk, markup
from memories.admin.confirming import Question, confirm
from memories.admin.namespaces import ERASE, NamespaceAdmin
from memories.admin.section import FORM, operator
from memories.admin.wording import counted, excerpt
from memories.changes.selection import Selection
from memories.models import Memory, Namespace
from memories.writing import users

END_USERS = Namespace.objects.filter(user_id__isnull=False)


def erase(request: HttpRequest, namespace_id: int) -> HttpResponse:
    row = get_object_or_404(END_USERS, pk=namespace_id)
    memories = Memory.objects.filter(namespace=row.name)
    listing = reverse("admin:memories_namespace_end_users")

    def ask() -> Question:
        selection = Selection.of(memories)
        context = {"count": len(selection), "samples": [bulk.Sample.of("", selection.chosen)]}
        title = f"Erase {markup.namespace_name(row.name)}?"
        return Question(title, "Erase", selection.packed(), "end_user", context)

    def act(scope: str) -> HttpResponse:
        only, by, now = Selection.unpacked(scope), operator(request), timezone.now()
        count = users.erase(row.name, only=only, by=by, now=now)
        # Messages are kept for a day in case the form is sent again, so these don't name the user.
        if left := memories.count():
            since = f"The user stays, with {counted(left)} stored or changed since the question."
            messages.warning(request, f"Erased {counted(count)}. {since}")
        else:
            messages.success(request, f"Erased the user, with {counted(count)}.")
        return redirect(listing)

    return confirm(request, ask, act, cancel=listing)


class EndUserAdmin(NamespaceAdmin):
    """Not registered, as a model has one admin. The site mounts its routes."""

    title = "End users"
    intro = "The people whom an app serves with one key. Each has memories that no other sees."
    nothing = "There is none yet. One appears when an app stores a memory with X-Remem-User."
    search_fields = ("user_id",)
    search_help_text = "Search by a user's id"
    list_display = ("named", "app", "live", "superseded", "archived_count", "more_button")
    ordering = ("-id",)
    erase_route = "admin:memories_namespace_erase_end_user"

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", "end_users", self.changelist_view, FORM),
            self.route("<int:namespace_id>/erase/", "erase_end_user", erase, FORM, *ERASE),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return END_USERS.all()

    @admin.display(description="User", ordering="user_id")
    def named(self, row: Any) -> str:
        return row.link(markup.memories_url(namespace=row.name), excerpt(row.user_id))

    @admin.display(description="Of the actor", ordering="name")
    def app(self, row: Namespace) -> str:
        return actor_of(row.name)
