from typing import Any
from uuid import UUID

from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter
from rest_framework.response import Response
from rest_framework.viewsets import ViewSet

from memories.access import Caller
from memories.api import operations
from memories.api.endpoint import action, endpoint
from memories.api.operations import Values
from memories.api.serializers import memories as shapes
from memories.api.serializers import reading, verbs, writing
from memories.api.serializers.base import show
from memories.reading import listing
from memories.vocabulary import Role
from memories.writing import editing, feedback, lifecycle, store
from memories.writing.drafts import Draft

BY_ID: dict[str, Any] = {
    "parameters": [OpenApiParameter("id", UUID, OpenApiParameter.PATH)],
    "errors": [404],
}
NOTE = {"content": "Deploys are frozen on Fridays", "memory_type": "long_term", "tags": ["ops"]}
EDIT: dict[str, Any] = {
    "role": Role.WRITE,
    "body": writing.MemoryUpdate,
    "answer": shapes.Memory,
    "example": {"importance": 0.9, "pinned": True},
    **BY_ID,
}


class MemoryViewSet(ViewSet):
    lookup_field = "id"
    lookup_value_regex = "[^/]+"

    @endpoint(
        "store_memory",
        "Store a memory",
        role=Role.WRITE,
        body=writing.MemoryCreate,
        answer={201: shapes.Memory, 200: shapes.Memory},
        errors=[404, 409],
        example=NOTE,
    )
    def create(self, body: Values, by: Caller) -> Response:
        """Answers 200 with the holder if `key` already holds this content."""
        [stored] = store.store([Draft.to_store(body, by)], by=by, now=timezone.now())
        return Response(operations.stored_answers([stored], by)[0], 201 if stored.created else 200)

    @endpoint(
        "store_memories",
        "Store many memories",
        role=Role.WRITE,
        body=writing.MemoryBatch,
        answer={201: shapes.Memories},
        errors=[404, 409],
        example={"memories": [NOTE, {"content": "The standup is at 09:30", "ttl": 86400}]},
    )
    @action(["post"], detail=False)
    def batch(self, body: Values, by: Caller) -> Values:
        """Stores all of them in order, or none."""
        drafts = [Draft.to_store(values, by) for values in body["memories"]]
        stored = store.store(drafts, by=by, now=timezone.now())
        return {"memories": operations.stored_answers(stored, by)}

    @endpoint("list_memories", "List memories", query=reading.ListOptions, answer=shapes.MemoryPage)
    def list(self, query: Values, by: Caller) -> Values:
        """Page with `cursor` to see each memory once while others are being stored."""
        return operations.page(query, by)

    @endpoint(
        "search_memories",
        "Search memories",
        body=reading.SearchRequest,
        answer=shapes.SearchResults,
        errors=[404],
        example={"query": "When can we deploy?", "search_type": "hybrid"},
    )
    @action(["post"], detail=False)
    def search(self, body: Values, by: Caller) -> Values:
        """By meaning, by keyword (BM25), or by both. `hybrid` finds the most."""
        return operations.search(body, by)

    @endpoint(
        "get_memory", "Fetch a memory", query=reading.FetchOptions, answer=shapes.Memory, **BY_ID
    )
    def retrieve(self, id: UUID, query: Values, by: Caller) -> Values:
        """A fetch adds 10 health, and three of them turn expiry into promotion."""
        return operations.fetch(id, query, by)

    @endpoint("update_memory", "Update a memory", **EDIT)
    def update(self, id: UUID, body: Values, by: Caller) -> Values:
        """Updating an archived memory restores it."""
        return show(shapes.Memory, editing.update(id, body, by=by, now=timezone.now()))

    @endpoint("patch_memory", "Update a memory", **EDIT)
    def partial_update(self, id: UUID, body: Values, by: Caller) -> Values:
        """The same as PUT."""
        return show(shapes.Memory, editing.update(id, body, by=by, now=timezone.now()))

    @endpoint(
        "delete_memory",
        "Archive or erase a memory",
        role=Role.WRITE,
        query=writing.DeleteOptions,
        answer=shapes.Done,
        **BY_ID,
    )
    def destroy(self, id: UUID, query: Values, by: Caller) -> Values:
        """An archived memory can be restored. A hard delete can't be undone."""
        lifecycle.delete(id, **query, by=by, now=timezone.now())
        return {"success": True, "message": "memory deleted"}

    @endpoint("promote_memory", "Promote a memory", role=Role.WRITE, answer=shapes.Memory, **BY_ID)
    @action(["post"], detail=True)
    def promote(self, id: UUID, by: Caller) -> Values:
        """Makes it long-term and clears its `ttl`."""
        return show(shapes.Memory, lifecycle.promote(id, by=by, now=timezone.now()))

    @endpoint("restore_memory", "Restore a memory", role=Role.WRITE, answer=shapes.Memory, **BY_ID)
    @action(["post"], detail=True)
    def restore(self, id: UUID, by: Caller) -> Values:
        """It returns from the archive with its connections, full health and no `ttl`."""
        return show(shapes.Memory, lifecycle.restore(id, by=by, now=timezone.now()))

    @endpoint("get_memory_history", "Read a memory's history", answer=shapes.History, **BY_ID)
    @action(["get"], detail=True)
    def history(self, id: UUID, by: Caller) -> Values:
        """Every change of state, oldest first."""
        return {"events": [show(shapes.Event, event) for event in listing.history(id, by=by)]}

    @endpoint("list_feedback", "List a memory's feedback", answer=verbs.Marks, **BY_ID)
    @action(["get"], detail=True, url_path="feedback")
    def marks(self, id: UUID, by: Caller) -> Values:
        """The latest 100, newest first. Only an admin sees what other actors gave."""
        return {"feedback": [show(verbs.Mark, m) for m in feedback.given_to(id, by=by)[:100]]}

    @endpoint(
        "delete_feedback",
        "Take feedback back",
        role=Role.WRITE,
        answer=shapes.Done,
        errors=[404],
        parameters=[*BY_ID["parameters"], OpenApiParameter("mark", int, OpenApiParameter.PATH)],
    )
    @action(["delete"], detail=True, url_path="feedback/(?P<mark>[0-9]{1,18})")
    def unmark(self, id: UUID, mark: str, by: Caller) -> Values:
        """Ranking and the profile are as if it had never been given."""
        feedback.take_back(id, int(mark), by=by, now=timezone.now())
        return {"success": True, "message": "feedback taken back"}

    @endpoint(
        "find_related",
        "Walk a memory's connections",
        query=reading.RelatedOptions,
        answer=shapes.RelatedMemories,
        **BY_ID,
    )
    @action(["get"], detail=True)
    def related(self, id: UUID, query: Values, by: Caller) -> Values:
        """Follows connections from source to target, and `similar_to` both ways."""
        return operations.related(id, query, by)
