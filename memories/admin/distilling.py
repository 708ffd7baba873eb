"""Distilled facts beside their quotes, their runs, and reading earlier conversations."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils import timezone

from memories.admin import bulk, filters, markup
from memories.admin.confirming import Question, confirm
from memories.admin.section import ACT, FORM, VIEW_MEMORIES, Rows, Section, allowed, operator
from memories.admin.wording import counted
from memories.changes import distilled
from memories.changes.selection import seqs_of
from memories.distilling import operating, run
from memories.models import DistilRun, Memory
from memories.vocabulary import DISTILLED_TAG, Relationship, State

FACTS, RUNS = "admin:memories_memory_distilled", "admin:memories_distilrun_changelist"
# Reading costs money and sends text away, as running the task does.
READ_EARLIER = "tasks.change_task"
UNDO = "memories.change_memory"


def read_earlier(request: HttpRequest) -> HttpResponse:
    namespace, by, now = request.GET.get("namespace"), operator(request), timezone.now()
    if not operating.earlier_turns(namespace, now).exists():
        messages.success(request, "There is no earlier conversation to read.")
        return redirect(FACTS)

    def ask() -> Question:
        estimate = operating.estimate(namespace, by=by, now=now)
        context = {"estimate": estimate, "namespace": namespace, "llm": _model()}
        title = f"Have the model read {counted(estimate.threads, 'earlier conversation')}?"
        scope = [namespace, estimate.through]
        return Question(title, "Read them", scope, "distil_earlier", context, final=False)

    def act(scope: list[Any]) -> HttpResponse:
        count = operating.request(*scope, by=by, now=now)
        messages.success(request, f"Queued {counted(count, 'turn')} for the next runs.")
        return redirect(FACTS)

    return confirm(request, ask, act, cancel=reverse(FACTS))


def withdraw(request: HttpRequest) -> HttpResponse:
    count = operating.withdraw(by=operator(request))
    messages.success(request, f"Took {counted(count, 'earlier turn')} out of the queue.")
    return redirect(FACTS)


def undo(request: HttpRequest, run_id: UUID) -> HttpResponse:
    record = get_object_or_404(DistilRun, pk=run_id)

    def ask() -> Question:
        seqs = seqs_of(operating.to_undo(record))
        title = f"Undo this run, and archive {counted(len(seqs), 'fact')}?"
        context = {"samples": [bulk.Sample.of("", seqs)]}
        return Question(title, "Undo", max(seqs, default=0), "distil_undo", context, final=False)

    def act(through: int) -> HttpResponse:
        count = operating.undo(record, through, by=operator(request), now=timezone.now())
        messages.success(request, f"Undid the run, and archived {counted(count, 'fact')}.")
        return redirect(RUNS)

    return confirm(request, ask, act, cancel=reverse(RUNS))


def _model() -> dict[str, Any] | None:
    """What a page may show of `[llm]`. Its URL can hold a password."""
    llm = settings.REMEM_LLM
    return {"name": llm.model, "daily_tokens": llm.daily_tokens} if llm else None


class StateFilter(filters.Choice):
    title, parameter_name, options = "State", "state", State.choices


class RunFilter(filters.LinkedChoice):
    title, parameter_name = "Run", "run"

    def label(self, value: str) -> str:
        return value[:8]

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        return rows & operating.made_by(get_object_or_404(DistilRun, pk=value))


class FactList(Rows):
    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        facts = {fact.id: fact for fact in self.result_list}
        ties = distilled.TIES.filter(source__in=facts, relationship_type=Relationship.ANNOTATES)
        for id, thread_id, seq in ties.values_list("source", "target__thread_id", "target__seq"):
            facts[id].turn_url = markup.turn_url(facts[id].namespace, thread_id or "", seq)


class FactAdmin(Section):
    """Not registered, as a model has one admin. The site mounts its routes."""

    title = "Distilled facts"
    intro = "What a language model found in conversations, each beside the words that it rests on."
    nothing = "There is none yet."
    change_list_template = "backoffice/distilled.html"
    search_fields = ("content",)
    search_help_text = "Search the facts and their quotes"
    list_filter = (filters.NamespaceFilter, StateFilter, RunFilter)
    ordering = ("-seq",)
    rows = FactList

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", "distilled", self.changelist_view, FORM),
            self.route("earlier/", "read_earlier", read_earlier, FORM, READ_EARLIER),
            self.route("withdraw/", "withdraw_earlier", withdraw, ACT, READ_EARLIER),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return Memory.objects.filter(tags__contains=[DISTILLED_TAG])

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        text = search_term.strip()
        found = Q(content__icontains=text) | Q(properties__quote__icontains=text)
        return queryset.filter(found) if text else queryset, False

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        now = timezone.now()
        return {
            "llm": _model(),
            "spent": run.spent_today(now),
            "waiting": run.waiting(now).filter(requested=False).count(),
            "requested": run.waiting(now).filter(requested=True).count(),
            "last_run": DistilRun.objects.order_by("-at").first(),
        }


class DistilRunAdmin(Section):
    title = "Distilling runs"
    intro = "Each run in which the model read something, with what it cost and what came of it."
    nothing = "The model has read nothing yet."
    view_permission = VIEW_MEMORIES
    list_display = ("started", "read", "spent", "stored", "left_out")
    ordering = ("-at",)

    def routes(self) -> list[URLPattern]:
        return [self.route("<uuid:run_id>/undo/", "undo", undo, FORM, UNDO)]

    def get_list_display(self, request: HttpRequest) -> Any:
        return (*self.list_display, "undo_button") if allowed(request, UNDO) else self.list_display

    @admin.display(description="Run", ordering="at")
    def started(self, record: DistilRun) -> str:
        return markup.two_lines(markup.when(record.at), record.error or record.model)

    @admin.display(description="Turns", ordering="turns")
    def read(self, record: DistilRun) -> str:
        return f"{record.turns:,}"

    @admin.display(description="Tokens", ordering="tokens")
    def spent(self, record: DistilRun) -> str:
        return f"{record.tokens:,}"

    @admin.display(description="Facts", ordering="facts")
    def stored(self, record: DistilRun) -> str:
        link = markup.link(reverse(FACTS, query={"run": record.id}), f"{record.facts:,}")
        return markup.two_lines(link if record.facts else 0, "Undone" if record.undone_at else "")

    @admin.display(description="Dropped")
    def left_out(self, record: DistilRun) -> str:
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in record.dropped.items())
        return markup.two_lines(f"{sum(record.dropped.values()):,}", reasons)

    @admin.display(description="")
    def undo_button(self, record: DistilRun) -> str:
        url = reverse("admin:memories_distilrun_undo", args=[record.id])
        can_undo = record.turns and not record.undone_at
        return markup.link(url, "Undo", "btn small") if can_undo else ""
