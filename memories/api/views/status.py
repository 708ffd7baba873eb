from rest_framework.response import Response
from rest_framework.viewsets import ViewSet

from memories.access import Caller
from memories.api import operations
from memories.api.endpoint import action, endpoint
from memories.api.operations import Values
from memories.api.serializers import operating as shapes
from memories.api.serializers.base import show
from memories.api.serializers.reading import InNamespaces
from memories.embedding import registry
from memories.search import health_checks


class StatusViewSet(ViewSet):
    @endpoint("get_stats", "Count memories", query=InNamespaces, answer=shapes.Stats)
    @action(["get"], detail=False)
    def stats(self, query: Values, by: Caller) -> Values:
        """Counts live memories, and the connections between them."""
        return operations.stats(query, by)

    @endpoint("list_models", "List embedding models", answer=shapes.EmbeddingModels)
    @action(["get"], detail=False)
    def models(self, by: Caller) -> Values:
        """A model is warm when its `warmed_generation` equals its `generation`."""
        return {"models": [show(shapes.EmbeddingModel, model) for model in registry.status()]}

    @endpoint("get_health", "Check that the server runs", role=None, answer=shapes.Health)
    @action(["get"], detail=False, authentication_classes=[])
    def health(self) -> Values:
        """Touches neither the database nor the embedder."""
        return {"status": "healthy", "message": "Remem is running."}

    @endpoint(
        "get_readiness",
        "Check that the server can answer",
        role=None,
        answer={200: shapes.Readiness, 503: shapes.Readiness},
    )
    @action(["get"], detail=False, authentication_classes=[])
    def ready(self) -> Response:
        """For a load balancer. It stays ready while a remote embedder is down, as recall works."""
        indexed, embedding = health_checks.indexed_memories(), health_checks.embedding()
        ok = indexed is not None
        storage = {
            "ok": ok,
            "vector_count": indexed or 0,
            "vector_enabled": ok,
            "graph_node_count": indexed or 0,
        }
        answer = {"status": "ready", "storage": storage, "embedding": embedding._asdict()}
        if not ok:
            answer.update(status="unavailable", detail=health_checks.DATABASE_AWAY)
        return Response(answer, 200 if ok else 503)
