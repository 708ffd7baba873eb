"""What every request gets, REST and MCP alike: an id, the body limit, a lane, a log line."""

import logging
import time
from tempfile import SpooledTemporaryFile

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memories.auth import keys
from memories.errors import Refusal
from remem import logs
from remem.web import body, metrics, pool
from remem.web.bridge import Bridge
from remem.web.middleware import PROBES, choose_id

logger = logging.getLogger("remem.access")

ID_HEADER = "x-request-id"
METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}


class Front:
    def __init__(self, mcp: ASGIApp) -> None:
        self.django = Bridge()
        self.mcp = mcp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.mcp(scope, receive, send)
        began, status = time.perf_counter(), 500
        headers = MutableHeaders(scope=scope)
        headers[ID_HEADER] = request_id = choose_id(headers.get(ID_HEADER, ""))
        logs.request_id.set(request_id)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)[ID_HEADER] = request_id
            await send(message)

        try:
            await self.dispatch(scope, receive, send_with_id)
        except Refusal as refusal:
            await JSONResponse(refusal.body(), refusal.status)(scope, receive, send_with_id)
        finally:
            record(scope, status, time.perf_counter() - began)

    async def dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        with SpooledTemporaryFile(body.IN_MEMORY_BYTES) as file:
            size = await body.read_into(file, scope, receive)
            pool.current_lane.set(pool.lane_for(scope["method"], scope["path"], size))
            pool.current_client.set(client_of(scope))
            if scope["path"] in ("/mcp", "/mcp/"):
                scope["path"] = scope["remem.route"] = "/mcp"
                await self.mcp(scope, body.replay(file, receive), send)
            else:
                await self.django.serve(scope, file, size, receive, send)


def client_of(scope: Scope) -> str:
    """Whose turn a request uses: that of its key, valid or not, or else that of its address."""
    headers = Headers(scope=scope)
    secret = keys.secret_in(headers.get("authorization"), headers.get("x-api-key"))
    return f"key {secret}" if secret else f"address {(scope.get('client') or [''])[0]}"


def record(scope: Scope, status: int, seconds: float) -> None:
    """Note the route, not the URL, which can hold a query or a namespace's name."""
    route = scope.get("remem.route", "other")
    method = scope["method"] if scope["method"] in METHODS else "OTHER"
    metrics.count_request(method, route, status, seconds)
    routine = status < 400 and (route in PROBES or route == "other")  # the latter: static files
    fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
    logger.log(logging.DEBUG if routine else logging.INFO, "request", extra={"fields": fields})
