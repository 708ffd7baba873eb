"""What using a memory does for it: a fetch, and being found by a search."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from django.db import transaction

from memories import db
from memories.access import Caller
from memories.models import Memory
from memories.models.memory import FULL_HEALTH

HEALTH_GAIN = 10.0
# A week costs a long-term memory 14, so the gain alone wouldn't keep one that is found weekly.
LONG_TERM_AT_LEAST = 16.0
FETCH_FIELDS = ("health", "access_count", "accessed_at", "last_recalled_at", "charged_until")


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


def mark_found(memories: Sequence[Memory], now: datetime) -> None:
    """Strengthen the results of a search, once in a UTC day each."""
    due = {memory.seq: memory for memory in memories if memory.found_on != now.date()}
    if due:
        _mark(due, list(due), now, "SKIP LOCKED")
    # Waiting for a row while holding others could deadlock, so the skipped ones go singly.
    for seq in list(due):
        _mark(due, [seq], now, "")


def _mark(due: dict[int, Memory], seqs: list[int], now: datetime, waiting: str) -> None:
    params = {
        "seqs": seqs,
        "now": now,
        "today": now.date(),
        "gain": HEALTH_GAIN,
        "at_least": LONG_TERM_AT_LEAST,
        "full": FULL_HEALTH,
        "durability": db.durability(),
    }
    for seq, health in db.rows(db.sql("mark_found").format(waiting=waiting), params):
        memory = due.pop(seq)
        memory.health, memory.found_on = health, now.date()
        memory.last_recalled_at = memory.charged_until = now
