"""The picture of a memory's connections: its neighbours in two columns, joined to the middle."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q

from memories.models import Connection, Memory
from memories.vocabulary import Relationship

MOST = 12
# What a neighbour is to the memory in the middle: as a connection's target, and as its source.
ROLES: dict[str, tuple[str, str]] = {
    Relationship.RELATED_TO: ("Related to", "Related to"),
    Relationship.CAUSED_BY: ("Caused by", "Cause of"),
    Relationship.PART_OF: ("Part of", "Has the part"),
    Relationship.REFERENCES: ("References", "Referenced by"),
    Relationship.CONTRADICTS: ("Contradicts", "Contradicted by"),
    Relationship.SUPPORTS: ("Supports", "Supported by"),
    Relationship.SIMILAR_TO: ("Similar to", "Similar to"),
    Relationship.DERIVED_FROM: ("Derived from", "Source of"),
    Relationship.ANNOTATES: ("Annotates", "Annotated by"),
}


@dataclass(slots=True)
class Neighbour:
    memory: Memory
    role: str
    connection: Connection
    live: bool
    # Where its line starts, in percent of the picture's height.
    y: float = 0


@dataclass(frozen=True, slots=True)
class Picture:
    left: list[Neighbour]
    right: list[Neighbour]
    more: int


def of(memory: Memory, now: datetime) -> Picture:
    touching = Connection.objects.filter(Q(source=memory) | Q(target=memory))
    # Those that a caller made say more than those that discovery found.
    edges = list(touching.order_by("discovered", "-strength", "id")[:MOST])
    more = touching.count() - len(edges)
    others = Memory.objects.in_bulk({memory.id, *(_far_end(edge, memory) for edge in edges)})
    found: dict[tuple[object, str], Neighbour] = {}
    for edge in edges:
        if other := others.get(_far_end(edge, memory)):
            role = ROLES[edge.relationship_type][edge.target_id == memory.id]
            found.setdefault((other.id, role), Neighbour(other, role, edge, other.is_live(now)))
    neighbours = list(found.values())
    return Picture(_spread(neighbours[1::2]), _spread(neighbours[::2]), more)


def _far_end(edge: Connection, memory: Memory) -> object:
    return edge.target_id if edge.source_id == memory.id else edge.source_id


def _spread(column: list[Neighbour]) -> list[Neighbour]:
    for place, neighbour in enumerate(column):
        neighbour.y = round(100 * (place + 0.5) / len(column), 2)
    return column
