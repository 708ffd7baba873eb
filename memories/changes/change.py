"""One transaction that changes memories: its locks, its history, and the search index.

Every such transaction first locks the namespaces that it changes, all at once and in order of
name. That one rule keeps keys and entities unique and rules out deadlocks among our own
transactions. Whatever writes a memory without it (a fetch, decay) takes a single row, or skips
the rows that are locked.

Within it, read memories with `take`, set their attributes, and `save` them. The change writes the
fields that differ and updates the index to match, so callers never touch the index.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from django.db import OperationalError, connection, transaction
from psycopg.errors import DeadlockDetected

from memories import db
from memories.access import Caller
from memories.embedding import registry
from memories.embedding.embeddings import Embeddings
from memories.index import change_log, indexing
from memories.models import Event, Memory, MemoryQuerySet
from memories.models.memory import no_such_memory
from memories.vocabulary import EventType, Role, State

BATCH = 500
ATTEMPTS = 4

COLUMNS = [column.attname for column in Memory._meta.concrete_fields]
# A change to one of these needs new vectors, or a new place among a thread's turns.
NEEDS_NEW_ENTRY = {"content", "silent", "thread_id", "archived_at"}
# A change to one of these needs only new terms and ranking columns.
NEEDS_REFRESH = {"tags", "key", "author", "created_at", "reworded_at"}

P = ParamSpec("P")
T = TypeVar("T")


@dataclass
class Change:
    by: Caller
    now: datetime
    embeddings: Embeddings
    # The ids of the locked namespaces, by name.
    namespaces: dict[str, int]
    events: list[Event] = field(default_factory=list)
    # The `embedding_model` of each memory that changed.
    touched: set[str | None] = field(default_factory=set)
    # Vectors taken out of an HNSW index, by model.
    churn: Counter[int] = field(default_factory=Counter)
    # The `seq` of each memory that was inserted, saved or deleted, by namespace id.
    changed: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    # Each instance with the values that it was read or last saved with. The key is its `id()`,
    # since two instances of one row are equal.
    _stored: dict[int, tuple[Memory, dict[str, Any]]] = field(default_factory=dict)
    # Within `indexing_together`: the saved memories, each with the fields that changed.
    _unindexed: dict[int, tuple[Memory, set[str]]] | None = None

    def take(self, memories: MemoryQuerySet) -> list[Memory]:
        """Lock and read those of `memories` that lie in the locked namespaces."""
        within = memories.filter(namespace__in=self.namespaces)
        taken = list(within.select_for_update(no_key=True, of=["self"]).order_by("seq"))
        self._note_stored(taken)
        return taken

    def take_one(self, memories: MemoryQuerySet, memory_id: UUID, field: str = "id") -> Memory:
        for memory in self.take(memories.filter(pk=memory_id)):
            return memory
        raise no_such_memory(memory_id, field)

    def reread(self, memory: Memory) -> None:
        """Use this where another instance of its row may have been saved since it was taken."""
        memory.refresh_from_db()
        self._note_stored([memory])

    def insert(self, memories: Sequence[Memory]) -> None:
        if not memories:
            return
        db.insert(memories)
        indexing.add(self, [memory for memory in memories if memory.state != State.ARCHIVED])
        self._note_stored(memories)
        self._note_changed(memories)

    def save(self, memories: Iterable[Memory], *, even_without_vectors: bool = False) -> None:
        """Write what has changed in memories that were taken or inserted, and update the index.

        With `even_without_vectors`, new text is saved while the embedder is down too.
        """
        groups: dict[frozenset[str], list[Memory]] = defaultdict(list)
        for memory in memories:
            if names := self._changed_fields(memory):
                groups[names].append(memory)
                self._note_stored([memory])
        saved = {} if self._unindexed is None else self._unindexed
        for names, group in groups.items():
            db.update(group, names)
            self._note_changed(group)
            for memory in group if names & {"state", *NEEDS_NEW_ENTRY, *NEEDS_REFRESH} else ():
                _, earlier = saved.get(memory.seq, (memory, set()))
                saved[memory.seq] = memory, earlier | names
        if self._unindexed is None:
            self._update_index(saved.values(), even_without_vectors)

    def delete(self, memories: Sequence[Memory]) -> None:
        indexing.remove(self, memories)
        Memory.objects.filter(pk__in=[memory.id for memory in memories]).only("id").delete()
        self._note_changed(memories)

    @contextmanager
    def indexing_together(self) -> Iterator[None]:
        """Index all that is saved in this block at its end, in one batch and in order of `seq`."""
        self._unindexed = {}
        yield
        saved, self._unindexed = self._unindexed, None
        self._update_index(saved.values())

    def record(
        self, memory: Memory, type: EventType, reason: str = "", old: dict[str, Any] | None = None
    ) -> None:
        self.touched.add(memory.embedding_model)
        self.events.append(
            Event(
                memory_id=memory.id,
                namespace=memory.namespace,
                type=type,
                at=self.now,
                actor=self.by.actor,
                reason=reason,
                cause_id=self.by.cause_id,
                old=old,
            )
        )

    def _note_stored(self, memories: Iterable[Memory]) -> None:
        for memory in memories:
            self._stored[id(memory)] = memory, dict(vars(memory))

    def _note_changed(self, memories: Iterable[Memory]) -> None:
        for memory in memories:
            self.changed[self.namespaces[memory.namespace]].add(memory.seq)

    def _changed_fields(self, memory: Memory) -> frozenset[str]:
        old, new = self._stored[id(memory)][1], vars(memory)
        assigned = (name for name in COLUMNS if new[name] is not old[name])
        # Python holds that {"a": 1} == {"a": True}, and JSON doesn't.
        return frozenset(n for n in assigned if new[n] != old[n] or isinstance(new[n], dict))

    def _update_index(
        self, saved: Iterable[tuple[Memory, set[str]]], even_without_vectors: bool = False
    ) -> None:
        archived, replaced, refreshed = [], [], []
        for memory, names in saved:
            if memory.state == State.ARCHIVED:
                archived.append(memory)
            elif names & NEEDS_NEW_ENTRY:
                replaced.append(memory)
            else:
                if "state" in names and memory.state == State.SUPERSEDED:
                    indexing.retire(memory)
                if names & NEEDS_REFRESH:
                    refreshed.append(memory)
        indexing.remove(self, archived)
        if replaced:
            indexing.replace(self, replaced, even_without_vectors=even_without_vectors)
        if refreshed:
            indexing.refresh(self, refreshed)


@contextmanager
def changing(
    namespaces: Iterable[str], *, by: Caller, now: datetime, embeddings: Embeddings | None = None
) -> Iterator[Change]:
    """Open a change of `namespaces`, creating those that are new."""
    names = sorted(set(namespaces))
    by.require(Role.WRITE)
    for name in names:
        by.require_namespace(name)
    with transaction.atomic():
        locked = {name: _lock_namespace(name, by) for name in names}
        change = Change(by, now, embeddings or Embeddings(), locked)
        yield change
        db.insert(change.events)
        change_log.append({id: change.changed[id] for id in locked.values()})
        if change.touched:
            transaction.on_commit(partial(_mark_for_warming, change))


def _lock_namespace(name: str, by: Caller) -> int:
    """Returns its id. A caller bound to an end user can lock only that user's namespace."""
    [(namespace_id,)] = db.rows(db.sql("lock_namespace"), {"name": name, "user_id": by.user_id})
    return int(namespace_id)


