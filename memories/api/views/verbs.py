from rest_framework.response import Response
from rest_framework.viewsets import ViewSet

from memories.access import Caller
from memories.api import operations
from memories.api.endpoint import action, endpoint
from memories.api.operations import Values
from memories.api.serializers import verbs
from memories.api.serializers.base import Nothing
from memories.api.serializers.context import ContextBlock, ContextRequest
from memories.vocabulary import Role


class VerbViewSet(ViewSet):
    @endpoint(
        "remember",
        "Remember something",
        role=Role.WRITE,
        body=verbs.RememberRequest,
        answer={201: verbs.Remembered, 200: verbs.Remembered},
        errors=[404, 409],
        example={
            "content": "The office moved to Lisbon",
            "memory_type": "semantic",
            "key": "office",
        },
    )
    @action(["post"], detail=False)
    def remember(self, body: Values, by: Caller) -> Response:
        """Stores a memory that fades in rank, but isn't forgotten unless you ask for that."""
        answer, created = operations.remember_memory(body, by)
        return Response(answer, 201 if created else 200)

    @endpoint(
        "recall",
        "Recall what answers a question",
        body=verbs.RecallRequest,
        answer=verbs.Recalled,
        example={"query": "Where is the office?", "limit": 5},
    )
    @action(["post"], detail=False)
    def recall(self, body: Values, by: Caller) -> Values:
        """Hybrid search, with results that are short enough for a prompt."""
        return operations.recall_memories(body, by)

    @endpoint(
        "context",
        "Get the text for a prompt",
        body=ContextRequest,
        answer=ContextBlock,
        example={"query": "Suggest a dinner", "max_tokens": 500},
    )
    @action(["post"], detail=False)
    def context(self, body: Values, by: Caller) -> Values:
        """What is pinned, what the user has asked for, and what bears on the query or is recent."""
        return operations.context_block(body, by)

    @endpoint(
        "feedback",
        "Say whether a memory helped",
        role=Role.WRITE,
        body=verbs.FeedbackRequest,
        answer=verbs.FeedbackReceipt,
        errors=[404],
        example={
            "target_id": "3f1c8a52-6d0e-4b7a-9c35-e2a47b90d618",
            "signal": "useful",
            "query": "Where is the office?",
        },
    )
    @action(["post"], detail=False)
    def feedback(self, body: Values, by: Caller) -> Values:
        """With a `query`, the memory moves up or down for that question and its rewordings."""
        return operations.give_feedback(body, by)

    @endpoint(
        "prune",
        "Archive what has faded",
        role=Role.WRITE,
        body=verbs.PruneRequest,
        answer=verbs.Pruned,
        example={"min_importance": 0.05, "dry_run": True},
    )
    @action(["post"], detail=False)
    def prune(self, body: Values, by: Caller) -> Values:
        """Archives the unpinned memories of one namespace that match any of the tests."""
        return operations.prune(body, by)

    @endpoint(
        "preview_forget",
        "Find what to erase about a topic",
        role=Role.WRITE,
        body=verbs.TopicRequest,
        answer=verbs.TopicPreview,
        example={"topic": "my pregnancy"},
    )
    @action(["post"], detail=False, url_path="forget/preview")
    def preview_forget(self, body: Values, by: Caller) -> Values:
        """The statements, the replies that echo them and the request to forget, in every state.

        It changes nothing. Send the `ids` that the user confirms to `/memories/erase`.
        """
        return operations.preview_forget(body, by)

    @endpoint(
        "erase_memories",
        "Erase what matches",
        role=Role.WRITE,
        body=verbs.EraseRequest,
        answer=verbs.ErasedMemories,
        example={"key": "home-city", "dry_run": True},
    )
    @action(["post"], detail=False)
    def erase(self, body: Values, by: Caller) -> Values:
        """Hard-deletes the `ids`, or what passes all of the filters, in every state."""
        return operations.erase(body, by)

    @endpoint("vacuum", "Reclaim space", role=Role.ADMIN, body=Nothing, answer=verbs.Ok)
    @action(["post"], detail=False)
    def vacuum(self, body: Values, by: Caller) -> Values:
        """Vacuums the memory tables, without blocking reads or writes."""
        return operations.vacuum(by)
