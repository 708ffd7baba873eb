"""End users: listing those of an actor, and erasing one."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from django.apps import apps
from django.db.models import TextField

from memories.access import Caller, is_user_namespace, users_prefix
from memories.changes.change import changing
from memories.changes.selection import Selection
from memories.models import Memory, Namespace
from memories.reading import counts
from memories.search import records
from memories.vocabulary import Role
from memories.writing import deletion, lifecycle

ERASED = "user erased"


class Page(NamedTuple):
    # Each user's id and counts.
    users: list[tuple[str, counts.Counts]]
    total: int
    next_cursor: str | None


def page(*, limit: int, cursor: str = "", by: Caller, now: datetime) -> Page:
    """The users of the caller's actor, in the order of their namespaces' names."""
    by.require(Role.WRITE)
    prefix = users_prefix(by.actor)
    users = Namespace.objects.filter(name__startswith=prefix, user_id__isnull=False)
    if by.user_id is not None:
        users = users.filter(name=by.home)
    rest = users.filter(name__gt=prefix + cursor).order_by("name")
    found = list(rest.values_list("name", "user_id")[: limit + 1])
    ids = {name: str(user_id) for name, user_id in found[:limit]}
    counted = counts.of(Namespace.objects.filter(name__in=ids), now)
    next_cursor = found[limit - 1][0].removeprefix(prefix) if len(found) > limit else None
    return Page([(ids[each.name], each) for each in counted], users.count(), next_cursor)


def ids_of(namespaces: Iterable[str]) -> dict[str, str]:
    """The user's id for each of these namespaces that belongs to one."""
    theirs = Namespace.objects.filter(name__in=list(filter(is_user_namespace, namespaces)))
    return {name: user_id for name, user_id in theirs.values_list("name", "user_id") if user_id}


def erase(
    namespace: str,
    *,
    dry_run: bool = False,
    only: Selection | None = None,
    by: Caller,
    now: datetime,
) -> int:
    """Erase the user who has this namespace, and return how many memories they had.

    With `only`, memories outside that selection stay, and so does the user if there are any.
    """
    by.require(Role.WRITE)
    by.require_namespace(namespace)
    memories = Memory.objects.filter(namespace=namespace)
    if dry_run:
        return memories.count()
    if only is not None:
        erased = deletion.carry_out(only, ERASED, among=memories, by=by, now=now)
        _remove_if_empty(namespace, by, now)
        return erased
    erased = 0
    # The user's agent may go on writing while the batches run.
    while not _remove_if_empty(namespace, by, now):
        erased += lifecycle.erase_all(memories, ERASED, by=by, now=now)
    return erased


def _remove_if_empty(namespace: str, by: Caller, now: datetime) -> bool:
    """Unless it still has memories, delete the namespace and every row that names it."""
    with changing([namespace], by=by, now=now):
        if Memory.objects.filter(namespace=namespace).exists():
            return False
        for model in apps.get_app_config("memories").get_models():
            if any(f.name == "namespace" and isinstance(f, TextField) for f in model._meta.fields):
                model._default_manager.filter(namespace=namespace).delete()
        records.erase_namespace(namespace)
        Namespace.objects.filter(name=namespace).delete()
    return True
