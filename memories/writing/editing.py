"""A caller's edit of a memory."""

import json
from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from hashlib import sha256
from typing import Any
from uuid import UUID

from memories.access import Caller
from memories.changes import distilled, erasure, questions, succession, transitions, wording
from memories.changes.change import Change, changing_one, retried
from memories.embedding.embeddings import Embeddings
from memories.errors import Conflict, Invalid
from memories.models import Item, Memory, MemoryQuerySet
from memories.rules import decay
from memories.text import messages, redaction
from memories.vocabulary import ArchiveReason, EventType, State, Tier
from memories.writing import lifecycle, placing
from memories.writing.drafts import Draft

EDITABLE = (
    *("content", "tags", "source", "properties", "author", "thread_id", "kind"),
    *("importance", "salience", "decay_factor", "health", "emotional_valence", "arousal"),
    *("pinned", "auto_forget", "ttl"),
)
REWORDED = "the message was reworded"
TURN_REWORDED = "its turn was reworded"


class Stale(Conflict):
    """Someone else has changed some values of `memory` that an edit would replace, or its state."""

    def __init__(self, memory: Memory, names: list[str]) -> None:
        super().__init__(f"Changed meanwhile: {', '.join(names)}.")
        self.memory, self.names = memory, names


def digests(memory: Memory, now: datetime) -> dict[str, str]:
    """Its state, and a digest of each value that an edit can set, by which to notice a change."""
    values = {name: getattr(memory, name) for name in (*EDITABLE, "tier")}
    # Decay isn't an edit, and the same ttl can be set anew.
    values |= {"importance": memory.salience, "ttl": str(memory.expires_at)}
    hashed = {n: sha256(_as_stored(v).encode()).hexdigest()[:16] for n, v in values.items()}
    return {**hashed, "state": State.ARCHIVED.value if memory.is_archived(now) else memory.state}


@retried
def update(
    memory_id: UUID,
    values: Mapping[str, Any],
    *,
    seen: Mapping[str, str] | None = None,
    by: Caller,
    now: datetime,
) -> Memory:
    """Apply checked `values`. That restores an archived memory, unless `archived` is true.

    Given the `digests` that the caller has `seen`, it overwrites nothing that has changed since.
    """
    memory = lifecycle.to_change(memory_id, by)
    content, archived = values.get("content", memory.content), values.get("archived", False)
    embeddings = Embeddings()
    if not archived and memory.is_archived(now):
        embeddings.prepare([(memory.content, memory.embedding_model)])
    if not archived and content != memory.content:
        embeddings.prepare([(content, memory.embedding_model)])
    with changing_one(memory, by=by, now=now, embeddings=embeddings) as (change, memory):
        if seen:
            current = digests(memory, now)
            if stale := [name for name in ("state", *values) if seen.get(name) != current[name]]:
                raise Stale(memory, stale)
        if archived:
            transitions.archive(change, [memory], ArchiveReason.DELETED)
        else:
            transitions.restore(change, [memory])
        if values.get("tier") == Tier.LONG:
            transitions.promote(change, [memory], lifecycle.BY_HAND)
        elif values.get("tier") == Tier.SHORT:
            transitions.demote(change, memory)
        edit(change, memory, values)
        if "supersedes" in values:
            _take_over(change, memory, values)
    return memory


