from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiParameter
from rest_framework.viewsets import ViewSet

from memories.access import Caller
from memories.api.endpoint import action, endpoint
from memories.api.operations import Values
from memories.api.serializers import operating as shapes
from memories.api.serializers.base import parse, show
from memories.api.serializers.memories import Done
from memories.search import profiles
from memories.vocabulary import Role

NAME = OpenApiParameter("name", str, OpenApiParameter.PATH)
BY_NAME: dict[str, Any] = {"role": Role.ADMIN, "errors": [404], "parameters": [NAME]}
REMOVING: dict[str, Any] = {**BY_NAME, "errors": [404, 409]}
UNBOUND = {"success": True, "message": "binding removed"}


class ProfileViewSet(ViewSet):
    lookup_field = "name"
    lookup_value_regex = "[^/]+"

    @endpoint("list_profiles", "List profiles", role=Role.ADMIN, answer=shapes.Profiles)
    def list(self, by: Caller) -> Values:
        """A profile holds what recalls and feedback have taught the ranking."""
        return {
            "profiles": [show(shapes.Profile, p) for p in profiles.up_to_date().order_by("name")]
        }

    @endpoint(
        "create_profile",
        "Create a profile",
        role=Role.ADMIN,
        body=shapes.ProfileCreate,
        answer={201: shapes.Profile},
        errors=[409],
        example={"name": "support"},
    )
    def create(self, body: Values, by: Caller) -> Values:
        """It starts from the priors."""
        return show(shapes.Profile, profiles.create(body["name"], by=by))

    @endpoint("get_profile", "Read a profile", answer=shapes.Profile, **BY_NAME)
    def retrieve(self, name: str, by: Caller) -> Values:
        """Its count of events and its three posteriors."""
        return show(shapes.Profile, profiles.named(name, by=by))

    @endpoint(
        "rename_profile",
        "Rename a profile",
        body=shapes.ProfileCreate,
        answer=shapes.Profile,
        example={"name": "helpdesk"},
        **REMOVING,
    )
    def partial_update(self, name: str, body: Values, by: Caller) -> Values:
        """It keeps its bindings and posteriors. `global` and the configured one can't be."""
        return show(shapes.Profile, profiles.rename(name, body["name"], by=by))

    @endpoint("delete_profile", "Delete a profile", answer=Done, **REMOVING)
    def destroy(self, name: str, by: Caller) -> Values:
        """With its bindings and posteriors. `global` and the configured one can't be."""
        profiles.delete(name, by=by)
        return {"success": True, "message": "profile deleted"}

    @endpoint(
        "get_memory_posterior",
        "Read a memory's posterior",
        answer=shapes.Posterior,
        **{**BY_NAME, "parameters": [NAME, OpenApiParameter("id", UUID, OpenApiParameter.PATH)]},
    )
    @action(["get"], detail=True, url_path="memories/(?P<id>[^/]+)")
    def memory(self, name: str, id: UUID, by: Caller) -> Values:
        """Answers 404 until the memory has had feedback or been a top result."""
        return show(shapes.Posterior, profiles.posterior_of(name, id, by=by))

    @endpoint("list_bindings", "List a profile's bindings", answer=shapes.Bindings, **BY_NAME)
    @action(["get"], detail=True)
    def bindings(self, name: str, by: Caller) -> Values:
        """The actors and namespaces that use this profile."""
        bindings = profiles.named(name, by=by).bindings.order_by("id")
        return {"bindings": [show(shapes.Binding, binding) for binding in bindings]}

    @bindings.mapping.post
    @endpoint(
        "create_binding",
        "Bind a profile",
        body=shapes.BindingCreate,
        answer={201: shapes.Binding},
        example={"actor": "support-agent", "namespace": "local"},
        **BY_NAME,
    )
    def bind(self, name: str, body: Values, by: Caller) -> Values:
        """Replaces any other binding of this actor and namespace."""
        return show(shapes.Binding, profiles.bind(name, **body, by=by))

    @bindings.mapping.delete
    @endpoint(
        "delete_binding_of_actor",
        "Remove an actor's binding",
        query=shapes.BindingOptions,
        answer=Done,
        **BY_NAME,
    )
    def unbind_actor(self, name: str, query: Values, by: Caller) -> Values:
        """Name the binding by `actor` and `namespace`, in the URL or in a JSON body."""
        profiles.unbind(name, parse(shapes.BindingCreate, query or self.request.data), by=by)
        return UNBOUND

    @endpoint(
        "delete_binding",
        "Remove a binding",
        answer=Done,
        **{
            **BY_NAME,
            "parameters": [NAME, OpenApiParameter("binding", int, OpenApiParameter.PATH)],
        },
    )
    @action(["delete"], detail=True, url_path="bindings/(?P<binding>[0-9]{1,18})")
    def unbind(self, name: str, binding: str, by: Caller) -> Values:
        """Name the binding by its id."""
        profiles.unbind(name, {"id": binding}, by=by)
        return UNBOUND
