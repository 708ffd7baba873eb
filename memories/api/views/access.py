from uuid import UUID

from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter
from rest_framework.viewsets import ViewSet

from memories.access import Caller
from memories.api import operations
from memories.api.endpoint import endpoint
from memories.api.operations import Values
from memories.api.serializers import operating as shapes
from memories.api.serializers.base import show
from memories.api.serializers.memories import Done
from memories.auth import keys
from memories.vocabulary import Role
from memories.writing import namespaces


class KeyViewSet(ViewSet):
    lookup_field = "id"

    @endpoint("list_keys", "List keys", role=Role.ADMIN, answer=shapes.Keys)
    def list(self, by: Caller) -> Values:
        """Revoked ones too. Secrets are stored hashed, so none is shown."""
        return operations.list_keys()

    @endpoint(
        "create_key",
        "Create a key",
        role=Role.ADMIN,
        body=shapes.KeyCreate,
        answer={201: shapes.NewKey},
        example={"actor": "acme", "role": "write", "namespaces": ["acme", "acme:*"]},
    )
    def create(self, body: Values, by: Caller) -> Values:
        """It reaches only its actor's namespace, unless `namespaces` gives other grants."""
        return operations.create_key(body)

    @endpoint(
        "revoke_key",
        "Revoke a key",
        role=Role.ADMIN,
        answer=Done,
        errors=[404],
        parameters=[OpenApiParameter("id", UUID, OpenApiParameter.PATH)],
    )
    def destroy(self, id: UUID, by: Caller) -> Values:
        """It stops working at once, on every node."""
        keys.revoke_key(id, now=timezone.now())
        return {"success": True, "message": "key revoked"}


class NamespaceViewSet(ViewSet):
    lookup_field = "name"
    lookup_value_regex = "[^/]+"

    @endpoint("list_namespaces", "List namespaces", answer=shapes.Namespaces)
    def list(self, by: Caller) -> Values:
        """Those that have been used and are granted to this key."""
        counts = namespaces.counted(by=by, now=timezone.now())
        return {"namespaces": [show(shapes.Namespace, each) for each in counts]}

    @endpoint(
        "erase_namespace",
        "Erase a namespace",
        role=Role.ADMIN,
        query=shapes.EraseOptions,
        answer=shapes.Erased,
        errors=[404],
        parameters=[OpenApiParameter("name", str, OpenApiParameter.PATH)],
    )
    def destroy(self, name: str, query: Values, by: Caller) -> Values:
        """Hard-deletes all of its memories, in any state. That can't be undone."""
        count = namespaces.erase(name, **query, by=by, now=timezone.now())
        return {"namespace": name, "count": count, **query}
