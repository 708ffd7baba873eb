"""The way in at /mcp: the checks that REST makes too, and then the SDK's transport."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from io import BytesIO
from typing import NamedTuple
from urllib.parse import parse_qs, quote

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http.request import split_domain_port, validate_host
from starlette.applications import Starlette
from starlette.datastructures import Headers, QueryParams
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from memories.access import Caller
from memories.api.authentication import admit, decoded_user
from memories.api.formats import check_containers
from memories.api.refusals import headers_for, refusal_for
from memories.errors import Forbidden, Invalid, Malformed, Refusal
from remem.mcp import TOOL_SETS
from remem.web import body, pool


class Admission(NamedTuple):
    caller: Caller
    # The name of the set of tools that the URL asks for.
    tools: str
    lane: pool.Lane
    client: str


def build() -> Starlette:
    gate = Gate()
    return Starlette(routes=[Route("/mcp", gate)], lifespan=gate.lifespan)


class Gate:
    """Loads the SDK on the first request. It takes 40 MB, which a REST-only worker is spared."""

    def __init__(self) -> None:
        self.wanted = asyncio.Event()
        self.transport: asyncio.Future[ASGIApp]

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        self.transport = asyncio.get_running_loop().create_future()
        running = asyncio.create_task(self.run_transport())
        running.add_done_callback(lambda _: self.transport.cancel())
        yield
        running.cancel()

    async def run_transport(self) -> None:
        await self.wanted.wait()
        manager = (await asyncio.to_thread(import_module, "remem.mcp.server")).transport()
        async with manager.run():
            self.transport.set_result(manager.handle_request)
            await asyncio.Event().wait()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, options = Headers(scope=scope), QueryParams(scope["query_string"])
        try:
            check_site(headers.get("host", ""), headers.get("origin"))
            # The front has read the whole body, and hands it over as one message.
            content = (await receive())["body"]
            caller = await pool.run_in_pool(admitted, headers, scope["query_string"], content)
            if (tools := options.get("tools", "full")) not in TOOL_SETS:
                raise Invalid.field("tools", f"Must be one of {', '.join(TOOL_SETS)}.")
        except (Refusal, OperationalError, InterfaceError) as error:
            refusal = refusal_for(error)
            assert refusal
            response = JSONResponse(refusal.body(), refusal.status, headers_for(refusal))
            return await response(scope, receive, send)
        lane, client = pool.current_lane.get(), pool.current_client.get()
        scope["remem.admitted"] = Admission(caller, tools, lane, client)
        self.wanted.set()
        transport = await asyncio.shield(self.transport)
        await transport(scope, body.replay(BytesIO(content), receive), send)


def admitted(headers: Headers, query: bytes, content: bytes) -> Caller:
    """The caller, bound to the scope and the user that the URL or the headers name."""
    # Latin-1 keeps each byte of a user's id, so that it is decoded as strictly as the header's.
    options = parse_qs(query.decode("latin-1"), keep_blank_values=True, encoding="latin-1")
    scopes = {*options.get("namespace", ()), *headers.getlist("x-remem-namespace")}
    users = [quote(user, safe="", encoding="latin-1") for user in options.pop("user", ())]
    users += headers.getlist("x-remem-user")
    key, other_key, request_id = map(headers.get, ("authorization", "x-api-key", "x-request-id"))
    caller = admit(key, other_key, request_id, min(scopes, default=None), min(users, default=None))
    if len(scopes) > 1:
        raise Invalid.field("namespace", "A connection is bound to one namespace at most.")
    if len(set(map(decoded_user, users))) > 1:
        raise Invalid.field("user", "A connection is bound to one user at most.")
    # Ignoring `?user_id=` would put every user's memories into one store.
    if any("user" in name.lower() for name in options):
        raise Invalid.field("user", "Name the user with ?user=ID, spelled exactly so.")
    check_containers(content)
    return caller


def check_site(host: str, origin: str | None) -> None:
    """Keep web pages from using the server through their visitor's browser."""
    if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        raise Malformed("This server does not answer to that Host. Add it to REMEM_ALLOWED_HOSTS.")
    allowed = {f"http://{host}", f"https://{host}", *settings.REMEM_CORS_ORIGINS}
    if origin and not allowed & {origin, "*"}:
        raise Forbidden("This server does not answer to that Origin. Add it to REMEM_CORS_ORIGINS.")