def _take_over(change: Change, memory: Memory, values: Mapping[str, Any]) -> None:
    """Make a stored memory another's successor. It inherits what a new one would."""
    if values["supersedes"] == memory.id:
        raise Invalid.field("supersedes", "A memory can't supersede itself.")
    replaced = Memory.objects.filter(superseded_by=memory.id, state=State.SUPERSEDED)
    if replaced.filter(pk=values["supersedes"]).exists():
        return
    old = placing.to_supersede(change, values["supersedes"], memory.namespace)
    if memory.state != State.LIVE:
        raise Conflict(f"supersedes: only a live memory can, and this one is {memory.state}.")
    own = {name: value for name in ("key", "ttl") if (value := getattr(memory, name))}
    draft = Draft(memory.namespace, {**own, **values})
    inherited = {n: value for n, value in draft.inherited([old]).items() if n not in draft.given}
    transitions.supersede(change, old, memory)
    if "tier" in inherited:
        transitions.promote(change, [memory], f"superseded {old.id}")
    edit(change, memory, inherited)
    memory.key = inherited.get("key", memory.key)
    past = succession.join(change, memory)
    if "key" in inherited:
        # Its earlier values get the key too, or one could be restored beside the key's holder.
        keyed = [memory, *(value for value in past if value.key is None)]
        for value in keyed:
            value.key = memory.key
            change.record(value, EventType.EDITED, f"joined with {old.id}", {"key": None})
        change.save(keyed)


def update_all(
    memories: MemoryQuerySet, values: Mapping[str, Any], *, by: Caller, now: datetime
) -> int:
    """Edit a selection, leaving each memory in its state. Returns how many changed."""

    def step(change: Change, part: list[Memory]) -> int:
        return sum(edit(change, memory, values) for memory in part)

    return lifecycle.in_batches(memories, step, by=by, now=now)


def edit(change: Change, memory: Memory, values: Mapping[str, Any]) -> bool:
    """Edit a locked memory, and say whether any value differed. Either way its clock restarts."""
    now = change.now
    values = {name: values[name] for name in EDITABLE if name in values}
    if "importance" in values:
        values["salience"] = values["importance"]
    if values.get("thread_id") and not memory.thread_id:
        values.setdefault("auto_forget", False)
    if memory.tier == Tier.LONG:
        values.pop("ttl", None)
    elif values.get("ttl") == 0:
        values["ttl"] = None
    stored = {name: getattr(memory, name) for name in values}
    old = {name: value for name, value in stored.items() if _differs(value, values[name])}

    differs, reason = bool(old), ""
    if "content" in old:
        _reword(change, memory, values["content"])
        if memory.message is not None:
            # People edit a message to take something back, so its history doesn't keep the words.
            reason = REWORDED
            del old["content"]

    if "importance" in values or old.keys() & {"pinned", "decay_factor"}:
        decay.catch_up(memory, now)
    for name, value in values.items():
        setattr(memory, name, value)
    if "ttl" in values:
        memory.expires_at = now + timedelta(seconds=memory.ttl) if memory.ttl else None
    memory.charged_until = now
    if differs:
        memory.updated_at = now
        change.record(memory, EventType.EDITED, reason, old)
    change.save([memory])
    return differs


def _reword(change: Change, memory: Memory, content: str) -> None:
    if memory.key and Item.objects.filter(pk=memory.id).exists():
        raise Invalid.field("content", "This is the text of an item. Put the item again instead.")
    if memory.message is not None:
        memory.message = redaction.reworded(memory.message, content)
        if memory.message is None:
            raise Invalid.field(
                "content",
                "This message has no words to change, as with a tool call. Erase it instead.",
            )
        memory.silent = not messages.is_spoken(json.loads(memory.message))
        questions.blank_quotes([memory.content], [memory], change.by)
    erasure.erase(change, distilled.read_again(change, memory), TURN_REWORDED)
    wording.reword(change, {memory: content})


def _differs(stored: Any, new: Any) -> bool:
    if isinstance(new, dict):
        # Python holds that 1 == True, and JSON doesn't.
        return _as_stored(stored) != _as_stored(new)
    return bool(stored != new)


def _as_stored(value: Any) -> str:
    """JSON text in which a float such as 1e22 is written out, as Postgres returns it."""

    def number(text: str) -> float:
        return int(Decimal(text)) if "e+" in text else float(text)

    return json.dumps(json.loads(json.dumps(value), parse_float=number), sort_keys=True)
