"""Where a write goes that names no namespace: beside the memory that it replaces, if any."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from memories import db
from memories.access import SHARED, Caller
from memories.changes.change import Change
from memories.errors import Conflict, Invalid
from memories.models import Event, Memory
from memories.vocabulary import EventType, State
from memories.writing.drafts import Draft


def follow_predecessors(drafts: Sequence[Draft], by: Caller) -> None:
    for draft in drafts:
        if draft.movable and draft.supersedes:
            old = (
                Memory.objects.visible_to(by).only("namespace").one(draft.supersedes, "supersedes")
            )
            draft.namespace, draft.movable = old.namespace, False


def to_supersede(change: Change, memory_id: UUID, namespace: str) -> Memory:
    """Lock the memory that one in `namespace` is to replace."""
    readable = Memory.objects.visible_to(change.by).readable(change.now)
    if (theirs := readable.one(memory_id, "supersedes").namespace) != namespace:
        raise Invalid.field(
            "supersedes", f"That memory is in the namespace '{theirs}'. Store this one there."
        )
    old = change.take_one(readable, memory_id, "supersedes")
    if old.state == State.SUPERSEDED:
        raise Conflict(f"supersedes: that memory is already superseded, by {old.superseded_by}.")
    return old


def written_by(by: Caller) -> Q:
    created = Event.objects.filter(memory_id=OuterRef("pk"), type=EventType.CREATED, actor=by.actor)
    return Q(Exists(created))


@contextmanager
def following_keys(drafts: Sequence[Draft], by: Caller) -> Iterator[None]:
    """Send each draft to its key's values, in the caller's own namespace or in the shared one.

    A shared value counts only if this actor wrote it. Otherwise a private fact would be
    published for having the same key as a stranger's. Under a scope, a key stays in the scope.
    """
    keyed = [draft for draft in drafts if draft.movable and "key" in draft.given]
    if not keyed or by.scope or by.usual != [by.home, SHARED]:
        yield
        return
    values = Memory.objects.filter(Q(namespace=by.home) | Q(written_by(by), namespace=SHARED))
    with transaction.atomic():
        # Or two first writes of different types would each find the other's namespace empty.
        lock = "SELECT 1 FROM pg_advisory_xact_lock(hashtext(%(name)s))"
        db.rows(lock, {"name": f"remem keys of {by.actor}"})
        for draft in keyed:
            own = values.filter(key=draft.given["key"]).values_list("namespace", flat=True)
            # With none live, an archived one counts, since it may yet be restored.
            places = list(own.filter(state=State.LIVE)) or list(own[:1])
            if places and draft.namespace not in places:
                draft.namespace = places[0]
        yield
