"""Making and dropping connections, inside a change of the namespaces at their ends."""

from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from memories.changes.change import Change
from memories.models import Connection


class Link(NamedTuple):
    source_id: UUID
    target_id: UUID
    relationship_type: str
    strength: float = 1.0


def link(change: Change, links: Iterable[Link]) -> list[Connection]:
    """Connect memories of locked namespaces. A connection that exists takes the new strength."""
    unique = {link[:3]: Connection(**link._asdict(), created_at=change.now) for link in links}
    return Connection.objects.bulk_create(
        unique.values(),
        update_conflicts=True,
        unique_fields=["source", "target", "relationship_type"],
        update_fields=["strength", "discovered", "created_at"],
    )


def drop(connections: QuerySet[Connection]) -> int:
    # A connection between two namespaces can be dropped from either, so lock in one order.
    ids = list(
        connections.select_for_update(of=["self"]).order_by("id").values_list("id", flat=True)
    )
    return Connection.objects.filter(pk__in=ids).delete()[0] if ids else 0
