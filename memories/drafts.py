"""A memory that is about to be stored: what the caller asked for, and the defaults."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from memories.access import SHARED, Caller
from memories.entities import Extraction
from memories.models import Memory
from memories.vocabulary import Kind, Tier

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
    # Checked values under the names of `Memory`'s fields, with `importance` for salience too.
    given: dict[str, Any]
    defaults: dict[str, Any] = field(default_factory=dict)
    supersedes: UUID | None = None
    annotates: Memory | None = None
    extraction: Extraction | None = None

    @classmethod
    def to_store(cls, values: dict[str, Any], by: Caller) -> "Draft":
        """From the checked body of `POST /memories`."""
        given = dict(values)
        namespace, supersedes = given.pop("namespace", by.actor), given.pop("supersedes", None)
        graph = given.pop("graph_extraction", None)
        extraction = Extraction.of(graph) if graph else None
        return cls(namespace, given, supersedes=supersedes, extraction=extraction)

    @classmethod
    def to_remember(cls, values: dict[str, Any], by: Caller, source: Memory | None) -> "Draft":
        """From the checked body of `remember`."""
        given = dict(values)
        kind = given.get("kind", Kind.EPISODIC)
        namespace = given.pop("namespace", SHARED if kind == Kind.SEMANTIC else by.actor)
        tier = Tier.SHORT if "ttl" in given else Tier.LONG
        defaults = {"kind": kind, "tier": tier, "auto_forget": False, **REMEMBER_DEFAULTS[kind]}
        return cls(namespace, given, defaults, given.pop("supersedes", None), source)

    @property
    def is_flashbulb(self) -> bool:
        return bool(self.given.get("arousal", 0) >= FLASHBULB_AROUSAL)

    def build(self, seq: int, now: datetime, predecessors: list[Memory]) -> Memory:
        values = {"created_at": now, **self.defaults, **self._inherited(predecessors), **self.given}
        memory = Memory(
            seq=seq,
            namespace=self.namespace,
            updated_at=now,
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

    def _inherited(self, predecessors: list[Memory]) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        for predecessor in predecessors:
            if predecessor.pinned:
                inherited["pinned"] = True
            # A ttl asks for a short-term memory.
            if predecessor.tier == Tier.LONG and "ttl" not in self.given:
                inherited["tier"] = Tier.LONG
        return inherited

    def as_edit_of(self, holder: Memory) -> dict[str, Any]:
        """The values to apply when the key's holder already has this content."""
        values = dict(self.given)
        if self.is_flashbulb and holder.flashbulb_until and "importance" in values:
            # A retry must not undo what the first attempt raised.
            values["importance"] = max(values["importance"], FLASHBULB_IMPORTANCE)
        return values
