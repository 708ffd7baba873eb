"""Declares a route once, for both its checks and its place in the OpenAPI schema."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any
from uuid import UUID

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework import decorators
from rest_framework.request import Request
from rest_framework.response import Response

from memories.api import fields
from memories.api.serializers.base import Input, Nothing, built, from_text, parse
from memories.api.serializers.memories import Error
from memories.api.serializers.threads import InThread
from memories.errors import Invalid, NotFound
from memories.vocabulary import Role

ERRORS = {
    400: "Malformed JSON or HTTP, an overlong URL, or an unknown Host.",
    401: "No valid key.",
    403: "The key lacks the role or the grant.",
    404: "It doesn't exist, or isn't granted to this key.",
    409: "It conflicts with the current state.",
    413: "The body is too large, or the URL has too many parameters.",
    415: "The body is not sent as JSON.",
    422: "An invalid value or an unknown field.",
    429: "The key is over its rate limit. See Retry-After.",
    503: "The database or the embedder is unavailable.",
}

# `authentication.admit` reads them. They have no use on a route that is public or an admin's.
BINDING_HEADERS = (
    OpenApiParameter(
        "X-Remem-User",
        str,
        OpenApiParameter.HEADER,
        description="The end user's id, percent-encoded. The call then sees only their memories.",
    ),
    OpenApiParameter(
        "X-Remem-Namespace",
        str,
        OpenApiParameter.HEADER,
        description="A scope, such as a project's namespace. Writes go there, and reads cover it.",
    ),
)

# Code generators know no other type of file, so every download is offered as this one too.
ANY_FILE = "application/octet-stream"

View = Callable[..., Any]

# DRF's own, without the type that would have a method return a response.
action: Callable[..., Callable[[View], Any]] = decorators.action


def endpoint(
    operation_id: str,
    summary: str,
    *,
    answer: Any,
    role: Role | None = Role.READ,
    body: type[Input] | None = None,
    query: type[Input] = Nothing,
    errors: Iterable[int] = (),
    example: Mapping[str, Any] | None = None,
    parameters: Iterable[Any] = (),
) -> Callable[[View], Any]:
    """Wrap a viewset's method, which then takes `by` and the checked `body` and `query`.

    `answer` is a serializer, or one for each status. The method returns a response, or just the
    data to send with the first status. A `role` of None makes the route public. Put it above
    `@action`, which would otherwise drop the schema.
    """
    answers = answer if isinstance(answer, dict) else {200: answer}
    if is_download := OpenApiTypes.BINARY in answers.values():
        answers = {**answers, (200, ANY_FILE): OpenApiTypes.BINARY}
    parameters = [*parameters, *(BINDING_HEADERS if role in (Role.READ, Role.WRITE) else ())]
    codes = {*errors, 400, 422}
    codes |= {401, 403, 413, 429, 503} if role else set()
    codes |= {415} if body else set()
    failures = {code: OpenApiResponse(Error, ERRORS[code]) for code in sorted(codes)}

    def decorate(method: View) -> View:
        @wraps(method)
        def view(self: Any, request: Request, **path: str) -> Any:
            arguments: dict[str, Any] = {
                name: _path_value(name, text) for name, text in path.items()
            }
            if role:
                arguments["by"] = caller = request.auth
                caller.require(role)  # type: ignore[union-attr]
            if query is not Nothing:
                arguments["query"] = _parameters(request, query)
            elif request.META.get("QUERY_STRING") and role:
                _parameters(request, Nothing)
            if body:
                arguments["body"] = parse(body, request.data)
            result = method(self, **arguments)
            if is_download and request.META.get("HTTP_ACCEPT") == ANY_FILE:
                result["Content-Type"] = ANY_FILE
            return Response(result, next(iter(answers))) if isinstance(result, dict) else result

        return extend_schema(
            operation_id=operation_id,
            summary=summary,
            request=None if body is Nothing else body,
            parameters=[*parameters] if query is Nothing else [query, *parameters],
            responses={**failures, **answers},
            examples=[OpenApiExample(summary, example, request_only=True)] if example else None,
        )(view)

    return decorate


def _parameters(request: Request, serializer: type[Input]) -> dict[str, Any]:
    known = built(serializer).fields
    values: dict[str, Any] = {}
    for name, texts in request.query_params.lists():
        read = [from_text(serializer, {name: text})[name] for text in texts]
        if isinstance(known.get(name), fields.Many):
            values[name] = [item for items in read for item in items]
        elif len(set(texts)) > 1 and name in known:
            raise Invalid.field(name, "Given twice, with different values.")
        else:
            values[name] = read[0]
    return parse(serializer, values)


def _path_value(name: str, text: str) -> UUID | str:
    """A part of the path. Those called `id` or `…_id` are UUIDs, except for a thread's id."""
    if name == "thread_id":
        return str(parse(InThread, {name: text})[name])
    if name == "user":
        return text
    if not text.isprintable():
        raise Invalid.field(name, "Must be printable text.")
    if name != "id" and not name.endswith("_id"):
        return text
    try:
        return UUID(text)
    except ValueError:
        raise NotFound(f"{name}: nothing has this id, as it isn't a UUID.") from None
