from collections.abc import Callable
from typing import Any

from django.http import HttpRequest
from django.urls import path, re_path
from drf_spectacular.utils import OpenApiParameter
from rest_framework.viewsets import ViewSet

from memories.access import Caller
from memories.api import conversations
from memories.api.endpoint import endpoint
from memories.api.operations import Values
from memories.api.serializers import threads
from memories.vocabulary import Role

BY_ID: dict[str, Any] = {
    "parameters": [
        OpenApiParameter(
            "thread_id", str, OpenApiParameter.PATH, description="Any text, percent-encoded."
        )
    ]
}


class ThreadViewSet(ViewSet):
    @endpoint(
        "list_threads", "List threads", query=threads.ThreadListOptions, answer=threads.ThreadPage
    )
    def list(self, query: Values, by: Caller) -> Values:
        """The one with the latest message comes first."""
        return conversations.threads(query, by)

    @endpoint(
        "append_messages",
        "Append messages to a thread",
        role=Role.WRITE,
        body=threads.AppendRequest,
        answer={201: threads.AppendedMessages},
        errors=[409],
        example={
            "messages": [
                {"role": "user", "content": "I've moved to Lisbon."},
                {"role": "assistant", "content": "How do you like it there?"},
            ]
        },
        **BY_ID,
    )
    def append(self, thread_id: str, body: Values, by: Caller) -> Values:
        """Stores all of them in order, or none. The same message under a known `id` is a retry."""
        return conversations.append({**body, "thread_id": thread_id}, by)

    @endpoint(
        "list_messages",
        "Read a thread",
        query=threads.MessageListOptions,
        answer=threads.MessagePage,
        **BY_ID,
    )
    def messages(self, thread_id: str, query: Values, by: Caller) -> Values:
        """Oldest first, as a history that model APIs accept. A new thread has none."""
        return conversations.messages({**query, "thread_id": thread_id}, by)

    @endpoint(
        "pop_message",
        "Take back a thread's last message",
        role=Role.WRITE,
        query=threads.ThreadOptions,
        answer=threads.PoppedMessage,
        **BY_ID,
    )
    def pop(self, thread_id: str, query: Values, by: Caller) -> Values:
        """Erases it for good and returns it, or null if the thread is empty."""
        return conversations.pop({**query, "thread_id": thread_id}, by)

    @endpoint(
        "delete_thread",
        "Archive or erase a thread",
        role=Role.WRITE,
        query=threads.ThreadDeleteOptions,
        answer=threads.ThreadChanged,
        errors=[404],
        **BY_ID,
    )
    def destroy(self, thread_id: str, query: Values, by: Caller) -> Values:
        """An archived thread can be restored. A hard delete can't be undone."""
        return conversations.delete({**query, "thread_id": thread_id}, by)

    @endpoint(
        "restore_thread",
        "Restore a thread",
        role=Role.WRITE,
        query=threads.ThreadOptions,
        answer=threads.ThreadChanged,
        errors=[404],
        **BY_ID,
    )
    def restore(self, thread_id: str, query: Values, by: Caller) -> Values:
        """Undoes its archiving. A message that was deleted on its own stays out."""
        return conversations.restore({**query, "thread_id": thread_id}, by)


_destroy = ThreadViewSet.as_view({"delete": "destroy"})


def _below(name: str, actions: dict[str, Any]) -> Any:
    """A route under a thread. An id may end like it, so a DELETE takes the whole path as the id."""
    view: Callable[..., Any] = ThreadViewSet.as_view(actions)

    def dispatch(request: HttpRequest, thread_id: str) -> Any:
        if request.method == "DELETE":
            return _destroy(request, thread_id=f"{thread_id}/{name}")
        return view(request, thread_id=thread_id)

    vars(dispatch).update(vars(view))
    return re_path(rf"^threads/(?P<thread_id>[\s\S]+)/{name}$", dispatch, name=f"thread-{name}")


urlpatterns = [
    path("threads", ThreadViewSet.as_view({"get": "list"}), name="thread-list"),
    _below("messages", {"get": "messages", "post": "append"}),
    _below("pop", {"post": "pop"}),
    _below("restore", {"post": "restore"}),
    re_path(r"^threads/(?P<thread_id>[\s\S]+)$", _destroy, name="thread-detail"),
]
