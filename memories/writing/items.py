"""Putting and deleting items. An item's memory changes in place, and no task takes it unasked."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from memories import db, jsontext
from memories.access import Caller
from memories.changes import erasure, transitions, wording
from memories.changes.change import Change, changing, retried
from memories.embedding.embeddings import Embeddings
from memories.models import Item, Memory
from memories.search.items import Place, memories_of
from memories.text.items import content_of, memory_key
from memories.vocabulary import ArchiveReason, EventType, Kind, Role, State, Tier
from memories.writing.drafts import Draft

PUT_AGAIN = "the item was put again"


@dataclass(frozen=True, slots=True)
class Put:
    path: Sequence[str]
    key: str
    value: dict[str, Any]
    # What to find it by, in place of its fields.
    text: str | None = None
    index: bool = True
    ttl: int | None = None


def write(
    *,
    put: Sequence[Put] = (),
    delete: Sequence[Place] = (),
    namespace: str | None = None,
    by: Caller,
    now: datetime,
) -> int:
    """Erase, and then put: all or nothing. The last put to a place wins. Returns how many went."""
    by.require(Role.WRITE)
    by.require_namespace(namespace := namespace or by.home)
    latest = {memory_key(each.path, each.key): each for each in put}
    planned = [(each, _draft(each, namespace)) for each in latest.values()]
    embeddings = Embeddings()
    embeddings.prepare((draft.given["content"], None) for each, draft in planned if each.index)
    return _commit(planned, delete, namespace, embeddings, by, now) if put or delete else 0


def _draft(put: Put, namespace: str) -> Draft:
    given = {
        "content": content_of(put.value, put.text),
        "silent": not put.index,
        "tier": Tier.SHORT if put.ttl else Tier.LONG,
        "ttl": put.ttl,
        "auto_forget": False,
    }
    # Consolidation leaves alone whatever has a key.
    key = memory_key(put.path, put.key)
    return Draft(namespace, given, {"key": key, "kind": Kind.SEMANTIC, "decay_factor": 0.0})


@retried
def _commit(
    planned: Sequence[tuple[Put, Draft]],
    delete: Sequence[Place],
    namespace: str,
    embeddings: Embeddings,
    by: Caller,
    now: datetime,
) -> int:
    with changing([namespace], by=by, now=now, embeddings=embeddings) as change:
        keys = [memory_key(*place) for place in delete]
        doomed = change.take(memories_of(namespace, by).filter(key__in=keys))
        erasure.erase(change, doomed, ArchiveReason.DELETED)
        _put(change, planned)
    return sum(memory.is_live(now) for memory in doomed)


def _put(change: Change, planned: Sequence[tuple[Put, Draft]]) -> None:
    keys = [draft.defaults["key"] for _, draft in planned]
    held = change.take(Memory.objects.filter(key__in=keys, state=State.LIVE))
    lapsed = [memory for memory in held if memory.has_lapsed(change.now)]
    transitions.archive(change, lapsed, ArchiveReason.EXPIRED)
    holders = {memory.key: memory for memory in held if memory.state == State.LIVE}
    with_item = set(Item.objects.filter(memory__in=held).values_list("pk", flat=True))

    new, items, again = [], [], []
    for (put, draft), seq in zip(planned, transitions.next_seqs(len(planned)), strict=True):
        holder = holders.get(draft.defaults["key"])
        if holder and holder.id in with_item:
            again.append((memory := holder, draft))
        else:
            new.append(memory := draft.build(seq, change.now, []))
            if holder:
                transitions.supersede(change, holder, memory)
        place = {"namespace": memory.namespace, "path": list(put.path), "key": put.key}
        items.append(Item(memory_id=memory.id, value=jsontext.dumps(put.value).decode(), **place))
    _replace(change, again)
    transitions.insert(change, new)
    db.insert([item for item in items if item.pk not in with_item])
    db.update([item for item in items if item.pk in with_item], ["value"])


def _replace(change: Change, again: Sequence[tuple[Memory, Draft]]) -> None:
    """The history doesn't keep the old text, or an item that is put often would fill it."""
    texts = {memory: draft.given["content"] for memory, draft in again}
    wording.reword(change, {m: text for m, text in texts.items() if text != m.content})
    for memory, draft in again:
        ttl = draft.given["ttl"]
        values = {
            **draft.given,
            "expires_at": change.now + timedelta(seconds=ttl) if ttl else None,
            # Earlier fetches of its memory earn the new value no promotion.
            "access_count": 0,
            "updated_at": change.now,
            "pinned": memory.pinned and not ttl,
        }
        for name, value in values.items():
            setattr(memory, name, value)
        change.record(memory, EventType.EDITED, PUT_AGAIN)
    change.save(memory for memory, _ in again)