def _mark_for_warming(change: Change) -> None:
    # The change has committed, so it must not be reported as failed. The next one marks again.
    with suppress(OperationalError):
        registry.count_up(change.touched, change.churn)


@contextmanager
def changing_one(
    memory: Memory, *, by: Caller, now: datetime, embeddings: Embeddings | None = None
) -> Iterator[tuple[Change, Memory]]:
    """Open a change of a memory that has been read, and read it again under the lock."""
    with changing([memory.namespace], by=by, now=now, embeddings=embeddings) as change:
        change.changed[change.namespaces[memory.namespace]].add(memory.seq)
        yield change, change.take_one(Memory.objects.all(), memory.id)


def retried(function: Callable[P, T]) -> Callable[P, T]:
    """For a function that makes one change: run it again if Postgres reports a deadlock."""

    @wraps(function)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(ATTEMPTS - 1):
            try:
                return function(*args, **kwargs)
            except OperationalError as error:
                # An enclosing transaction still holds its locks, so it is that which must repeat.
                if connection.in_atomic_block or not isinstance(error.__cause__, DeadlockDetected):
                    raise
        return function(*args, **kwargs)

    return attempt


@retried
def apply(
    step: Callable[[Change, list[Memory]], int],
    memories: MemoryQuerySet,
    namespaces: Iterable[str],
    *,
    by: Caller,
    now: datetime,
    embeddings: Embeddings | None = None,
) -> int:
    """One change, in which `step` gets the locked `memories` and counts what it did."""
    with changing(namespaces, by=by, now=now, embeddings=embeddings) as change:
        return step(change, change.take(memories))


def batches(
    memories: MemoryQuerySet, size: int | None = None
) -> Iterator[tuple[set[str], MemoryQuerySet]]:
    """Walk `memories` in bounded parts, each with the namespaces to lock for it.

    A part keeps the conditions of the whole, so `Change.take` leaves out a memory that has
    stopped matching them meanwhile.
    """
    after = -1
    while part := list(
        memories.filter(seq__gt=after)
        .order_by("seq")
        .values_list("seq", "namespace")[: size or BATCH]
    ):
        after = part[-1][0]
        yield {name for _, name in part}, memories.filter(seq__in=[seq for seq, _ in part])
