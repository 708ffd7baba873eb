"""Finding the facts that are known, and storing the new ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from uuid import UUID

from django.db.models import Q

from memories.access import Caller
from memories.changes import distilled, links, transitions
from memories.changes.change import Change, changing, retried
from memories.distilling import grounding
from memories.distilling.grounding import Dropped, Grounded
from memories.distilling.prompt import Proposal
from memories.embedding.embeddings import Embeddings
from memories.filters import Filters
from memories.models import Distillation, Memory, MemoryQuerySet
from memories.search import engine
from memories.vocabulary import DISTILLED_TAG, ArchiveReason, Kind, Relationship, State, Tier
from memories.writing.drafts import Draft

# How many known facts go with one request.
MOST_KNOWN = 20
QUERY_CHARS = 500
STORED = "stored"

REPLACED = Q(state=State.SUPERSEDED) | Q(archive_reason=ArchiveReason.SUPERSEDED)


class Outdated(Exception):
    """A turn was edited or removed while the model was reading it."""


@dataclass(frozen=True, slots=True)
class Batch:
    """Some turns of one thread, which the model reads in one request."""

    turns: list[Memory]
    # The `own_words` of each. They are empty for a turn that has nothing to send.
    sources: list[str]

    @property
    def namespace(self) -> str:
        return self.turns[0].namespace


def replaceable(namespace: str, now: datetime) -> MemoryQuerySet:
    """All that the model is ever shown of a namespace's memories, and all that it can replace."""
    return Memory.objects.live(now).filter(distilled.UNTOUCHED, namespace=namespace)


def related(batch: Batch, *, by: Caller, now: datetime) -> list[Memory]:
    """The known facts that are closest to the turns, and then the latest, oldest first."""
    known = replaceable(batch.namespace, now)
    chosen = list(known.order_by("-created_at", "-seq")[: MOST_KNOWN + 1])
    if len(chosen) > MOST_KNOWN:
        filters = Filters(namespace=[batch.namespace], tags=[DISTILLED_TAG])
        queries = [source[:QUERY_CHARS] for source in batch.sources if source]
        searches = (engine.Search(query, filters, MOST_KNOWN) for query in queries)
        hits = chain.from_iterable(engine.run(each, by=by, now=now).hits for each in searches)
        ids = [hit.memory.id for hit in sorted(hits, key=lambda hit: -hit.score)]
        found = known.in_bulk(ids)
        chosen = list(dict.fromkeys([*(found[id] for id in ids if id in found), *chosen]))
    return sorted(chosen[:MOST_KNOWN], key=lambda fact: (fact.created_at, fact.seq))


@retried
def store(
    batch: Batch,
    known: Sequence[Memory],
    proposals: Sequence[Proposal],
    *,
    model: str,
    by: Caller,
    now: datetime,
) -> Counter[str]:
    """Store the grounded facts and mark the turns as read, in one transaction.

    Returns how many facts were `STORED`, and how many were `Dropped` for each reason.
    """
    outcome: Counter[str] = Counter()
    grounded: list[tuple[Grounded, Memory | None]] = []
    numbered = {str(number): fact for number, fact in enumerate(known, start=1)}
    for proposal in proposals:
        old = numbered.get(str(proposal.replaces))
        verdict = grounding.check(proposal, batch.sources, old.content if old else "")
        if isinstance(verdict, Dropped):
            outcome[verdict.value] += 1
        else:
            grounded.append((verdict, old))
    embeddings = Embeddings()
    embeddings.prepare((each.fact, None) for each, _ in grounded)

    with changing([batch.namespace], by=by, now=now, embeddings=embeddings) as change:
        _mark_read(change, batch.turns, [old for _, old in grounded if old])
        for each, old in sorted(grounded, key=lambda pair: pair[0].place):
            if _is_known(batch.namespace, each.fact, now):
                outcome[Dropped.KNOWN.value] += 1
            else:
                _add(change, batch.turns[each.place], each, old, model)
                outcome[STORED] += 1
    return outcome


def _mark_read(change: Change, turns: list[Memory], to_replace: list[Memory]) -> None:
    """Raises `Outdated` unless all are as the model saw them.

    That rolls the change back, which also keeps it from making an erased user's namespace anew.
    """
    seen = {memory.id: memory.content for memory in (*turns, *to_replace)}
    unchanged = Memory.objects.live(change.now).filter(pk__in=seen).values_list("id", "content")
    waiting = Distillation.objects.filter(turn__in=turns, waiting_since__isnull=False)
    marked = waiting.update(waiting_since=None, run_id=UUID(change.by.cause_id))
    if marked < len(turns) or dict(unchanged) != seen:
        raise Outdated


def _is_known(namespace: str, fact: str, now: datetime) -> bool:
    """Whether such a fact stands or was removed. One that was replaced may become true again."""
    checksum = distilled.checksum(fact)
    gave_it = Distillation.objects.filter(checksums__contains=[checksum], turn__namespace=namespace)
    for turn in Memory.objects.filter(pk__in=gave_it.values("turn")):
        replaced = distilled.resting_on([turn]).filter(REPLACED).values_list("content", flat=True)
        if checksum not in map(distilled.checksum, replaced):
            return True
    # One that someone has restored after an undo has no checksum.
    return replaceable(namespace, now).filter(content=fact).exists()


def _add(change: Change, turn: Memory, new: Grounded, old: Memory | None, model: str) -> None:
    values = {
        "content": new.fact,
        "kind": Kind.SEMANTIC,
        "tier": Tier.LONG,
        # It stays for as long as its turn does.
        "auto_forget": False,
        "tags": [DISTILLED_TAG],
        "properties": {distilled.TURN_ID: str(turn.id), "quote": new.quote, "model": model},
        "author": turn.author,
        "created_at": turn.reworded_at or turn.created_at,
    }
    fact = Draft(turn.namespace, values).build(transitions.next_seqs(1)[0], change.now, [])
    transitions.insert(change, [fact])

    ties = [links.Link(fact.id, turn.id, Relationship.ANNOTATES)]
    if old and new.borrows:
        earlier = distilled.TIES.filter(source=old, target__namespace=turn.namespace)
        targets = earlier.values_list("target", flat=True)
        ties += [links.Link(fact.id, id, Relationship.DERIVED_FROM) for id in targets]
    links.link(change, ties)

    reading = Distillation.objects.get(turn=turn)
    reading.checksums.append(distilled.checksum(new.fact))
    reading.save(update_fields=["checksums"])

    if old is None:
        return
    # Another fact of the same answer may have replaced it.
    for other in change.take(replaceable(turn.namespace, change.now).filter(pk=old.id)):
        # An earlier conversation can be read after a later one. The later word holds.
        if other.created_at > fact.created_at:
            transitions.supersede(change, fact, other)
        else:
            transitions.supersede(change, other, fact)
