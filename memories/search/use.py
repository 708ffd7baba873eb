"""What using a memory does for it: a fetch, and being found by a search."""

from collections.abc import Sequence
from datetime import date, datetime
from functools import cache
from typing import Any, Protocol
from uuid import UUID

from django.db import transaction

from memories import db, jsontext
from memories.access import Caller
from memories.models import Memory, Recall
from memories.models.memory import FULL_HEALTH
from memories.rules.posteriors import Lesson
from memories.search import profiles
from memories.vocabulary import MEMORY_PRIOR

HEALTH_GAIN = 10.0
# A week costs a long-term memory 14, so the gain alone wouldn't keep one that is found weekly.
LONG_TERM_AT_LEAST = 16.0
FETCH_FIELDS = ("health", "access_count", "accessed_at", "last_recalled_at", "charged_until")
RECORD_COLUMNS = [field.attname for field in Recall._meta.concrete_fields if not field.primary_key]


class Findable(Protocol):
    """A memory, or the few columns of it that a prompt shows."""

    @property
    def seq(self) -> int: ...
    @property
    def id(self) -> UUID: ...
    @property
    def namespace(self) -> str: ...
    @property
    def found_on(self) -> date | None: ...


def fetch(memory_id: UUID, *, by: Caller, now: datetime, include_archived: bool = False) -> Memory:
    """Read a memory, which counts as a fetch unless it is read with `include_archived`."""
    visible = Memory.objects.visible_to(by)
    if include_archived:
        return visible.one(memory_id)
    with transaction.atomic():
        memory = visible.readable(now).select_for_update(no_key=True).one(memory_id)
        count_fetch(memory, now)
        memory.save(update_fields=FETCH_FIELDS)
    return memory


def count_fetch(memory: Memory, now: datetime) -> None:
    memory.health = min(FULL_HEALTH, memory.health + HEALTH_GAIN)
    memory.access_count += 1
    memory.accessed_at = memory.last_recalled_at = memory.charged_until = now


def mark_found(memories: Sequence[Findable], now: datetime) -> None:
    """Strengthen the results of a search, once in a UTC day each."""
    if due := _due(memories, now):
        _mark(_marking("SKIP LOCKED"), due, list(due), now)
        _mark_skipped(due, now)


def note_recall(
    record: Recall,
    given: Sequence[Findable],
    taught: tuple[str, Lesson] | None = None,
) -> None:
    """In one statement: save a call's record, mark what it gave as found, and teach a profile.

    `taught` is a profile's name and its lesson. The first memory counts as the top result.
    """
    profile, lesson = taught or (None, Lesson())
    params: dict[str, Any] = {
        "record": jsontext.dumps({name: vars(record)[name] for name in RECORD_COLUMNS}).decode(),
        "actor": record.actor,
        "served": sorted({memory.namespace for memory in given}),
        "profile": profile,
        "global": profiles.GLOBAL,
        "slots": profiles.TALLIES,
        "best": given[0].id if given else None,
    }
    pairs = {"relevance": lesson.relevance, "temporal": lesson.temporal, "prior": MEMORY_PRIOR}
    for name, pair in pairs.items():
        params[f"{name}_alpha"], params[f"{name}_beta"] = pair
    due = _due(given, record.at)
    _mark(_noting(), due, list(due), record.at, params)
    _mark_skipped(due, record.at)


def _due(memories: Sequence[Findable], now: datetime) -> dict[int, Findable]:
    return {memory.seq: memory for memory in memories if memory.found_on != now.date()}


def _mark_skipped(due: dict[int, Findable], now: datetime) -> None:
    # Waiting for a row while holding others could deadlock, so those that were locked go singly.
    for seq in list(due):
        _mark(_marking(""), due, [seq], now)


def _mark(
    statement: str,
    due: dict[int, Findable],
    seqs: list[int],
    now: datetime,
    more: dict[str, Any] | None = None,
) -> None:
    """Those that it marks leave `due`."""
    params = {
        "seqs": db.array(seqs),
        "now": now,
        "today": now.date(),
        "gain": HEALTH_GAIN,
        "at_least": LONG_TERM_AT_LEAST,
        "full": FULL_HEALTH,
        "durability": db.durability(),
    }
    for seq, health in db.rows(statement, params | (more or {})):
        if isinstance(memory := due.pop(seq), Memory):
            memory.health, memory.found_on = health, now.date()
            memory.last_recalled_at = memory.charged_until = now


@cache
def _marking(waiting: str) -> str:
    ready = "(SELECT set_config('synchronous_commit', %(durability)s, true)) IS NOT NULL"
    return db.sql("mark_found").format(waiting=waiting, ready=ready)


@cache
def _noting() -> str:
    # The memories are locked last, so that none is held while another row is waited for.
    ready = "(SELECT count(*) FROM noted) + (SELECT count(*) FROM best) >= 0"
    marking = db.sql("mark_found").format(waiting="SKIP LOCKED", ready=ready)
    return db.sql("note_recall").format(columns=", ".join(RECORD_COLUMNS), mark_found=marking)
