"""Namespaces as a whole: their counts, and erasing one."""

from datetime import datetime

from memories.access import NAME, NAME_RULE, NOT_A_USER, Caller
from memories.changes.change import changing
from memories.changes.selection import Selection
from memories.errors import Invalid
from memories.models import LastRecall, Memory, Namespace
from memories.reading import counts
from memories.reading.counts import Counts as Counts
from memories.search import records
from memories.vocabulary import Role
from memories.writing import deletion, lifecycle

ERASED = "namespace erased"


def counted(*, by: Caller, now: datetime, among: list[str] | None = None) -> list[Counts]:
    """The granted namespaces, or those of them that are `among` some names.

    End users' namespaces are left out, unless they are named or the caller is bound to one.
    """
    namespaces = Namespace.objects.filter(by.granted("name"))
    if among is None and by.user_id is None:
        namespaces = namespaces.filter(NOT_A_USER)
    return counts.of(namespaces if among is None else namespaces.filter(name__in=among), now)


def erase(
    name: str, *, dry_run: bool, only: Selection | None = None, by: Caller, now: datetime
) -> int:
    """Hard-delete a namespace's memories in any state, or `only` some, and return how many."""
    by.require(Role.ADMIN)
    if not NAME.fullmatch(name):
        raise Invalid.field("name", f"Must have {NAME_RULE}.")
    memories = Memory.objects.filter(namespace=name)
    if dry_run:
        return memories.count()
    if only is None:
        erased = lifecycle.erase_all(memories, ERASED, by=by, now=now)
    else:
        erased = deletion.carry_out(only, ERASED, among=memories, by=by, now=now)
    records.erase_namespace(name)
    with changing([name], by=by, now=now):
        if not memories.exists():
            LastRecall.objects.filter(namespace=name).delete()
            Namespace.objects.filter(name=name).delete()
    return erased
