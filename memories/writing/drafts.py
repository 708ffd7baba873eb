"""A memory that is about to be stored: what the caller asked for, and the defaults."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from memories.access import SHARED, Caller
from memories.models import Memory
from memories.vocabulary import Kind, Tier
from memories.writing.entities import Extraction

FLASHBULB_AROUSAL = 0.8
FLASHBULB_IMPORTANCE = 0.9
FLASHBULB_PROTECTION = timedelta(days=30)

REMEMBER_DEFAULTS: dict[str, dict[str, float]] = {
    Kind.EPISODIC: {"importance": 0.3, "decay_factor": 0.02},
    Kind.SEMANTIC: {"importance": 0.5, "decay_factor": 0.005},
}


@dataclass(slots=True)
class Draft:
    namespace: str
    # What the caller sent, under the names of `Memory`'s fields. `importance` sets salience too.
    given: dict[str, Any]
    defaults: dict[str, Any] = field(default_factory=dict)
    supersedes: UUID | None = None
    annotates: Memory | None = None
    extraction: Extraction | None = None
    # True if the caller named no namespace. The draft then goes where the memory it replaces is.
    movable: bool = False

    @classmethod
    def to_store(cls, values: dict[str, Any], by: Caller) -> "Draft":
        """From the checked body of `POST /memories`."""
        given = dict(values)
        namespace, supersedes = given.pop("namespace", by.home), given.pop("supersedes", None)
        graph = given.pop("graph_extraction", None)
        extraction = Extraction.of(graph) if graph else None
        movable = "namespace" not in values
        return cls(namespace, given, supersedes=supersedes, extraction=extraction, movable=movable)

    @classmethod
    def to_remember(cls, values: dict[str, Any], by: Caller, source: Memory | None) -> "Draft":
        """From the checked body of `remember`."""
        given = dict(values)
        kind = given.get("kind", Kind.EPISODIC)
        shared = kind == Kind.SEMANTIC and by.reaches(SHARED) and not by.scope
        namespace = given.pop("namespace", SHARED if shared else by.home)
        tier = Tier.SHORT if "ttl" in given else Tier.LONG
        defaults = {"kind": kind, "tier": tier, "auto_forget": False, **REMEMBER_DEFAULTS[kind]}
        supersedes, movable = given.pop("supersedes", None), "namespace" not in values
        return cls(namespace, given, defaults, supersedes, source, movable=movable)

    @property
    def is_flashbulb(self) -> bool:
        return bool(self.given.get("arousal", 0) >= FLASHBULB_AROUSAL)

    @property
    def is_long_term(self) -> bool:
        return self.is_flashbulb or {**self.defaults, **self.given}.get("tier") == Tier.LONG

    @property
    def is_to_expire(self) -> bool:
        """Whether the caller gave a ttl that counts, as it doesn't on a long-term memory."""
        return bool(self.given.get("ttl")) and not self.is_long_term

    def build(self, seq: int, now: datetime, predecessors: list[Memory]) -> Memory:
        date = _date_after(predecessors, now)
        values: dict[str, Any] = {"created_at": date, **self.defaults}
        values |= self.inherited(predecessors) | self.given
        # A key would be left empty, and a thread with a gap, if these were forgotten unasked.
        if values.get("key") or values.get("thread_id"):
            values.setdefault("auto_forget", False)
        memory = Memory(
            seq=seq,
            namespace=self.namespace,
            updated_at=date,
            accessed_at=now,
            decayed_until=now,
            charged_until=now,
            **values,
        )
        if self.is_flashbulb:
            memory.tier = Tier.LONG
            memory.importance = max(memory.importance, FLASHBULB_IMPORTANCE)
            memory.flashbulb_until = now + FLASHBULB_PROTECTION
        memory.salience = memory.importance
        if memory.tier == Tier.LONG:
            memory.ttl = None
            memory.kind = values.get("kind", Kind.SEMANTIC)
        elif memory.ttl:
            memory.expires_at = now + timedelta(seconds=memory.ttl)
        return memory

    def inherited(self, predecessors: list[Memory]) -> dict[str, Any]:
        """What it takes over from the memories that it replaces, unless the caller gave a value."""
        inherited: dict[str, Any] = {}
        for predecessor in predecessors:
            if predecessor.key is not None:
                inherited |= {"key": predecessor.key, "auto_forget": False}
            if not predecessor.auto_forget:
                inherited["auto_forget"] = False
            # A fact stays a fact where `remember` is given no type.
            if predecessor.kind == Kind.SEMANTIC and "kind" in self.defaults.keys() - self.given:
                inherited |= {"kind": Kind.SEMANTIC, **REMEMBER_DEFAULTS[Kind.SEMANTIC]}
            # Either of these would keep the memory from expiring.
            if predecessor.tier == Tier.LONG and not self.is_to_expire:
                inherited["tier"] = Tier.LONG
            if predecessor.pinned and not self.is_to_expire:
                inherited["pinned"] = True
        return inherited

    def as_edit_of(self, holder: Memory) -> dict[str, Any]:
        """The values to apply when the key's holder already has this content."""
        values = {"auto_forget": False, **self.given}
        if self.is_to_expire:
            values.setdefault("pinned", False)
        if self.is_flashbulb and ("importance" in values or not holder.flashbulb_until):
            importance = values.get("importance", holder.salience)
            values["importance"] = max(importance, FLASHBULB_IMPORTANCE)
        return values


def _date_after(predecessors: list[Memory], now: datetime) -> datetime:
    """The date of a new memory: `now`, or just after a predecessor that is slightly newer.

    That happens when a write which began later got the lock first. A predecessor that its
    caller dated in the future has `created_at` after `updated_at`, and doesn't count.
    """
    ahead = [m.created_at for m in predecessors if now < m.created_at <= m.updated_at]
    return max(ahead) + timedelta(microseconds=1) if ahead else now
