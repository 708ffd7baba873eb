"""Trying a recall, which changes nothing, and marking its results, which does."""

import time
from collections import defaultdict
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import F, Window
from django.db.models.functions import RowNumber
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from memories.access import EVERYTHING, Caller
from memories.admin import recall_form, score_parts
from memories.admin.markup import memory_url, namespace_name
from memories.admin.recall_form import RecallForm
from memories.admin.section import back, operator, page
from memories.api.serializers.base import parse
from memories.api.serializers.context import MOST_TOKENS
from memories.api.serializers.verbs import FeedbackRequest
from memories.context.context import preview
from memories.context.request import DEFAULT_TOKENS, Request
from memories.filters import Filters
from memories.models import Feedback, Namespace, Question
from memories.ranking import MIN_SCORE
from memories.search import profiles, recall, records
from memories.search.engine import Hit
from memories.writing import feedback

MARKS_OF_A_RESULT, OTHER_MARKS = 5, 20
MARKS = Feedback.objects.select_related("question").defer("question__embedding")


def show(request: HttpRequest) -> HttpResponse:
    """With `like`, the id of a record, it asks as that record's caller did."""
    typed, record = request.GET.dict(), None
    if record_id := typed.get("like"):
        if not record_id.isdecimal():
            raise Http404
        record = get_object_or_404(records.kept(timezone.now()), pk=record_id[:20])
        typed = recall_form.like(record)
    form = RecallForm(request, typed)
    context: dict[str, Any] = {"form": form, "record": record, "min_score": MIN_SCORE}
    if form.is_valid():
        with form.showing_refusals():
            context |= _tried(form)
    return page(request, "try_recall", title="Try a recall", **context)


def _tried(form: RecallForm) -> dict[str, Any]:
    values, query, by = form.values, form.cleaned_data["query"], form.caller
    filters = Filters.among(values)
    shown = _results(query, values, by) if query else {}
    wanted = Request(
        query,
        max_tokens=min(values.get("max_tokens", DEFAULT_TOKENS), MOST_TOKENS),
        filters=filters,
        thread_id=form.cleaned_data["thread_id"] or None,
        as_of=values.get("as_of"),
    )
    names = by.readable(filters.namespace) or filters.namespace
    return {
        **shown,
        "context_block": preview(wanted, by=by, now=timezone.now()).block,
        "covered": "every namespace"
        if EVERYTHING in names
        else ", ".join(map(namespace_name, names)),
    }


def _results(query: str, values: dict[str, Any], by: Caller) -> dict[str, Any]:
    started, filters = time.perf_counter(), Filters.among(values)
    found = recall.preview(
        query,
        limit=values["limit"],
        filters=filters,
        min_score=values.get("min_score", 0),
        as_of=values.get("as_of"),
        rerank=values.get("rerank"),
        explain=True,
        by=by,
        now=timezone.now(),
    )
    milliseconds, marks = round(1_000 * (time.perf_counter() - started)), _marks_of(found.hits)
    results = [
        (
            hit,
            score_parts.of(hit.score, hit.explain or {}),
            marks[hit.memory.id],
        )
        for hit in found.hits
    ]
    return {
        "milliseconds": milliseconds,
        "found": found,
        "results": results,
        "other_marks": _marks_beyond(found.hits, query, filters, by),
    }


def _marks_of(hits: list[Hit]) -> dict[UUID, list[Feedback]]:
    place = Window(RowNumber(), partition_by=F("memory"), order_by="-id")
    theirs = MARKS.filter(memory__in=[hit.memory.id for hit in hits]).alias(place=place)
    marks: dict[UUID, list[Feedback]] = defaultdict(list)
    for mark in theirs.filter(place__lte=MARKS_OF_A_RESULT).order_by("-id"):
        marks[mark.memory_id].append(mark)
    return marks


def _marks_beyond(hits: list[Hit], query: str, filters: Filters, by: Caller) -> list[Feedback]:
    """Those for this very question on other memories, which a mark may have pushed out of sight."""
    covered = Namespace.objects.filter(by.reading(filters.namespace, "name")).values("name")
    marks = MARKS.filter(
        question__namespace__in=covered, question__digest=Question.digest_of(query)
    )
    others = marks.exclude(memory__in=[hit.memory.id for hit in hits]).select_related("memory")
    return list(others.filter(memory__merged_into=None).order_by("-id")[:OTHER_MARKS])


def give_feedback(request: HttpRequest, memory_id: UUID) -> HttpResponse:
    verdict = {
        "target_id": str(memory_id),
        "signal": request.POST.get("signal"),
        "query": request.POST.get("query") or None,
    }
    by = operator(request)
    if name := request.POST.get("profile"):
        by = replace(by, profile=profiles.named(name, by=by).name)
    given = feedback.give(**parse(FeedbackRequest, verdict), by=by, now=timezone.now())
    way = "for" if given.weight > 0 else "against"
    messages.success(
        request,
        f"Noted. That counts {way} it on this question for every agent, whatever its profile."
        f" The profile {given.profile} has also learned from it.",
    )
    return back(request, memory_url(memory_id))


def take_back(request: HttpRequest, memory_id: UUID, mark_id: int) -> HttpResponse:
    feedback.take_back(memory_id, mark_id, by=operator(request), now=timezone.now())
    messages.success(request, "Took that mark back.")
    return back(request, memory_url(memory_id))
