"""Runs a request through Django's synchronous handler, with one hop to a thread and back.

Django's own ASGI handler makes a thread, and so a database connection, for each request.
"""

import asyncio
import re
import sys
from functools import cache
from typing import IO, Any

from django.core import signals
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from starlette.types import Message, Receive, Scope, Send

from remem.pieces import gathered
from remem.web import pool

PIECE_BYTES = 64 * 1024
# A download holds a thread and a snapshot, so a reader that has stopped must be dropped.
STALLED_READER_SECS = 60
UNPREFIXED = {"CONTENT_TYPE", "CONTENT_LENGTH"}


class Bridge:
    def __init__(self) -> None:
        self.handler = WSGIHandler()

    async def serve(
        self, scope: Scope, body: IO[bytes], size: int, receive: Receive, send: Send
    ) -> None:
        loop = asyncio.get_running_loop()

        def respond() -> list[Message]:
            environ = to_environ(scope, body, size)
            signals.request_started.send(sender=WSGIHandler, environ=environ)
            request = WSGIRequest(environ)
            response = self.handler.get_response(request)
            if request.resolver_match:
                scope["remem.route"] = readable(request.resolver_match.route)
            try:
                if isinstance(response, HttpResponse):
                    return whole(response)
                assert isinstance(response, StreamingHttpResponse)
                stream(response, loop, receive, send)
                return []
            finally:
                response.close()

        for message in await pool.run(respond):
            await send(message)


def to_environ(scope: Scope, body: IO[bytes], size: int) -> dict[str, Any]:
    host, port = scope.get("server") or ("localhost", 80)
    environ = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": scope["path"].encode().decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": host,
        "SERVER_PORT": str(port),
        "REMOTE_ADDR": (scope.get("client") or ("",))[0],
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.input": body,
        "wsgi.errors": sys.stderr,
    }
    for raw_name, raw_value in scope["headers"]:
        if b"_" in raw_name:  # it would pass for the header with a hyphen in its place
            continue
        name = raw_name.decode("latin-1").upper().replace("-", "_")
        name = name if name in UNPREFIXED else f"HTTP_{name}"
        value = raw_value.decode("latin-1")
        separator = "; " if name == "HTTP_COOKIE" else ","
        environ[name] = environ[name] + separator + value if name in environ else value
    environ["CONTENT_LENGTH"] = str(size)  # Django reads a chunked body as empty without it
    return environ


@cache
def readable(route: str) -> str:
    """`api/v1/^memories/(?P<id>[^/.]+)$` as `/api/v1/memories/{id}`."""
    if route.startswith("admin/"):
        return "/admin/"
    named = re.sub(r"\(\?P<(\w+)>[^)]{0,100}\)|<(?:\w+:)?(\w+)>", r"{\1\2}", route)
    return "/" + re.sub(r"[\^$\\]", "", named)


def head(response: HttpResponseBase) -> Message:
    headers = [(name.lower().encode(), value.encode("latin-1")) for name, value in response.items()]
    for cookie in response.cookies.values():
        headers.append((b"set-cookie", cookie.OutputString().encode("latin-1")))
    return {"type": "http.response.start", "status": response.status_code, "headers": headers}


def whole(response: HttpResponse) -> list[Message]:
    content = response.content
    if response.status_code not in (204, 304):
        response["Content-Length"] = len(content)
    return [head(response), {"type": "http.response.body", "body": content}]


def stream(
    response: StreamingHttpResponse, loop: asyncio.AbstractEventLoop, receive: Receive, send: Send
) -> None:
    """Send from the thread that made the response, since its cursor lives on that connection."""

    def push(message: Message) -> None:
        sending = asyncio.wait_for(send(message), STALLED_READER_SECS)
        asyncio.run_coroutine_threadsafe(sending, loop).result()

    # With the body read, the only message left to receive is the one that the client has gone.
    gone = asyncio.run_coroutine_threadsafe(asyncio.wait_for(receive(), None), loop)
    try:
        push(head(response))
        for piece in gathered(response, PIECE_BYTES):  # each costs a trip to the event loop
            if gone.done():
                return
            push({"type": "http.response.body", "body": piece, "more_body": True})
        push({"type": "http.response.body"})
    finally:
        gone.cancel()
