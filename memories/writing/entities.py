"""Graph extraction: the entities that a caller found in a memory become memories themselves."""

from dataclasses import dataclass
from typing import Any

from memories import db
from memories.changes import links, transitions
from memories.changes.change import Change
from memories.changes.transitions import insert, next_seqs
from memories.models import Connection, Memory
from memories.text.sameness import entity_key
from memories.vocabulary import Kind, Relationship, Tier

ENTITY_TAG = "__entity__"
DEFAULT_STRENGTH = 0.8


@dataclass(frozen=True, slots=True)
class Entity:
    name: str
    type: str
    description: str

    @property
    def content(self) -> str:
        return f"{self.name}: {self.description}" if self.description else self.name


@dataclass(frozen=True, slots=True)
class Extraction:
    entities: dict[str, Entity]
    relationships: list[dict[str, Any]]

    @classmethod
    def of(cls, graph_extraction: dict[str, Any]) -> "Extraction":
        entities: dict[str, Entity] = {}
        for entity in graph_extraction.get("entities", ()):
            if key := entity_key(entity.get("name")):
                type = entity.get("entity_type", "").strip() or "unknown"
                description = entity.get("description", "").strip()
                entities.setdefault(key, Entity(entity["name"].strip(), type, description))
        return cls(entities, graph_extraction.get("relationships", []))


def attach(change: Change, memory: Memory, extraction: Extraction) -> None:
    """Make `memory` reference its entities, and link those to each other."""
    known = ensure(change, memory.namespace, extraction.entities)
    wanted = [
        links.Link(memory.id, entity.id, Relationship.REFERENCES) for entity in known.values()
    ]
    for relationship in extraction.relationships:
        source = known.get(entity_key(relationship.get("source")))
        target = known.get(entity_key(relationship.get("target")))
        if source and target:
            type = relationship_named(relationship.get("relationship_type", ""))
            strength = relationship.get("strength", DEFAULT_STRENGTH)
            wanted.append(links.Link(source.id, target.id, type, strength))
    # A repeat under a key must not hide where the entity's description came from.
    earlier = Connection.objects.filter(source=memory, relationship_type=Relationship.REFERENCES)
    noted = set(earlier.exclude(description="").values_list("target", flat=True))
    made = links.link(change, [link for link in wanted if link.source_id != link.target_id])
    # An entity that is kept has its own description, which erasing this memory must not remove.
    said = {
        known[key].id: "" if known[key].pinned or not known[key].auto_forget else entity.description
        for key, entity in extraction.entities.items()
    }
    mentions = [c for c in made if c.source_id == memory.id and c.target_id not in noted]
    for mention in mentions:
        mention.description = said[mention.target_id]
    db.update(mentions, ["description"])


def relationship_named(wording: str) -> str:
    name = "_".join(wording.lower().split())
    return name if name in Relationship.values else Relationship.RELATED_TO


def ensure(change: Change, namespace: str, entities: dict[str, Entity]) -> dict[str, Memory]:
    """The live memory of each entity, restored or created if need be."""
    stored = change.take(Memory.objects.filter(namespace=namespace, entity__in=entities))
    transitions.restore(change, stored)
    known = {memory.entity: memory for memory in stored if memory.entity}
    missing = [key for key in entities if key not in known]
    now = change.now
    for key, seq in zip(missing, next_seqs(len(missing)), strict=True):
        known[key] = Memory(
            seq=seq,
            namespace=namespace,
            content=entities[key].content,
            entity=key,
            tier=Tier.LONG,
            kind=Kind.SEMANTIC,
            tags=[ENTITY_TAG, f"entity:{entities[key].type}"],
            created_at=now,
            updated_at=now,
            accessed_at=now,
            decayed_until=now,
            charged_until=now,
        )
    insert(change, [known[key] for key in missing])
    return known
