from typing import Any

from django.urls import re_path
from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter
from rest_framework.viewsets import ViewSet

from memories.access import Caller
from memories.api.endpoint import endpoint
from memories.api.operations import Values
from memories.api.serializers import operating as shapes
from memories.api.serializers.base import show
from memories.errors import Forbidden, Invalid
from memories.vocabulary import Role
from memories.writing import users

ERASING: dict[str, Any] = {
    "role": Role.WRITE,
    "query": shapes.EraseOptions,
    "answer": shapes.ErasedUser,
}


class UserViewSet(ViewSet):
    @endpoint(
        "list_users",
        "List end users",
        role=Role.WRITE,
        query=shapes.UserListOptions,
        answer=shapes.UserPage,
    )
    def list(self, query: Values, by: Caller) -> Values:
        """Those of this key's actor who have stored something, in a fixed but arbitrary order."""
        page = users.page(**query, by=by, now=timezone.now())
        found = [{"id": id, **show(shapes.Counts, counts)} for id, counts in page.users]
        return {"users": found, "total": page.total, "next_cursor": page.next_cursor}

    @endpoint(
        "erase_user",
        "Erase an end user",
        parameters=[OpenApiParameter("user", str, OpenApiParameter.PATH)],
        errors=[404],
        **ERASING,
    )
    def destroy(self, user: str, query: Values, by: Caller) -> Values:
        """Erases all that is stored for them, their id included. That can't be undone."""
        # The server decodes every byte of a path that isn't UTF-8 to this one character.
        if "\N{REPLACEMENT CHARACTER}" in user:
            raise Invalid.field("user", "Send the id as percent-encoded UTF-8, or in the header.")
        if by.user_id not in (None, user):
            raise Forbidden("user: this connection is bound to another user.")
        return _erase(query, by.for_user(user))

    @endpoint("erase_bound_user", "Erase the end user of this connection", **ERASING)
    def destroy_bound(self, query: Values, by: Caller) -> Values:
        """The same for the user in `X-Remem-User`, which keeps the id out of a proxy's log."""
        if by.user_id is None:
            raise Invalid.field("user", "Name one in the path, or in the header X-Remem-User.")
        return _erase(query, by)


def _erase(options: Values, by: Caller) -> Values:
    count = users.erase(by.home, **options, by=by, now=timezone.now())
    return {"id": by.user_id, "count": count, **options}


# The router's pattern would stop at a slash or a dot, which an id may hold.
urlpatterns = [
    re_path(r"^users\Z", UserViewSet.as_view({"get": "list", "delete": "destroy_bound"})),
    re_path(r"^users/(?P<user>[\s\S]+)\Z", UserViewSet.as_view({"delete": "destroy"})),
]
