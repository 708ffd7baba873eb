"""The two clients, which differ only in how they wait."""

import asyncio
import copy
import ipaddress
import os
import re
import time
import weakref
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing, closing
from typing import Any, Self, TypeVar

import httpx2

from remem_client import options as o
from remem_client.calls import Call, Pages
from remem_client.exchange import Exchange, JsonLines, Request, user_header
from remem_client.operations import Operations

DEFAULT_URL = "http://127.0.0.1:4545"
CONNECT_SECS = 10

T = TypeVar("T")


class _Client(Operations):
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        namespace: str | None = None,
        timeout: float | None = 120,
        retries: int = 3,
        **http: Any,
    ) -> None:
        """`url` and `key` default to REMEM_SERVER_URL and REMEM_API_KEY.

        A `namespace` is the client's scope: writes go there, and reads cover it beside the key's
        own. Further options, such as `verify` or `headers`, go to httpx2.
        """
        address = _address(url or os.environ.get("REMEM_SERVER_URL") or DEFAULT_URL)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self.retries = retries
        # In a header of its own, which leaves Authorization to a proxy's login.
        headers = {**http.pop("headers", {}), "X-API-Key": _key(key)}
        if namespace is not None:
            if not re.fullmatch(r"[!-~]+", namespace):
                raise ValueError(f"{namespace!r} is not the name of a namespace.")
            headers["X-Remem-Namespace"] = namespace
        defaults = {
            "base_url": f"{str(address).rstrip('/')}/api/v1",
            "headers": headers,
            "timeout": httpx2.Timeout(timeout, connect=min(timeout or CONNECT_SECS, CONNECT_SECS)),
            # A proxy in the environment is meant for other machines.
            "trust_env": not _is_this_machine(address.host),
            # Loading the certificates takes longer than a recall.
            "verify": address.scheme == "https",
        }
        self._user_headers: dict[str, str] = {}
        # The client whose connections this one borrows, if `user` made it.
        self._owner: _Client | None = None
        self._open(defaults | http)

    def user(self, id: o.UserId) -> Self:
        """A client for one end user's memories alone. It shares this one's connections."""
        bound = copy.copy(self)
        bound._user_headers, bound._owner = user_header(id), self
        if self._user_headers not in ({}, bound._user_headers):
            raise ValueError("This client is bound to another user.")
        return bound

    def _exchange(self, request: Request) -> Exchange:
        return Exchange(request, self.url, self.retries, self._user_headers)

    def _open(self, options: dict[str, Any]) -> None:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.url!r})"


class Remem(_Client):
    """A client for a Remem server. Threads may share it."""

    def _open(self, options: dict[str, Any]) -> None:
        self._http = httpx2.Client(**options)
        weakref.finalize(self, self._http.close)

    def _respond(self, exchange: Exchange, *, stream: bool = False) -> httpx2.Response:
        while True:
            try:
                request = self._http.build_request(**exchange.arguments)
                outcome: Any = self._http.send(request, stream=stream)
                if not JsonLines.are_in(outcome):
                    outcome.read()
            except httpx2.RequestError as error:
                outcome = error
            if (pause := exchange.pause_after(outcome)) is None:
                return exchange.response(outcome)
            time.sleep(pause)

    def _send(self, call: Call[Any]) -> Any:
        exchange = self._exchange(call)
        return exchange.answer(self._respond(exchange))

    def _call(self, call: Call[Any]) -> Any:
        return call.result(self._send(call))

    def _pages(self, pages: Pages[T] | None) -> Iterator[T]:
        while pages:
            yield from pages.call.result(answer := self._send(pages.call))
            pages = pages.after(answer)

    def export(self, *, namespace: str | Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
        """Go through the records of an export. Saved as JSON Lines, they can be imported."""
        exchange = self._exchange(_export(namespace))
        response = self._respond(exchange, stream=True)
        with closing(response), JsonLines(exchange, response) as lines:
            for chunk in response.iter_bytes():
                yield from lines.completed_by(chunk)

    def close(self) -> None:
        if self._owner is None:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncRemem(_Client):
    """The same for asyncio. Use it within one event loop, and close it there."""

    def _open(self, options: dict[str, Any]) -> None:
        self._http = httpx2.AsyncClient(**options)

    async def _respond(self, exchange: Exchange, *, stream: bool = False) -> httpx2.Response:
        while True:
            try:
                request = self._http.build_request(**exchange.arguments)
                outcome: Any = await self._http.send(request, stream=stream)
                if not JsonLines.are_in(outcome):
                    await outcome.aread()
            except httpx2.RequestError as error:
                outcome = error
            if (pause := exchange.pause_after(outcome)) is None:
                return exchange.response(outcome)
            await asyncio.sleep(pause)

    async def _send(self, call: Call[Any]) -> Any:
        exchange = self._exchange(call)
        return exchange.answer(await self._respond(exchange))

    async def _call(self, call: Call[Any]) -> Any:
        return call.result(await self._send(call))

    async def _pages(self, pages: Pages[T] | None) -> AsyncIterator[T]:
        while pages:
            for each in pages.call.result(answer := await self._send(pages.call)):
                yield each
            pages = pages.after(answer)

    async def export(
        self, *, namespace: str | Sequence[str] | None = None
    ) -> AsyncIterator[dict[str, Any]]:
        """Go through the records of an export. Saved as JSON Lines, they can be imported."""
        exchange = self._exchange(_export(namespace))
        async with aclosing(response := await self._respond(exchange, stream=True)):
            with JsonLines(exchange, response) as lines:
                async for chunk in response.aiter_bytes():
                    for record in lines.completed_by(chunk):
                        yield record

    async def close(self) -> None:
        if self._owner is None:
            await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def for_adapter(url: str | None, key: str | None, client: Remem | None) -> Remem:
    """An adapter calls it on threads, as it outlives event loops and async connections don't."""
    if client is None:
        return Remem(url, key)
    if not isinstance(client, Remem):
        raise TypeError("client must be a Remem, also in async code. It is used on a thread.")
    if url or key:
        raise TypeError("Pass a client, or a URL and a key, but not both.")
    return client


def _export(namespace: str | Sequence[str] | None) -> Request:
    return Request("GET", "export", {"namespace": namespace}, repeatable=True)


def _address(url: str) -> httpx2.URL:
    # The message doesn't quote it, as it may be a key that was passed in its place.
    wrong = ValueError(f"The server's URL must be like {DEFAULT_URL}.")
    try:
        address = httpx2.URL(url.strip().rstrip("/").removesuffix("/api/v1").removesuffix("/mcp"))
    except httpx2.InvalidURL:
        raise wrong from None
    if address.scheme not in ("http", "https") or not address.host or address.query:
        raise wrong
    return address


def _key(key: str | None) -> str:
    key = (os.environ.get("REMEM_API_KEY", "") if key is None else key).strip()
    if not key:
        raise ValueError("Pass a key, or set REMEM_API_KEY. `remem keys create NAME` makes one.")
    if not (key.isascii() and key.isprintable()):
        raise ValueError("The key has a character that no key has. Copy it again.")
    return key


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
