"""Actions on the rows of a list, and the questions about many memories.

Ticked rows were on the screen, so they are acted on at once. *All* of a search is a set that keeps
changing, and an erasure can't be undone, so for those a question comes first.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from heapq import nlargest
from typing import Any

from django.contrib import messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone

from memories.admin.actions import ACTIONS, MEANWHILE
from memories.admin.confirming import Question, confirm
from memories.admin.section import operator
from memories.admin.wording import counted, so_many
from memories.changes.selection import Selection
from memories.errors import Conflict
from memories.models import Memory, MemoryQuerySet
from memories.vocabulary import ArchiveReason
from memories.writing import deletion

ERASE, ERASE_LABEL = "erase", "Delete for good"
SHOWN = 20


@dataclass(frozen=True, slots=True)
class Sample:
    heading: str
    count: int
    memories: list[Memory]

    @classmethod
    def of(cls, heading: str, seqs: Collection[int]) -> "Sample":
        latest = Memory.objects.filter(seq__in=nlargest(SHOWN, seqs)).order_by("-seq")
        return cls(heading, len(seqs), list(latest))

    @property
    def more(self) -> int:
        return self.count - len(self.memories)


def samples(plan: deletion.Plan, heading: str) -> list[Sample]:
    """All that a plan takes, by why it goes."""
    parts = {
        heading: plan.selection.chosen,
        "Earlier values of the same facts": plan.reach.earlier_values,
        "Twins that were merged into them": plan.reach.twins,
        "Entities that no other memory mentions": plan.reach.entities,
        "Facts that were distilled from them": plan.reach.facts,
    }
    return [Sample.of(heading, seqs) for heading, seqs in parts.items() if seqs]


def on_list(
    request: HttpRequest, every: MemoryQuerySet, matching: Callable[[], MemoryQuerySet]
) -> HttpResponse:
    """Answer a list's form. `every` is all that the list can show, and `matching` what it does."""
    name, here = request.POST["action"], request.get_full_path()
    ticked = set(request.POST.getlist(ACTION_CHECKBOX_NAME))
    across = request.POST.get("select_across") == "1"
    if not (ticked or across or "answer" in request.POST):
        raise Conflict("Tick the rows to act on. Nothing was changed.")
    if name == ERASE:
        chosen = matching if across else lambda: every.filter(pk__in=ticked)
        return erase(request, chosen, cancel=here, then=here)
    action = ACTIONS[name]

    def ask() -> Question:
        selection = Selection.of(matching())
        context = {"samples": [Sample.of("", selection.chosen)], **_drift(request, selection)}
        title = action.question.format(counted(len(selection)))
        return Question(title, action.label, selection.packed(), "memories", context, final=False)

    def act(scope: str) -> HttpResponse:
        action.apply(request, Selection.unpacked(scope))
        return HttpResponseRedirect(here)

    if across or "answer" in request.POST:
        return confirm(request, ask, act, cancel=here)
    action.apply(request, Selection.of(Memory.objects.filter(pk__in=ticked)), len(ticked))
    return HttpResponseRedirect(here)


def erase(
    request: HttpRequest, chosen: Callable[[], MemoryQuerySet], *, cancel: str, then: str
) -> HttpResponse:
    def ask() -> Question:
        plan = deletion.plan(chosen(), earlier_values=True)
        if not (selection := plan.selection):
            raise Conflict("What you chose has been restored or deleted meanwhile.")
        context = {"samples": samples(plan, "Chosen by you"), **_drift(request, selection)}
        title = f"Delete {counted(len(selection))} for good?"
        return Question(title, ERASE_LABEL, selection.packed(), "erase", context)

    def act(scope: str) -> HttpResponse:
        selection, by, now = Selection.unpacked(scope), operator(request), timezone.now()
        reason = ArchiveReason.DELETED
        count = deletion.carry_out(selection, reason, earlier_values=True, by=by, now=now)
        done = f"Deleted {counted(count)} for good."
        if spared := len(selection) - count:
            messages.warning(request, f"{done} {so_many(spared, *MEANWHILE)}")
        else:
            messages.success(request, done)
        return HttpResponseRedirect(then)

    return confirm(request, ask, act, cancel=cancel)


def _drift(request: HttpRequest, selection: Selection) -> dict[str, Any]:
    """How many rows the list had, if that has changed since it was drawn."""
    listed = request.POST.get("listed", "") if "select_across" in request.POST else ""
    return {"listed": listed} if listed not in ("", str(len(selection.chosen))) else {}
