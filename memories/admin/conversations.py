"""The list of conversations, and archiving, restoring or deleting one as a whole."""

from typing import Any

from django.contrib import messages
from django.db.models import Count, Max, Min, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern, reverse
from django.utils import timezone

from memories.admin import bulk, conversation_page, exact_text, filters
from memories.admin.conversation_page import named_in
from memories.admin.markup import thread_url
from memories.admin.section import (
    ACT,
    CHANGE_MEMORIES,
    DELETE_MEMORIES,
    FORM,
    READ,
    Rows,
    Section,
    back,
    operator,
)
from memories.admin.wording import counted
from memories.models import Memory
from memories.reading.threads import turns
from memories.writing import threads


def archive(request: HttpRequest) -> HttpResponse:
    namespace, thread_id = named_in(request)
    by, now = operator(request), timezone.now()
    count = threads.delete(thread_id, namespace=namespace, hard=False, by=by, now=now)
    messages.success(request, f"Moved {counted(count, 'message')} to the archive.")
    return back(request, thread_url(namespace, thread_id))


def restore(request: HttpRequest) -> HttpResponse:
    namespace, thread_id = named_in(request)
    by, now = operator(request), timezone.now()
    count = threads.restore(thread_id, namespace=namespace, by=by, now=now)
    said = f"Restored {counted(count, 'message')}."
    if left := turns(thread_id, namespace, by).archived(now).count():
        said += f" Open any of the {left:,} that left on their own to restore it too."
    messages.success(request, said)
    return back(request, thread_url(namespace, thread_id))


def erase(request: HttpRequest) -> HttpResponse:
    namespace, thread_id = named_in(request)
    whole = turns(thread_id, namespace, operator(request))
    if not whole.exists():
        raise Http404
    listing = reverse("admin:memories_memory_threads")
    return bulk.erase(request, whole.all, cancel=thread_url(namespace, thread_id), then=listing)


class ThreadList(Rows):
    """The filters and the search choose messages. A row is the thread of some of those."""

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        chosen = super().get_queryset(request, exclude_parameters)
        return (
            chosen.values("namespace", "thread_id")
            .annotate(count=Count("*"), first_at=Min("created_at"), last_at=Max("created_at"))
            .annotate(last_seq=Max("seq"))
            .order_by("-last_at", "-last_seq")
        )


class ConversationAdmin(Section):
    """Not registered, as a model has one admin. The site mounts its routes."""

    title = "Conversations"
    intro = "The memories that share a thread, with the latest conversation first."
    nothing = "There are none. One appears when an agent appends messages to a thread."
    change_list_template = "backoffice/threads.html"
    search_fields = ("content",)
    search_help_text = "Search by exact text, or by a conversation's id"
    list_filter = (filters.NamespaceFilter, filters.ThreadStateFilter)
    rows = ThreadList

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", "threads", self.changelist_view, READ),
            self.route("one/", "thread", conversation_page.show, READ),
            self.route("turn/<int:seq>/", "turn", conversation_page.go_to_turn, READ),
            self.route("one/archive/", "archive_thread", archive, ACT, CHANGE_MEMORIES),
            self.route("one/restore/", "restore_thread", restore, ACT, CHANGE_MEMORIES),
            self.route("one/delete/", "erase_thread", erase, FORM, DELETE_MEMORIES),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return Memory.objects.filter(thread_id__gt="")

    def get_search_results(
        self, request: HttpRequest, queryset: Any, search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        return exact_text.containing(queryset, search_term), False
