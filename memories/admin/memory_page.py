"""One memory: its page, which is no fetch, and adding, editing and deleting it."""

import json
from datetime import datetime
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from memories.admin import (
    actions,
    bulk,
    connections_panel,
    forecast_panel,
    given,
    key_names,
    message_text,
    timeline,
)
from memories.admin.markup import memories_url, memory_url
from memories.admin.memory_forms import AddMemoryForm, EditMemoryForm
from memories.admin.saving import entered, save
from memories.admin.section import back, is_ours, operator, page
from memories.changes.selection import Selection
from memories.models import Event, Item, Memory
from memories.rules import decay
from memories.vocabulary import EventType, State, Tier
from memories.writing import editing, store
from memories.writing.drafts import Draft

LATEST_FEEDBACK = 20
MOST_POSTERIORS = 10
LATEST_RECALLS = 8


def show(request: HttpRequest, memory_id: UUID) -> HttpResponse:
    memory, now = Memory.objects.filter(pk=memory_id).first(), timezone.now()
    if memory is None:
        return _gone(request, memory_id)
    item = Item.objects.filter(pk=memory_id).first()
    recalls = list(given.records_of(memory, now).defer("memories")[:LATEST_RECALLS])
    key_names.attach(recalls, request)
    return page(
        request,
        "memory",
        title=f"Memory {str(memory.id)[:8]}",
        memory=memory,
        item=item,
        item_value=message_text.indented(item.value) if item else "",
        archived=memory.is_archived(now),
        importance=decay.importance_at(memory, now),
        properties=json.dumps(memory.properties, ensure_ascii=False, indent=2),
        forecast=forecast_panel.of(memory, now),
        ttl=forecast_panel.time_to_live(memory, now),
        plot=forecast_panel.plot(memory, now),
        purged_after=forecast_panel.purged_after(memory),
        offers=[(name, actions.ACTIONS[name].label) for name in _offers(memory, now)],
        recalls=recalls,
        timeline=timeline.of(memory),
        picture=connections_panel.of(memory, now),
        feedback=memory.feedback.select_related("question")
        .defer("question__embedding")
        .order_by("-id")[:LATEST_FEEDBACK],
        posteriors=memory.posteriors.order_by("profile")[:MOST_POSTERIORS],
    )


def _offers(memory: Memory, now: datetime) -> list[str]:
    if memory.is_archived(now):
        return ["restore"]
    if memory.state == State.SUPERSEDED:
        return ["archive"]
    return [
        "unpin" if memory.pinned else "pin",
        *(["promote"] if memory.tier == Tier.SHORT else []),
        "auto_forget_off" if memory.auto_forget else "auto_forget_on",
        "archive",
    ]


def act(request: HttpRequest, memory_id: UUID) -> HttpResponse:
    action = actions.ACTIONS.get(request.GET.get("do", ""))
    if action is None:
        raise BadRequest
    action.apply(request, Selection.of(Memory.objects.filter(pk=memory_id)), 1)
    return back(request, memory_url(memory_id))


def add(request: HttpRequest) -> HttpResponse:
    form, by = AddMemoryForm(entered(request)), operator(request)

    def stored(values: dict[str, Any]) -> HttpResponse:
        [result] = store.store([Draft.to_store(values, by)], by=by, now=timezone.now())
        memory = result.memory
        # The holder of a key keeps its date, and a flashbulb is important.
        if others := [name for name in values if getattr(memory, name) != values[name]]:
            typed = f"Unlike what you typed, it has this {form.labels(others)}: see its details."
            messages.warning(request, f"{_how_stored(result)} {typed}")
        else:
            messages.success(request, _how_stored(result))
        return redirect(memory_url(memory.id))

    return save(request, form, stored) or page(
        request, "memory_form", title="Add a memory", form=form
    )


def _how_stored(result: store.Stored) -> str:
    if not result.created:
        return "That key already held this content, so what else you typed went to that memory."
    if result.memory.state == State.SUPERSEDED:
        return "Stored as an earlier value, since the key holds one of a later date."
    if Memory.objects.filter(superseded_by=result.memory.id).exists():
        return "Stored. It supersedes what the key held."
    return "Stored."


def edit(request: HttpRequest, memory_id: UUID) -> HttpResponse:
    memory, now = Memory.objects.filter(pk=memory_id).first(), timezone.now()
    if memory is None:
        return _gone(request, memory_id)
    form, origin = EditMemoryForm(entered(request), memory, now), request.GET.get("next", "")
    then = origin if origin.startswith("/") and is_ours(request, origin) else memory_url(memory_id)

    def saved(values: dict[str, Any]) -> HttpResponse | None:
        seen = form.cleaned_data["seen"]
        if not (values or form.restoring):
            messages.info(request, "You changed nothing, so nothing was saved.")
            return redirect(then)
        try:
            edited = editing.update(memory_id, values, seen=seen, by=operator(request), now=now)
        except editing.Stale as stale:
            form.show_conflict(stale, now)
            return None
        messages.success(request, _how_saved(form, edited, now))
        return redirect(then)

    return save(request, form, saved) or page(
        request, "memory_form", title="Edit the memory", form=form, memory=memory, back=then
    )


def _how_saved(form: EditMemoryForm, edited: Memory, now: datetime) -> str:
    said = ["Saved and restored." if form.restoring else "Saved."]
    if edited.has_lapsed(now):
        said.append("It is past its time to live, and now in the archive.")
    elif form.restoring and edited.state == State.SUPERSEDED:
        said.append("It came back superseded by a newer memory, so agents don't recall it.")
    elif form.restoring:
        said.append(f"Its forecast: {forecast_panel.of(edited, now).headline.lower()}.")
    if kept := form.changed_by_others(now):
        said.append(f"Someone else had changed its {form.labels(kept)} meanwhile, which was kept.")
    return " ".join(said)


def erase(request: HttpRequest, memory_id: UUID) -> HttpResponse:
    one = Memory.objects.filter(pk=memory_id)
    if (memory := one.first()) is None:
        return _gone(request, memory_id)
    return bulk.erase(request, one.all, cancel=memory_url(memory_id), then=_place_of(memory))


def _place_of(memory: Memory) -> str:
    """Where to go once it is erased: to the turn beside it, if its conversation has another."""
    if memory.thread_id:
        turns = Memory.objects.filter(namespace=memory.namespace, thread_id=memory.thread_id)
        seqs = turns.order_by("seq").values_list("seq", flat=True)
        if seq := seqs.filter(seq__lt=memory.seq).last() or seqs.filter(seq__gt=memory.seq).first():
            # This address is stored in case the form is sent again, so it names no end user.
            return reverse("admin:memories_memory_turn", args=[seq])
    return memories_url()


def _gone(request: HttpRequest, memory_id: UUID) -> HttpResponse:
    deletion = Event.objects.filter(memory_id=memory_id, type=EventType.DELETED).last()
    context = {"deletion": deletion, "typed": (entered(request) or QueryDict()).get("content")}
    return page(request, "memory_gone", status=404, title="No such memory", **context)
