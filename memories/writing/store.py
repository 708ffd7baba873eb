"""The write path: embed, then one transaction for the memories, their index rows and events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from memories.access import Caller
from memories.changes import distilled, links, succession, transitions
from memories.changes.change import Change, changing, retried
from memories.changes.transitions import insert, next_seqs
from memories.embedding.embeddings import Embeddings
from memories.errors import Invalid
from memories.models import Memory
from memories.vocabulary import Relationship, Role, State
from memories.writing import editing, entities, lifecycle, placing
from memories.writing.drafts import FLASHBULB_PROTECTION, Draft


@dataclass(slots=True)
class Stored:
    memory: Memory
    # False where the key already held this content.
    created: bool = True
    # The `annotates` connection to the draft's source.
    edge_id: int | None = None
    # The memories that it superseded.
    replaced: list[Memory] = field(default_factory=list)


def store(
    drafts: Sequence[Draft], *, by: Caller, now: datetime, embeddings: Embeddings | None = None
) -> list[Stored]:
    """Store all of the drafts, in order, or none."""
    by.require(Role.WRITE)
    placing.follow_predecessors(drafts, by)
    for namespace in _namespaces(drafts):
        by.require_namespace(namespace)
    embeddings = embeddings or Embeddings()
    embeddings.prepare(text for draft in drafts for text in _texts(draft))
    results = _commit(drafts, embeddings, by, now)
    # A later draft may have superseded or edited what an earlier one stored.
    if len(drafts) > 1 and any("key" in draft.given for draft in drafts):
        fresh = Memory.objects.in_bulk([result.memory.id for result in results])
        for result in results:
            result.memory = fresh.get(result.memory.id, result.memory)
    return results


@retried
def _commit(
    drafts: Sequence[Draft], embeddings: Embeddings, by: Caller, now: datetime
) -> list[Stored]:
    results: list[Stored] = []
    waiting: list[Memory] = []
    with (
        placing.following_keys(drafts, by),
        changing(_namespaces(drafts), by=by, now=now, embeddings=embeddings) as change,
    ):
        for draft, seq in zip(drafts, next_seqs(len(drafts)), strict=True):
            if "key" in draft.given or draft.supersedes or draft.annotates or draft.extraction:
                insert(change, waiting)
                waiting = []
                results.append(_link(change, draft, _place(change, draft, seq)))
            else:
                waiting.append(draft.build(seq, now, []))
                results.append(Stored(waiting[-1]))
        insert(change, waiting)
        distilled.queue(change, (result.memory for result in results if result.created))
    return results


def _namespaces(drafts: Sequence[Draft]) -> set[str]:
    sources = (draft.annotates.namespace for draft in drafts if draft.annotates)
    return {draft.namespace for draft in drafts}.union(sources)


def _texts(draft: Draft) -> list[tuple[str, str | None]]:
    texts = [(draft.given["content"], draft.given.get("embedding_model"))]
    if draft.extraction:
        texts += [(entity.content, None) for entity in draft.extraction.entities.values()]
    return texts


def _place(change: Change, draft: Draft, seq: int) -> Stored:
    """Store a draft that may take another memory's place."""
    holder = transitions.holder_of(change, draft.namespace, draft.given.get("key"))
    if holder and holder.content == draft.given["content"]:
        return _repeat(change, draft, holder)
    old_id = draft.supersedes
    replaced = [placing.to_supersede(change, old_id, draft.namespace)] if old_id else []
    if holder and draft.given.get("created_at", holder.created_at) < holder.created_at:
        return _backdate(change, draft.build(seq, change.now, []), holder, replaced)
    if holder and holder not in replaced:
        replaced.append(holder)
    memory = draft.build(seq, change.now, replaced)
    for old in replaced:
        transitions.supersede(change, old, memory)
    if not holder or memory.created_at < holder.created_at:
        succession.make_room(change, memory)
    insert(change, [memory])
    return Stored(memory, replaced=replaced)


def _repeat(change: Change, draft: Draft, holder: Memory) -> Stored:
    """The key holds this content already, and is now kept as a new memory would be."""
    if draft.is_long_term:
        transitions.promote(change, [holder], lifecycle.BY_HAND)
    elif draft.is_to_expire:
        transitions.demote(change, holder)
    editing.edit(change, holder, draft.as_edit_of(holder))
    if draft.is_flashbulb and not holder.flashbulb_until:
        holder.flashbulb_until = change.now + FLASHBULB_PROTECTION
        change.save([holder])
    earlier = Memory.objects.filter(superseded_by=holder.id)
    if (old := draft.supersedes) and old != holder.id and not earlier.filter(pk=old).exists():
        transitions.supersede(change, placing.to_supersede(change, old, draft.namespace), holder)
    # A retry gets the answer that the first attempt got.
    replaced = earlier.filter(state=State.SUPERSEDED).order_by("seq")
    return Stored(holder, created=False, replaced=list(replaced))


def _backdate(change: Change, memory: Memory, holder: Memory, replaced: list[Memory]) -> Stored:
    """Fit a write that is dated before the key's holder in among the key's earlier values."""
    if holder in replaced:
        raise Invalid.field("created_at", "It lies before the date of the memory to supersede.")
    values = Memory.objects.filter(namespace=memory.namespace, key=memory.key).readable(change.now)
    date = memory.created_at
    if same := values.filter(created_at=date, content=memory.content).first():
        return Stored(same, created=False)
    others = succession.other_values(memory)
    successor = others.filter(created_at__gt=date).earliest("created_at", "seq")
    for old in change.take(others.filter(created_at__lte=date, superseded_at__gt=date)) + replaced:
        transitions.supersede(change, old, memory)
    memory.state = State.SUPERSEDED
    insert(change, [memory])
    transitions.supersede(change, memory, successor)
    return Stored(memory, replaced=replaced)


def _link(change: Change, draft: Draft, stored: Stored) -> Stored:
    if draft.extraction:
        entities.attach(change, stored.memory, draft.extraction)
    if draft.annotates and draft.annotates.id != stored.memory.id:
        # Not `live`: the new memory may just have superseded the one that it annotates.
        source = Memory.objects.readable(change.now).one(draft.annotates.id, "source_id")
        link = links.Link(stored.memory.id, source.id, Relationship.ANNOTATES)
        stored.edge_id = links.link(change, [link])[0].pk
    return stored
