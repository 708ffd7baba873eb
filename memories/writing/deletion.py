"""Erasing many memories: those that match filters, or those of a plan that someone confirmed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from uuid import UUID

from django.db.models import Count, Max

from memories.access import EVERYTHING, Caller
from memories.changes import erasure
from memories.changes.selection import Selection
from memories.errors import Invalid
from memories.filters import Filters
from memories.models import Memory, MemoryQuerySet
from memories.vocabulary import Role
from memories.writing import lifecycle


def erase_matching(
    filters: Filters, *, ids: Sequence[UUID] | None = None, dry_run: bool, by: Caller, now: datetime
) -> int:
    """Erase what matches, in any state, and return how many memories did or would.

    With no namespace named, filters cover only the one that the caller's plain writes go to.
    With `ids`, no other memory goes, not even an entity that only these mention.
    """
    by.require(Role.WRITE)
    if ids is not None:
        within = by.writing(filters.namespace) if filters.namespace else by.visible() & by.granted()
        chosen = Selection.of(Memory.objects.filter(within, *filters.conditions(), pk__in=ids))
        if not dry_run:
            step = partial(erasure.erase, reason="erased by id", within=chosen.seqs)
            lifecycle.in_batches(Memory.objects.filter(seq__in=chosen.seqs), step, by=by, now=now)
        return len(chosen)
    if not filters.conditions() and (not filters.namespace or EVERYTHING in filters.namespace):
        raise Invalid.field("body", "Give ids, or at least one filter such as key or thread_id.")
    matching = Memory.objects.filter(by.writing(filters.namespace), *filters.conditions())
    found = matching.aggregate(count=Count("*"), last=Max("seq"))
    if found["count"] and not dry_run:
        # What is stored while the batches run wasn't counted, so it stays.
        counted = matching.filter(seq__lte=found["last"])
        lifecycle.erase_all(counted, "erased by a filter", by=by, now=now)
    return int(found["count"])


@dataclass(frozen=True, slots=True)
class Plan:
    selection: Selection
    # Why each of the selection's `along` goes.
    reach: erasure.Reach = field(default_factory=lambda: erasure.Reach(set(), set(), set(), set()))


def plan(memories: MemoryQuerySet, *, earlier_values: bool = False) -> Plan:
    """What erasing `memories` would take. It changes nothing."""
    chosen = Selection.of(memories)
    reach = erasure.reach(chosen.chosen, earlier_values=earlier_values)
    return Plan(Selection(chosen.since, chosen.chosen, reach.seqs), reach)


def carry_out(
    selection: Selection,
    reason: str,
    *,
    earlier_values: bool = False,
    among: MemoryQuerySet | None = None,
    by: Caller,
    now: datetime,
) -> int:
    """Erase what a plan named, and return how many went.

    A memory that has changed since, or is no longer `among` some, stays with its dependants.
    """
    step = partial(
        erasure.erase, reason=reason, earlier_values=earlier_values, within=selection.seqs
    )
    parts = selection.parts(by, among)
    return sum(lifecycle.in_batches(part, step, by=by, now=now) for part in parts)
