"""Trying a recall, which changes nothing, and marking its results, which does."""

import time
from collections import defaultdict
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import F, Window
from django.db.models.functions import RowNumber
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from memories.access import EVERYTHING, Caller
from memories.admin import conversations, score_parts
from memories.admin.forms import RecallForm
from memories.admin.markup import memory_url
from memories.admin.section import back, operator, page
from memories.api.serializers.base import parse
from memories.api.serializers.verbs import FeedbackRequest
from memories.auth import keys
from memories.filters import Filters
from memories.models import ApiKey, Feedback, Namespace
from memories.ranking import MIN_SCORE
from memories.search import profiles, recall
from memories.search.engine import Hit
from memories.writing import feedback

MARKS_OF_A_RESULT, OTHER_MARKS = 5, 20
MARKS = Feedback.objects.select_related("question").defer("question__embedding")


def try_recall(request: HttpRequest) -> HttpResponse:
    asked = request.GET if "query" in request.GET else None
    form = RecallForm(asked, initial=None if asked else request.GET.dict())
    context: dict[str, Any] = {}
    if form.is_valid():
        with form.showing_refusals():
            context = _tried(form.values, _asker(request, form.cleaned_data))
    return page(request, "recall", title="Try a recall", form=form, min_score=MIN_SCORE, **context)


def _asker(request: HttpRequest, typed: dict[str, Any]) -> Caller:
    """The operator, or an actor with the grants of its newest key."""
    by = operator(request)
    if actor := typed["actor"]:
        working = ApiKey.objects.filter(actor=actor, revoked_at=None).order_by("-created_at")
        by = keys.caller_of(key) if (key := working.first()) else Caller.operator(actor)
    return replace(by, profile=typed["profile"] or None)


def _tried(values: dict[str, Any], by: Caller) -> dict[str, Any]:
    started, filters = time.perf_counter(), Filters.among(values)
    found = recall.preview(
        values["query"],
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
            score_parts.of(hit.score, hit.explain or {}, threaded=bool(hit.memory.thread_id)),
            marks[hit.memory.id],
        )
        for hit in found.hits
    ]
    names = filters.namespace or by.usual
    return {
        "milliseconds": milliseconds,
        "found": found,
        "results": results,
        "context_block": conversations.block_for(values, by),
        "covered": "every namespace" if EVERYTHING in names else ", ".join(names),
        "other_marks": _marks_beyond(found.hits, values["query"], filters, by),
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
        question__namespace__in=covered, question__digest=feedback.digest_of(query)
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
    learned = f"the profile {given.profile} has learned from it"
    messages.success(request, f"Noted. That counts {way} it on this question, and {learned}.")
    return back(request, memory_url(memory_id))


def take_back(request: HttpRequest, memory_id: UUID, mark_id: int) -> HttpResponse:
    mark = feedback.take_back(memory_id, mark_id, by=operator(request), now=timezone.now())
    fetch = " The fetch that it counted as stays." if mark.signal in feedback.REINFORCING else ""
    messages.success(request, f"Took that mark back.{fetch}")
    return back(request, memory_url(memory_id))
